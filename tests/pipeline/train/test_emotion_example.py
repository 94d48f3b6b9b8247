from pathlib import Path

import numpy as np
import timm
import torch
import yaml

from reelmill.config import load_config
from reelmill.train import experiments as training
from reelmill_extractors.backbones.c3d_network import C3dNetwork
from reelmill_extractors.video.decode import Decode
from tests.videos import tone, write_video_with_sound


def test_the_hybrid_runs_from_raw_video_with_sound(project, data, monkeypatch):
    config = yaml.safe_load((Path(__file__).parents[3] / "pipeline/reelmill/presets/emotion.yaml").read_text())
    # Networks of the real layouts, but seeded, and narrow enough to be quick.
    widths = "reelmill_extractors.backbones.c3d_network.WIDTHS"
    monkeypatch.setattr(widths, dict.fromkeys(["1a", "2a", "3a", "3b", "4a", "4b", "5a"], 4) | {"5b": 512})
    torch.manual_seed(0)
    torch.save(C3dNetwork().state_dict(), project.folder / "c3d.pth")
    torch.save(timm.create_model("test_resnet").state_dict(), project.folder / "expressions.pt")
    config["stages"]["faces"]["weights"] = str(data / "onnx/yunet_s_640_640.onnx")
    config["stages"]["dynamics"]["weights"] = "c3d.pth"
    config["stages"]["looks"] |= {"model": "test_resnet", "weights": "expressions.pt"}
    config["experiments"]["hybrid"]["epochs"] = 10
    project.config.write_text(yaml.safe_dump(config))

    faces = next(Decode().read(data / "clips/applying_makeup.avi", {})).data[:3]
    rows = ["video,label,split"]
    for n in range(16):
        # The first test clip has no face, and the second no sound.
        frames = (faces * (0 if n == 12 else 0.8 + 0.15 * (n % 2) + n / 400)).astype(np.uint8)
        write_video_with_sound(
            project.folder / f"data/videos/{n}.mkv", frames, tone(300 + 900 * (n % 2) + n, 0.7) * (n != 13)
        )
        rows.append(f"{n},{('calm', 'excited')[n % 2]},{'train' if n < 12 else 'test'}")
    (project.folder / "data/labels.csv").write_text("\n".join(rows))
    assert not project.run().failed
    result = training.train(load_config(project.config), inline=True)["hybrid"]
    assert result["streams"]["sound"]["accuracy"] == 75
    assert result["streams"]["looks"]["accuracy"] <= 75
    assert result["accuracy"] == 100
