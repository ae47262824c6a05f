"""The run command as a user meets it: arguments in, buffers out, and a clear word for bad input."""

import json
import os
import pty
import resource
import shlex
import shutil
import signal
import subprocess

import numpy as np
from harness import EMU, TARGETS, compile_kernel, run, run_tool
from samples import CommandTest, code, launch


def keep(spec, *more):
    return run(code(), "--kernel", "keep", "--grid", 1, "--arg", spec, *more)


class Arguments(CommandTest):
    def saved(self, spec, *more):
        self.assert_outcome(keep(spec, "--save", f"0={self.folder / 'out.npy'}", *more), "clean")
        return np.load(self.folder / "out.npy")

    def test_scalars_of_each_size_reach_the_kernel(self):
        specs = ["6xi64", "i8=-3", "i16=-300", "i32=0xffffffff", "i64=-9007199254740993", "f32=2.5", "f64=-0.25"]
        flags = [word for spec in specs for word in ("--arg", spec)]
        result = run(code(), "--kernel", "scalars", "--grid", 1, "--block", 1, *flags, "--print", 0)
        self.assertEqual(result.stdout.splitlines()[1], "-3 -300 -1 -9007199254740993 10 -1")

    def test_fills_give_what_numpy_gives(self):
        np.testing.assert_array_equal(self.saved("3x5xf16=iota"), np.arange(15, dtype="f2").reshape(3, 5), strict=True)
        np.testing.assert_array_equal(self.saved("5000xi16=-2"), np.full(5000, -2, "i2"), strict=True)
        np.testing.assert_array_equal(self.saved("4xf64=0.1"), np.full(4, 0.1), strict=True)
        self.assertEqual(self.saved("2xbf16=1.5").tobytes(), b"\xc0\x3f" * 2)
        values = self.saved("4096xf32=random")
        self.assertTrue(-1 <= values.min() < -0.9 and 0.9 < values.max() <= 1)

    def test_a_large_buffer_is_filled_alike_by_one_thread_and_by_three(self):
        count, path = 1_300_003, self.folder / "in.npy"
        values = np.random.default_rng(1).integers(1 << 16, size=3 * count, dtype="u2")
        np.save(path, values)
        wanted = {
            f"{count}xu32=iota": np.arange(count, dtype="u4"),
            f"{count}xf64=iota": np.arange(count, dtype="f8"),
            f"{count}xi64=-2": np.full(count, -2),
            f"@{path}": values,
        }
        for spec, array in wanted.items():
            for threads in (1, 3):
                np.testing.assert_array_equal(self.saved(spec, "--threads", threads), array, strict=True)
        random = self.saved(f"{count}xu64=random", "--threads", 3)
        self.assertEqual(len(np.unique(random)), count)
        np.testing.assert_array_equal(random[:1000], self.saved("1000xu64=random"))

    def test_a_run_may_save_over_the_file_that_it_reads(self):
        values = np.arange(100_000, dtype="i4")
        np.save(self.folder / "out.npy", values)
        np.testing.assert_array_equal(self.saved(f"@{self.folder / 'out.npy'}"), values, strict=True)

    def test_npy_files_mean_the_same_in_any_order_and_version(self):
        values, path = np.arange(24, dtype="f4").reshape(2, 3, 4), self.folder / "a file.npy"
        for version, form in (((1, 0), np.asfortranarray(values)), ((2, 0), values.astype(">f4")), ((3, 0), values)):
            with path.open("wb") as file:
                np.lib.format.write_array(file, form, version)
            np.testing.assert_array_equal(self.saved(f"@{path}"), values, strict=True)
        np.testing.assert_array_equal(self.saved(f"24xi8=@{path}"), np.arange(24, dtype="i1"), strict=True)

    def test_raw_bytes_go_in_and_out(self):
        source, out = self.write("in.bin", bytes(range(16))), self.folder / "out.bin"
        self.assert_outcome(keep(f"4xu32=@{source}", "--save", f"0={out}"), "clean")
        self.assertEqual(out.read_bytes(), bytes(range(16)))

    def test_a_struct_and_a_local_pointer_are_passed(self):
        source = """typedef struct { int a; short b, c; } pair;
            kernel void k(global int *out, pair p, local int *tile) {
              tile[get_local_id(0)] = p.a + p.c; barrier(CLK_LOCAL_MEM_FENCE); out[get_local_id(0)] = tile[63]; }"""
        arguments = ("--arg", "64xi32", "--arg", "bytes=0100000002000400", "--arg", "lds=256", "--expect", "out=5")
        file = compile_kernel(source, "gfx1100", ["-cl-kernel-arg-info"], "kernel.cl")
        self.assert_outcome(run(file, "--grid", 1, "--block", 64, *arguments), "clean")

    def test_a_device_variable_is_printed_by_name(self):
        result = run(code(), "--kernel", "bump", "--grid", 1, "--arg", "i32=10", "--print", "table")
        self.assertEqual(result.stdout, "table: 4xi32\n11 12 13 14\n")

    def test_expect_holds_a_buffer_against_values_within_a_tolerance(self):
        self.assertEqual(keep("8xf32=1", "--expect", "0=1").report["output"], "correct")
        wrong = keep("8xf32=1", "--expect", "0=1.01")
        self.assert_outcome(wrong, "wrong-output")
        self.assertIn("element 0 is 1, not 1.01", wrong.stderr)
        for tolerance, outcome in ((0.02, "clean"), (0.005, "wrong-output")):
            self.assert_outcome(keep("8xf32=100", "--expect", "0=101", "--rtol", tolerance), outcome)
            self.assert_outcome(keep("8xf32=1", "--expect", "0=1.01", "--atol", tolerance), outcome)
        self.assert_outcome(keep("8xf32=nan", "--expect", "0=1", "--atol", 1e30), "wrong-output")

    def test_the_guessed_flags_give_the_same_run(self):
        guessed = run(code(), "--kernel", "add", "--grid", 1)
        flags = guessed.stderr.splitlines()[0].partition("guessed")[2].split()
        self.assertEqual(flags[:2], ["--block", "256"])
        again = run(code(), "--kernel", "add", "--grid", 1, *flags)
        self.assertEqual((again.report_bytes, "guessed" in again.stderr), (guessed.report_bytes, False))

    def test_tritons_file_gives_the_block_and_the_lds(self):
        file = shutil.copy(code(), self.folder / "k.hsaco")
        self.write("k.json", "\ufeff" + json.dumps({"name": "add", "num_warps": 2, "warp_size": 64, "shared": 512}))
        found = run(file, "--kernel", "add", "--grid", 1).report["launch"]
        self.assertEqual((found["block"], found["lds"]), ([128, 1, 1], 512))

    def test_a_bundle_runs_by_any_spelling_of_its_target_and_kernel(self):
        source = """#include "gpu.h"
            #define FILL(N) KERNEL k##N(GLOBAL int *o) __asm__("_ZN1n4fillILi" #N "EEEvPi"); KERNEL k##N(GLOBAL int *o)
            FILL(1) { o[TID] = 1; }
            FILL(2) { o[TID] = 2; }"""
        targets = ("gfx942", "gfx1201")
        inputs = [f"--input={compile_kernel(source, target)}" for target in targets]
        names = ",".join(f"hipv4-amdgcn-amd-amdhsa--{target}" for target in targets)
        bundle = self.folder / "two targets.bundle"
        host = ["--input=/dev/null", f"--targets={names},host-x86_64-unknown-linux-gnu"]
        subprocess.run(["clang-offload-bundler-22", "--type=o", *inputs, *host, f"--output={bundle}"], check=True)
        flags = ("--grid", 1, "--block", 64, "--arg", "64xi32", "--expect", "0=2")
        self.assert_refused(run(bundle, *flags), "--target", "gfx942 gfx1201")
        self.assert_refused(run(bundle, *flags, "--target", "gfx942", "--kernel", "fill"), "fill<1>", "fill<2>")
        for target, kernel in (("GFX942", "n::fill<2>"), ("gfx942:xnack-", "*<2>*"), ("gfx1201", "_ZN1n4fillILi2*")):
            self.assert_outcome(run(bundle, *flags, "--target", target, "--kernel", kernel), "clean")


