#!/usr/bin/python3
"""The benchmark: whole processes, with every result checked. docs/speed.md has the method and the figures."""

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("tests/e2e", "tests/triton", "corpus")]
from chart import chart
from harness import CORES, ROOT
from measure import Stopwatch
from sections import PUBLISHED, SECTIONS
from subjects import BESIDE_OCLGRIND, NAMES, WAVE32
from tables import Table, markdown

PAGE, CHART = ROOT / "docs/speed.md", ROOT / "docs/speed.svg"
MARK = "<!-- tools/dev bench --write replaces what follows -->\n"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"Measured on {CORES} cores of {model[1] if model else os.uname().machine}.\n"


def replace_file(path: Path, text: str) -> None:
    path.with_suffix(".partial").write_text(text)
    path.with_suffix(".partial").rename(path)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)}; default: all")
    parser.add_argument("-k", dest="kernels", action="append", choices=NAMES, help="only these kernels")
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, which a busy machine changes less")
    parser.add_argument("--show", action="store_true", help="only print each kernel's command, to profile it")
    parser.add_argument("--write", action="store_true", help="put the tables and the chart in docs/")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")
    if options.write and (options.sections or options.kernels or options.cpu_time):
        parser.error("--write needs one whole run by the clock")
    if options.cpu_time and "threads" in options.sections:
        parser.error("more threads save no CPU time; run that section by the clock")
    options.sections = options.sections or [name for name in SECTIONS if name != "threads" or not options.cpu_time]
    return options


def main() -> int:
    options = parse_options()
    names = options.kernels or NAMES
    if options.show:
        Stopwatch(ROOT / "build/bench").show(names)
        return 0
    with tempfile.TemporaryDirectory() as folder:
        watch = Stopwatch(Path(folder), options.cpu_time)
        for section in options.sections:
            print(f"measuring: {section}", file=sys.stderr)
            SECTIONS[section](watch, names)
        print("repeating every run", file=sys.stderr)
        watch.repeat_all()
        tables = [SECTIONS[section](watch, names) for section in options.sections]
        for table in tables:
            print(markdown(table), *(f"FAILED: {text}\n" for text in table.failures), sep="\n")
        goals = Table("Goals", "figure|measured|goal|verdict", [goal.cells for table in tables for goal in table.goals])
        print(markdown(goals))
        if options.write and not tables[0].failures:
            failures = [f"Failed: {text.splitlines()[0].split(' from ')[0]}.\n" for t in tables for text in t.failures]
            parts = [machine(), *failures, *map(markdown, [goals, *tables[: len(PUBLISHED)]])]
            replace_file(PAGE, PAGE.read_text().split(MARK)[0] + MARK + "\n" + "\n".join(parts))
            times = {name: (watch.oclgrind(name).seconds, watch.run(name, WAVE32).seconds) for name in BESIDE_OCLGRIND}
            replace_file(CHART, chart(times))
    return int(any(table.failures for table in tables))


if __name__ == "__main__":
    sys.exit(main())
