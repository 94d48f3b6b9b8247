import zipfile

import onnx
import pytest
import torch
from torch import nn

from reelmill import UserError
from reelmill.operators import Device
from reelmill_extractors.networks import onnx_network
from reelmill_extractors.networks.convolution import Conv
from reelmill_extractors.networks.onnx_network import OnnxNetwork, onnx_session
from tests.comparing import relative_error
from tests.references.onnx_models import export


class Mixture(nn.Module):
    """Layers that torch takes over, around some that it leaves."""

    def __init__(self):
        super().__init__()
        self.start = nn.Sequential(
            nn.Conv2d(6, 16, 3, padding=1), nn.ReLU6(), nn.BatchNorm2d(16), nn.MaxPool2d(3, 2, 1)
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(16, 16, 1), nn.Hardsigmoid())
        self.up = nn.Sequential(nn.ConvTranspose2d(16, 8, 4, 2, 1, groups=2), nn.SiLU(), nn.Upsample(scale_factor=2))
        self.end = nn.Sequential(nn.Conv2d(8, 8, 2, padding="same"), nn.Tanh(), nn.Conv2d(8, 4, 1))

    def forward(self, x):
        maps = self.start(torch.cat([x[..., ::2], x[..., 1::2]], dim=1))
        scores = maps.sigmoid()
        return self.end(self.up(maps * self.gate(maps) + maps * scores)), scores, maps.flatten(2).softmax(2)


def check_against_onnx_runtime(path, pictures):
    network = OnnxNetwork(path, Device())
    session = onnx_session(path.read_bytes(), 1)
    for picture, outputs in zip(pictures, network(pictures), strict=True):
        expected = session.run(None, {session.get_inputs()[0].name: picture[None].numpy()})
        assert max(relative_error(*pair) for pair in zip(outputs, expected, strict=True)) < 1e-4
    return sum(isinstance(module, Conv) for module in network._trunk.modules())


@pytest.fixture
def always_the_trunk(monkeypatch):
    monkeypatch.setattr(onnx_network, "MIN_WINOGRAD_WEIGHTS", 0)


@pytest.mark.parametrize("opset", [9, 11, 17])
def test_a_model_of_batch_one_gives_its_own_outputs_for_a_whole_batch(tmp_path, always_the_trunk, opset):
    torch.manual_seed(0)
    network = (
        Mixture() if opset > 9 else nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU6(), nn.Conv2d(8, 8, 1), nn.Flatten())
    )
    path = export(network, (1, 3, 16, 24), tmp_path / "a.onnx", opset)
    assert check_against_onnx_runtime(path, 9 * torch.randn(3, 3, 16, 24)) == 2


def test_the_real_yolox_is_the_same_by_both_routes(data, monkeypatch):
    pictures = 255 * torch.rand(2, 3, 416, 416, generator=torch.Generator().manual_seed(0))
    assert check_against_onnx_runtime(data / "onnx/yolox_nano.onnx", pictures) == 0
    monkeypatch.setattr(onnx_network, "MIN_WINOGRAD_WEIGHTS", 0)
    assert check_against_onnx_runtime(data / "onnx/yolox_nano.onnx", pictures) == 113


def test_a_zip_file_with_one_model_is_that_model(tmp_path):
    path = export(nn.Conv2d(3, 2, 1), (1, 3, 4, 6), tmp_path / "end2end.onnx")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(path, "2023/rtmpose/end2end.onnx")
        archive.writestr("2023/rtmpose/deploy.json", "{}")
    assert OnnxNetwork(tmp_path / "a.zip", Device()).size == [4, 6]
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.write(path, "other.onnx")
    with pytest.raises(UserError, match=r"should hold one \.onnx file"):
        OnnxNetwork(tmp_path / "a.zip", Device())


def test_other_files_are_refused_by_name(tmp_path):
    whole = export(nn.Conv2d(3, 20, 3), (1, 3, 4, 4), tmp_path / "whole.onnx")
    onnx.save(onnx.load(whole), tmp_path / "parted.onnx", save_as_external_data=True)
    export(nn.Linear(3, 2), (1, 3), tmp_path / "table.onnx")
    (tmp_path / "cut.onnx").write_bytes(whole.read_bytes()[:300])
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "page.zip").write_text("<html>")
    messages = {"parted.onnx": "in other files", "table.onnx": "one float32 input", "empty.onnx": "one float32 input"}
    for name in (*messages, "cut.onnx", "page.zip"):
        with pytest.raises(UserError, match=f"{name} .*{messages.get(name, 'not an ONNX model')}"):
            OnnxNetwork(tmp_path / name, Device())
