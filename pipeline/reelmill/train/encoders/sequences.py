"""Encoders for sequences of vectors."""

import torch
from torch import Tensor, nn

from reelmill.train.data.inputs import MAX_RAW_WIDTH, Input
from reelmill.train.data.steps import Steps
from reelmill.train.encoders.layers import ChannelNorm, TimeConv

DROPOUT = 0.1
HEADS = 4
# The first stage strides over steps, so that the later ones see at most a quarter of 64.
MAX_STRIDE = 4
MIN_STEPS = 16


class TemporalConv(nn.Module):
    def __init__(self, inputs: int, channels: int, size: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.conv = TimeConv(inputs, channels, size, stride, dilation)
        self.norm = ChannelNorm(channels)

    def forward(self, stream: Steps) -> Steps:
        return stream.holding(self.norm(self.conv(stream.values)).relu())


class Residual(TemporalConv):
    def __init__(self, channels: int, dilation: int) -> None:
        super().__init__(channels, channels, 3, dilation=dilation)

    def forward(self, stream: Steps) -> Steps:
        return stream._replace(values=stream.values + super().forward(stream).values)


class Recurrent(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, channels, batch_first=True)

    def forward(self, stream: Steps) -> Steps:
        # CUDA's autocast would run it in float16 even when bfloat16 is asked for, and then no loss is scaled.
        with torch.autocast(stream.values.device.type, enabled=False):
            return stream.holding(self.lstm(stream.values.float())[0])


def position_code(stream: Steps) -> Tensor:
    """(T, D): sines and cosines of the step's index."""
    _, steps, width = stream.values.shape
    angles = torch.arange(steps)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1).to(stream.values)


def ignored_steps(stream: Steps) -> Tensor:
    """For attention, which gives NaN if it may look nowhere."""
    return ~stream.mask & stream.present[:, None]


class SelfAttention(nn.Module):
    def __init__(self, width: int, adds_positions: bool = False) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(width, HEADS, 2 * width, DROPOUT, batch_first=True, norm_first=True)
        # Dropout inside attention takes the slow path, for no gain here.
        self.layer.self_attn.dropout = 0.0
        self.adds_positions = adds_positions

    def forward(self, stream: Steps) -> Steps:
        values = stream.values + position_code(stream) if self.adds_positions else stream.values
        return stream.holding(self.layer(values, src_key_padding_mask=ignored_steps(stream)))


def _embedding(spec: Input, width: int) -> nn.Module:
    stride = min(max(spec.steps // MIN_STEPS, 1), MAX_STRIDE)
    if width > MAX_RAW_WIDTH:
        return TemporalConv(width, spec.channels, 1)
    return TemporalConv(width, spec.channels, 2 * stride + 1, stride)


def residuals(channels: int) -> list[nn.Module]:
    return [Residual(channels, dilation) for dilation in (1, 2, 4)]


def temporal_convolutions(spec: Input, width: int) -> list[nn.Module]:
    return [_embedding(spec, width), *residuals(spec.channels)]


def lstm(spec: Input, width: int) -> list[nn.Module]:
    return [_embedding(spec, width), nn.Identity(), Recurrent(spec.channels), nn.Identity()]


def transformer(spec: Input, width: int) -> list[nn.Module]:
    embedding = _embedding(spec, width)
    return [embedding, SelfAttention(spec.channels, adds_positions=True), SelfAttention(spec.channels), nn.Identity()]
