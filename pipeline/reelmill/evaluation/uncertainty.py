"""How far a score would move with other test samples. Samples of one group move together, so groups are the unit."""

from collections.abc import Callable

import numpy as np

CONFIDENCE = 0.95
SIGNIFICANCE = 0.05
RESAMPLES = 1000
PERMUTATIONS = 9999
BATCH = 100
# With fewer groups, even a gain in every one of them could be chance.
MIN_TESTABLE_GROUPS = 6


def interval(score: Callable[[np.ndarray], float], groups: int) -> list[float]:
    """The bootstrap's [low, high], for a `score` of how often each of the groups counts. One group says nothing."""
    from scipy import stats

    if groups < 2:
        return [0.0, 100.0]
    # Plain percentiles are too narrow for few groups. This is the expanded interval of Hesterberg (2015).
    reach = stats.t.ppf((1 + CONFIDENCE) / 2, groups - 1) * np.sqrt(groups / (groups - 1))
    found = stats.bootstrap(
        [np.arange(groups)],
        lambda drawn: score(np.bincount(drawn, minlength=groups)),
        n_resamples=RESAMPLES,
        batch=BATCH,
        vectorized=False,
        confidence_level=1 - 2 * max(stats.norm.sf(reach), 1 / RESAMPLES**2),
        method="percentile",
        rng=0,
    )
    ends = found.confidence_interval
    # No draw can go beyond the best and the worst group, and the truth of a few may well.
    if groups < MIN_TESTABLE_GROUPS:
        ends = np.clip(score(np.ones(groups)) + reach * found.standard_error * np.array([-1, 1]), 0, 100)
    return [round(float(end), 2) for end in ends]


def accuracy_interval(right: np.ndarray, sizes: np.ndarray, samples: int) -> list[float]:
    """From each group's right answers and size. Groups that happen to score alike do not make a few samples certain."""
    from scipy import stats

    low, high = interval(lambda counts: 100 * (counts @ right) / (counts @ sizes), len(sizes))
    independent = stats.binomtest(round(samples * right.sum() / sizes.sum()), samples).proportion_ci(
        CONFIDENCE, "wilson"
    )
    return [min(low, round(100 * float(independent.low), 2)), max(high, round(100 * float(independent.high), 2))]


def paired_p_value(gains: np.ndarray) -> float:
    """Of a two-sided permutation test. `gains` is (groups,): how many more samples one method gets right in each."""
    from scipy import stats

    gains = gains[~np.isclose(gains, 0)]
    if len(gains) < 2:
        return 1.0
    found = stats.permutation_test(
        [gains], np.sum, permutation_type="samples", vectorized=True, n_resamples=PERMUTATIONS, batch=BATCH, rng=0
    )
    return round(float(found.pvalue), 4)
