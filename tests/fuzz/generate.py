"""Seeded C functions whose result is defined for every input, the inputs, and smaller versions of a function.

A function is a tree of templates. In a template `<i32>` is a child of that type, `$` is the template's own type,
and `#` is a random count of bits below its width.
"""

import functools
import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scalars import edge_bits, width

PRELUDE = (Path(__file__).parent / "prelude.h").read_text()
GROUPS, BLOCK, COLUMNS, CELL_WORDS = (
    int(re.findall(rf"{name} = (\d+)", PRELUDE)[0]) for name in ("GROUPS", "BLOCK", "COLUMNS", "CELL_WORDS")
)

INTEGERS = ("u64", "i64", "u32", "i32", "u16", "i16", "u8", "i8")
FLOATS = ("f16", "f32", "f64")
INTEGER_VECTORS, FLOAT_VECTORS = ("u8x4", "i16x2", "u16x2"), ("f16x2", "f32x2")
TYPES = INTEGERS + FLOATS + INTEGER_VECTORS + FLOAT_VECTORS  # each has two columns of the inputs
COMMON_TYPES = TYPES + ("u32", "i32", "f32") * 3
SPACES = {"private": "", "local": "LOCAL", "global": "GLOBAL"}


def element(kind: str) -> str:
    return kind.partition("x")[0]


def lanes(kind: str) -> int:
    return int(kind.partition("x")[2] or 1)


ON_INTEGERS = """<$> + <$>; <$> - <$>; <$> * <$>; <$> * <$> + <$>; <$> + <$> + <$>; <$> & <$>; <$> | <$>; <$> ^ <$>
    ~<$>; -<$>; (<$> & <$>) | (~<$> & <$>); <$> ^ <$> ^ <$>; (<$> ^ <$>) + <$>; <$> << #; <$> >> #; (<$> << #) + <$>
    (<$> << #) | <$>; <$> << (<$> & ($)TOP); <$> >> (<$> & ($)TOP); OF(min, <$>, <$>); OF(max, <$>, <$>)
    OF(max, OF(min, <$>, <$>), <$>); OF(min, OF(min, <$>, <$>), <$>); OF(min, OF(max, <$>, ($)#), ($)100)
    OF(add_sat, <$>, <$>); OF(sub_sat, <$>, <$>); OF(popcount, <$>); OF(bitreverse, <$>); OF(fshl, <$>, <$>, <$>)
    OF(fshr, <$>, <$>, ($)#)"""
ON_ONE_INTEGER = """DIVIDED($, <$>, /, <$>); DIVIDED($, <$>, %, <$>); <$> / (# + 1); <$> % (# + 3); <bool>
    <$> + <bool>; <$> - <bool>; <$> >> # & ((1UL << #) - 1); COUNTED(clzg, u32, <u32>); COUNTED(ctzg, u32, <u32>)
    COUNTED(clzg, u64, <u64>); COUNTED(ctzg, u64, <u64>); (u64)<u32> * <u32> >> 32; (i64)<i32> * <i32> >> 32
    (u64)<u32> * <u32> + <u64>; (i64)<i32> * <i32> + <i64>; (<u32> & 0xffffff) * (<u32> >> 8) + <u32>
    (<i32> >> 8) * (<i32> << 8 >> 8); __builtin_bswap32(<u32>); (unsigned __int128)<u64> * <u64> >> 64
    (<u32> & 0xff00ff00) | (<u32> >> 8 & 0xff); BITS(u16, NO_NAN(f16, <f16>)); BITS(u32, NO_NAN(f32, <f32>))
    BITS(u64, NO_NAN(f64, <f64>)); BITS(u32, <u16x2>); BITS(u32, <u8x4>); <u32> * <u16> + <u8>"""
