import torch
from torch import nn

from tests.comparing import relative_error
from tests.project import FRAMES
from tests.videos import drifting


def test_fc6_matches_a_plain_c3d_in_mmaction2s_layout(project):
    torch.manual_seed(0)
    layers = []
    state = {}
    inputs = 3
    for block, (outputs, names) in enumerate([(64, "a"), (128, "a"), (256, "ab"), (512, "ab"), (512, "ab")], 1):
        for name in names:
            layers += [conv := nn.Conv3d(inputs, inputs := outputs, 3, padding=1), nn.ReLU()]
            nn.init.kaiming_normal_(conv.weight)
            state |= conv.state_dict(prefix=f"conv{block}{name}.conv.")
        layers.append(nn.MaxPool3d((1, 2, 2) if block == 1 else 2, padding=(0, 1, 1) if block == 5 else 0))
    plain = nn.Sequential(*layers, nn.Flatten(), fc6 := nn.Linear(8192, 4096), nn.ReLU())
    torch.save(state | fc6.state_dict(prefix="fc6.") | {"fc7.bias": torch.zeros(4096)}, project.folder / "c3d.pth")

    frames = drifting(24, height=128, width=172) // [1, 2, 3]
    project.add("a.mp4", frames.astype("uint8"))
    project.configure({"frames": FRAMES, "c3d": {"op": "c3d", "input": "frames", "weights": "c3d.pth"}}).run()
    stream = project.open()["c3d"]["a"]
    assert stream.shape == (2, 4096)
    assert stream.start_seconds.tolist() == [0, 0.32]
    with torch.no_grad():
        expected = plain(torch.tensor(frames[8:, 8:120, 30:142] - [104, 117, 128]).float().permute(3, 0, 1, 2)[None])
    assert relative_error(stream[1], expected[0]) < 1e-4
