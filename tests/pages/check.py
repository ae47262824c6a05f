#!/usr/bin/python3
"""Opens the HTML reports of the guide's findings in Chromium, checks their layout, and keeps a screenshot of each."""

import argparse
import html
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))
from harness import EMU, ROOT
from transcripts import Step, steps_of

PICTURED = ("no_sync", "in_flight", "not_invalidated", "spin", "wait_alone")

# The page forbids scripts, so this runs in a copy without that rule.
MEASURE = """<script>
const problems = [], box = element => element.getBoundingClientRect();
if (document.documentElement.scrollWidth > innerWidth) problems.push("the page is wider than the window");
for (const picture of document.querySelectorAll(".picture")) {
  const nodes = [...picture.querySelectorAll(".node")].map(box), frame = box(picture);
  if (nodes.some(a => a.right > frame.right + 1 || a.bottom > frame.bottom)) problems.push("a box leaves its picture");
  const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  if (nodes.some(a => nodes.some(b => overlap(a, b)))) problems.push("two boxes overlap");
  const arrows = [...picture.querySelectorAll("line.missing, line.waits")];
  if (!arrows.some(arrow => box(arrow).width > 20)) problems.push("no arrow shows");
}
if (!document.querySelector(".picture")) problems.push("there is no picture");
if (performance.getEntriesByType("resource").length) problems.push("the page fetched something");
document.title = "problems: " + problems.join("; ");
</script>"""


def chromium(page: Path, width: int, *flags: str) -> str:
    with tempfile.TemporaryDirectory() as profile:
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        words = ["chromium", "--headless", f"--user-data-dir={profile}", f"--window-size={width},1100", *offline]
        done = subprocess.run([*words, *as_root, *flags, page.as_uri()], capture_output=True, text=True, timeout=120)
    return done.stdout


def problems_of(page: Path, width: int) -> str:
    probe = page.with_suffix(".probe.html")
    probe.write_text(re.sub("<meta http-equiv.*", "", page.read_text()).replace("</body>", MEASURE + "</body>"))
    shown = chromium(probe, width, "--dump-dom", f"--screenshot={page.with_suffix(f'.{width}.png')}")
    probe.unlink()
    title = re.search("<title>problems:(.*)</title>", shown)
    return html.unescape(title[1]).strip() if title else "Chromium did not show it"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=PICTURED, help="of examples/findings.c")
    parser.add_argument("--width", type=int, action="append", help="of the window; default: 1280 and 500")
    options = parser.parse_args()
    folder = EMU.parent / "pages"
    folder.mkdir(exist_ok=True)
    steps = steps_of(ROOT / "docs/findings.md")
    for step in steps:
        if step.command.startswith("clang"):
            step.run(folder).check_returncode()
    failed = 0
    for kernel in options.kernels:
        page = folder / f"{kernel}.html"
        page.unlink(missing_ok=True)
        command = next(step.command for step in steps if f"--kernel {kernel} " in step.command)
        Step(f"{command} --html {page.name}", []).run(folder)
        for width in options.width or (1280, 500):
            problems = problems_of(page, width)
            print(f"{page.relative_to(EMU.parent.parent)} at {width} pixels: {problems or 'good'}")
            failed += bool(problems)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