ON_FLOATS = """<$> + <$>; <$> - <$>; <$> * <$>; <$> + <$>; <$> * <$>; <$> / <$>; -<$>; OF(abs, <$>); -OF(abs, <$>) * <$>
    OF(sqrt, <$>); OF(floor, <$>); OF(ceil, <$>); OF(trunc, <$>); OF(roundeven, <$>); OF(round, <$>)
    ONE_ZERO($, OF(minnum, <$>, <$>)); ONE_ZERO($, OF(maxnum, <$>, <$>)); OF(minimum, <$>, <$>); OF(maximum, <$>, <$>)
    ONE_ZERO($, OF(maxnum, OF(minnum, <$>, <$>), <$>)); ONE_ZERO($, OF(maxnum, OF(maxnum, <$>, <$>), <$>))
    ONE_ZERO($, OF(minnum, OF(maxnum, <$> * <$>, ($)0), ($)1))"""
ON_ONE_FLOAT = "OF(copysign, <$>, NO_NAN($, <$>)); TO_BF16(<f32>); <bool>"
ON_ONE_TYPE = {
    "f16": "FMA_f16(<$>, <$>, <$>); OF(fma, (f32)<$>, (f32)<$>, <f32>); NO_NAN($, BITS($, <u16>))",
    "f32": """OF(fma, <$>, <$>, <$>); OF(fma, -<$>, <$>, <$>); OF(fma, (f32)<f16>, <$>, (f32)<f16>)
        __builtin_ldexpf(<$>, <i8>); NO_NAN($, BITS($, <u32>)); __builtin_frexpf(<$>, &(int){0})""",
    "f64": """OF(fma, <$>, <$>, <$>); __builtin_ldexp(<$>, <i16> >> 4); NO_NAN($, BITS($, <u64>))
        __builtin_frexp(<$>, &(int){0})""",
    "f32x2": "OF(fma, <$>, <$>, <$>); __builtin_convertvector(<f16x2>, $); __builtin_convertvector(<i16x2>, $)",
    "f16x2": "__builtin_convertvector(ONE_ZERO(f32x2, <f32x2>), $)",
    "u16x2": "BITS($, <u32>); __builtin_convertvector(<i16x2>, $)",
    "i16x2": "BITS($, <u32>); OF(abs, <$>)",
    "u8x4": "BITS($, <u32>); __builtin_shufflevector(<$>, <$>, 5, 0, 7, 2); <$>.wzyx",
    "bool": """<bool> && <bool>; <bool> || <bool>; <bool> ^ <bool>; <bool> & !<bool>; <u32> & 1 << #
        OVERFLOWS(add, u32, <u32>, <u32>); OVERFLOWS(sub, u64, <u64>, <u64>); OVERFLOWS(add, i32, <i32>, <i32>)
        OVERFLOWS(mul, u32, <u32>, <u32>); OVERFLOWS(mul, i64, <i64>, <i64>)""",
}


def conversions(kind: str) -> Iterator[str]:
    yield from (f"<{vector}>.{part}" for vector in TYPES for part in "xy" if element(vector) == kind != vector)
    for other in INTEGERS + FLOATS * (kind in FLOATS):
        # LLVM 22 narrows a product with v_fma_mixlo_f16 a, b, 0, which turns -0 into +0.
        yield "ONE_ZERO(f32, <f32>)" if (other, kind) == ("f32", "f16") else f"<{other}>"
    for other in FLOATS * (kind in INTEGERS):
        limit = 2 ** (width(kind) - (kind[0] == "i"))
        yield f"TRUNCATED($, {other}, <{other}>, {-limit if kind[0] == 'i' else -1}.0, {limit}.0)"


def comparisons() -> Iterator[str]:
    for kind in INTEGERS + FLOATS:
        yield from (f"<{kind}> {relation} <{kind}>" for relation in ("<", "<=", ">", ">=", "==", "!="))
    for kind in FLOATS:
        yield from (f"!(<{kind}> {relation} <{kind}>)" for relation in ("<", ">="))
        yield from (f"__builtin_is{test}(<{kind}>, <{kind}>)" for test in ("unordered", "lessgreater"))
        yield from (f"__builtin_isfpclass(<{kind}>, {classes})" for classes in (0x3, 0x204, 0x90, 0x128))


