import base64
import json
import pickle
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest

import reelmill
from reelmill.demo.figures import ACTIONS, joints_of
from reelmill.evaluation.segments import temporal_iou
from tests.archives import tar_bytes
from tests.browser import HOSTILE, opened, scrub
from tests.project import MOTION_STAGES
from tests.videos import drifting, numbered, numbers_of

PIXELS = """video => {
    const context = new OffscreenCanvas(128, 16).getContext("2d");
    context.drawImage(video, 0, 0, 128, 16);
    return [...context.getImageData(0, 0, 128, 16).data];
}"""


def pixels(page, number):
    return np.reshape(page.locator("video").nth(number).evaluate(PIXELS), (16, 128, 4))[..., :3]


def test_scrubbing_shows_the_frame_of_that_moment_and_names_stay_text(project):
    path = project.add("clip.mp4", numbered(100))
    (project.folder / "videos.tar").write_bytes(tar_bytes({f"{HOSTILE}.mp4": path.read_bytes()}))
    stages = {HOSTILE: MOTION_STAGES["frames"], "flow": {"op": "tvl1", "input": HOSTILE}}
    project.configure(stages, videos="videos.tar").run()
    api = reelmill.Project(project.config)
    with opened(api.view(HOSTILE)) as page:
        assert page.title() == HOSTILE
        assert page.locator("figcaption").first.inner_text().strip() == HOSTILE
        for share in (0.505, 0.125, 0.955):
            scrub(page, share)
            assert numbers_of(pixels(page, 0)[None]) == [int(100 * share)]
        page.keyboard.press("Shift+ArrowLeft")
        assert page.locator("output").inner_text().startswith("2.8")
        page.locator("button").click()
        while page.locator("button").inner_text() == "Pause":
            page.wait_for_timeout(50)
        assert page.locator("output").inner_text() == "4.00 s"
    with opened(api.view(HOSTILE, start_seconds=2, end_seconds=3)) as page:
        scrub(page, 0.5)
        assert numbers_of(pixels(page, 0)[None]) == [62]


def test_flow_is_coloured_by_direction_and_pose_is_drawn(project):
    project.add("a.mp4", np.concatenate([drifting(25, (2, 0)), drifting(25, (-2, 0))]))
    joints = np.stack([joints_of(ACTIONS["wave"](np.sin(n / 3), 0)) for n in range(50)]) * 30 + (24, 36)
    item = {"frame_dir": "a", "img_shape": (40, 48), "keypoint": joints[None]}
    (project.folder / "pose.pkl").write_bytes(pickle.dumps([item]))
    pose = {
        "pose": {"op": "pyskl", "path": "pose.pkl", "fps": 25},
        "maps": {"op": "heatmaps", "input": "pose", "store": False},
    }
    project.configure(MOTION_STAGES | pose).run()
    with opened(Path(project.folder, project.json("view", "a.mp4")["page"])) as page:
        assert [text.split()[0] for text in page.locator("figcaption").all_inner_texts()] == [
            "frames",
            "flow",
            "pose",
            "maps",
        ]
        for share, colour in ((0.2, (255, 0, 0)), (0.8, (0, 255, 255))):
            scrub(page, share)
            assert np.abs(np.median(pixels(page, 1), axis=(0, 1)) - colour).max() < 70
        assert pixels(page, 2)[..., 0].max() > 90
        assert pixels(page, 3).max() > 40
        assert page.locator("img.rows").evaluate("image => [image.naturalWidth, image.naturalHeight]") == [1200, 48]

    shutil.rmtree(project.folder / "videos")
    assert "is gone or has changed" in project.command("view", "a").stderr
    for arguments, message in (
        ("a -o stages.yaml", "not one of reelmill's pages"),
        ("b", "no sample"),
        ("a --start 5", "within"),
    ):
        assert message in project.command("view", *arguments.split(), status=2).stderr


