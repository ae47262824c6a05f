"""The commands in the guides do what the guides show, and their links lead somewhere."""

import re

from harness import ROOT, TestCase
from transcripts import Step, steps_of


class Guides(TestCase):
    def check(self, steps):
        self.assertTrue(steps)
        problems = "".join(step.problem(step.run(self.folder)) for step in steps)
        if problems:
            self.fail(problems)

    def test_each_kernel_of_the_guide_has_its_finding(self):
        self.check(steps_of(ROOT / "docs/findings.md"))

    def test_each_mend_of_the_guide_works(self):
        steps = steps_of(ROOT / "docs/findings.md")
        builds = [Step(f"{step.command} -DMENDED=1", []) for step in steps if step.command.startswith("clang")]
        # These two are mended by their launch.
        runs = [step for step in steps if "--grid" in step.command and "occupancy" not in step.command]
        runs = [step for step in runs if "--max-instructions" not in step.command]
        self.check(builds + [Step(f"{step.command} --strict", ["clean: no findings..."]) for step in runs])

    def test_the_worked_example_of_diff_and_its_mend(self):
        build, *rest = steps_of(ROOT / "docs/hardware.md")
        self.check([build, *rest])
        self.check([Step(f"{build.command} -DMENDED", []), *(Step(step.command, []) for step in rest)])

    def test_the_examples_of_the_reference(self):
        self.check(steps_of(ROOT / "docs/reference.md"))

    def test_the_example_of_the_readme(self):
        self.check(steps_of(ROOT / "README.md"))

    def test_each_link_leads_to_a_file_and_its_heading(self):
        for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
            for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
                target = page.parent / path if path else page
                self.assertTrue(target.exists(), f"{page}: {path}")
                if heading:
                    titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                    self.assertIn(heading, [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], page)
