import numpy as np
import pytest

from reelmill.train.classify.verdict import verdict
from tests.pipeline.train.streams import subjects, train


@pytest.mark.parametrize(
    ("gain", "p_value", "groups", "ending"),
    [
        (3.0, 0.008, 8, "it beats flow alone by 3.0 points (p = 0.008)."),
        (-8.1, 0.0002, 74, "it is worse than flow alone by 8.1 points (p < 0.001)."),
        (0.3, 0.81, 74, "it is 0.3 points above flow alone, which may be chance (p = 0.81)."),
        (9.0, 0.125, 4, "but a test of 4 groups cannot tell that from chance."),
        (0.0, 1.0, 74, "it does no better than flow alone."),
    ],
)
def test_a_fusion_beats_a_stream_only_by_the_paired_test(gain, p_value, groups, ending):
    figures = {"accuracy": 80, "accuracy_interval": [70, 90], "gain": gain, "p_value": p_value}
    assert verdict("mean", figures, 50, "flow", groups).endswith(ending)


def test_streams_with_independent_noise_are_better_together(project):
    result = train(project, *subjects(people=12, clips=30, noises=(0.6, 0.6)), fusion="product", folds=3)
    assert f"it beats {result['best_stream']} alone" in result["verdict"]


def test_the_interval_is_of_groups_and_not_of_their_many_samples(project):
    """A subject's clips are all alike, so 400 of them say no more than its 20 subjects."""
    random = np.random.default_rng(0)
    looks = np.arange(20) % 2 + random.normal(0, 0.8, 20)
    streams = {"x": {f"v{n}": looks[n // 20] + random.normal(0, 0.001, (1, 1)) for n in range(400)}}
    labels = ["video,label,subject", *(f"v{n},c{n // 20 % 2},s{n // 20}" for n in range(400))]
    low, high = train(project, streams, labels, folds=2)["accuracy_interval"]
    assert high - low > 25
