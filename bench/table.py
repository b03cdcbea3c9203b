"""Results, and how they are printed."""
import operator
from dataclasses import dataclass
from typing import Literal

RELATIONS = {"<": operator.lt, "≤": operator.le, "≥": operator.ge}


@dataclass(frozen=True)
class Target:
    relation: Literal["<", "≤", "≥"]
    limit: float
    of_ratio: bool = False  # the limit is on Perch's figure ÷ the peer's

    def __str__(self) -> str:
        return f"{self.relation} {self.limit:g}{'×' if self.of_ratio else ''}"


@dataclass(frozen=True)
class Row:
    name: str  # with its unit
    figure: float
    peer_name: str = ""
    peer: float | None = None
    target: Target | None = None

    @property
    def ratio(self) -> float | None:
        return self.figure / self.peer if self.peer else None

    @property
    def missed(self) -> bool:
        if not self.target:
            return False
        value = self.ratio if self.target.of_ratio else self.figure
        return value is None or not RELATIONS[self.target.relation](value, self.target.limit)


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def cells(row: Row) -> tuple[str, ...]:
    ratio = "" if row.ratio is None else f"{float(f'{row.ratio:.3g}'):g}×"
    verdict = "" if not row.target else "MISSED" if row.missed else "met"
    return (row.name, number(row.figure), row.peer_name, number(row.peer), ratio,
            str(row.target or ""), verdict)


def render(rows: list[Row]) -> str:
    table = [("", "perch", "beside", "", "ratio", "target", ""), *map(cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table)]
    return "\n".join(
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(line, "<><>><<", widths))
        .rstrip() for line in table)