class BadInput(CommandTest):
    def test_a_bad_file_is_refused_by_its_cause(self):
        self.assert_refused(run(self.folder / "none", "--grid", 1), "No such file")
        self.assert_refused(run(self.folder, "--grid", 1), "directory")
        self.assert_refused(run("/dev/zero", "--grid", 1), "device")
        self.assert_refused(run(self.write("k.c", "int x;\n" * 20), "--grid", 1), "k.c", "ELF")
        self.assert_refused(run(self.write("cut", code().read_bytes()[:3000]), "--grid", 1), "truncated")

    def test_a_file_of_another_kind_is_told_where_it_belongs(self):
        run(*launch("add"), "--trace", self.folder / "trace")
        self.assert_refused(run(self.folder / "trace", "--grid", 1), "consan-emu replay")
        self.assert_refused(run(self.write("k.hip", "__global__ void k() {}"), "--grid", 1), "compile it first")
        self.assert_refused(run_tool("ledger", self.folder), "no folder of a campaign's results")
        self.assert_refused(run_tool("campaign", *launch("add"), "--output", self.folder / "trace"), "not a folder")

    def test_an_option_that_would_do_nothing_says_so(self):
        self.assertIn("--preset does nothing without --engine sampled", run(*launch("add"), "--preset", "max").stderr)
        self.assertIn("without the race check", run(*launch("add"), "--engine", "all", "--no-check", "race").stderr)
        self.assertNotIn("nothing", run(*launch("add"), "--engine", "all", "--banks", 1, "--delay", 1).stderr)
        self.assert_refused(run("hardware", *launch("add"), "--timing"), "does not apply")

    def test_inject_takes_a_whole_line_of_sites(self):
        line, out = run_tool("sites", code(), "--fault", "drop-barrier").stdout.splitlines()[0], self.folder / "out"
        patched = set()
        for site in (line.split("\t")[0], line + "\r\n"):
            self.assertEqual(run_tool("inject", code(), "--fault=drop-barrier", "--site", site, "-o", out).status, 0)
            patched.add(out.read_bytes())
        self.assertEqual(len(patched - {code().read_bytes()}), 1)

    def test_a_bad_argument_is_refused_with_the_signature(self):
        for flags, words in (
            (["--arg", "i32=1"], "is a pointer"),
            (["--arg", "4xi32", "--arg", "4xi32", "--arg", "i64=1"], "a value of 4 bytes"),
            (["--arg", "4xi32", "--arg", "4xi32", "--arg", "i32=1.5"], "does not fit"),
            (["--arg", "null"] * 4, "takes 3 arguments"),
            (["--arg", "4xf33"], "not a type"),
            (["--arg", "99999999x99999999xf32"], "limit"),
            (["--arg", f"4xi32=@{self.write('short', b'abc')}"], "has 3 bytes"),
            (["--print", 2], "not a buffer"),
        ):
            self.assert_refused(run(code(), "--kernel", "add", "--grid", 1, *flags), words, "add(buffer, buffer, 4-")

    def test_a_bad_option_is_refused_by_name(self):
        for flags, words in (
            (["--gird", 1], "did you mean --grid"),
            (["--grid", "1,2,3,4"], "one to three"),
            (["--grid", 0], "from 1"),
            (["--block", 2048], "2048"),
            (["--lds", 100000], "LDS"),
            (["--check", "races"], "race, bounds"),
            (["--seed", -1], "whole number"),
            (["--target", "gfx1100"], "only for gfx942"),
            (["--kernel", "ad"], "no kernel"),
            (["--repeat", 2], "does not apply"),
            (["--threads"], "needs a value"),
        ):
            self.assert_refused(run(*launch("add"), *flags), words)

    def test_a_grid_of_more_work_items_in_one_dimension_than_a_packet_holds_is_refused(self):
        for grid, block, axis in ((2**26, 64, "x"), (2**32 - 1, 2, "x"), ("1,1,2147483648", "1,1,2", "z")):
            result = run(code(), "--kernel", "keep", "--arg", "4xi32", "--grid", grid, "--block", block)
            self.assert_refused(result, f"2^32 work-items or more in {axis}")
        self.assert_refused(run(*launch("add"), "--grid", 2**32 + 1), "--grid")

    def test_an_output_that_cannot_be_written_is_an_error(self):
        for flag in ("--json", "--sarif", "--junit", "--html", "--save-launch", "--write-baseline"):
            self.assert_refused(run_tool(*launch("add"), flag, "/dev/full"), "No space left")
        self.assert_refused(run_tool(*launch("add"), "--json", self.folder / "no/report"), "No such file")
        file = shutil.copy(code(), self.folder)
        self.assert_refused(run_tool(*launch("add", file), "--json", file), "would replace the input")

    def test_no_command_writes_over_its_input_or_another_output(self):
        file = shutil.copy(code(), self.folder)
        for words in (["info", file], ["sites", file], ["diff", file, file], ["replay", file]):
            self.assert_refused(run_tool(*words, "--json", file), "would replace the input")
        self.assert_refused(run_tool("--json", file, "--", file), "would replace the program")
        for first, second in (("-", "/dev/stdout"), ("a", "./a"), ("a", self.folder / "a")):
            for words in (launch("add"), ["ledger", "."]):
                self.assert_refused(run_tool(*words, "--json", first, "--html", second, cwd=self.folder), "two outputs")

    def test_a_report_on_standard_output_has_it_to_itself(self):
        for path in ("-", "/dev/stdout"):
            result = run_tool(*launch("add"), "--print", 0, "--json", path)
            self.assertEqual(json.loads(result.stdout)["outcome"], "clean")

    def test_a_full_disk_leaves_the_old_file_whole(self):
        old = self.write("out.bin", "old")
        done = subprocess.run(
            [EMU, code(), "--kernel", "keep", "--grid", "1", "--arg", "1000000xi32", "--save", f"0={old}"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)),
            capture_output=True,
        )
        self.assertEqual((done.returncode, old.read_text(), os.listdir(self.folder)), (2, "old", ["out.bin"]))

    def test_a_closed_pipe_is_an_error_and_no_crash(self):
        reader, writer = os.pipe()
        os.close(reader)
        for words in ([*launch("add"), "--print", 0], [*launch("add"), "--json", "-"], ["isa", "gfx942"]):
            done = subprocess.run([EMU, *map(str, words)], stdout=writer, stderr=subprocess.PIPE, text=True)
            self.assertEqual((done.returncode, "Broken pipe" in done.stderr), (2, True))
        os.close(writer)

    def test_a_buffer_that_memory_cannot_hold_is_an_error(self):
        if b"san_init" in EMU.read_bytes():
            self.skipTest("a sanitizer needs terabytes of address space")
        done = subprocess.run(
            [EMU, code(), "--kernel", "keep", "--grid", "1", "--arg", "4000000000xi32"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
            capture_output=True,
            text=True,
        )
        self.assertEqual((done.returncode, "memory" in done.stderr), (2, True), done.stderr)


class Runs(CommandTest):
    def repeat(self, result):
        return run(*shlex.split(result.stderr.splitlines()[-1])[1:])

    def test_seeds_stop_at_the_first_bad_one_and_say_how_to_see_it_again(self):
        first = run(*launch("winner"), "--print", 1).stdout.split()[-1]
        file = shutil.copy(code(), self.folder / "it's $here.hsaco")
        result = run(*launch("winner", file), "--expect", f"1={first}", "--seeds", 50)
        self.assert_outcome(result, "wrong-output")
        self.assertGreater(result.report["settings"]["seed"], 0)
        self.assertEqual(self.repeat(result).report_bytes, result.report_bytes)
        self.assertIn("seeds 0 to 2 are all clean", run(*launch("add"), "--seeds", 3).stderr)

    def test_a_hang_says_how_to_see_it_again(self):
        result = run(*launch("spin"), "--seed", 5)
        self.assert_outcome(result, "hang", "hang/spin")
        self.assertEqual(self.repeat(result).report_bytes, result.report_bytes)

    def test_a_long_run_shows_progress_on_a_terminal_and_reports_on_ctrl_c(self):
        try:
            screen, terminal = pty.openpty()
        except OSError:
            self.skipTest("there are no terminals here, as in a chroot without /dev/pts")
        words = [EMU, *map(str, launch("forever")), "--threads", "1", "--json", self.folder / "report.json"]
        with subprocess.Popen(words, stderr=terminal) as process:
            os.close(terminal)
            shown = os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
        os.close(screen)
        report = json.loads((self.folder / "report.json").read_text())
        self.assertIn(b"0 of 1 workgroup", shown)
        self.assertEqual((process.returncode, report["outcome"], report["interrupted"]), (6, "timeout", True))

    def test_help_has_examples_and_each_command_its_own_options(self):
        self.assertIn("Examples:", run_tool("--help").stdout)
        text = run_tool("help", "hardware").stdout
        self.assertEqual(("--repeat N" in text, "--seeds" in text), (True, False))

    def test_code_is_read_from_a_pipe(self):
        done = subprocess.run([EMU, *map(str, launch("add", "-"))], input=code().read_bytes(), capture_output=True)
        self.assertEqual(done.returncode, 0, done.stderr)

    def test_info_lists_kernels_arguments_and_variables(self):
        text = run_tool("info", code()).stdout
        for words in ("gfx942: code object v", "kernel reverse", "512 bytes of LDS", "variable table (16 bytes)"):
            self.assertIn(words, text)
        (kernel,) = run("info", code(), "--kernel", "add").report["code_objects"][0]["kernels"]
        self.assertEqual([(each["offset"], each["size"]) for each in kernel["arguments"]], [(0, 8), (8, 8), (16, 4)])

    def test_info_names_an_instruction_that_we_lack(self):
        source = '#include "gpu.h"\nKERNEL k() { __asm__("image_load v0, v0, s[0:7] dmask:1 dim:SQ_RSRC_IMG_1D"); }'
        file = compile_kernel(source, "gfx1100")
        self.assertIn("unsupported: image_load", run_tool("info", file).stdout)
        self.assert_outcome(run(file, "--grid", 1), "unsupported", "unsupported")

    def test_isa_lists_each_targets_own_spellings(self):
        for target in TARGETS:
            listed = dict(line.split() for line in run_tool("isa", target.upper()).stdout.splitlines())
            self.assertEqual((listed["v_add_f32"], listed["v_exp_f32"]), ("exact", "approximate"))
            self.assertEqual("ds_read_b32" in listed, target.startswith(("gfx9", "gfx10")))
        self.assert_refused(run_tool("isa", "gfx803"), "gfx803", "gfx942")


class LaunchFiles(CommandTest):
    def saved(self):
        np.save(self.folder / "want.npy", np.arange(128, dtype="i4") + 7)
        flags = ("--expect", f"0=@{self.folder / 'want.npy'}", "--save-launch", self.folder / "launch.json")
        direct = run(*launch("add"), *flags)
        (self.folder / "want.npy").unlink()
        return direct, (self.folder / "launch.json").read_text()

    def test_a_saved_launch_gives_the_same_report_however_it_was_saved_again(self):
        direct, text = self.saved()
        self.assertEqual(direct.report["output"], "correct")
        for form in (text, "\ufeff" + text, text.replace("\n", "\r\n"), text.encode("utf-16")):
            self.assertEqual(run(self.write("again.json", form)).report_bytes, direct.report_bytes)

    def test_json_with_a_nul_or_a_colour_code_is_refused_by_name(self):
        _, text = self.saved()
        for form, words in (
            (text.replace('"version": 1', '"version": \0001'), "NUL"),
            (text.replace('"version": 1', '"version": \033[1m1'), "colour code"),
            (f"\033[1m{text}\033[m", "colour code"),
        ):
            self.assert_refused(run(self.write("again.json", form)), "again.json", words)

    def test_info_describes_the_code_of_a_saved_launch(self):
        self.saved()
        self.assertEqual(run_tool("info", self.folder / "launch.json").stdout, run_tool("info", code()).stdout)

    def test_a_damaged_launch_is_refused_by_its_cause(self):
        _, text = self.saved()
        document = json.loads(text)
        stray = {"bytes": document["arguments"]["bytes"], "pointers": [{"at": 16, "buffer": 0}]}
        for change, words in (
            ({"version": 2}, "newer consan-emu"),
            ({"format": "consan-emu-report"}, "not a consan-emu-launch"),
            ({"gird": [1]}, "gird"),
            ({"expect": [{"buffer": 0, "fill": 1, "rtol": "0.1"}]}, 'expectation 0: "rtol" must be a number'),
            ({"expect": [{"buffer": 0, "fill": 1, "atol": -1}]}, "0 or more"),
            ({"buffers": [{"type": "4xi32"}]}, 'buffer 0: it needs "name"'),
            ({"buffers": [{"name": "a", "type": "4xi32", "fil": 1}]}, 'unknown member "fil"; there are: name'),
            ({"grid": [1, -1]}, "grid"),
            ({"kernel": "other"}, "no kernel 'other'"),
            ({"code": document["code"][:400]}, "damaged"),
            ({"arguments": stray}, "outside"),
        ):
            self.assert_refused(run(self.write("bad.json", document | change)), words)
        self.assert_refused(run(self.write("cut.json", text[:-20])), "not valid JSON at line")
        self.assert_refused(run(self.write("noted.json", "// mine\n" + text)), "not valid JSON at line 1")
        self.assert_refused(run(self.write("deep.json", '{"a":' + "[" * 100000)), "depth")
