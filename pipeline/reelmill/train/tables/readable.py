"""An experiment's tables as text, which the terminal, the report and LaTeX all show."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, cast

from reelmill.train.results import ClassificationResult, LocalizationResult, Result
from reelmill.train.tables.rows import Row, rows_of

# With more, only the report and the files have each fold's accuracy.
MAX_SHOWN_FOLDS = 10

Figures = Mapping[str, Any]
# A cell's text, or "" where the row has no such figure.
Column = Callable[[Figures], str]


class Table(NamedTuple):
    titles: list[str]
    rows: list[list[str]]
    caption: str = ""
    # The first ones. The rest hold numbers.
    text_columns: int = 1


def number(name: str, form: str = ".1f", spread: str = "") -> Column:
    def cell(figures: Figures) -> str:
        if figures.get(name) is None:
            return ""
        return format(figures[name], form) + (f" ± {figures[spread]:.1f}" if figures.get(spread) else "")

    return cell


def interval(name: str) -> Column:
    return lambda figures: "{:.1f} to {:.1f}".format(*figures[name]) if name in figures else ""


def one_of(name: str, key: str) -> Column:
    return lambda figures: number(key)(figures.get(name, {}))


def p_value(figures: Figures) -> str:
    return "< 0.001" if figures.get("p_value", 1) < 0.001 else number("p_value", ".3f")(figures)


CLASSIFIER_COLUMNS = {
    "accuracy": number("accuracy", spread="accuracy_spread"),
    "95% interval": interval("accuracy_interval"),
    "balanced": number("balanced_accuracy"),
    "macro F1": number("macro_f1"),
    "AUC": number("auc"),
    "mAP": number("mean_average_precision"),
    "gain": number("gain", "+.1f"),
    "p": p_value,
}
# A paper's table goes without these.
WORKING_COLUMNS = {"validation": number("validation"), "seconds": number("seconds", ",.0f")}
FRAME_COLUMNS = {
    "AUC": number("frame_auc", spread="frame_auc_spread"),
    "95% interval": interval("frame_auc_interval"),
    "AUC within": number("frame_auc_within"),
    "accuracy": number("frame_accuracy"),
    "accuracy at points": number("point_accuracy"),
    "edit": number("edit"),
    **{f"F1@{100 * float(tiou):.0f}": one_of("f1", tiou) for tiou in ("0.1", "0.25", "0.5")},
}


def tables_of(result: Result, for_paper: bool = False) -> list[Table]:
    """The main one is the first."""
    if "model" in result:
        tables = _localizer_tables(cast(LocalizationResult, result))
    else:
        tables = _classifier_tables(cast(ClassificationResult, result), for_paper)
    return [table for table in tables if table.rows and len(table.titles) > 1]


def _classifier_tables(result: ClassificationResult, for_paper: bool) -> list[Table]:
    table = partial(_table, rows_of(result))
    columns = CLASSIFIER_COLUMNS if for_paper else CLASSIFIER_COLUMNS | WORKING_COLUMNS
    caption = f"Test scores in percent: {result['testing']}."
    if result["fusions"]:
        caption += f" The gain is over {result['best_stream']} alone, and p is its paired test."
    return [
        table("method", columns, caption),
        table("method", _fold_columns(result, "accuracy_by_fold"), "Accuracy in each test, in percent."),
        *([] if for_paper else [_trials(result)]),
    ]


def _localizer_tables(result: LocalizationResult) -> list[Table]:
    table = partial(_table, rows_of(result))
    columns = {tiou: one_of("map", tiou) for tiou in result["map"]}
    columns["average"] = number("map_average", spread="map_spread")
    columns["95% interval"] = interval("map_interval")
    return [
        table("mAP at tIoU", columns, f"Protocol: {result.get('protocol')}; {result['testing']}."),
        table("model", _fold_columns(result, "map_by_fold"), "Average mAP in each fold, in percent."),
        table("over time", FRAME_COLUMNS, "Scores over time, in percent."),
    ]


def _fold_columns(figures: Figures, name: str) -> dict[str, Column]:
    folds = figures.get(name, {})
    return {fold: one_of(name, fold) for fold in folds if len(folds) <= MAX_SHOWN_FOLDS}


def _table(rows: list[Row], corner: str, columns: Mapping[str, Column], caption: str = "") -> Table:
    """A row or a column that would be empty is left out."""
    filled = {title: cell for title, cell in columns.items() if any(cell(row.figures) for row in rows)}
    lines = [[row.title, *(cell(row.figures) for cell in filled.values())] for row in rows]
    return Table([corner, *filled], [line for line in lines if any(line[1:])], caption)


def _trials(result: ClassificationResult) -> Table:
    lines = []
    for trial in result.get("trials", []):
        if not trial["fold"]:
            settings = ", ".join(
                f"{key}: {'default' if value is None else value}" for key, value in trial["settings"].items()
            )
            scores = [f"{trial['validation']:.1f}", f"{trial['validation_loss']:.3f}"]
            lines.append([trial["method"], settings, *scores, "chosen" if trial["chosen"] else ""])
    caption = "These are the saved model's trials. Each fold made its own." if "accuracy_by_fold" in result else ""
    return Table(["trial of", "settings", "validation", "loss", ""], lines, caption, text_columns=2)
