import pytest

import reelmill
from reelmill import UserError
from reelmill.utils.files import user_path


@pytest.mark.parametrize(
    "settings",
    [
        {"run": {"scratch": "s3://lab/x"}},
        {"store": "az://lab/x"},
        {"videos": "gs://lab/x"},
        {"labels": ["https://a.b/c.csv"]},
    ],
)
def test_a_url_in_the_config_is_refused_with_its_line(project, settings):
    with pytest.raises(UserError, match=r"stages\.yaml:\d+: [\w.]+ cannot be used: \w+://\S+ is a URL"):
        project.configure(**settings).plan()


def test_a_url_in_a_list_is_refused_without_its_secrets(project):
    (project.folder / "videos.txt").write_text("ftp://me:secret@a.b/c.mp4?signature=secret")
    with pytest.raises(UserError, match=r"videos\.txt:1: ftp://a\.b/c\.mp4 is a URL"):
        project.configure(videos="videos.txt").plan()


def test_an_export_to_a_url_is_refused(project):
    with pytest.raises(UserError, match="s3://lab/out is a URL"):
        reelmill.Project(project.configure().config).export("npy", "s3://lab/out")


@pytest.mark.parametrize("path", ["C:/videos", "./s3:/lab", "12:30/a.mp4"])
def test_a_colon_alone_makes_no_url(path):
    assert user_path(path).name
