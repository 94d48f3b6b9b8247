"""Labels from folder names: `CLASS/video.mp4`, `train/CLASS/video.mp4` or `CLASS/train/video.mp4`."""

import posixpath
import re
from collections.abc import Iterable

from reelmill.errors import UserError
from reelmill.labels.entry import Entry
from reelmill.utils.split_names import split_in_name

# UCF101 cuts several clips from one video, and says so in their names.
UCF101_GROUP = re.compile(r"(v_\w+_g\d\d)_c\d\d$")


def read_class_folders(sample_ids: Iterable[str]) -> list[Entry]:
    """The class is the first folder in which the samples differ. Folders below it are groups."""
    folders = {sample_id: sample_id.split("/")[:-1] for sample_id in sample_ids}
    # Without a training folder, `valid` or `test` is a class like any other.
    has_splits = any(split_in_name(name) == "train" for names in folders.values() for name in names)
    splits = {key: [has_splits and split_in_name(name) for name in names] for key, names in folders.items()}
    plain = {key: [name for name, split in zip(folders[key], splits[key], strict=True) if not split] for key in folders}
    shared = len(posixpath.commonprefix(list(plain.values())))
    entries = []
    for sample_id, names in plain.items():
        if len(names) <= shared:
            raise UserError(
                f'There is no labels file, and the id "{sample_id}" has no folder that tells its class. Set `videos` '
                "to the folder that holds the class folders, or `labels` to a CSV file of video and label."
            )
        split = next((split for split in splits[sample_id] if split), None)
        clip = UCF101_GROUP.search(sample_id)
        group = clip[1] if clip else "/".join(names[shared + 1 :]) or None
        entries.append(Entry(sample_id, names[shared], group, split, sample_id))
    if any(entry.split for entry in entries) and (stray := next((e for e in entries if not e.split), None)):
        raise UserError(f'Some videos are in train or test folders, but "{stray.video}" is in neither. Move it.')
    return entries
