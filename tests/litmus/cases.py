"""The litmus tests, and the one kernel that runs many of them, each in workgroups of its own."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from model import DEVICE, GROUP, PER_DEVICE, PLAIN, SYSTEM, WAVE, Op, Threads, places_of

SCOPES = {WAVE: "wavefront", GROUP: "workgroup", DEVICE: "agent", SYSTEM: "system"}
STYLES = ("relaxed", "acq_rel", "seq_cst", "fence", "seq_cst_fence")
# Each thread's workgroup. Places in capitals are in LDS, and so need the first.
PLACEMENTS = {
    "one-group": (0, 0, 0, 0),
    "apart": (0, 1, 2, 3),
    "first-pair": (0, 0, 1, 1),
    "second-pair": (0, 1, 1, 2),
    "two-devices": (0, PER_DEVICE, 1, PER_DEVICE + 1),
    "device-pair": (0, 1, PER_DEVICE, PER_DEVICE + 1),
}
WORDS = 8  # of results, for each instance


@dataclass(frozen=True)
class Case:
    name: str
    threads: Threads

    @property
    def uses_lds(self) -> bool:
        return any(place.isupper() for place in places_of(self.threads))

    def fits(self, placement: str) -> bool:
        if self.uses_lds:
            return placement == "one-group"
        return len(self.threads) > 2 or not placement.endswith("pair")


def atomic(kind: str, place: str, value: int, style: str, scope: int) -> tuple[Op, ...]:
    """An access in one of STYLES: a fence goes before a write and after a read."""
    writes, is_seq_cst = kind in ("store", "exchange"), style.startswith("seq_cst")
    acquires, releases = (PLAIN, scope) if writes else (scope, PLAIN)
    if style == "relaxed":
        return (Op(kind, place, value, scope),)
    if not style.endswith("fence"):
        return (Op(kind, place, value, scope, acquires, releases, is_seq_cst),)
    if is_seq_cst:
        acquires = releases = scope
    access, fence = Op(kind, place, value, scope), Op("fence", "", 0, scope, acquires, releases, is_seq_cst)
    return (fence, access) if writes else (access, fence)


# "x=1" stores and "x" loads.
SHAPES = {
    "message-passing": ("x=1 y=1", "y x"),
    "store-buffering": ("x=1 y", "y=1 x"),
    "load-buffering": ("x y=1", "y x=1"),
    "write-to-read": ("x=1", "x y=1", "y x"),
    "iriw": ("x=1", "y=1", "x y", "y x"),
    "two-writers": ("x=1 y=2", "y=1 x=2"),
    "coherent-reads": ("x=1 x=2", "x x"),
    "coherent-write-read": ("x=1 x", "x=2 x"),
    "coherent-read-write": ("x x=1", "x x=2"),
}


def atomic_thread(text: str, store_style: str, load_style: str, scope: int) -> Iterator[Op]:
    for index, word in enumerate(text.split()):
        place, _, value = word.partition("=")
        if index and not value and load_style == "seq_cst_fence":
            yield Op("fence", "", 0, scope, scope, scope, True)
        yield from atomic(
            "store" if value else "load", place, int(value or 0), store_style if value else load_style, scope
        )


def atomic_cases() -> Iterator[Case]:
    styles = [*zip(STYLES, STYLES, strict=True), ("acq_rel", "relaxed"), ("relaxed", "acq_rel")]
    for (shape, texts), (store, load), scope in itertools.product(SHAPES.items(), styles, SCOPES):
        threads = tuple(tuple(atomic_thread(text, store, load, scope)) for text in texts)
        yield Case(f"{shape} {store}/{load} {SCOPES[scope]}", threads)


def hand_off(store: str, load: str, scopes: tuple[int, int], places: str = "df", kind: str = "store") -> Threads:
    data, flag = places[0], places[1]
    writer = (Op("store", data, 1), *atomic(kind, flag, 1, store, scopes[0]))
    return writer, (*atomic("await", flag, 1, load, scopes[1]), Op("load", data))


def plain_data_cases() -> Iterator[Case]:
    for store, load in itertools.product(STYLES[:4], repeat=2):
        for first, second in itertools.product(SCOPES, repeat=2):
            yield Case(
                f"hand-off {store}/{load} {SCOPES[first]}/{SCOPES[second]}", hand_off(store, load, (first, second))
            )
        for places in ("DF", "dF", "Df"):
            yield Case(f"hand-off-{places} {store}/{load} workgroup", hand_off(store, load, (GROUP, GROUP), places))
    for first, second in itertools.product(SCOPES, repeat=2):
        writer = (Op("store", "d", 1), Op("fence", scope=first, releases=first), Op("store", "f", 1, DEVICE))
        reader = (Op("await", "f", 1, DEVICE), Op("fence", scope=second, acquires=second), Op("load", "d"))
        yield Case(f"hand-off-by-fences {SCOPES[first]}/{SCOPES[second]}", (writer, reader))
    for style, scope in itertools.product(STYLES, SCOPES):
        threads = hand_off(style, style, (scope, scope), kind="exchange")
        yield Case(f"hand-off-by-exchange {style} {SCOPES[scope]}", threads)
    for styles in itertools.product(STYLES[:2], repeat=4):
        for first, second in itertools.product((GROUP, DEVICE, SYSTEM), repeat=2):
            threads = (
                (Op("store", "d", 1), *atomic("store", "f", 1, styles[0], first)),
                (*atomic("await", "f", 1, styles[1], first), *atomic("store", "g", 1, styles[2], second)),
                (*atomic("await", "g", 1, styles[3], second), Op("load", "d")),
            )
            yield Case(f"relay {'/'.join(styles)} {SCOPES[first]}/{SCOPES[second]}", threads)


def all_cases() -> list[Case]:
    return [*atomic_cases(), *plain_data_cases()]


def statement(op: Op, address: str, result: str) -> str:
    order = "SEQ_CST" if op.is_seq_cst else "ACQUIRE" if op.acquires else "RELEASE" if op.releases else "RELAXED"
    how = f"__ATOMIC_{order}, __MEMORY_SCOPE_{('', 'WVFRNT', 'WRKGRP', 'DEVICE', 'SYSTEM')[op.scope]}"
    if op.kind == "fence":
        return f"__scoped_atomic_thread_fence({how});"
    if op.scope == PLAIN:
        return f"*{address} = {op.value};" if op.writes else f"int {result} = *{address};"
    if op.writes:
        return f"{op.kind}({address}, {op.value}, {how});"
    if op.kind == "await":
        return f"while (load({address}, {how}) != {op.value}) keep_order(); int {result} = {op.value};"
    return f"int {result} = load({address}, {how});"


# A workgroup takes a ticket, so that those of one instance start together in any launch order. Wave t of the workgroup
# that `placement` names is thread t. The comments in assembly keep the compiler from merging tests.
KERNEL = """#include "gpu.h"
KERNEL litmus(GLOBAL int *memory, GLOBAL int *out, GLOBAL unsigned *tickets, unsigned placement, unsigned groups,
              unsigned rank, unsigned room) {
  tickets += rank * room;
  if (TID == 0) tickets[1 + GROUP] = fetch_add(tickets, 1, RELAXED, DEVICE);
#if USES_LDS
  SHARED int tile[WORDS];
  if (TID < WORDS) tile[TID] = 0;
#endif
  sync();
  unsigned lanes = __builtin_amdgcn_wavefrontsize(), thread = __builtin_amdgcn_readfirstlane(TID) / lanes;
  unsigned mine = __builtin_amdgcn_readfirstlane(tickets[1 + GROUP]), instance = mine / groups;
  if (TID % lanes || (placement >> 4 * thread & 15) != mine % groups + rank * PER_DEVICE) return;
  memory += instance * WORDS * 16;
  out += instance * WORDS;
  for (unsigned naps = (instance * 4 + thread) * 2654435761U >> 30; naps; naps--) __builtin_amdgcn_s_sleep(1);
  switch (instance % CASES * 4 + thread) {
"""


def kernel_source(cases: Sequence[Case]) -> tuple[str, dict[int, Case]]:
    """Also the case that each line of it belongs to."""
    lines = [
        f"#define WORDS {WORDS}",
        f"#define CASES {len(cases)}",
        f"#define PER_DEVICE {PER_DEVICE}",
        *KERNEL.splitlines(),
    ]
    lines.insert(0, f"#define USES_LDS {any(case.uses_lds for case in cases):d}")
    owners = {}
    for index, case in enumerate(cases):
        places, reads = places_of(case.threads), itertools.count()
        for number, thread in enumerate(case.threads):
            label, results = index * 4 + number, []
            words = [f'case {label}: {{ __asm__ volatile("; begin {label}" ::: "memory");']
            for op in thread:
                at = places.index(op.place) if op.place else 0
                if op.reads:
                    results.append(next(reads))
                address = f"&tile[{at}]" if op.place.isupper() else f"&memory[{16 * at}]"
                words += [statement(op, address, f"r{results[-1]}" if op.reads else ""), "keep_order();"]
            words += [f"out[{read}] = r{read};" for read in results]
            lines.append(" ".join(words) + f' __asm__ volatile("; end {label}" ::: "memory"); return; }}')
            owners[len(lines)] = case
    return "\n".join([*lines, "}}"]), owners