def test_a_classifiers_report_shows_its_results(project):
    random = np.random.default_rng(0)
    classes = ["calm", HOSTILE.replace(";", "")]
    rows = {f"{HOSTILE}{n}": random.normal(n % 2, 0.2, (12, 3)) for n in range(40)}
    # The last one is labelled wrongly.
    labels = [[name, classes[n % 2 * (n < 39)], "train" if n < 30 else "test"] for n, name in enumerate(rows)]
    np.savez(project.folder / "a.npz", **rows)
    (project.folder / "labels.csv").write_text("\n".join(map("\t".join, [["video", "label", "split"], *labels])))
    stages = {name: {"op": "arrays", "path": "a.npz", "rate": rate} for name, rate in (("one", 1), ("two", 2))}
    experiment = {"inputs": list(stages), "fusion": "mean", "encoder": {"two": "linear"}, "epochs": 9, "seeds": 2}
    project.configure(stages, labels="labels.csv", experiments={"it": experiment}).run()
    with opened(Path(reelmill.Project(project.config).train(inline=True)["it"]["report"])) as page:
        assert page.locator(".results .chosen").inner_text().split()[:2] == ["mean", "90.0"]
        assert page.locator("#verdict").inner_text().startswith("mean is right on 90.0%")
        assert page.locator("#roc polyline").count() == page.locator("#precision-recall polyline").count() == 2
        assert page.locator("#classes tbody tr").first.locator("td").all_inner_texts()[1:4] == ["4", "80.0", "100.0"]
        assert page.locator(".confusion tbody th").all_inner_texts() == sorted(classes)
        assert page.locator(".confusion td").all_inner_texts() == ["4", "", "1", "5"]
        assert page.locator("#mistakes tbody td").first.inner_text() == f"{HOSTILE}39"
        heights = [
            float(point.split(",")[1])
            for point in page.locator("#learning polyline").first.get_attribute("points").split()
        ]
        assert page.locator("#learning polyline").count() == 4
        assert len(heights) == 9
        assert heights[-1] > heights[0]


def test_a_report_shows_the_frames_of_a_mistake_while_the_video_is_at_hand(project):
    """Each video moves right and then left. One label is wrong, and that half of its video is red."""
    labels = ["video,label,start,end,subject,split"]
    for number in range(8):
        frames = np.concatenate([drifting(10, (step, 0), seed=number) for step in (1, -1)])
        if number == 7:
            frames[10:, ..., 1:] //= 4
        project.add(f"{number}.mp4", frames, fps=10)
        split = "train" if number < 6 else "test"
        labels.append(f"{number},right,0,1,s{number},{split}")
        labels.append(f"{number},{'left' if number < 7 else 'right'},1,2,s{number},{split}")
    (project.folder / "labels.csv").write_text("\n".join(labels))
    project.configure(labels="labels.csv", experiments={"it": {"inputs": "motion"}}).run()
    report = Path(reelmill.Project(project.config).train(inline=True)["it"]["report"])
    (encoded,) = re.findall(r'data:image/jpeg;base64,([^"]+)', report.read_text())
    blue, _, red = cv2.imdecode(np.frombuffer(base64.b64decode(encoded), np.uint8), cv2.IMREAD_COLOR).mean(axis=(0, 1))
    assert red > 2 * blue
    with opened(report) as page:
        assert page.locator("#groups tbody tr").first.inner_text().split() == ["s7", "2", "50.0"]

    report.unlink()
    shutil.rmtree(project.folder / "videos")
    reelmill.Project(project.config).train(inline=True)
    assert "7@1-2" in report.read_text()
    assert "<img" not in report.read_text()


def test_a_localisers_pages_show_its_results(project):
    random = np.random.default_rng(0)
    rows = {}
    database = {}
    for number in range(40):
        actions = [("hop", 2), (HOSTILE, 12)][number % 2 : 1 + (number % 4 > 0)]
        rows[f"r{number}"] = random.normal(0, 0.2, (40, 2))
        for _, start in actions:
            rows[f"r{number}"][2 * start : 2 * start + 8, start // 10] += 2
        annotations = [{"label": label, "segment": [start, start + 4]} for label, start in actions]
        database[f"r{number}"] = {"subset": "train" if number < 32 else "test", "annotations": annotations}
    np.savez(project.folder / "a.npz", **rows)
    (project.folder / "labels.json").write_text(json.dumps({"database": database}))
    experiments = {"it": {"task": "localize", "inputs": "a"}}
    project.configure(
        {"a": {"op": "arrays", "path": "a.npz", "rate": 2}}, labels="labels.json", experiments=experiments
    ).run()
    api = reelmill.Project(project.config)
    assert "is not trained" in api.view("r34").read_text()
    with opened(Path(api.train(inline=True)["it"]["report"])) as page:
        assert sorted(page.locator("#classes .text").all_inner_texts()) == [HOSTILE, "hop"]
        assert f"50% of the videos of hop also show {HOSTILE}" in page.locator("#graph title").all_text_contents()
        assert page.locator("#mistakes table").count() == 2
        assert page.locator(".results").last.locator("th").all_inner_texts()[:2] == ["over time", "AUC"]
    with opened(api.view("r34")) as page:
        assert page.locator(".class").all_inner_texts() == ["any action", "hop", HOSTILE]
        whole, true, found = (page.locator(each).first.bounding_box() for each in ("#over", ".true", ".predicted"))
        assert (true["x"] - whole["x"], true["width"]) == pytest.approx(
            (0.1 * whole["width"], 0.2 * whole["width"]), abs=2
        )
        spans = np.array([[each["x"], each["x"] + each["width"]] for each in (true, found)])
        assert temporal_iou(spans[:1], spans[1:]) > 0.7
