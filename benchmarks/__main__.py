"""Print the CPU benchmarks, each as a ratio to a peer that is measured in the same run."""

import argparse
import os
import platform

from benchmarks import dataset, flow, heatmaps, hub_models, i3d, memory, one_video, reading, search, whole_run

BENCHMARKS = {
    "flow": flow,
    "i3d": i3d,
    "heatmaps": heatmaps,
    "reading": reading,
    "dataset": dataset,
    "hub_models": hub_models,
    "one_video": one_video,
    "search": search,
    "whole_run": whole_run,
    "memory": memory,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", help=f"only these, of: {', '.join(BENCHMARKS)}")
names = parser.parse_args().names or BENCHMARKS
print(f"{platform.machine()}, {len(os.sched_getaffinity(0))} cores", flush=True)
for name in names:
    for row in BENCHMARKS[name].measure():
        print(f"{name:10} {row}", flush=True)
