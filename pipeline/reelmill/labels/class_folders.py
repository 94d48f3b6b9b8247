"""Labels from folder names: `CLASS/video.mp4`, `train/CLASS/video.mp4` or `CLASS/train/video.mp4`."""

import posixpath
import re
from collections.abc import Iterable
from itertools import chain

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.utils.split_names import split_in_name

# UCF101 cuts several clips from one video, and says so in their names.
UCF101_GROUP = re.compile(r"(v_\w+_g\d\d)_c\d\d$")


def read_class_folders(sample_ids: Iterable[str]) -> list[Entry]:
    """The class is the first folder in which the samples differ. Folders below it are groups."""
    folders = {sample_id: sample_id.split("/")[:-1] for sample_id in sample_ids}
    # Without a training folder, `valid` or `test` is a class like any other.
    has_splits = "train" in map(split_in_name, chain.from_iterable(folders.values()))
    splits: dict[str, str] = {}
    plain: dict[str, list[str]] = {}
    for sample_id, names in folders.items():
        plain[sample_id] = []
        for name in names:
            if has_splits and (split := split_in_name(name)):
                splits.setdefault(sample_id, split)
            else:
                plain[sample_id].append(name)
    shared = len(posixpath.commonprefix(list(plain.values())))
    entries = []
    for sample_id, names in plain.items():
        if len(names) <= shared:
            raise UserError(
                f'There is no labels file, and the id "{sample_id}" has no folder that tells its class. Set `videos` '
                "to the folder that holds the class folders, or `labels` to a CSV file of video and label."
            )
        clip = UCF101_GROUP.search(sample_id)
        group = clip[1] if clip else "/".join(names[shared + 1 :])
        entries.append(Entry(sample_id, names[shared], group or None, splits.get(sample_id), sample_id))
    for entry in entries:
        if has_splits and not entry.split:
            raise UserError(f'Some videos are in train or test folders, but "{entry.video}" is in neither. Move it.')
    return entries
