"""How long a round of training is, and how much of a video it takes at once."""

from reelmill.train.localize.spec import LocalizerSpec

UPDATES = 1500
MIN_EPOCHS = 10
# With more, a small set is memorised, unless it is so small that it has had hardly any updates.
MAX_EPOCHS = 60
FEW_UPDATES = 400
MAX_EPOCHS_OF_FEW = 150
# A network's features are learned, and memorised, much sooner.
WIDE_UPDATES = 500
MAX_WIDE_EPOCHS = 30
# Only small weights prevent that. With video-level labels any row could be memorised as the action.
WIDE_WEIGHT_DECAYS = {"video": 8.0, "points": 2.0, "segments": 2.0}
BATCH_ROWS = 4096
# Longer videos are thinned. A network's features change slowly and bear that, and raw readings do not.
MAX_WIDE_ROWS = 750
MAX_RAW_ROWS = 16_384
# An excerpt holds several long actions.
MIN_EXCERPT_ROWS = 512
ACTIONS_AN_EXCERPT = 4


def default_epochs(batches: int, is_wide: bool) -> int:
    """For an epoch of this many batches."""
    if is_wide:
        return min(max(round(WIDE_UPDATES / batches), MIN_EPOCHS), MAX_WIDE_EPOCHS)
    most = min(max(round(FEW_UPDATES / batches), MAX_EPOCHS), MAX_EPOCHS_OF_FEW)
    return min(max(round(UPDATES / batches), MIN_EPOCHS), most)


def whole_video_rows(is_wide: bool) -> int:
    return MAX_WIDE_ROWS if is_wide else MAX_RAW_ROWS


def excerpt_rows(design: LocalizerSpec, action_rows: int = 0) -> int:
    # A skeleton is centred and scaled by all that is shown of it, which must be as much as in a prediction.
    if any(spec.form == "skeleton" for spec in design.inputs):
        return MAX_RAW_ROWS
    return min(max(MIN_EXCERPT_ROWS, ACTIONS_AN_EXCERPT * action_rows), MAX_RAW_ROWS)