@functools.cache
def templates(kind: str) -> list[str]:
    text = ON_ONE_TYPE.get(kind, "")
    if kind == "bool":
        return [*re.split(r"[;\n] *", text) * 3, *comparisons()]
    text += ";" + (ON_FLOATS if kind[0] == "f" else ON_INTEGERS.replace("TOP", str(width(kind) - 1)))
    text += ";" + (ON_ONE_FLOAT if kind in FLOATS else ON_ONE_INTEGER if kind in INTEGERS else "")
    found = [*filter(None, re.split(r"[;\n] *", text)), *["<bool> ? <$> : <$>"] * 3]
    if lanes(kind) == 1:
        return [*found, *conversions(kind)]
    gathered = "($){" + ", ".join([f"<{element(kind)}>"] * lanes(kind)) + "}"
    return [*found, f"({gathered})", f"({gathered})", *(["<$>.yx", "<$>.xx", "<$>.yy"] if lanes(kind) == 2 else [])]


@dataclass(frozen=True)
class Node:
    kind: str  # a type, or "statement"
    pieces: tuple[str, ...]  # the text around the children
    children: tuple["Node", ...] = ()

    def __str__(self) -> str:
        text = self.pieces[0] + "".join(f"{a}{b}" for a, b in zip(self.children, self.pieces[1:], strict=True))
        is_typed = self.kind == "statement" or not self.children and re.match("v|INPUT|UNIFORM|BITS", text)
        return text if is_typed else f"(({self.kind.replace('bool', '_Bool')})({text}))"

    def size(self) -> int:
        """An input counts least, so that it replaces variables and constants."""
        own = 0 if not any(self.pieces) and self.kind == "statement" else 1 if "INPUT" in self.pieces[0] else 2
        return own + sum(child.size() for child in self.children)


def block(statements: Sequence[Node]) -> Node:
    return Node("statement", ("",) * (len(statements) + 1), tuple(statements))


def value_bits(rng: random.Random, kind: str) -> int:
    return sum(edge_bits(rng, element(kind)) << width(kind) * i for i in range(lanes(kind)))


