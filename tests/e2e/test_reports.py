"""The forms of a report, finding ids, and suppressions."""

import json
import re
import shutil
import xml.etree.ElementTree as xml
from html.parser import HTMLParser

from harness import compile_kernel, run, run_tool
from samples import READ_LINE, SOURCE, WRITE_LINE, CommandTest, code, launch

NASTY = '<img src=x onerror=alert(1)> & ]]> "{0}" \033c'


def suppressions(*entries):
    return {"format": "consan-emu-suppressions", "version": 1, "suppress": list(entries)}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def count(self, style):
        return sum(attributes.get("class") == style for _, attributes in self.tags)


class Forms(CommandTest):
    def test_the_terminal_shows_both_source_lines_and_colours_only_on_request(self):
        text = run(*launch("reverse")).stderr
        self.assertRegex(text, rf"kernel.c:{WRITE_LINE} \| +tile\[TID\] = in\[TID\];")
        self.assertRegex(text, rf"kernel.c:{READ_LINE} \| +out\[TID\] = tile\[127 - TID\];")
        self.assertIn("[race/no-sync]", text)
        coloured = run(*launch("reverse"), env={"CLICOLOR_FORCE": "1", "NO_COLOR": ""}).stderr
        self.assertEqual(("\033" in coloured, re.sub("\033.*?m", "", coloured)), (True, text))

    def test_asking_for_other_forms_does_not_change_the_json(self):
        flags = [word for form in ("sarif", "junit", "html") for word in (f"--{form}", self.folder / form)]
        self.assertEqual(run(*launch("reverse"), *flags).report_bytes, run(*launch("reverse")).report_bytes)

    def test_sarif_places_a_race_at_both_lines_from_the_current_folder(self):
        result = run(*launch("reverse"), "--sarif", "-", cwd=code().parent)
        log = json.loads(result.stdout)
        (only,) = log["runs"]
        (race,) = only["results"]
        places = [each["physicalLocation"] for each in race["locations"] + race["relatedLocations"]]
        lines = {(place["artifactLocation"]["uri"], place["region"]["startLine"]) for place in places}
        self.assertEqual(lines, {("kernel.c", WRITE_LINE), ("kernel.c", READ_LINE)})
        self.assertEqual((log["version"], race["ruleId"], race["level"]), ("2.1.0", "race/no-sync", "error"))
        self.assertEqual(only["tool"]["driver"]["rules"][race["ruleIndex"]]["id"], "race/no-sync")
        self.assertEqual(list(race["partialFingerprints"].values()), [result.findings[0]["id"]])

    def test_sarif_places_a_helpers_instruction_in_the_kernels_own_file(self):
        (hang,) = json.loads(run(*launch("spin"), "--sarif", "-").stdout)["runs"][0]["results"]
        places = [each["physicalLocation"] for each in hang["locations"] + hang["relatedLocations"]]
        files = [place["artifactLocation"]["uri"].rpartition("/")[2] for place in places]
        self.assertEqual(files, ["kernel.c", "kernel.c", "gpu.h"])

    def test_junit_and_sarif_fail_exactly_when_the_run_does(self):
        known = self.write("known.json", suppressions({"kind": "race"}))
        for flags, failing, skipped in (
            (launch("add"), 0, 0),
            (launch("reverse"), 1, 0),
            ([*launch("reverse"), "--suppress", known], 0, 1),
            ([*launch("add"), "--expect", "0=1"], 1, 0),
            ([*launch("forever"), "--max-instructions", 1000], 1, 0),
            (launch("spin"), 1, 0),
        ):
            result = run_tool(*flags, "--junit", "-", "--sarif", self.folder / "sarif")
            suite = xml.fromstring(result.stdout)[0]
            counts = [len(suite.findall(f"testcase/{tag}")) for tag in ("failure", "error", "skipped")]
            self.assertEqual([int(suite.get(key)) for key in ("failures", "errors", "skipped")], counts)
            self.assertEqual((counts[0] + counts[1], counts[2], bool(result.status)), (failing, skipped, bool(failing)))
            self.assertEqual(int(suite.get("tests")), len(suite))
            results = json.loads((self.folder / "sarif").read_text())["runs"][0]["results"]
            self.assertEqual(
                sum(each["level"] == "error" and not each.get("suppressions") for each in results), failing
            )

    def test_the_page_of_a_race_has_a_timeline_beside_source_and_disassembly(self):
        page = Page(run_tool(*launch("reverse"), "--html", "-").stdout)
        self.assertEqual([page.count(style) for style in ("node access", "missing", "node gap")], [2, 1, 1])
        self.assertEqual([page.count(style) for style in ("code source", "code disassembly")], [2, 2])
        self.assertGreater(page.count("node wait"), 0)
        for words in ("wave 0", "wave 1", "tile[127 - TID]", "ds_write_b32", "s_waitcnt"):
            self.assertIn(words, page.text)

    def test_the_page_of_a_hang_shows_who_waits_for_whom(self):
        page = Page(run_tool(*launch("spin"), "--html", "-").stdout)
        self.assertEqual((page.count("picture waiting"), page.count("waits")), (1, 2))
        self.assertIn("3 waves", page.text)

    def test_names_and_source_stay_text_in_every_form(self):
        source = SOURCE.replace("tile[127 - TID];", f"tile[127 - TID]; // {NASTY}")
        file = shutil.copy(compile_kernel(source, "gfx942", name="a <b> #%.c"), self.folder / "k.hsaco")
        file.write_bytes(file.read_bytes().replace(b"reverse", b'<i>&\033"\xff'))
        flags = [word for form in ("sarif", "junit", "html") for word in (f"--{form}", self.folder / form)]
        result = run(file, "--kernel", "<i>*", *launch("reverse")[3:], *flags)
        self.assert_outcome(result, "diagnosed", "race/no-sync")
        shown = NASTY.replace("\033", "\\x1b")
        self.assertEqual((shown in result.stderr, "\033" in result.stderr), (True, False))
        self.assertIn(shown, xml.parse(self.folder / "junit").find(".//failure").text)
        self.assertIn("a%20%3Cb%3E%20%23%25.c", json.dumps(json.loads((self.folder / "sarif").read_text())))
        page = Page((self.folder / "html").read_text())
        self.assertEqual((shown in page.text, "<i>&" in page.text), (True, True))
        self.assertFalse([tag for tag, more in page.tags if tag in ("img", "script", "link") or "src" in more])


