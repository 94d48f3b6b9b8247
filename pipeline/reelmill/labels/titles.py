"""What a column's title says that it holds. A title is its words, so `Start (s)` and `start_s` are alike."""

from typing import NamedTuple

from reelmill.utils.tables import title_words


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Pattern(NamedTuple):
    """A title fits if it is one of the `usual`, or has one of the `main` words and beside them only `other` ones."""

    usual: str
    main: frozenset[str]
    other: frozenset[str]

    def rank(self, title: str) -> int | None:
        """The lower, the surer. None if it does not fit."""
        words = title_words(title)
        usual = self.usual.split()
        if "_".join(words) in usual:
            return usual.index("_".join(words))
        return len(usual) if not self.main.isdisjoint(words) and set(words) <= self.main | self.other else None


NAMING = _words("id ids no nr num number name code idx index")
FRAME_WORDS = _words("frame frames fr f image idx index")
SECOND_WORDS = _words("s ss sec secs second seconds")
MILLISECOND_WORDS = _words("ms msec millis millisecond milliseconds")
MINUTE_WORDS = _words("min mins minute minutes")
CLOCK_WORDS = _words("t time times timestamp timestamps stamp ts timecode tc")
UNIT_WORDS = FRAME_WORDS | SECOND_WORDS | MILLISECOND_WORDS | MINUTE_WORDS | _words("hh mm ff in of no num number")
# Whose start or end it is.
SPAN_WORDS = _words("segment seg action event clip label annotation activity gesture behavior behaviour bout interval")
TIMING = CLOCK_WORDS | UNIT_WORDS | SPAN_WORDS
PEOPLE = _words(
    "group subject subj sub participant person actor speaker signer performer user patient volunteer player athlete "
    "child infant student driver individual animal mouse rat pid subjectid participantid personid userid patientid"
)

PATTERNS = {
    "video": Pattern(
        "video video_id video_name video_path file filename file_name path clip id media_file media_file_name",
        _words("video vid videoid videoname file filename filepath clip media movie recording sample"),
        NAMING | _words("path full uid"),
    ),
    "label": Pattern(
        "label labels class class_name category action label_name action_name behavior behaviour",
        _words("label class classname category action activity behavior behaviour gesture emotion event annotation"),
        NAMING,
    ),
    "group": Pattern("group group_id subject", PEOPLE, NAMING),
    "split": Pattern(
        "split subset set partition train_test",
        _words("split subset partition"),
        NAMING | _words("data dataset train val test official type"),
    ),
    "start": Pattern(
        "start start_seconds start_time start_s t_start begin onset from",
        _words("start starts starting begin beginning onset from tstart tmin starttime startframe"),
        TIMING,
    ),
    "end": Pattern(
        "end end_seconds end_time end_s t_end stop offset to",
        _words("end ends ending stop finish offset to until tend tmax endtime stoptime endframe"),
        TIMING,
    ),
    "duration": Pattern("duration", _words("duration dur length"), TIMING),
    "fps": Pattern("fps frame_rate", _words("fps framerate"), _words("video frame rate s")),
    "score": Pattern("score confidence", _words("score confidence conf probability"), frozenset()),
}

# Columns of these words are about time, but not about where in the video an action lies.
NOT_A_MOMENT = _words(
    "duration dur length total count n rate fps frames width height size date day created recorded upload modified "
    "reaction response"
)


def unit_of(title: str) -> str:
    """ "seconds", "milliseconds", "minutes" or "frames". ELAN's `ss.msec` is seconds."""
    words = set(title_words(title))
    if words & SECOND_WORDS:
        return "seconds"
    if words & MILLISECOND_WORDS:
        return "milliseconds"
    if words & MINUTE_WORDS:
        return "minutes"
    return "frames" if words & (FRAME_WORDS | {"startframe", "endframe"}) else "seconds"


def hints_at_a_moment(title: str) -> bool:
    words = set(title_words(title))
    hints = PATTERNS["start"].main | PATTERNS["end"].main | CLOCK_WORDS | SECOND_WORDS | MILLISECOND_WORDS
    return bool(words & (hints | {"frame"})) or words in ({"in"}, {"out"})
