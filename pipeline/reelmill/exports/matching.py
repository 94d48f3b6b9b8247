"""Finding how one video's published features line up with ours."""

from dataclasses import dataclass

import numpy as np

from reelmill.errors import SampleError

MAX_SHIFT_ROWS = 12
MAX_COMPARED_ROWS = 300
MIN_SHARED_ROWS = 3
COMMON_RATIOS = (2, 4, 8, 16, 1 / 2, 1 / 4, 1 / 8, 1 / 16)


@dataclass(frozen=True)
class Match:
    our_rows: int
    their_rows: int
    # How many rows they have for one of ours, once the ends are allowed for.
    rate_ratio: float
    # Our row i is most like their row i * rate_ratio + shift_rows.
    shift_rows: int
    shift_seconds: float
    cosine: float
    unshifted_cosine: float
    # Their rows' length over ours.
    scale: float
    first_column: int
    is_transposed: bool


def match(ours: np.ndarray, theirs: np.ndarray, start_seconds: np.ndarray) -> Match:
    """`ours` is (T, ..., D). `theirs` may be transposed, or hold several streams side by side. Crops are averaged."""
    width = ours.shape[-1]
    is_transposed = theirs.ndim == 2 and _is_transposed(theirs.shape, len(ours), width)
    if is_transposed:
        theirs = theirs.T
    # Crops and grid cells are averaged.
    ours = ours.reshape(len(ours), -1, ours.shape[-1]).mean(axis=1)
    theirs = theirs.reshape(len(theirs), -1, theirs.shape[-1]).mean(axis=1)
    if theirs.shape[1] % width:
        raise SampleError(f"its rows have {theirs.shape[1]} values and ours {width}, so they are of another network")
    blocks = {first: theirs[:, first : first + width] for first in range(0, theirs.shape[1], width)}
    first = max(blocks, key=lambda first: _cosine(ours.mean(axis=0), blocks[first].mean(axis=0)))
    theirs = blocks[first]

    ratio = len(theirs) / len(ours)
    # Windows cost rows at the ends, so the counts give the ratio only roughly.
    simple = round(ratio) if ratio >= 1 else 1 / round(1 / ratio)
    # With few rows, the ends hide the ratio, so the common ones are tried too.
    common = [each for each in COMMON_RATIOS if abs(each * len(ours) - len(theirs)) <= 4 * max(each, 1)]
    ratios = [1.0] if abs(len(theirs) - len(ours)) <= 1 else [simple, *common, ratio]
    shifts = sorted(range(-MAX_SHIFT_ROWS, MAX_SHIFT_ROWS + 1), key=abs)
    enough = max(MIN_SHARED_ROWS, min(len(ours), len(theirs), MAX_COMPARED_ROWS * min(ratio, 1)) // 4)

    def likeness(way: tuple[float, int]) -> float:
        own, other = _paired(ours, theirs, *way)
        # One video's rows are all alike. What changes over time is what tells a shift.
        return round(_cosine(own - own.mean(axis=0), other - other.mean(axis=0)), 4) if len(own) >= enough else -np.inf

    ratio, shift = max(((ratio, shift) for shift in shifts for ratio in ratios), key=likeness)
    # Among unlike features some shift always looks best.
    if _cosine(*_paired(ours, theirs, ratio, shift)) <= _cosine(*_paired(ours, theirs, ratio, 0)):
        shift = 0
    own, other = _paired(ours, theirs, ratio, shift)
    step_seconds = float(np.median(np.diff(start_seconds))) if len(ours) > 1 else 0.0
    return Match(
        len(ours),
        len(theirs),
        round(float(ratio), 3),
        shift,
        round(shift / ratio * step_seconds, 3),
        round(_cosine(own, other), 4),
        round(_cosine(*_paired(ours, theirs, ratio, 0)), 4),
        round(float(np.linalg.norm(other) / max(float(np.linalg.norm(own)), 1e-30)), 4),
        first,
        is_transposed,
    )


def _is_transposed(shape: tuple[int, ...], rows: int, width: int) -> bool:
    return shape[0] % width == 0 and (shape[1] % width != 0 or abs(shape[1] - rows) < abs(shape[0] - rows))


def _paired(ours: np.ndarray, theirs: np.ndarray, ratio: float, shift: int) -> tuple[np.ndarray, np.ndarray]:
    own = np.arange(0, len(ours), len(ours) // MAX_COMPARED_ROWS + 1)
    other = own * ratio + shift
    # At half our rate, only every second row of ours has a twin.
    is_paired = (
        (other >= 0) & (other.round() < len(theirs)) & (np.abs(other - other.round()) <= min(ratio, 1) / 2 + 1e-9)
    )
    return ours[own[is_paired]], theirs[other[is_paired].round().astype(int)]


def _cosine(rows: np.ndarray, others: np.ndarray) -> float:
    """The mean over rows. Two rows of zeros are alike."""
    lengths = np.linalg.norm(rows, axis=-1), np.linalg.norm(others, axis=-1)
    cosines = (rows * others).sum(axis=-1) / np.maximum(lengths[0] * lengths[1], 1e-30)
    return float(np.where(lengths[0] + lengths[1] > 0, cosines, 1).mean())
