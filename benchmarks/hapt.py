"""HAPT's figures, and what each training costs: python -m benchmarks.hapt [EXPERIMENT...]"""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.common import measured, reelmill_command
from reelmill.config import load_config

CONFIG = Path(__file__).with_suffix(".yaml")

subprocess.run(reelmill_command("run", "-c", CONFIG), check=True)
for name in sys.argv[1:] or load_config(CONFIG).experiments:
    cost, output = measured(reelmill_command("train", name, "-c", CONFIG, "--json"))
    result = json.loads(output)[name]
    print(
        f"{name}: mAP {result['map_average']:.1f} ± {result['map_spread']:.1f}, "
        f"frame accuracy {result['frame_accuracy']:.1f}, edit {result['edit']:.1f}, F1@50 {result['f1']['0.5']:.1f}; "
        f"{cost}",
        flush=True,
    )
