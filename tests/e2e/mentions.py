"""Finds the commands that a page gives outside its transcripts, and tells which of them nothing runs.

A command is run if its words stand, in order, in a transcript's command or in a line of .ci/run.
Words in capitals or in brackets are placeholders.
"""

import re

from harness import ROOT
from transcripts import steps_of

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The other pages are about how the emulator itself is checked and measured.
GUIDE_NAMES = ("README", "findings", "reference", "hip", "install", "hardware", "engines", "campaigns")
GUIDES = [page for page in PAGES if page.stem in GUIDE_NAMES]

# What CI does not run word for word, and why.
NOT_IN_CI = {
    "cc examples/library.c $(pkg-config --cflags --libs consan-emu) -o library": "test_install.py does, with clang",
    "consan-emu --target gfx950 -- python script.py": "`tools/dev hip triton` does, with its own script",
    "consan-emu --target gfx942 --junit consan.xml -- ./build/my_tests": "the reader's own program",
    "consan-emu -- pytest": "`tools/dev torch` does, with its own tests",
    "cmake -S . -B build --toolchain /usr/share/consan-emu/toolchain.cmake -DCMAKE_HIP_ARCHITECTURES=gfx942": (
        "test_install.py does"
    ),
    "cmake --build build": "likewise",
    "ctest --test-dir build": "likewise",
    "consan-emu -- ctest": "the reader's own suite",
    "meson configure build --prefix DIR": "it would change the build under test",
    "meson configure build -Dportable=true": "it would change the build under test",
    "tools/dev sites": "a measurement",
    **dict.fromkeys(
        (
            "tools/dev fresh",
            "apt-get update",
            "apt-get install ./build/consan-emu_*.deb",
            "apt-get install -y ./consan-emu_*.deb",
        ),
        "`tools/dev fresh` needs root and two new Debian trees",
    ),
    **dict.fromkeys(
        (
            "tools/dev slurm",
            "sbatch --array=0-15 examples/campaign.sbatch spec.json results",
            "consan-emu ledger results/shard-*",
        ),
        "`tools/dev slurm` starts Slurm's daemons",
    ),
}

PROGRAMS = "apt-get|cc|clang-22|cmake|consan-emu|ctest|git|make|meson|ninja|python3?|sbatch|sudo"
COMMAND = re.compile(rf"([A-Z_]+=\S+ )*({PROGRAMS}|(\.|\.ci|build|examples|tests|tools)/\S+) ")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def mentions_in(text: str) -> list[str]:
    """A program and its arguments: in a block that is no transcript, indented, or in a sentence."""
    lines = [line for kind, block in FENCED.findall(text) if kind != "console" for line in block.splitlines()]
    prose = FENCED.sub("", text)
    lines += re.findall(r"^    (.*)", prose, re.M) + re.findall(r"`([^`]+)`", prose)
    parts = (part.split() for line in lines for part in line.split(" #")[0].lstrip(" -$").split("&&"))
    return [command for command in map(" ".join, parts) if COMMAND.match(command)]


def is_within(mention: str, command: str) -> bool:
    words = iter(command.split())
    plain = re.sub(r"\[\S*\]|\[.*?\]", "", mention).split()
    return all(word in words for word in plain if not re.search("[A-Z]{2}|^[A-Z]$", word))


def unrun(text: str) -> list[str]:
    ran = [step.command for page in PAGES for step in steps_of(page)]
    ran += [line.split("#")[0].replace(";", " ") for line in (ROOT / ".ci/run").read_text().splitlines()]
    return [mention for mention in mentions_in(text) if not any(is_within(mention, command) for command in ran)]
