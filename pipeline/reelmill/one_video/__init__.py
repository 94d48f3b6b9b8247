"""Working on one video at a time, in this process, with no store. The networks stay loaded between calls."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from reelmill.utils.arguments import Overrides, Plugins, as_names, as_paths, as_texts
from reelmill.utils.caller_state import as_a_guest

if TYPE_CHECKING:
    from reelmill.store.stream import Stream


@as_a_guest()
def extract(
    video: Any,
    preset: str | None = None,
    *,
    stages: Mapping[str, Mapping[str, Any]] | None = None,
    only: str | Sequence[str] = (),
    fps: float | None = None,
    set: Overrides | None = None,
    plugins: Plugins = None,
) -> dict[str, "Stream"]:
    """The streams of one video, by stage: of a preset's stages, or of `stages` as a config would have them.

    `video` is a path, or (T, H, W, 3) uint8 RGB frames with their `fps`. It gives the stages that are named in
    `only`, or else all that `reelmill.open` would.
    """
    from reelmill.one_video.extracting import extract_one

    return extract_one(video, fps, preset, stages, as_names([only]), as_texts(set), as_paths(plugins))
