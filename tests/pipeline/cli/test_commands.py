import pytest

from tests.project import MOTION_STAGES

HEAVY = "{'torch', 'ray', 'cv2', 'av', 'numba', 'sklearn'}"


def imported_by(project, *arguments):
    script = (
        f"import atexit, sys, reelmill.cli as c; atexit.register(lambda: print(*{HEAVY} & set(sys.modules))); c.main()"
    )
    return project.python("-c", script, *arguments).stdout.splitlines()[-1]


def test_run_plan_and_status_agree(project):
    project.add("[red]a.mp4")
    (project.folder / "videos/[bold]empty.mp4").touch()
    project.configure()
    assert "2 samples: 0 cached, 2 to do, 0 failed." in project.command("plan").stdout
    result = project.json("run", "--inline", status=1)
    assert (result["computed"], result["cached"], list(result["failed"])) == (1, 0, ["[bold]empty"])
    status = project.command("status").stdout
    assert "failed [bold]empty: frames: the file is empty" in status
    assert "1 cached, 0 to do, 1 failed" in status
    assert "worker seconds" in status


def test_missing_weights_and_labels_that_do_not_fit_are_told_before_the_work(project):
    project.add("a.mp4")
    project.add("b.mp4", seed=1)
    stages = MOTION_STAGES | {"rgb": {"op": "i3d", "input": "frames", "weights": "i3d.rgb_kinetics400"}}
    project.configure(stages, labels="labels.csv", experiments={"e": {"inputs": ["motion"]}})
    (project.folder / "labels.csv").write_text("video,label\na,x\nc,y\n")
    assert project.json("plan")["notes"] == [
        "To download, by `run` or by `reelmill weights`: i3d.rgb_kinetics400.",
        'labels.csv: read "video" as the video, "label" as the label.',
        "labels.csv labels 1 unknown sample: c.",
        "labels.csv lacks 1 sample: b.",
    ]
    (project.folder / "labels.csv").write_text("video,label\nc,y\n")
    assert "Training would stop here: labels.csv names none" in project.command("plan", "motion").stdout
    assert "names none of the samples" in project.command("run", "motion", "--train", status=2).stderr
    assert not project.files("*.h5")


def test_help_and_a_cached_run_import_nothing_heavy(project):
    project.add("a.mp4")
    project.configure().run()
    assert imported_by(project, "--help") == imported_by(project, "run") == ""


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "-c", "other.yaml"], "There is no config file other.yaml"),
        (["run", "flo"], 'Did you mean "flow"?'),
        (["run"], "videos does not exist"),
        (["train"], "has no experiments"),
        (["weights", "i3d.rgb"], "no weights called"),
        (["weights", "--all"], "REELMILL_OFFLINE forbids"),
        (["demo", "."], "holds other files"),
    ],
)
def test_wrong_usage_exits_with_2_and_a_cure(project, arguments, message):
    assert message in project.configure().command(*arguments, status=2).stderr


def test_the_demo_says_what_it_lacks_and_goes_on(project, tmp_path):
    project.environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "empty")}
    script = "import reelmill.cli as c, reelmill.demo.project as p; p.BASE['frames']['short_side'] = 64; c.main()"
    result = project.python("-c", script, "demo")
    assert "goes on without I3D" in result.stderr
    assert "goes on without ResNet-18" in result.stderr
    assert "48 computed" in result.stdout
    assert "reelmill init" in result.stdout
    assert project.json("train", "-c", "reelmill-demo/stages.yaml")["actions"]["accuracy"] >= 75
