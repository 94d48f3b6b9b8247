"""Classes that exclude each other, and classes that can overlap, in one form.

In a contest, some classes and the background share a probability of 1 at each row. There is one contest of all
classes, or one for each class.
"""

from torch import Tensor, nn

from reelmill.train.data.steps import Steps

# A class starts out unlikely.
PRIOR_LOGIT = -3.0
# From MS-TCN (Abu Farha and Gall, CVPR 2019). A larger jump in log probability is taken for a real boundary.
MAX_JUMP = 4.0
FLICKER_WEIGHT = 0.15


def by_contest(values: Tensor, classes_compete: bool) -> Tensor:
    """(..., classes) -> (..., contests, classes in each)."""
    return values.unsqueeze(-2 if classes_compete else -1)


def log_probabilities(logits: Tensor, classes_compete: bool) -> Tensor:
    """(..., classes) -> (..., contests, classes in each + 1). The background comes last."""
    logits = by_contest(logits.float() + PRIOR_LOGIT, classes_compete)
    return nn.functional.pad(logits, (0, 1)).log_softmax(dim=-1)


def by_class(contests: Tensor) -> Tensor:
    """(..., contests, classes in each + 1) -> (..., classes)."""
    return contests[..., :-1].flatten(-2)


def flicker(contests: Tensor, embedded: Steps) -> Tensor:
    """The loss for (B, T, contests, options) log probabilities that jump from row to row."""
    jumps = (contests[:, 1:] - contests[:, :-1].detach()).square().clamp(max=MAX_JUMP**2)
    is_pair = embedded.mask[:, 1:] & embedded.mask[:, :-1]
    return FLICKER_WEIGHT * (jumps.mean(dim=(2, 3)) * is_pair).sum() / is_pair.sum().clamp(min=1)
