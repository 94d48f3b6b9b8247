"""Laying out the demo's folder, with the best stages whose weights can be had."""

from pathlib import Path

import yaml

from reelmill.demo.figures import ACTIONS, write_clip
from reelmill.errors import UserError
from reelmill.operators import installed_operators
from reelmill.utils.progress import say

HEADING = "# Written by `reelmill demo`.\n"
CLIPS_A_CLASS = 12
TEST_CLIPS_A_CLASS = 4

Stages = dict[str, dict[str, object]]
BASE: Stages = {
    "frames": {"op": "decode", "fps": 25, "short_side": 256, "store": False},
    "flow": {"op": "tvl1", "input": "frames"},
}
I3D: Stages = {
    "rgb_i3d": {"op": "i3d", "input": "frames", "weights": "i3d.rgb_kinetics400"},
    "flow_i3d": {"op": "i3d", "input": "flow", "weights": "i3d.flow_kinetics400"},
}
LOOKS: Stages = {"looks": {"op": "image_features", "input": "frames", "model": "resnet18.a1_in1k", "stride": 4}}
MOTION: Stages = {"motion": {"op": "flow_histogram", "input": "flow"}}


def prepare_demo(folder: Path) -> Path:
    """Return the config's path."""
    config = folder / "stages.yaml"
    try:
        is_ours = config.is_file() and config.read_bytes().startswith(HEADING.encode())
        if not is_ours and folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder} holds other files. Name a new folder: reelmill demo FOLDER")
        folder.mkdir(parents=True, exist_ok=True)
        # A config that is there may have been edited since.
        if not is_ours:
            config.write_text(HEADING + _config_text(folder))
        say(f"Drawing {len(ACTIONS) * CLIPS_A_CLASS} clips of a figure: {', '.join(ACTIONS)}.")
        for number, action in enumerate(ACTIONS):
            for take in range(CLIPS_A_CLASS):
                split = "test" if take < TEST_CLIPS_A_CLASS else "train"
                path = folder / "videos" / split / action / f"{take:02d}.mp4"
                if not path.exists():
                    write_clip(path, action, seed=number * CLIPS_A_CLASS + take)
    except OSError as error:
        raise UserError(f"{folder} cannot be written: {error.strerror}. Name another: reelmill demo FOLDER") from None
    return config


def _config_text(folder: Path) -> str:
    if _can_be_had(I3D, "I3D", folder):
        streams = I3D
    elif _can_be_had(LOOKS, "ResNet-18", folder):
        streams = LOOKS | MOTION
    else:
        streams = MOTION
    say("The demo's streams: " + ", ".join(f"{name} ({stage['op']})" for name, stage in streams.items()) + ".")
    experiments = {"actions": {"inputs": list(streams)}}
    content = {"videos": "videos", "store": "features", "stages": BASE | streams, "experiments": experiments}
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, width=120)


def _can_be_had(stages: Stages, title: str, folder: Path) -> bool:
    try:
        for stage in stages.values():
            parameters = {key: value for key, value in stage.items() if key not in ("op", "input")}
            weights = installed_operators()[str(stage["op"])].load()(**parameters).find_weights(folder)["weights"]
            weights.fetch(weights.identify(None))
    except UserError as error:
        say(f"The demo goes on without {title}. {error}")
        return False
    return True