class KnownFindings(CommandTest):
    def suppressed(self, *entries, kernel="reverse"):
        return run(*launch(kernel), "--suppress", self.write("known.json", suppressions(*entries)))

    def test_an_id_survives_new_lines_another_level_and_another_target(self):
        moved = SOURCE.replace("KERNEL reverse", "KERNEL extra() {}\n\n\nKERNEL reverse")
        ids = {
            run(*launch("reverse", file), "--seed", seed).findings[0]["id"]
            for seed, file in enumerate((code(), compile_kernel(moved, "gfx950", ["-O1"])))
        }
        self.assertEqual(len(ids), 1)
        self.assertFalse(ids & {finding["id"] for finding in run(*launch("count")).findings})

    def test_an_entry_matches_by_each_key_and_by_all_that_it_has(self):
        for entry, matches in (
            ({"kind": "race", "cause": "no-sync"}, True),
            ({"kind": "race/no-sync", "kernel": "rev*"}, True),
            ({"file": "kernel.c", "line": READ_LINE}, True),
            ({"file": "*/k*.c", "line": WRITE_LINE, "function": "reverse"}, True),
            ({"kind": "hazard"}, False),
            ({"kind": "race", "cause": "in-flight"}, False),
            ({"kind": "race", "kernel": "add"}, False),
            ({"file": "nel.c"}, False),
            ({"file": "kernel.c", "line": READ_LINE + 1}, False),
        ):
            result = self.suppressed(entry)
            found = (result.status, len(result.report["suppressed"]), "entry 1 matches nothing" in result.stderr)
            self.assertEqual(found, (0, 1, False) if matches else (1, 0, True), entry)

    def test_a_baseline_or_an_old_report_hides_only_the_findings_in_it(self):
        baseline = self.folder / "baseline.json"
        old = self.write("old.json", run(*launch("reverse"), "--write-baseline", baseline).report)
        for known in (baseline, old):
            self.assert_outcome(run(*launch("reverse"), "--suppress", known), "clean")
            other = run(*launch("count"), "--suppress", known)
            self.assert_outcome(other, "diagnosed", "race/no-sync", "race/lost-update")

    def lines_reported(self, body, *flags):
        """Each line of the body has a lane conflict."""
        source = f'#include "gpu.h"\nKERNEL k(GLOBAL int *a, GLOBAL int *b, GLOBAL int *c) {{\n{body}\n}}'
        result = run(compile_kernel(source, "gfx942"), "--grid", 1, "--block", 64, *["--arg", "64xi32"] * 3, *flags)
        return [source.splitlines()[finding["sites"][0]["line"] - 1] for finding in result.findings]

    def test_a_baseline_follows_lines_that_are_indented_or_moved_and_hides_no_new_one(self):
        a, b, c = (f"{name}[TID / 2] = TID;" for name in "abc")
        baseline = self.folder / "baseline.json"
        self.assertCountEqual(self.lines_reported(f"{a}\n{b}", "--write-baseline", baseline), [a, b])
        for body, new in (
            (f"\t{a}\n    {b.replace(' ', '')}", []),
            (f"{c}\n\n{b}\n{a}", [c]),
            (f"{a} // the text is new, and the column is not\n{b}", []),
        ):
            self.assertEqual(self.lines_reported(body, "--suppress", baseline), new, body)

    def test_an_id_that_an_earlier_release_stored_still_matches(self):
        self.assert_outcome(self.suppressed({"id": "3a0c53ca06236731"}), "clean")

    def test_what_stopped_a_run_is_never_hidden(self):
        self.assert_outcome(self.suppressed({"kind": "hang"}, kernel="spin"), "hang", "hang/spin")

    def test_the_misaligned_atomic_that_stopped_a_run_is_not_hidden(self):
        source = '#include "gpu.h"\nKERNEL k(GLOBAL char *p) { fetch_add((GLOBAL int *)(p + 2), 1, RELAXED, DEVICE); }'
        known = self.write("known.json", suppressions({"kernel": "k"}))
        result = run(compile_kernel(source, "gfx942"), "--grid", 1, "--suppress", known)
        self.assert_outcome(result, "fault", "misaligned")

    def test_an_entry_that_could_hide_too_much_is_refused(self):
        self.assert_refused(self.suppressed({"kind": "race", "kernal": "add"}), "entry 1", "kernal")
        self.assert_refused(self.suppressed({"kind": "race"}, {"reason": "all"}), "entry 2", "names no")
        self.assert_refused(self.suppressed({"line": "9"}), "whole number")
