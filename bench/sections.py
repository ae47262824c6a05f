"""The benchmark's sections. Each measures the chosen kernels, and gives a table and the figures that are goals."""

import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from measure import Failure, Stopwatch
from subjects import BESIDE_OCLGRIND, MATMUL_FLOP, SCATTER, WAVE32, WAVE64

UNCHECKED = ("--no-check", "all")
NO_PATH_CHECKS = ("--no-check", "wait,hazard,registers")
WAVES = {WAVE32: "32", WAVE64: "64"}
ENGINES = ("inline-shadow", "record-replay", "sampled", "supercollider")
THREAD_GOALS = {"sgemm": 1.7, "matmul": 1.7, "attention": 1.7, "saxpy": 1.5, "histogram": 1.5}
MB = 1e6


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


def oclgrind(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Beside Oclgrind", "kernel|wave|Oclgrind, s|consan-emu, ms|times as fast")
    ratios: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        ours, theirs = watch.run(name, target).seconds, watch.oclgrind_seconds(name)
        ratios[f"{name}, wave{WAVES[target]}"] = theirs / ours
        table.add(name, WAVES[target], theirs, ours * 1e3, theirs / ours)

    table.each([name for name in names if name in BESIDE_OCLGRIND], WAVES, measure)
    table.at_least("times as fast as Oclgrind", ratios, 300)
    if len(ratios) == len(BESIDE_OCLGRIND) * len(WAVES):
        table.at_least("the same, geometric mean", {"": statistics.geometric_mean(ratios.values())}, 500)
    return table


def checks(watch: Stopwatch, names: list[str]) -> Table:
    heads = "kernel|wave|M instructions|ms|M instructions/s|peak MB|unchecked, ms|checks cost, times|path checks add, %"
    table = Table("One thread, with the default checks and without", heads)
    costs: dict[str, float] = {}
    path_costs: list[float] = []

    def measure(name: str, target: str) -> None:
        on, off, some = (watch.run(name, target, *flags) for flags in ((), UNCHECKED, NO_PATH_CHECKS))
        cost = costs[f"{name}, wave{WAVES[target]}"] = on.seconds / off.seconds
        path_costs.append(on.seconds / some.seconds)
        count = on.instructions / 1e6
        speed = [count, on.seconds * 1e3, count / on.seconds, on.peak_bytes / MB]
        table.add(name, WAVES[target], *speed, off.seconds * 1e3, cost, 100 * (path_costs[-1] - 1))
        if (name, target) == ("matmul", WAVE64):
            table.at_least("Triton's matmul on gfx950, GFLOP/s", {"": MATMUL_FLOP / on.seconds / 1e9}, 8)
            table.at_least("the same, unchecked", {"": MATMUL_FLOP / off.seconds / 1e9}, 20)

    table.each(names, WAVES, measure)
    table.at_most("the default checks cost, times", costs, 3)
    if path_costs:
        added = 100 * (statistics.geometric_mean(path_costs) - 1)
        table.at_most("the wait, hazard and register checks add, %, geometric mean", {"": added}, 25)
    return table


def engines(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Each engine, wave64, ms", "|".join(("kernel", *ENGINES)))

    def measure(name: str, target: str) -> None:
        choices = [(), *(("--engine", engine) for engine in ENGINES[1:])]
        table.add(name, *(watch.run(name, target, *flags).seconds * 1e3 for flags in choices))

    table.each(names, [WAVE64], measure)
    return table


def threads(watch: Stopwatch, names: list[str]) -> Table:
    heads = "kernel|one, ms|two, ms|times as fast|at tenfold work|two processes|serial share, %|16 cores, at best|64"
    table = Table("Two threads, wave64", heads)

    def measure(name: str, target: str) -> None:
        one, two = watch.run(name, target), watch.run(name, target, threads=2)
        if one.output_hash != two.output_hash:
            raise Failure("one thread and two give different bytes")
        share = one.serial_share
        bounds: Sequence[str | float] = (
            ["", "", ""] if share is None else [100 * share, *(1 / (share + (1 - share) / n) for n in (16, 64))]
        )
        beside: Sequence[str | float] = ["", ""]
        if name in THREAD_GOALS:
            large = [watch.run(name, target, threads=count, scale=10).seconds for count in (1, 2)]
            beside = [large[0] / large[1], 2 * one.seconds / watch.pair(name, target).seconds]
        table.add(name, one.seconds * 1e3, two.seconds * 1e3, one.seconds / two.seconds, *beside, *bounds)
        if name in ("sgemm", "matmul") and share is not None:
            table.at_most(f"the serial share on {name}, %", {"": 100 * share}, 2)
        if name in THREAD_GOALS:
            table.at_least(f"two threads on {name}, times one", {"": one.seconds / two.seconds}, THREAD_GOALS[name])

    table.each(names, [WAVE64], measure)
    return table


def tenfold(watch: Stopwatch, names: list[str]) -> Table:
    table = Table("Ten times the work, wave64", "kernel|ms|times the usual|buffers, MB|peak MB|of it for checks")
    growth: dict[str, float] = {}
    memory: dict[str, float] = {}
    shadow: dict[str, float] = {}

    def measure(name: str, target: str) -> None:
        usual, large = watch.run(name, target), watch.run(name, target, scale=10)
        added = large.peak_bytes - watch.run(name, target, *UNCHECKED, scale=10).peak_bytes
        growth[name] = large.seconds / usual.seconds
        memory[name] = large.peak_bytes / (3 * large.buffer_bytes + 100 * MB)
        if large.buffer_bytes > 10 * MB:  # below that, fixed costs are all that shows
            shadow[name] = added / large.buffer_bytes
        table.add(name, large.seconds * 1e3, growth[name], large.buffer_bytes / MB, large.peak_bytes / MB, added / MB)

    table.each(names, [WAVE64], measure)
    table.at_most("ten times the work takes, times", growth, 13)
    table.at_most("peak memory, over 3 times the buffers plus 100 MB", memory, 1)
    table.at_most("the checks' memory, times the buffers, where those pass 10 MB", shadow, 2)
    return table


def extremes(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("The smallest grid and a large one", "workgroups|ms|peak MB")

    def measure(groups: str, target: str) -> None:
        result = watch.run("number", target, scale=int(groups.replace(",", "")))
        table.add(groups, result.seconds * 1e3, result.peak_bytes / MB)
        if groups == "1":
            table.at_most("one workgroup, ms", {"": result.seconds * 1e3}, 20)
            table.at_most("one workgroup, MB", {"": result.peak_bytes / MB}, 30)

    table.each(["1", "10,000,000"], [WAVE64], measure)
    return table


def launches(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("Tiny launches from a HIP program", "launches|ms|peak MB")

    def measure(name: str, target: str) -> None:
        few, many, most = (watch.run(name, target, scale=scale) for scale in (1, 10, 100))
        table.add("10,000", few.seconds * 1e3, few.peak_bytes / MB)
        table.add("100,000", many.seconds * 1e3, many.peak_bytes / MB)
        table.add("1,000,000", most.seconds * 1e3, most.peak_bytes / MB)
        table.at_most("10,000 tiny launches, s", {"": few.seconds}, 2)
        # At 10,000 the race detector has yet to fill the 2 MB at which it first collects.
        table.at_most("from 100,000 to 1,000,000 adds, MB", {"": (most.peak_bytes - many.peak_bytes) / MB}, 1)

    table.each(["launches"], [WAVE64], measure)
    return table


def scatter(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table(
        "Scattered accesses, wave64", "kernel|ms|unchecked, ms|checks cost, times|peak MB|tenfold work, times"
    )

    def measure(name: str, target: str) -> None:
        on, off = watch.run(name, target), watch.run(name, target, *UNCHECKED)
        cost, growth = on.seconds / off.seconds, watch.run(name, target, scale=10).seconds / on.seconds
        table.add(name, on.seconds * 1e3, off.seconds * 1e3, cost, on.peak_bytes / MB, growth)
        table.at_most(f"the checks on {name} cost, times", {"": cost}, 5 if name == "gather" else 25)
        table.at_most(f"{name}, MB", {"": on.peak_bytes / MB}, 150)
        table.at_most(f"ten times the work on {name} takes, times", {"": growth}, 13)

    table.each(SCATTER, [WAVE64], measure)
    return table


def programs(watch: Stopwatch, _names: list[str]) -> Table:
    table = Table("Large HIP programs", "program|ms|peak MB")

    def measure(_name: str, target: str) -> None:
        few, many = (watch.run("kernels", target, scale=scale) for scale in (1, 10))
        pool = watch.run("sparse_pool", target)
        table.add("300 distinct kernels, beside 256 MB of its own", few.seconds * 1e3, few.peak_bytes / MB)
        table.add("3,000 of them", many.seconds * 1e3, many.peak_bytes / MB)
        table.add("4 MB of an 8 GB pool", pool.seconds * 1e3, pool.peak_bytes / MB)
        table.at_most("ten times the distinct kernels take, times", {"": many.seconds / few.seconds}, 13)
        table.at_most("4 MB of an 8 GB pool, MB", {"": pool.peak_bytes / MB}, 150)

    table.each(["programs"], [WAVE64], measure)
    return table


SECTIONS = {
    section.__name__: section
    for section in (oclgrind, checks, engines, threads, tenfold, scatter, extremes, launches, programs)
}
