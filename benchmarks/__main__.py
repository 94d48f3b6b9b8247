"""Print the CPU benchmarks, each as a ratio to a peer that is measured in the same run."""

import argparse
import os
import platform
from importlib import import_module

BENCHMARKS = (
    "decoding",
    "batches",
    "pieces",
    "flow",
    "i3d",
    "networks",
    "pose",
    "operators",
    "coco",
    "following",
    "heatmaps",
    "reading",
    "dataset",
    "hub_models",
    "one_video",
    "search",
    "whole_run",
    "memory",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", help=f"only these, of: {', '.join(BENCHMARKS)}")
names = parser.parse_args().names or BENCHMARKS
print(f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores", flush=True)
for name in names:
    for row in import_module(f"benchmarks.{name}").measure():
        print(f"{name:10} {row}", flush=True)
