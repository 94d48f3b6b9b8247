import numpy as np
import pytest

from reelmill.errors import SampleError
from tests.videos import decode, write_planes

COLOURS = np.array([[170, 60, 40], [50, 150, 70], [40, 70, 180], [128, 128, 128], [20, 20, 20]])
# From ITU-R BT.2087.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
LUMA_2020 = np.array([0.2627, 0.6780, 0.0593])


def ycbcr(signal, weights=LUMA_2020):
    luma = signal @ weights
    blue = (signal[:, 2] - luma) / (2 - 2 * weights[2])
    red = (signal[:, 0] - luma) / (2 - 2 * weights[0])
    return np.column_stack([luma, blue, red])


def pq(nits):
    power = (nits / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(nits):
    scene = nits / 1000 * (nits @ LUMA_2020 / 1000)[:, None] ** (-0.2 / 1.2)
    return np.where(
        scene <= 1 / 12, np.sqrt(3 * scene), 0.17883277 * np.log((12 * scene - 0.28466892).clip(0.1)) + 0.55991073
    )


def nits_of(colours):
    return 203 * (colours / 255) ** 2.4 @ TO_BT2020.T


def patches(tmp_path, planes, **tags):
    rows, _ = decode(write_planes(tmp_path / "a.mkv", planes, **tags))
    return rows.data[0, 8, 8::16].astype(int)


@pytest.mark.parametrize(("transfer", "encode"), [(16, pq), (18, hlg)])
def test_hdr_looks_like_the_same_scene_in_sdr(tmp_path, transfer, encode):
    found = patches(tmp_path, ycbcr(encode(nits_of(COLOURS))), colorspace=9, color_primaries=9, color_trc=transfer)
    assert np.abs(found - COLOURS).max() <= 4


def test_hdr_highlights_stay_apart(tmp_path):
    nits = np.array([150, 203, 400, 1000, 4000.0])[:, None].repeat(3, axis=1)
    greys = patches(tmp_path, ycbcr(pq(nits)), colorspace=9, color_primaries=9, color_trc=16)[:, 1]
    assert (np.diff(greys) >= 3).all()


def test_ictcp_gives_the_colours_that_were_encoded(tmp_path):
    to_lms = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
    long, medium, short = pq(nits_of(COLOURS) @ to_lms.T).T
    tritan = (6610 * long - 13613 * medium + 7003 * short) / 4096
    protan = (17933 * long - 17390 * medium - 543 * short) / 4096
    planes = np.column_stack([(long + medium) / 2, tritan, protan])
    assert np.abs(patches(tmp_path, planes, colorspace=14, color_primaries=9, color_trc=16) - COLOURS).max() <= 4


def test_ycgco_gives_the_colours_that_were_encoded(tmp_path):
    red, green, blue = (COLOURS / 255).T
    planes = np.column_stack([(red + 2 * green + blue) / 4, (2 * green - red - blue) / 4, (red - blue) / 2])
    assert np.abs(patches(tmp_path, planes, colorspace=8) - COLOURS).max() <= 2


@pytest.mark.parametrize(
    ("tags", "weights"),
    [
        ({"colorspace": 10}, LUMA_2020),
        ({"colorspace": 12, "color_primaries": 9}, LUMA_2020),
        ({"colorspace": 12, "color_primaries": 1}, np.array([0.2126, 0.7152, 0.0722])),
    ],
)
def test_rare_tags_for_ordinary_matrices(tmp_path, tags, weights):
    assert np.abs(patches(tmp_path, ycbcr(COLOURS / 255, weights), **tags) - COLOURS).max() <= 2


def test_a_matrix_that_cannot_be_converted_is_named(tmp_path):
    with pytest.raises(SampleError, match=r"matrix 11.*Export it as BT\.709"):
        patches(tmp_path, np.zeros((2, 3)), colorspace=11)
