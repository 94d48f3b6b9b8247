"""Which columns of a table are readings. A clock or a class among them would give a model the answer."""

import numpy as np

from reelmill.errors import SampleError
from reelmill.utils.tables import title_words, word_set

CLOCK = "a clock or a count of rows"
LABEL = "a class or an id"


CLOCK_WORDS = word_set(
    "time times timestamp timestamps datetime date epoch elapsed clock utc unix uptime unnamed timecode zeit "
    "frame frames frameid counter packet tick ticks stamp timestep year month day hour hours minute minutes "
    "second seconds sec secs msec msecs millis millisecond milliseconds micros microseconds nanos nanoseconds"
)
# These may also be readings: T for a temperature, or `index` for the finger.
COUNTER_WORDS = word_set("t ts index idx sample samples ms row seq sequence step pts n no nr num number")
CLOCK_QUALIFIERS = word_set(
    "s us \u03bcs ns min h hh mm ss in of id count local system device sensor host relative rel absolute abs "
    "since start boot logging"
)
LABEL_WORDS = word_set("label labels class classes classid category annotation groundtruth gt truth")
# These may also be readings, such as an actigraph's `activity`.
ID_WORDS = word_set(
    "activity activityid act action gesture behavior behaviour exercise posture emotion target condition id subject "
    "subj participant person user patient actor trial session recording repetition rep split fold video file filename "
    "stage outcome"
)
LABEL_QUALIFIERS = word_set("no nr num number name code idx index type true ground y coarse fine sleep")

# Seconds since 1970 are larger.
MIN_DATE = 1e9
MIN_ROWS_TO_JUDGE = 5
MIN_ROWS_TO_JUDGE_JITTER = 20
# A class lasts. A column that changes in more of its rows than this is something else.
MAX_CHANGING_SHARE = 0.25


def why_no_reading(title: str, values: np.ndarray | None) -> str | None:
    """What else the column is. `values` are (rows,), or None for a column that holds text.

    The title decides wherever it can, so that all files of a dataset keep the same columns.
    """
    words = title_words(title)
    # pandas leaves its index without a title.
    if not words or _is_clock(words, values):
        return CLOCK
    return LABEL if _is_label(title, values) else None


def _is_clock(title: tuple[str, ...], values: np.ndarray | None) -> bool:
    words = {word for word in title if not word.isdigit()}
    is_plain = words <= CLOCK_WORDS | COUNTER_WORDS | CLOCK_QUALIFIERS
    if is_plain and words & CLOCK_WORDS:
        return True
    if values is None:
        return bool(words & (CLOCK_WORDS | COUNTER_WORDS))
    # T1 and T2 are channels.
    is_numbered = any(word.isdigit() for word in title)
    if is_plain and words & COUNTER_WORDS and not is_numbered:
        return _counts_up(values)
    if len(values) < MIN_ROWS_TO_JUDGE:
        return False
    # `SampleTimeFine` is a clock and `time_to_contact` is not, and only the values tell.
    never_falls = bool((np.diff(values) >= 0).all())
    return _is_date(values) or (bool(words & CLOCK_WORDS) and never_falls and _counts_up(values))


def _is_label(title: str, values: np.ndarray | None) -> bool:
    words = {word for word in title_words(title) if not word.isdigit()}
    is_plain = words <= LABEL_WORDS | ID_WORDS | LABEL_QUALIFIERS
    if is_plain and words & LABEL_WORDS:
        return True
    is_flag = title_words(title)[0] == "is" and len(words) > 1
    if not (words & LABEL_WORDS or is_flag or (is_plain and words & ID_WORDS)):
        return False
    if values is None:
        return True
    known = values[~np.isnan(values)]
    if (known != known.round()).any():
        return False
    is_lasting = np.count_nonzero(np.diff(known)) <= MAX_CHANGING_SHARE * len(known)
    if words & LABEL_WORDS or is_flag or is_lasting or _counts_up(known):
        return True
    raise SampleError(f'its column "{title}" may be a class or a reading. List the readings in `columns`')


def _counts_up(values: np.ndarray) -> bool:
    """A counter may wrap round or start again with each trial, and a coarse clock may repeat a value."""
    steps = np.diff(values[~np.isnan(values)])
    rises_often = np.count_nonzero(steps > 0) >= len(steps) / 4
    falls_rarely = np.count_nonzero(steps < 0) <= len(steps) / 10
    # A temperature that creeps up does so from well above zero.
    starts_low = not len(steps) or np.nanmin(values) <= steps.max() or np.count_nonzero(steps > 0) >= len(steps) / 2
    return bool(rises_often and falls_rarely and starts_low)


def _is_date(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool(values[0] >= MIN_DATE and (steps >= 0).all() and (steps > 0).any())


def untitled_clocks(values: np.ndarray) -> list[int]:
    """Of (rows, columns): those that hold dates, and the first if it rises evenly while not all the others do."""
    if len(values) < MIN_ROWS_TO_JUDGE or values.shape[1] < 2:
        return []
    clocks = [index for index, column in enumerate(values.T) if _is_date(column)]
    if 0 not in clocks and _rises_evenly(values[:, 0]) and not all(map(_rises_evenly, values.T[1:])):
        clocks.insert(0, 0)
    return clocks


def _rises_evenly(values: np.ndarray) -> bool:
    steps = np.diff(values)
    usual_step = np.median(steps)
    if not (usual_step > 0 and (steps >= 0).all()):
        return False
    # A logger's steps vary, and so do rounded ones. A short stretch of any smooth reading looks like that too.
    allowed_share = 0.5 if len(values) >= MIN_ROWS_TO_JUDGE_JITTER else 0.1
    return bool((np.abs(steps - usual_step) <= allowed_share * usual_step).mean() > 0.9)
