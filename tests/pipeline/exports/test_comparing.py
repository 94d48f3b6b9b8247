import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

import reelmill
from reelmill import UserError
from reelmill.exports.matching import match
from tests.project import Project

RANDOM = np.random.default_rng(0)
# Like real features: positive, alike within a video, and smooth in time. Ours are every fourth row from row 8 on.
FINE = {name: RANDOM.random(32) ** 4 + gaussian_filter1d(RANDOM.random((240, 32)), 3, axis=0) / 4 for name in "abc"}


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ours"))
    np.savez(project.folder / "ours.npz", **{f"class/v_{name}": rows[8::4] for name, rows in FINE.items()})
    project.configure({"rgb": {"op": "arrays", "path": "ours.npz", "rate": 2}}).run()
    return project


@pytest.mark.parametrize(
    ("published", "shift_seconds", "findings"),
    [
        (lambda rows: rows[8::4], 0, ["the same"]),
        (lambda rows: rows[::4], 1, ["2 more rows", "2 of their rows later", "the same"]),
        (lambda rows: rows[12::4], -0.5, ["1 fewer row ", "1 of their rows earlier", "the same"]),
        (lambda rows: rows[8:], 0, ["4 rows for each of ours", "the same"]),
        (lambda rows: rows[8::8], 0, ["0.5 rows for each of ours", "the same"]),
        (
            lambda rows: np.hstack([rows[8::4, ::-1], 3 * rows[8::4]]).T,
            0,
            ["transposed", "from 32 on", "3 times", "the same"],
        ),
        (lambda rows: np.stack([rows[8::4]] * 10, axis=1), 0, ["the same"]),
        (lambda rows: rows[8::4] * np.linspace(0.6, 1.4, 32), 0, ["similar"]),
        (lambda rows: np.roll(rows[8::4], 1, axis=1), None, ["unlike"]),
    ],
)
def test_it_says_how_published_features_differ(ours, tmp_path, published, shift_seconds, findings):
    for name, rows in FINE.items():
        np.save(tmp_path / name, published(rows))
    result = reelmill.Project(ours.config).compare("rgb", tmp_path)
    assert result.shared == 3
    assert shift_seconds in (None, result.samples["class/v_a"].shift_seconds)
    assert all(part in finding for part, finding in zip(findings, result.findings, strict=True)), result.findings


def test_a_minority_that_differs_is_counted(ours, tmp_path):
    for name, rows in FINE.items():
        np.save(tmp_path / name, np.roll(rows[8::4], int(name == "b"), axis=1))
    findings = reelmill.Project(ours.config).compare("rgb", tmp_path).findings
    assert findings[0].startswith("In 2 of 3 samples")
    assert findings[1].startswith("1 of 3 are less alike")


def test_a_short_clip_at_another_stride():
    ours = FINE["a"][:9]
    found = match(ours, ours[::4], np.arange(9.0))
    assert (found.rate_ratio, found.shift_rows, found.cosine) == (0.25, 0, 1)


def test_the_command_and_its_refusals(ours, tmp_path):
    assert "Median cosine 1.0000, over 3" in ours.command("compare", "rgb", "ours.npz").stdout
    for name, message in (("other", "none of the samples"), ("v_a", "5 values and ours 32")):
        np.save(tmp_path / name, np.ones((7, 5)))
        with pytest.raises(UserError, match=message):
            reelmill.Project(ours.config).compare("rgb", tmp_path)
