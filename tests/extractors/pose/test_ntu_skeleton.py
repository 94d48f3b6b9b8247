import numpy as np

from tests.project import FRAMES

# As floats, these ids would be equal.
MOVER, MOVER_AGAIN, CHAIR, PARTNER = (72057594037931101 + n for n in range(4))


def skeleton_text(frames):
    lines = [len(frames)]
    for bodies in frames:
        lines.append(len(bodies))
        for body, x in bodies.items():
            lines += [
                f"{body} 0 1 1 1 1 0 0.02 0.05 2",
                25,
                *(f"{x} {joint} 3 1 2 {100 * x} 500 0 0 0 0 2" for joint in range(25)),
            ]
    return "\r\n".join(map(str, lines))


def test_bodies_are_tracked_and_joined_to_their_video(project):
    frames = [
        {CHAIR: 9, MOVER: 1},
        {MOVER: 5, PARTNER: 7, CHAIR: 9},
        {},
        {PARTNER: 8, MOVER_AGAIN: 2},
        {MOVER_AGAIN: np.nan},
    ]
    texts = {"A001": skeleton_text(frames), "A002": skeleton_text([{}]), "A003": skeleton_text(frames)[:-99]}
    for seed, (action, text) in enumerate(texts.items()):
        project.add(f"nturgb+d_rgb/S001C001P001R001{action}_rgb.avi", seed=seed, codec="mpeg4")
        (project.folder / f"S001C001P001R001{action}.skeleton").write_text(text)
    joints = {"op": "ntu_skeleton", "path": "*.skeleton"}
    result = project.configure(
        {"joints": joints, "pixels": joints | {"space": "color"}, "frames": FRAMES | {"store": True}}
    ).run()
    assert result.computed == 2
    assert "cut short" in result.failed["nturgb+d_rgb/S001C001P001R001A003_rgb"]
    features = project.open()
    assert list(features["joints"]) == list(features["frames"])[:1]
    assert features["joints"].absent == {"nturgb+d_rgb/S001C001P001R001A002_rgb"}
    stream = features["joints"]["S001C001P001R001A001"]
    assert stream.data[:, :, 0, 0].tolist() == [[1, 0], [5, 7], [0, 0], [2, 8], [0, 0]]
    assert stream.valid.tolist() == [True, True, False, True, False]
    assert stream.end_seconds[2] == 0.1
    assert features["pixels"]["S001C001P001R001A001"][1][0, 24].tolist() == [500, 500]
