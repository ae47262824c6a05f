"""The source's memory model: the outcomes that a small program may have, and whether it has a race.

It is that of C++20 in its axiomatic form (RC11, without the ban on load buffering), with the scopes of AMDGPUUsage:
two atomic operations synchronise only if the scope of each includes the other's thread.
"""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

PLAIN, WAVE, GROUP, DEVICE, SYSTEM = range(5)
PER_DEVICE = 8  # workgroups are numbered so that each device has this many


@dataclass(frozen=True)
class Op:
    kind: str  # "load", "await" (a load that is repeated until it gives `value`), "store", "exchange" or "fence"
    place: str = ""
    value: int = 0
    scope: int = PLAIN  # how far the access is atomic
    acquires: int = PLAIN  # and how far it orders; in source, its scope or not at all
    releases: int = PLAIN
    is_seq_cst: bool = False

    @property
    def reads(self) -> bool:
        return self.kind in ("load", "await")

    @property
    def writes(self) -> bool:
        return self.kind in ("store", "exchange")


Threads = tuple[tuple[Op, ...], ...]
Relation = frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Verdict:
    has_race: bool
    outcomes: frozenset[tuple[int, ...]]  # the value of each read, in the order of the text; then of each place


def then(first: Relation, second: Relation) -> Relation:
    return frozenset((a, d) for a, b in first for c, d in second if b == c)


def closure(relation: Relation) -> Relation:
    while (longer := relation | then(relation, relation)) != relation:
        relation = longer
    return relation


def has_loop(relation: Relation) -> bool:
    return any(a == b for a, b in relation)


def places_of(threads: Threads) -> list[str]:
    return sorted({op.place for thread in threads for op in thread if op.place})


class Program:
    """Its events are numbered in the order of the text. `groups` gives each thread's workgroup."""

    def __init__(self, threads: Threads, groups: tuple[int, ...]) -> None:
        self.ops = [op for thread in threads for op in thread]
        self.thread = [number for number, thread in enumerate(threads) for _ in thread]
        self.groups, self.places = groups, places_of(threads)
        self.order = self.pairs(lambda a, b: a < b and self.thread[a] == self.thread[b])
        self.same_place = self.pairs(lambda a, b: self.ops[a].place == self.ops[b].place != "")

    def pairs(self, holds: Callable[[int, int], bool]) -> Relation:
        return frozenset((a, b) for a, b in itertools.product(range(len(self.ops)), repeat=2) if holds(a, b))

    def distance(self, a: int, b: int) -> int:
        first, second = self.groups[self.thread[a]], self.groups[self.thread[b]]
        return GROUP if first == second else DEVICE if first // PER_DEVICE == second // PER_DEVICE else SYSTEM

    def are_atomic(self, a: int, b: int) -> bool:
        return min(self.ops[a].scope, self.ops[b].scope) >= self.distance(a, b)

    def writes_to(self, place: str) -> list[int]:
        return [event for event, op in enumerate(self.ops) if op.writes and op.place == place]

    def executions(self) -> Iterator[tuple[dict[int, int | None], list[tuple[int, ...]]]]:
        """The write that each read sees, or None for the first 0; and the order of the writes to each place."""
        reads = [event for event, op in enumerate(self.ops) if op.reads]
        choices: list[list[int | None]] = [
            [write for write in self.writes_to(op.place) if self.ops[write].value == op.value]
            if op.kind == "await"
            else [None, *self.writes_to(op.place)]
            for op in (self.ops[read] for read in reads)
        ]
        for seen in itertools.product(*choices):
            for orders in itertools.product(*(itertools.permutations(self.writes_to(place)) for place in self.places)):
                yield dict(zip(reads, seen, strict=True)), list(orders)

    def happens_before(self, reads_from: Relation) -> Relation:
        def is_fence(event: int) -> bool:
            return self.ops[event].kind == "fence"

        edges = set(self.order)
        for write, read in reads_from:
            if self.thread[write] == self.thread[read] or not self.are_atomic(write, read):
                continue
            releases = [write, *(a for a, b in self.order if b == write and is_fence(a))]
            acquires = [read, *(b for a, b in self.order if a == read and is_fence(b))]
            for a, b in itertools.product(releases, acquires):
                if min(self.ops[a].releases, self.ops[b].acquires) >= self.distance(a, b):
                    edges.add((a, b))
        return closure(frozenset(edges))

    def has_total_order(self, before: Relation, coherence: Relation, overwrites: Relation) -> bool:
        """Whether the seq_cst operations can be put in one order."""
        marked = self.pairs(lambda a, b: a == b and self.ops[a].is_seq_cst)
        fences = frozenset(pair for pair in marked if self.ops[pair[0]].kind == "fence")
        apart = self.order - self.same_place
        base = self.order | then(then(apart, before), apart) | (before & self.same_place) | overwrites
        order = then(then(marked | then(fences, before), base), marked | then(before, fences))
        order |= then(then(fences, before | then(then(before, coherence), before)), fences)
        return not has_loop(closure(frozenset(pair for pair in order if self.are_atomic(*pair))))

    def has_race(self, before: Relation) -> bool:
        return any(
            a != b and self.ops[a].writes and not self.are_atomic(a, b) and not {(a, b), (b, a)} & before
            for a, b in self.same_place
        )


@functools.cache
def verdict_of(threads: Threads, groups: tuple[int, ...]) -> Verdict:
    program, outcomes, has_race = Program(threads, groups), set(), False
    for seen, orders in program.executions():
        reads_from = frozenset((write, read) for read, write in seen.items() if write is not None)
        modifications = frozenset(pair for order in orders for pair in itertools.combinations(order, 2))
        overwrites = modifications | frozenset(
            (read, later)
            for read, write in seen.items()
            for later in program.writes_to(program.ops[read].place)
            if write is None or (write, later) in modifications
        )
        before, coherence = program.happens_before(reads_from), closure(reads_from | overwrites)
        if has_loop(before | then(before, coherence)) or not program.has_total_order(before, coherence, overwrites):
            continue
        has_race |= program.has_race(before)
        writes = (*seen.values(), *(order[-1] for order in orders))
        outcomes.add(tuple(0 if write is None else program.ops[write].value for write in writes))
    return Verdict(has_race, frozenset(outcomes))


@functools.cache
def interleavings_of(threads: Threads) -> frozenset[tuple[int, ...]]:
    """The outcomes if every access is seq_cst."""
    strongest = tuple(
        tuple(Op(op.kind, op.place, op.value, SYSTEM, SYSTEM, SYSTEM, True) for op in thread if op.place)
        for thread in threads
    )
    return verdict_of(strongest, tuple(range(len(threads)))).outcomes
