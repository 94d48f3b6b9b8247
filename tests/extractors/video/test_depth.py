import av
import cv2
import numpy as np
import pytest

from reelmill.errors import SampleError
from reelmill_extractors.video.decode import Decode
from reelmill_extractors.video.depth import Depth
from tests.videos import drifting, numbered, numbers_of, write_video

DEPTHS = 1000 + 11 * drifting(33, (2, 0))[..., 0].astype(np.uint16)


def write_images(folder, images, pattern="MDepth-{}.png"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images, 1):
        cv2.imwrite(str(folder / pattern.format(number)), image)
    return folder


def read(source, path):
    return np.concatenate([rows.data for rows in source.read(path, {})])


def test_images_stay_exact_and_feed_other_stages_alike_fused_or_cached(project, seeded_weights):
    write_images(project.folder / "videos/take.1", DEPTHS)
    stages = {
        "depth": {"op": "depth", "fps": 30},
        "flow": {"op": "tvl1", "input": "depth"},
        "i3d": {"op": "i3d", "input": "depth", "weights": seeded_weights["frames"], "size": 32},
    }
    project.configure(stages).run()
    fused = project.open()
    assert np.array_equal(fused["depth"]["take.1"].data, DEPTHS)
    assert fused["i3d"]["take.1"].shape == (2, 1024)
    assert np.median(fused["flow"]["take.1"].data, axis=(0, 1, 2)) == pytest.approx([2, 0], abs=0.1)
    project.configure(stages, store="stepwise").run("depth")
    project.run("flow")
    assert np.array_equal(project.open()["flow"]["take.1"].data, fused["flow"]["take.1"].data)


@pytest.mark.parametrize("count", [1, 2, 16, 17, 33])
def test_motion_is_the_absolute_difference(tmp_path, count):
    folder = write_images(tmp_path, DEPTHS[: max(count, 2)])
    changes = np.abs(np.diff(DEPTHS[:count].astype(int), axis=0)) if count > 1 else 0 * DEPTHS[:1]
    found = read(Depth(motion=True, image_fps=2, fps=2 if count > 1 else 1), folder)
    assert np.array_equal(found, changes[np.arange(count).clip(max=len(changes) - 1)])


def test_16_bit_video_is_what_ffmpeg_decodes_and_resizing_invents_no_depth(data):
    path = data / "odd_videos/depth16.mkv"
    with av.open(path) as container:
        expected = np.stack([frame.to_ndarray() for frame in container.decode(video=0)])
    assert expected.max() > 255
    assert np.array_equal(read(Depth(), path), expected)
    assert np.isin(read(Depth(short_side=50), path), expected).all()


def test_the_conversion_is_the_documented_one():
    grey = Depth(range=[1000, 1254]).convert(np.array([[[0, 500, 1000, 1100, 1254, 9000]]], np.uint16), {})
    assert grey[0, 0, :, 1].tolist() == [0, 1, 1, 101, 255, 255]


def test_colour_is_not_depth(tmp_path):
    with pytest.raises(SampleError, match="in colour"):
        read(Depth(), write_video(tmp_path / "a.mp4", drifting(2) * np.array([1, 0, 0], np.uint8)))


def test_decode_reads_folders_of_images_in_numeric_order(project):
    folder = write_images(project.folder / "videos/cat/a", numbered(12), "img_{}.jpg")
    write_images(folder, numbered(3), "flow_x_{}.jpg")
    project.configure({"frames": {"op": "decode", "image_fps": 10, "fps": 5}}).run()
    assert numbers_of(project.open()["frames"]["cat/a"].data) == [0, 2, 4, 6, 8, 10]
    (folder / "img_3.jpg").write_bytes((folder / "img_3.jpg").read_bytes()[:-150])
    assert "img_3.jpg is damaged" in project.run().failed["cat/a"]
    project.add("b.mp4")
    assert project.plan().samples.keys() == {"b"}


def test_decord_gives_its_own_frames_and_damage_still_fails(tmp_path):
    decord = pytest.importorskip("decord")
    path = write_video(tmp_path / "a.mkv", numbered(150), codec="libx264")
    frames = read(Decode(decoder="decord"), path)
    assert numbers_of(frames) == list(range(150))
    assert np.array_equal(frames, decord.VideoReader(str(path))[:].asnumpy())
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(SampleError, match="damaged"):
        read(Decode(decoder="decord"), path)
