"""Tables of results, for a terminal or as Markdown, printed a row at a time."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Column:
    heading: str
    width: int
    numeric: bool = True


VERDICT_COLUMNS = [Column("Ratio", 7), Column("Target", 6), Column("Met", 3, numeric=False)]


def verdict(ratio: float, target: float) -> list[str]:
    """The cells under VERDICT_COLUMNS."""
    return [f"{ratio:#.3g}", f"{target:g}", "yes" if ratio <= target else "no"]


def quantity(figure: float, unit: str) -> str:
    return f"{figure:,.{1 if figure < 100 else 0}f} {unit}"


class Table:
    def __init__(self, title: str, columns: Sequence[Column], markdown: bool) -> None:
        self.columns = columns
        self.markdown = markdown
        print(f"\n{'### ' if markdown else ''}{title}\n")
        self.row([column.heading for column in columns])
        self.row(["-" * (c.width - 1) + (":" if markdown and c.numeric else "-") for c in columns])

    def row(self, cells: Sequence[str]) -> None:
        padded = [
            cell.rjust(column.width) if column.numeric else cell.ljust(column.width)
            for cell, column in zip(cells, self.columns, strict=True)
        ]
        line = f"| {' | '.join(padded)} |" if self.markdown else "  ".join(padded).rstrip()
        print(line, flush=True)
