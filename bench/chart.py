"""The README's chart: a pair of bars for each kernel, on a logarithmic axis, legible on light and dark pages."""

import math

WIDTH, LEFT, RIGHT, TOP, ROW, BAR = 720, 70, 130, 56, 46, 16
GREY, RED = "#8b949e", "#d9480f"
FIRST_POWER, LAST_POWER = -3, 2


def x_of(seconds: float) -> float:
    return LEFT + (WIDTH - LEFT - RIGHT) * (math.log10(seconds) - FIRST_POWER) / (LAST_POWER - FIRST_POWER)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def text(x: float, y: float, words: str, colour: str = GREY, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" text-anchor="{anchor}">{words}</text>'


def chart(times: dict[str, tuple[float, float]]) -> str:
    """`times` has Oclgrind's seconds and ours."""
    bottom = TOP + ROW * len(times)
    parts = [text(LEFT, 18, "Time to run and check a kernel for races, whole process, one thread")]
    parts += [text(LEFT, 38, "■ Oclgrind"), text(LEFT + 90, 38, "■ consan-emu", RED)]
    for power in range(FIRST_POWER, LAST_POWER + 1):
        x = x_of(10.0**power)
        parts.append(f'<path d="M{x:.0f} {TOP - 6}V{bottom}" stroke="{GREY}" opacity="0.3"/>')
        parts.append(text(x, bottom + 16, duration(10.0**power), anchor="middle"))
    for row, (name, (theirs, ours)) in enumerate(times.items()):
        y = TOP + ROW * row
        parts.append(text(LEFT - 8, y + BAR + 5, name, anchor="end"))
        gain = f", {theirs / ours:,.0f} times as fast"
        for top, seconds, colour, more in ((y, theirs, GREY, ""), (y + BAR + 2, ours, RED, gain)):
            parts.append(
                f'<rect x="{LEFT}" y="{top}" width="{x_of(seconds) - LEFT:.0f}" height="{BAR}" fill="{colour}"/>'
            )
            parts.append(text(x_of(seconds) + 6, top + BAR - 3, duration(seconds) + more, colour))
    size = f'width="{WIDTH}" height="{bottom + 26}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
