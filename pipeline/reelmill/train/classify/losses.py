"""What a classifier is trained to lower."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional

from reelmill.train.classify.networks import Output

LABEL_SMOOTHING = 0.1
SIDE_WEIGHT = 0.5


def class_loss(logits: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
    """(B,). `targets` are (B,) classes, or (B, classes) zeros and ones for multi-label."""
    if targets.ndim == 1:
        return functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
    return functional.binary_cross_entropy_with_logits(logits, targets.to(logits), reduction="none").sum(dim=1)


def output_loss(output: Output, targets: Tensor, side_targets: Sequence[Tensor] = ()) -> Tensor:
    own = (class_loss(output.logits.float(), targets, LABEL_SMOOTHING) * output.present).mean()
    sides = sum(output_loss(*pair) for pair in zip(output.sides, side_targets, strict=True))
    return own + output.penalty + SIDE_WEIGHT * sides
