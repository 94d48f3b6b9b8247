"""The settings of `stages.yaml`, apart from each operator's own."""

from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from reelmill.config.methods import LOCALIZERS, ZERO_SHOT
from reelmill.errors import suggestion
from reelmill.operators import LocalPath, OneOrMore, Place, Places, Settings, Text

Section = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


ColumnRole = Literal["video", "label", "group", "split", "start", "end", "duration", "time", "fps", "score", "ignore"]
# What only a network is trained with.
NETWORK_SETTINGS = ("epochs", "learning_rate", "batch_size", "weight_decay", "width", "dropout")
SEARCHED_SETTINGS = (*NETWORK_SETTINGS, "encoder", "steps", "prompt")
ADDED_SETTINGS = {
    "balance_classes",
    "supervision",
    "overlap",
    "folds",
    "samples",
    "search",
    "prompt",
    *NETWORK_SETTINGS[1:],
}
MAX_FOLDS = 200
MAX_TRIALS = 200


class FileSettings(Settings):
    videos: Places = []
    store: Place = "features"
    labels: Places = []
    # A title in a table of labels -> what that column holds.
    label_columns: dict[str, ColumnRole] = {}
    # The rate of the labels' frame numbers and timecodes.
    label_fps: PositiveFloat | None = None
    stages: Section
    experiments: Section = {}
    run: Section = {}


class StageSettings(Settings):
    """What every stage has, whatever its operator."""

    op: str
    input: str | None = None
    store: bool = True


class RunSettings(Settings):
    """How to compute. None of this enters a key."""

    workers: PositiveInt | None = None
    threads: PositiveInt | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    stall_seconds: PositiveFloat = 600.0
    segment_frames: int = Field(3000, ge=16)
    scratch: LocalPath | None = None
    scratch_gigabytes: PositiveFloat = 20.0
    # Whether small streams go into packs as they are finished. By default they do on a disk, among many samples.
    pack: bool | None = None


def _checked_folds(value: Any) -> Any:
    if value not in (None, "groups") and (type(value) is not int or not 2 <= value <= MAX_FOLDS):
        raise ValueError(f"should be `groups`, or a number from 2 to {MAX_FOLDS}, not {value!r:.60}")
    return value


class TrainingSettings(Settings):
    """Each task has its own defaults."""

    epochs: int | None = Field(None, ge=1, le=100_000)
    learning_rate: float | None = Field(None, gt=0, le=1)
    weight_decay: float | None = Field(None, ge=0, le=100)


class Experiment(TrainingSettings):
    """What all tasks have."""

    if TYPE_CHECKING:

        @property
        def task(self) -> str: ...

    inputs: Annotated[OneOrMore, Field(min_length=1)]
    seeds: int = Field(1, ge=1, le=100)
    # Instead of the file's own.
    labels: Places = []
    train_split: Text | None = None
    test_split: Text | None = None
    # Cross-validate, instead of testing on one split.
    folds: Annotated[int | Literal["groups"] | None, BeforeValidator(_checked_folds)] = None

    def identity(self) -> dict[str, object]:
        """What names its saved model. A setting that was added later counts only where it is changed."""
        changed = self.model_dump(exclude_defaults=True)
        return self.model_dump(exclude=ADDED_SETTINGS - changed.keys())

    @property
    def is_multi_label(self) -> bool:
        return not isinstance(self, Classification) or self.multi_label

    @property
    def is_zero_shot(self) -> bool:
        return isinstance(self, Classification) and all(self.encoder_of(each) == ZERO_SHOT for each in self.inputs)

    @property
    def has_segment_samples(self) -> bool:
        if not isinstance(self, Classification):
            return False
        return self.samples == "segments" if self.samples else not self.multi_label


def _has_a_place(prompt: str) -> str:
    if "{}" not in prompt:
        raise ValueError('needs {} where the name goes, as in "a video of {}"')
    return prompt


class Classification(Experiment):
    task: Literal["classify"] = "classify"
    fusion: OneOrMore = []
    # For all inputs, or by input. By default each stream's shape decides.
    encoder: str | dict[str, str] | None = None
    steps: int | None = Field(None, ge=1, le=4096)
    multi_label: bool = False
    # Whether rare classes count as much in training as common ones.
    balance_classes: bool = True
    # What one sample is, where the labels have times. By default a segment, but a video with `multi_label`.
    samples: Literal["segments", "videos"] | None = None
    batch_size: int | None = Field(None, ge=2, le=65_536)
    # Attention has four heads.
    width: int | None = Field(None, ge=4, le=4096, multiple_of=4)
    dropout: float | None = Field(None, ge=0, lt=1)
    # For the encoder `zero_shot`: the text for a class, whose name takes the place of {}.
    prompt: Annotated[str, AfterValidator(_has_a_place)] | None = None
    # A setting -> the values to try.
    search: dict[str, list[Any]] = {}

    @property
    def fusions(self) -> list[str]:
        return self.fusion or (["auto"] if len(self.inputs) > 1 else [])

    def trials(self) -> list["Classification"]:
        """One for each combination of the values in `search`."""
        combinations = product(*self.search.values())
        return [self.model_copy(update=dict(zip(self.search, values, strict=True))) for values in combinations]

    def encoder_of(self, stream: str) -> str | None:
        return self.encoder.get(stream) if isinstance(self.encoder, dict) else self.encoder


