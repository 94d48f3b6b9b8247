"""From one class's activation over time to scored segments."""

import heapq

import numpy as np

# Between the activation's lowest and highest values in this video.
LEVELS = np.linspace(0.05, 0.9, 18)
# Boundaries fall between rows, where the activation crosses a level.
UPSAMPLING = 4
FLANK_SHARE = 0.25
NMS_SPREAD = 0.3
MIN_PROPOSAL_LIMIT = 200
VIDEO_SCORE_WEIGHT = 0.2


def runs_above(signal: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(runs, 2): the first index and the one past the last, of every distinct run above any level."""
    edges = np.diff((signal > levels[:, None]).astype(np.int8), prepend=0, append=0)
    return np.unique(np.stack([np.nonzero(edges == sign)[1] for sign in (1, -1)], axis=1), axis=0)


def outer_inner(signal: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Each run's mean, less the mean of its two flanks."""
    sums = np.concatenate([[0], signal.cumsum()])
    flanks = np.maximum(1, (FLANK_SHARE * np.diff(runs)).round().astype(int))
    outer = (runs + flanks * [-1, 1]).clip(0, len(signal))
    inside = np.diff(sums[runs])
    around = np.diff(sums[outer])
    return (inside / np.diff(runs) - (around - inside) / np.maximum(np.diff(outer) - np.diff(runs), 1))[:, 0]


def proposal_limit(rows: int) -> int:
    """As many as there can be actions with a row between each two."""
    return max(MIN_PROPOSAL_LIMIT, rows // 2)


def _overlapping_pairs(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pair in both orders, sorted by the first. Runs lie within one another, so each has few partners."""
    order = np.argsort(spans[:, 0], kind="stable")
    starts, ends = spans[order].T
    # In this order a span overlaps the later ones that start before it ends.
    counts = (np.searchsorted(starts, ends) - np.arange(len(spans)) - 1).clip(0)
    earlier = np.arange(len(spans)).repeat(counts)
    later = earlier + 1 + np.arange(len(earlier)) - (counts.cumsum() - counts)[earlier]
    firsts = order[np.concatenate([earlier, later])]
    seconds = order[np.concatenate([later, earlier])]
    by_first = np.argsort(firsts, kind="stable")
    return firsts[by_first], seconds[by_first]


def overlaps_of(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first rows, second rows and tIoUs of `_overlapping_pairs`."""
    firsts, seconds = _overlapping_pairs(spans)
    shared = np.minimum(spans[firsts, 1], spans[seconds, 1]) - np.maximum(spans[firsts, 0], spans[seconds, 0])
    lengths = spans[:, 1] - spans[:, 0]
    return firsts, seconds, shared / (lengths[firsts] + lengths[seconds] - shared)


def overlaps_between(spans: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Likewise, for a row of each. A table of all pairs would not fit in memory for a long video."""
    firsts, seconds, overlaps = overlaps_of(np.concatenate([spans, others]))
    is_across = (firsts < len(spans)) & (seconds >= len(spans))
    return firsts[is_across], seconds[is_across] - len(spans), overlaps[is_across]


def soft_nms(spans: np.ndarray, scores: np.ndarray, limit: int = MIN_PROPOSAL_LIMIT) -> tuple[list[int], np.ndarray]:
    """The best rows in order, and their scores after each has damped those that overlap it. No score is negative."""
    firsts, seconds, overlaps = overlaps_of(spans)
    dampings = np.exp(-(overlaps**2) / NMS_SPREAD)
    offsets = np.searchsorted(firsts, np.arange(len(spans) + 1))

    left = scores.astype(float)
    queue = [(-score, row) for row, score in enumerate(left.tolist())]
    heapq.heapify(queue)
    kept: list[int] = []
    final = []
    while queue and len(kept) < limit:
        queued_score, row = heapq.heappop(queue)
        if -queued_score > left[row]:
            heapq.heappush(queue, (-left[row], row))
            continue
        kept.append(row)
        final.append(left[row])
        partners = slice(offsets[row], offsets[row + 1])
        left[seconds[partners]] *= dampings[partners]
    return kept, np.array(final)


def _upsampled(activation: np.ndarray) -> np.ndarray:
    places = (np.arange(UPSAMPLING * len(activation)) + 0.5) / UPSAMPLING - 0.5
    return np.interp(places, np.arange(len(activation)), activation)


def threshold_spans(activation: np.ndarray) -> np.ndarray:
    """(T,) in [0, 1] -> (spans, 2), in rows."""
    signal = _upsampled(activation)
    # The last level makes one span of an action that fills the video.
    levels = np.append(signal.min() + LEVELS * np.ptp(signal), signal.max() / 2)
    return runs_above(signal, levels) / UPSAMPLING


def contrasts(activation: np.ndarray, spans: np.ndarray, video_score: float) -> np.ndarray:
    """(spans,): how far each stands out from its surroundings."""
    runs = np.floor(spans * UPSAMPLING + 0.5).astype(int)
    return outer_inner(_upsampled(activation), runs).clip(0) + VIDEO_SCORE_WEIGHT * video_score


def best_of(spans: np.ndarray, scores: np.ndarray, rows: int) -> np.ndarray:
    """(proposals, 3): start and end, and the score after soft-NMS."""
    kept, scores = soft_nms(spans, scores, proposal_limit(rows))
    return np.column_stack([spans[kept], scores])