@functools.cache
def inputs() -> np.ndarray:
    rng = random.Random(0)
    rows = [[value_bits(rng, TYPES[column // 2]) for column in range(COLUMNS)] for _ in range(GROUPS * BLOCK)]
    return np.array(rows, np.uint64)


class Generator:
    def __init__(self, seed: int) -> None:
        self.rng = rng = random.Random(seed)
        self.uniform_share = rng.choice((0, 0.2, 0.2, 0.5, 1))  # uniform values go to the scalar unit
        self.spaces = [space for space in SPACES if rng.random() < 0.2]
        self.variables: dict[str, str] = {}

    def fill(self, kind: str, template: str, depth: int) -> Node:
        bits = width(kind) if kind in TYPES else 32
        parts = re.split(r"<(\w+)>", re.sub("#", lambda _: str(self.rng.randrange(bits)), template.replace("$", kind)))
        children = (self.statements(depth) if part == "block" else self.expression(part, depth) for part in parts[1::2])
        return Node(kind, tuple(parts[::2]), tuple(children))

    def leaf(self, kind: str) -> str:
        names = [name for name, its_kind in self.variables.items() if its_kind == kind]
        if names and self.rng.random() < 0.6:
            return self.rng.choice(names)
        if self.rng.random() < 0.15:
            return f"BITS({kind}, (u{width(kind) * lanes(kind)}){value_bits(self.rng, kind):#x})"
        if self.rng.random() < 0.1:
            return self.rng.choice(("0.5", "-1.0", "2.0", "-4.0") if kind[0] == "f" else ("1", "-1", "7", "64"))
        source = "UNIFORM" if self.rng.random() < self.uniform_share else "INPUT"
        return f"{source}({kind}, {2 * TYPES.index(kind) + self.rng.randrange(2)})"

    def cell(self, kind: str) -> str:
        space = self.rng.choice(self.spaces)
        return f"CELL({kind}, {SPACES[space]}, {space}, {self.rng.choice(('<u32>', '#'))})"

    def expression(self, kind: str, depth: int) -> Node:
        if kind != "bool" and (depth <= 0 or self.rng.random() < 0.25):
            return Node(kind, (self.leaf(kind),))
        if kind in INTEGERS and self.spaces and self.rng.random() < 0.15:
            return self.fill(kind, self.cell(kind), depth - 1)
        return self.fill(kind, self.rng.choice(templates(kind)), depth - 1)

    def statement(self, depth: int) -> Node:
        name, kind = self.rng.choice(list(self.variables.items()))
        loop = f"for (u32 i{depth} = 0, n = <u32> % 6; i{depth} < n; i{depth}++) {{\nMIX(i{depth});\n<block>"
        choices = [f"{name} = <{kind}>;\n"] * 4
        if kind in INTEGERS and self.spaces:
            choices += [f"{{ u32 at = <u32>; {self.cell(kind).replace('<u32>', 'at')} = <{kind}>; }}\n"] * 4
        if depth > 1:
            choices += ["if (<bool>) {\n<block>}\n", "if (<bool>) {\n<block>} else {\n<block>}\n", loop + "}\n"]
            choices += [loop + "if (<bool>) break;\n<block>}\n", "if (<bool>) return hash + <u32>;\n"]
            choices += ["switch (<u8> % 4) {\ncase 0:;\n<block>case 1:;\n<block>break;\ndefault:;\n<block>}\n"]
            choices += [f"{name} = called_{kind}({name}, <{kind}>, <u8>);\n"]
        return self.fill("statement", self.rng.choice(choices), max(depth - 1, 1))

    def statements(self, depth: int) -> Node:
        return block([self.statement(depth) for _ in range(self.rng.randint(1, 2))])

    def function(self) -> Node:
        start = [Node("statement", (f"FILL({space});\n",)) for space in self.spaces]
        end = []
        for number in range(self.rng.randint(2, 4)):
            kind, name = self.rng.choice(COMMON_TYPES), f"v{number}"
            start.append(self.fill("statement", f"{kind} {name} = <{kind}>;\n", 2))
            self.variables[name] = kind
            for part in [name] if lanes(kind) == 1 else [f"{name}[{i}]" for i in range(lanes(kind))]:
                bits = f"BITS(u{width(kind)}, NO_NAN({element(kind)}, {part}))" if kind[0] == "f" else part
                end.append(Node("statement", (f"MIX({bits});\n",)))
        body = block([*(self.statement(3) for _ in range(self.rng.randint(1, 3))), *end])
        return Node("function", ("",) * (len(start) + 2), (*start, body))


def generate(seed: int) -> Node:
    return Generator(seed).function()


def smaller(node: Node) -> Iterator[Node]:
    """Every tree that is one step simpler. Declarations stay, so each still compiles."""
    yield from (child for child in node.children if child.kind == node.kind)
    if node.kind in TYPES:
        yield Node(node.kind, (f"INPUT({node.kind}, {2 * TYPES.index(node.kind)})",))
    if node.kind == "bool":
        yield from (Node("bool", (value,)) for value in "01")
    for at, child in enumerate(node.children):
        dropped = [block([])] if child.kind == node.kind == "statement" else []
        for simpler in (*dropped, *smaller(child)):
            yield replace(node, children=(*node.children[:at], simpler, *node.children[at + 1 :]))


def source(functions: Sequence[Node]) -> str:
    """One file for both compilers."""
    text = [f"#define FUNCTIONS {len(functions)}", PRELUDE, *(f"CALLED({kind})" for kind in TYPES)]
    for number, function in enumerate(functions):
        text += [f"FUNCTION(function{number}) {{\nSTART\n{''.join(map(str, function.children))}return hash;\n}}\n"]
    text += ["static u64 call(u32 function, const GLOBAL u64 *inputs, GLOBAL u64 *cells) {", "switch (function) {"]
    text += [f"case {number}: return function{number}(inputs, cells);" for number in range(len(functions))]
    return "\n".join([*text, "default: return 0;", "}", "}", ""])