def _thresholds(value: Any) -> Any:
    """`0.5,0.75`, or `0.5:0.05:0.95` for a first value, a step and a last."""
    if not isinstance(value, str):
        return [value] if isinstance(value, float) else value
    try:
        if ":" not in value:
            return [float(each) for each in value.split(",")]
        first, step, last = map(float, value.split(":"))
        return [round(first + n * step, 6) for n in range(min(round((last - first) / step) + 1, 101))]
    except (ValueError, ZeroDivisionError, OverflowError):
        raise ValueError("should be like 0.5,0.75 or 0.5:0.05:0.95") from None


class Protocol(Settings):
    """How segments are scored."""

    tiou: Annotated[
        list[Annotated[float, Field(gt=0, le=1)]], BeforeValidator(_thresholds, list[float] | float | str)
    ] = Field([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], min_length=1, max_length=100)
    matching: Literal["activitynet", "thumos14"] = "activitynet"
    ambiguous: Literal["count", "excuse", "drop"] | None = None
    exclude: OneOrMore = []
    grid_seconds: PositiveFloat | None = None

    @property
    def ambiguous_rule(self) -> str:
        return self.ambiguous or ("excuse" if self.matching == "thumos14" else "count")


class RpnSettings(Settings):
    prototypes: Literal["graph", "free", "linear"] = "graph"
    co_occurrence: bool = True
    separate_weights: bool = True
    attention: bool = True
    clustering: float = Field(0.01, ge=0)
    suppression: float = Field(3.0, ge=0)
    similarity_weighting: bool = True
    prototype_updates: int = Field(3, ge=0, le=100)


class AutoSettings(Settings):
    suppression: float = Field(1.0, ge=0)
    coverage: float = Field(0.3, ge=0)
    agreement: float = Field(1.0, ge=0)
    second_stage: bool = True


def _names_a_localizer(name: str) -> str:
    if name not in LOCALIZERS:
        raise ValueError(f'names no localiser: "{name}". {suggestion(name, LOCALIZERS)}')
    return name


class LocalizerSettings(TrainingSettings):
    """What decides a trained localiser."""

    model: Annotated[str, AfterValidator(_names_a_localizer)] = "auto"
    # What training reads of the labels: each video's classes, one moment of each action, or its start and end.
    supervision: Literal["video", "points", "segments"] = "video"
    # Whether actions of different classes can happen at once. By default the labels decide.
    overlap: bool | None = None
    fusion: Annotated[
        Literal["early", "late"], BeforeValidator(lambda v: {"concat": "early", "mean": "late"}.get(str(v), v))
    ] = "late"
    smooth_seconds: float = Field(1.5, ge=0)
    rpn: RpnSettings = RpnSettings()
    auto: AutoSettings = AutoSettings()

    @property
    def has_first_round(self) -> bool:
        """Segments need none to be found."""
        return self.supervision != "segments"

    @property
    def has_detector(self) -> bool:
        return self.model == "auto" and self.auto.second_stage


class Localization(Experiment, LocalizerSettings):
    task: Literal["localize"] = "localize"
    # An .npz file with a vector for each class.
    label_features: LocalPath | None = None
    protocol: Protocol = Protocol()

    @model_validator(mode="after")
    def _suits_its_model(self) -> Self:
        for setting, model in (("rpn", "rpn"), ("label_features", "rpn"), ("auto", "auto")):
            if setting in self.model_fields_set and self.model != model:
                raise ValueError(f"sets `{setting}`, but its model is {self.model}. Add `model: {model}`")
        if self.model != "auto" and (self.supervision != "video" or self.overlap):
            setting = "overlap: true" if self.overlap else f"supervision: {self.supervision}"
            raise ValueError(f"sets `{setting}`, which the model {self.model} cannot use. Leave out `model`")
        if self.supervision == "segments" and "auto" in self.model_fields_set:
            raise ValueError("sets `auto`, which is for finding segments that the labels lack. Leave it out")
        return self

    def for_model(self) -> LocalizerSettings:
        return LocalizerSettings(**{name: getattr(self, name) for name in LocalizerSettings.model_fields})
