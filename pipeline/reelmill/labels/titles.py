"""What a column's title says that it holds. A title is its words, so `Start (s)` and `start_s` are alike."""

import re
from typing import NamedTuple

from reelmill.utils.tables import title_words, word_set

GLUED = re.compile(r"(start|begin|end|stop|onset|offset)(time|secs?|seconds|ms|frame)|(time|frame)(start|end|stop)")


def words_of(title: str) -> tuple[str, ...]:
    """Also of `startsec` and `timeend`."""
    words: list[str] = []
    for word in title_words(title):
        glued = GLUED.fullmatch(word)
        words += filter(None, glued.groups()) if glued else [word]
    return tuple(words)


class Pattern(NamedTuple):
    """A title fits if it is one of the `usual`, or has one of the `main` words and beside them only `other` ones."""

    usual: str
    main: frozenset[str]
    other: frozenset[str]

    def rank(self, title: str) -> int | None:
        """The lower, the surer. None if it does not fit."""
        words = words_of(title)
        usual = self.usual.split()
        if "_".join(words) in usual:
            return usual.index("_".join(words))
        return len(usual) if not self.main.isdisjoint(words) and set(words) <= self.main | self.other else None


NAMING = word_set("id ids no nr num number name code idx index")
FRAME_WORDS = word_set("frame frames fr f image idx index")
SECOND_WORDS = word_set("s ss sec secs second seconds")
MILLISECOND_WORDS = word_set("ms msec msecs milli millis millisecond milliseconds")
MICROSECOND_WORDS = word_set("us \u03bcs usec micro micros microsecond microseconds")
MINUTE_WORDS = word_set("min mins minute minutes")
CLOCK_WORDS = word_set("t time times timestamp timestamps stamp ts timecode tc")
UNIT_WORDS = FRAME_WORDS | SECOND_WORDS | MILLISECOND_WORDS | MICROSECOND_WORDS | MINUTE_WORDS
UNIT_WORDS |= word_set("hh mm ff in at of no num number")
# Whose start or end it is.
SPAN_WORDS = word_set(
    "segment seg action event clip label annotation activity gesture behavior behaviour bout interval"
)
TIMING = CLOCK_WORDS | UNIT_WORDS | SPAN_WORDS
PEOPLE = word_set(
    "group subject subj sub participant person actor speaker signer performer user patient volunteer player athlete "
    "child infant student driver individual animal mouse rat pid subjectid participantid personid userid patientid "
    "sid worker surgeon dancer proband"
)

PATTERNS = {
    "video": Pattern(
        "video video_id video_name video_path file filename file_name path clip id media_file media_file_name",
        word_set("video vid videoid videoname file filename filepath clip media movie recording sample"),
        NAMING | word_set("path full uid"),
    ),
    "label": Pattern(
        "label labels class class_name category action label_name action_name behavior behaviour",
        word_set("label class classname category action activity behavior behaviour gesture emotion event annotation"),
        NAMING,
    ),
    "group": Pattern(
        "group group_id subject dog_id cow_id horse_id pig_id bird_id", PEOPLE, NAMING | word_set("uid uuid")
    ),
    "split": Pattern(
        "split subset set partition train_test",
        word_set("split subset partition"),
        NAMING | word_set("data dataset train val test official type"),
    ),
    "start": Pattern(
        "start start_seconds start_time start_s t_start begin onset from",
        word_set("start starts starting started begin beginning onset from tstart tmin"),
        TIMING | {"offset"},
    ),
    "end": Pattern(
        "end end_seconds end_time end_s t_end stop offset to",
        word_set("end ends ending ended stop finish offset to until tend tmax"),
        TIMING,
    ),
    "duration": Pattern("duration", word_set("duration dur length"), TIMING),
    "time": Pattern("time", CLOCK_WORDS | word_set("point moment frame seconds"), TIMING | {"id"}),
    "fps": Pattern("fps frame_rate", word_set("fps framerate"), word_set("video frame rate s")),
    "score": Pattern("score confidence", word_set("score confidence conf probability"), frozenset()),
}

# Columns of these words are about time, but not about where in the video an action lies.
NOT_A_MOMENT = word_set(
    "duration dur length total count n rate fps frames width height size date day created recorded upload modified "
    "reaction response runtime len exposure lead"
)


def unit_of(title: str) -> str:
    """ "seconds", "milliseconds", "microseconds", "minutes" or "frames". ELAN's `ss.msec` is seconds."""
    words = set(words_of(title))
    is_clock = "ss" in words
    if words & MILLISECOND_WORDS and not is_clock:
        return "milliseconds"
    if words & MICROSECOND_WORDS:
        return "microseconds"
    if words & SECOND_WORDS:
        return "seconds"
    if words & MINUTE_WORDS:
        return "minutes"
    return "frames" if words & FRAME_WORDS else "seconds"


def has_unreadable_unit(title: str) -> bool:
    """Under `hh:mm` or `mm.ss`, a value would be misread as minutes and seconds, or as a decimal."""
    return bool(re.search(r"h+:m+(?![m:.])|m+\.ss|min\.sec", title.casefold()))


def hints_at_a_moment(title: str) -> bool:
    words = set(words_of(title))
    hints = PATTERNS["start"].main | PATTERNS["end"].main | CLOCK_WORDS | SECOND_WORDS | MILLISECOND_WORDS
    return bool(words & (hints | {"frame"})) or words in ({"in"}, {"out"}, {"st"}, {"et"})
