"""From a batch as stored to what an encoder takes: centred, augmented in training, and standardised."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from reelmill.train.data.inputs import Input
from reelmill.train.data.steps import Steps

MIN_CROP_SHARE = 0.7
MAX_TURN_RADIANS = 0.3
MAX_STRETCH = 0.15
NOISE = 0.05
MAX_SHIFT_SHARE = 0.08
# In spreads. A feature that hardly varied in training must not swamp the rest.
MAX_DEVIATION = 10


def _uniform(reach: float, *shape: int, like: Tensor) -> Tensor:
    return reach * (2 * torch.rand(shape, device=like.device) - 1)


def random_crop(stream: Steps, start: Tensor, share: Tensor) -> Steps:
    """Stretch the part that begins at (B, 1) `start` and takes `share` of the whole, over all steps."""
    count = stream.mask.shape[1]
    position = (start * count + share * (torch.arange(count, device=start.device) + 0.5) - 0.5).clamp(0, count - 1)
    sample = torch.arange(len(position), device=start.device)[:, None]
    values = stream.values[sample, position.round().long()]
    if values.dtype == torch.float32:
        before, after = (stream.values[sample, index.long()] for index in (position.floor(), position.ceil()))
        blend = before.lerp(after, position.frac().view(*position.shape, *[1] * (values.ndim - 2)))
        values = blend.where((before != 0) & (after != 0), values)
    span = stream.span[:, :1] + torch.cat([start, start + share], dim=1) * stream.span.diff()
    return Steps(
        values, stream.mask[sample, position.round().long()], span.where(stream.span.diff().isfinite(), stream.span)
    )


def crop_together(streams: list[Steps]) -> list[Steps]:
    count = len(streams[0].span)
    device = streams[0].span.device
    share = MIN_CROP_SHARE + (1 - MIN_CROP_SHARE) * torch.rand(count, 1, device=device)
    start = (1 - share) * torch.rand(count, 1, device=device)
    return [random_crop(stream, start, share) for stream in streams]


def skeleton_features(joints: Tensor, is_training: bool) -> Tensor:
    """(B, T, people, joints, 2 or 3) -> (B, T, D): positions and velocities, free of place and size."""
    seen = joints.any(dim=4, keepdim=True)
    count = seen.sum(dim=(1, 2, 3), keepdim=True).clamp(min=1)
    joints = (joints - joints.sum(dim=(1, 2, 3), keepdim=True) / count) * seen
    joints = joints / (joints.square().sum(dim=(1, 2, 3, 4), keepdim=True) / count).sqrt().clamp(min=1e-9)
    if is_training:
        axes = joints.shape[4]
        turn = _uniform(MAX_TURN_RADIANS / 2, len(joints), axes, axes, like=joints)
        stretch = torch.diag_embed(1 + _uniform(MAX_STRETCH, len(joints), axes, like=joints))
        joints = (joints.flatten(1, 3) @ (torch.matrix_exp(turn - turn.mT) @ stretch)).view_as(joints)
    velocity = joints.diff(dim=1, prepend=joints[:, :1]) * (seen & seen.roll(1, dims=1))
    return torch.cat([joints.flatten(2), velocity.flatten(2)], dim=2)


class Prepare(nn.Module):
    """Vectors and skeletons become standardised (B, T, width). Heatmaps stay (B, T, maps, size, size)."""

    mean: Tensor
    spread: Tensor

    def __init__(self, spec: Input) -> None:
        super().__init__()
        self.form = spec.form
        self.width = spec.width
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(self.width))

    def fit(self, training_batches: Iterable[Steps]) -> None:
        if self.form == "heatmaps":
            return
        count = 0
        sums = self.mean.double() * 0
        squares = self.mean.double() * 0
        for batch in training_batches:
            rows = self._features(batch.values, is_training=False)[batch.mask].double()
            count += len(rows)
            sums = sums + rows.sum(dim=0)
            squares = squares + rows.square().sum(dim=0)
        mean = sums / max(count, 1)
        spread = (squares / max(count, 1) - mean.square()).clamp(min=0).sqrt()
        self.mean[:] = mean
        self.spread[:] = spread.where(spread > 1e-6 * mean.abs() + 1e-30, 1)

    def forward(self, stream: Steps) -> Steps:
        if self.form == "heatmaps":
            # One shift for the whole batch costs a fraction of one for each sample.
            reach = round(MAX_SHIFT_SHARE * stream.values.shape[-1]) if self.training else 0
            x, y = torch.randint(-reach, reach + 1, (2,)).tolist() if reach else (0, 0)
            return stream._replace(values=nn.functional.pad(stream.values, (x, -x, y, -y)).float())
        with torch.autocast(stream.values.device.type, enabled=False):
            values = self._features(stream.values, self.training)
        values = ((values - self.mean) / self.spread).clamp(-MAX_DEVIATION, MAX_DEVIATION)
        if self.training and self.form == "vectors":
            # Sensors differ in gain and in offset, and a wearer's posture in both.
            gain, offset = (_uniform(2 * MAX_STRETCH, len(values), 1, self.width, like=values) for _ in range(2))
            values = values * (1 + gain) + offset + NOISE * torch.randn_like(values)
        return stream.holding(values)

    def _features(self, values: Tensor, is_training: bool) -> Tensor:
        return skeleton_features(values, is_training) if self.form == "skeleton" else values
