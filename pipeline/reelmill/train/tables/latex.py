"""Tables for a paper. They need the package booktabs."""

from collections.abc import Mapping

from reelmill.train.results import Result
from reelmill.train.tables.readable import Table, tables_of

ESCAPES = str.maketrans(
    {
        **{sign: f"\\{sign}" for sign in "&%$#_{}"},
        **{sign: f"{{{sign}}}" for sign in "[]*"},
        **{sign: f"${sign}$" for sign in "<>|"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "±": r"$\pm$",
        "\n": " ",
    }
)


def as_latex(results: Mapping[str, Result]) -> str:
    tables = [_table(name, table) for name, result in results.items() for table in tables_of(result, for_paper=True)]
    return "\n\n".join(tables)


def _table(experiment: str, table: Table) -> str:
    caption = f"{experiment}. {table.caption}".strip()
    alignment = "l" * table.text_columns + "r" * (len(table.titles) - table.text_columns)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption.translate(ESCAPES)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _line(table.titles),
        r"\midrule",
        *map(_line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _line(cells: list[str]) -> str:
    return " & ".join(cell.translate(ESCAPES) for cell in cells) + r" \\"
