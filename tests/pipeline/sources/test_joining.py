from reelmill.sources.joining import joined_ids


def test_ids_join_one_to_one():
    videos = ["S1_rgb", "cat/a", "cat/b", "dog/b", "cat/c"]
    joined = joined_ids([videos, ["S1", "a.mp4", "b", "dog/c", "new"]])[1]
    assert joined == {"S1": "S1_rgb", "a.mp4": "cat/a"}
