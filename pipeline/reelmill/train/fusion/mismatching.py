"""Teaching an early method how little a weak stream is worth.

A network memorises its training samples, so in training every stream looks perfect, and a fusion trusts them alike.
A weak stream is therefore replaced by another sample's about as often as it would mislead on new samples.
"""

import numpy as np
import torch
from torch import Tensor

from reelmill.train.data.steps import Steps

MAX_RATE = 0.9


def mismatch_rates(scores: list[float]) -> list[float]:
    """From the streams' held-out scores. Equal streams stay matched, since they may tell the class only together."""
    best = max(*scores, 1e-9)
    return np.minimum(1 - np.array(scores) / best, MAX_RATE).tolist()


def mismatched(streams: list[Steps], targets: Tensor, rates: list[float]) -> tuple[list[Steps], list[Tensor]]:
    """Also each stream's targets: those of the samples that it now shows."""
    own = torch.arange(len(targets), device=targets.device)
    shown = [own.roll(1).where(torch.rand(len(own), device=own.device) < rate, own) for rate in rates]
    results = []
    for stream, samples in zip(streams, shown, strict=True):
        # It keeps the sample's span, or the times would give it away.
        span = stream.span.where(stream.present[:, None], stream.span[samples])
        results.append(Steps(stream.values[samples], stream.mask[samples], span))
    return results, [targets[samples] for samples in shown]
