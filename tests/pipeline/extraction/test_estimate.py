import pytest

from reelmill.extraction.estimate import probe
from tests.videos import drifting


def test_the_estimated_size_is_near_the_real_one_and_nothing_is_stored(project):
    for seed in range(7):
        project.add(f"{seed}.mp4", drifting(30 + 10 * seed, seed=seed), fps=5)
    estimate = probe(project.configure().plan())
    assert not (project.folder / "features").exists()
    assert estimate.probed_samples == 4
    assert estimate.video_hours * 3600 == pytest.approx(84)
    assert estimate.hours.keys() == {"frames", "flow", "motion"}
    assert estimate.gigabytes["flow"] * 1e9 == pytest.approx(project.run().costs.stored_bytes["flow"], rel=0.35)
