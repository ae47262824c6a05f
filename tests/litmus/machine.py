"""What machine code cannot tell apart (AMDGPUUsage, "Memory Model").

Each of RULES rewrites an operation as a stronger one that has the same effect there. A case with a race in its source
and none after those may go unreported. Each of PLAIN_RULES names atomics that are encoded like plain accesses. A case
that has a race only once they are taken as plain may be reported.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from model import DEVICE, GROUP, PER_DEVICE, PLAIN, SYSTEM, Op, Threads

BUILDS = {
    "gfx942": (),
    "gfx942-tgsplit": ("-mtgsplit",),
    "gfx950": (),
    "gfx950-tgsplit": ("-mtgsplit",),
    "gfx1100": (),
    "gfx1100-cu": ("-mcumode",),
    "gfx1201": (),
    "gfx1201-cu": ("-mcumode",),
    "gfx1250": (),
    "gfx90a": (),
    "gfx90a-tgsplit": ("-mtgsplit",),
    "gfx1030": (),
    "gfx1030-cu": ("-mcumode",),
}
CDNA = ("gfx942", "gfx942-tgsplit", "gfx950", "gfx950-tgsplit")
RDNA3, RDNA4 = ("gfx1100", "gfx1100-cu"), ("gfx1201", "gfx1201-cu")
CDNA2, RDNA2 = ("gfx90a", "gfx90a-tgsplit"), ("gfx1030", "gfx1030-cu")
BY_GLC = (*CDNA2, *RDNA2, *RDNA3)
ONE_CACHE = ("gfx942", "gfx950", "gfx1100-cu", "gfx1201-cu", "gfx90a", "gfx1030-cu", "gfx1250")


Thread = tuple[Op, ...]


@dataclass(frozen=True)
class Rule:
    reason: str
    builds: Sequence[str]
    applies: Callable[[Op, Thread], bool]
    raised: Callable[[Thread], dict[str, int]]  # the least that each field then is
    placement: tuple[int, ...] | None = None  # the only one that it holds for

    def rewrite(self, op: Op, thread: Thread) -> Op:
        if op.scope == PLAIN or not self.applies(op, thread):
            return op
        fields: dict[str, Any] = {name: max(getattr(op, name), least) for name, least in self.raised(thread).items()}
        return replace(op, **fields)


def has_data(thread: Thread, in_lds: bool) -> bool:
    return any(op.scope == PLAIN and op.place.isupper() == in_lds for op in thread)


def only_relays(thread: Thread) -> bool:
    return [op.kind for op in thread] == ["await", "store"]


RULES = (
    Rule(
        "a workgroup has one cache, so an atomic of any scope is coherent within it and needs no acquire",
        ONE_CACHE,
        lambda op, _: op.kind != "fence",
        lambda _: {"scope": GROUP, "acquires": GROUP},
    ),
    Rule(
        "a workgroup's global accesses stay in order, so they need no release within it",
        ONE_CACHE[:-1],
        lambda op, thread: op.writes and not has_data(thread, in_lds=True),
        lambda _: {"releases": GROUP},
    ),
    Rule(
        "LDS has no cache, so data there needs no acquire",
        tuple(BUILDS),
        lambda op, thread: op.reads and has_data(thread, in_lds=True),
        lambda _: {"acquires": GROUP},
    ),
    Rule(
        "a wave's LDS accesses stay in order, so data there needs no release before a flag there",
        tuple(BUILDS),
        lambda op, thread: op.place.isupper() and op.writes and has_data(thread, in_lds=True),
        lambda _: {"releases": GROUP},
    ),
    Rule(
        "a wave that only passes a flag on has waited for it, and has no data of its own to order",
        tuple(BUILDS),
        lambda _, thread: only_relays(thread),
        lambda thread: {"acquires": thread[1].scope, "releases": thread[0].scope},
    ),
    Rule("a store or a read-modify-write has no scope", BY_GLC, lambda op, _: op.writes, lambda _: {"scope": SYSTEM}),
    Rule(
        "a load of workgroup scope is marked like one of device scope",
        ("gfx1100", "gfx90a-tgsplit"),
        lambda op, _: op.reads and op.scope >= GROUP,
        lambda _: {"scope": SYSTEM},
    ),
    Rule(
        "a load of device scope is marked like one of system scope",
        BY_GLC,
        lambda op, _: op.reads and op.scope >= DEVICE,
        lambda _: {"scope": SYSTEM},
    ),
    Rule(
        "an acquire invalidates the same caches at device and at system scope",
        (*RDNA2, *RDNA3),
        lambda op, _: op.acquires >= DEVICE,
        lambda _: {"acquires": SYSTEM},
    ),
    Rule(
        "the device has one L2, so a wave with no data of its own releases to it with no instruction",
        CDNA2,
        lambda _, thread: only_relays(thread),
        lambda _: {"releases": DEVICE},
    ),
    Rule(
        "an acquire invalidates the one cache at workgroup and at device scope",
        CDNA2[1:],
        lambda op, _: op.acquires >= GROUP,
        lambda _: {"acquires": DEVICE},
    ),
    Rule(
        "a read-modify-write of device scope is not marked",
        CDNA,
        lambda op, _: op.kind == "exchange",
        lambda _: {"scope": DEVICE},
    ),
    Rule(
        "stores write through, so a release is the same waits at any scope",
        (*RDNA2, *RDNA3),
        lambda op, _: op.releases >= GROUP,
        lambda _: {"releases": SYSTEM},
    ),
    Rule(
        "stores write through to the device, so a release is the same waits up to that scope",
        (*RDNA4, "gfx90a-tgsplit"),
        lambda op, _: op.releases >= GROUP,
        lambda _: {"releases": DEVICE},
    ),
    Rule(
        "data that stay on one device need only its fences, though another device relays the flag",
        CDNA2,
        lambda op, thread: only_relays(thread) or max(op.acquires, op.releases) >= DEVICE,
        lambda _: {"acquires": SYSTEM, "releases": SYSTEM},
        (0, PER_DEVICE, 1),
    ),
)


def rewritten(threads: Threads, rules: Sequence[Rule]) -> Threads:
    for rule in rules:
        threads = tuple(tuple(rule.rewrite(op, thread) for op in thread) for thread in threads)
    return threads


def in_two_stores(op: Op, threads: Threads) -> bool:
    writers = [
        thread for thread in threads if any(other.kind == "store" and other.place == op.place for other in thread)
    ]
    return op.kind == "store" and len(writers) > 1


PLAIN_RULES: tuple[tuple[str, Sequence[str], Callable[[Op, Threads], bool]], ...] = (
    (
        "atomic stores are plain stores, and no load or atomic shows that these two are meant to meet",
        BY_GLC,
        in_two_stores,
    ),
    (
        "loads and stores of workgroup scope are plain, and only a poll shows that it is not",
        ONE_CACHE[2:],
        lambda op, _: op.scope == GROUP and op.kind in ("load", "store"),
    ),
)


def with_plain(threads: Threads, applies: Callable[[Op, Threads], bool]) -> Threads:
    def rewrite(op: Op) -> Op:
        return replace(op, scope=PLAIN) if applies(op, threads) else op

    return tuple(tuple(map(rewrite, thread)) for thread in threads)


def mended(assembly: str) -> str:
    """Clang 22.1 drops the wait after a write-back where nothing else is outstanding. That race is real."""
    return re.sub(r"buffer_wbl2.*", r"\g<0>\n\ts_waitcnt vmcnt(0)", assembly)
