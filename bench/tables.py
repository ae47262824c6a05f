"""The benchmark's figures, and the goals that they are held against."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from measure import Failure


@dataclass
class Goal:
    text: str
    value: float
    limit: float
    is_floor: bool

    @property
    def is_met(self) -> bool:
        return self.value >= self.limit if self.is_floor else self.value <= self.limit

    @property
    def cells(self) -> list[str]:
        wanted = f"{'at least' if self.is_floor else 'at most'} {self.limit:g}"
        return [self.text, figure(self.value), wanted, "met" if self.is_met else "MISSED"]


@dataclass
class Table:
    title: str
    heads: str  # separated by |
    rows: list[list[str]] = field(default_factory=list)
    goals: list[Goal] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def add(self, *cells: str | float) -> None:
        self.rows.append([cell if isinstance(cell, str) else figure(cell) for cell in cells])

    def at_least(self, text: str, values: dict[str, float], limit: float) -> None:
        self.goals += [Goal(named(text, values, min), min(values.values()), limit, True)] if values else []

    def at_most(self, text: str, values: dict[str, float], limit: float) -> None:
        self.goals += [Goal(named(text, values, max), max(values.values()), limit, False)] if values else []

    def each(self, names: Iterable[str], targets: Iterable[str], measure: Callable[[str, str], None]) -> None:
        """A kernel that fails loses its row, and the others go on."""
        for name in names:
            for target in targets:
                try:
                    measure(name, target)
                except Failure as failure:
                    self.failures.append(f"{name} on {target}: {failure}")


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}" if abs(value) >= 10 else f"{value:.2f}"


def named(text: str, values: dict[str, float], worst: Callable[..., str]) -> str:
    return text if "" in values else f"{text} (worst: {worst(values, key=values.get)})"


def markdown(table: Table) -> str:
    rows = [table.heads.split("|"), *table.rows]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * (width - bool(at)) + ":" * bool(at) for at, width in enumerate(widths)])
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
    return f"## {table.title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)
