"""Which columns of a table are readings. A clock or a class among them would give a model the answer."""

import numpy as np

from reelmill.errors import SampleError
from reelmill.utils.tables import title_words

CLOCK, LABEL = "a clock or a count of rows", "a class or an id"


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


CLOCK_WORDS = _words(
    "time times timestamp timestamps datetime date epoch elapsed clock utc unix uptime unnamed timecode"
)
# These may also be readings: T for a temperature, or `index` for the finger.
COUNTER_WORDS = _words(
    "t ts index idx frame frames frameid sample samples second seconds sec secs ms msec millis millisecond "
    "milliseconds micros microseconds nanos nanoseconds counter row seq sequence packet tick ticks stamp timestep"
)
CLOCK_QUALIFIERS = _words(
    "s us \u03bcs ns min hh mm ss in of id no nr num number count local system device sensor host relative absolute"
)
LABEL_WORDS = _words("label labels class classes classid category annotation groundtruth gt truth")
# These may also be readings, such as an actigraph's `activity`.
ID_WORDS = _words(
    "activity activityid act action gesture behavior behaviour exercise posture emotion target condition id subject "
    "subj participant person user patient actor trial session recording repetition rep split fold video file filename"
)
LABEL_QUALIFIERS = _words("no nr num number name code idx index type true ground y coarse fine")

# Seconds since 1970 are larger.
MIN_DATE = 1e9
MIN_ROWS_TO_JUDGE = 5
# A class lasts. A column that changes in more of its rows than this is something else.
MAX_CHANGING_SHARE = 0.25


def why_no_reading(title: str, values: np.ndarray | None) -> str | None:
    """What else the column is. `values` are (rows,), or None for a column that holds text."""
    words = {word for word in title_words(title) if not word.isdigit()}
    # pandas leaves its index without a title.
    if not title_words(title) or _is_clock(words, values):
        return CLOCK
    if words & LABEL_WORDS and words <= LABEL_WORDS | ID_WORDS | LABEL_QUALIFIERS:
        return LABEL
    if not (words & ID_WORDS and words <= ID_WORDS | LABEL_QUALIFIERS):
        return None
    if values is None:
        return LABEL
    known = values[~np.isnan(values)]
    if (known != known.round()).any():
        return None
    if np.count_nonzero(np.diff(known)) <= MAX_CHANGING_SHARE * len(known) or _counts_up(known):
        return LABEL
    raise SampleError(f'its column "{title}" may be a class or a reading. List the readings in `columns`')


def _is_clock(words: set[str], values: np.ndarray | None) -> bool:
    is_plain = words <= CLOCK_WORDS | COUNTER_WORDS | CLOCK_QUALIFIERS
    if is_plain and words & CLOCK_WORDS:
        return True
    if values is None:
        return bool(words & (CLOCK_WORDS | COUNTER_WORDS))
    if is_plain and words & COUNTER_WORDS:
        return _counts_up(values)
    # `SampleTimeFine` is a clock and `time_to_contact` is not, and only the values tell.
    steps = np.diff(values)
    is_rising = len(values) >= MIN_ROWS_TO_JUDGE and (steps >= 0).all() and (steps > 0).any()
    return bool(is_rising and (words & CLOCK_WORDS or values[0] >= MIN_DATE))


def _counts_up(values: np.ndarray) -> bool:
    """A counter may wrap round, or start again with each trial."""
    steps = np.diff(values[~np.isnan(values)])
    if len(steps) and (steps >= 0).all():
        return bool((steps > 0).any() or (values == values.round()).all())
    return bool(np.count_nonzero(steps <= 0) <= len(steps) / 10)


def is_untitled_clock(values: np.ndarray) -> bool:
    """Whether the first of (rows, columns) rises by even steps, as no other does."""
    if len(values) < MIN_ROWS_TO_JUDGE or values.shape[1] < 2:
        return False
    steps = np.diff(values, axis=0)
    usual_steps = np.median(steps, axis=0)
    is_even = (np.abs(steps - usual_steps) <= usual_steps / 10).mean(axis=0) > 0.9
    is_clock = (steps >= 0).all(axis=0) & (usual_steps > 0) & (is_even | (values[0] >= MIN_DATE))
    return bool(is_clock[0] and not is_clock[1:].all())
