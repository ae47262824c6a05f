"""The installed tree and the Debian package, each moved to a place of its own."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import EMU, ROOT, TestCase, compile_kernel, run_tool
from hip_programs import SANITIZER_FLAGS, scenarios

LAUNCH = ("--grid", 4, "--block", 256, "--arg", "1024xi32", "--arg", "1024xi32=iota")


def call(*words, env=None):
    words = [str(word) for word in words]
    return subprocess.run(words, cwd="/", env={**os.environ, **(env or {})}, capture_output=True, text=True)


def output_of(*words, env=None):
    done = call(*words, env=env)
    assert not done.returncode, done.stderr
    return done.stdout


def reverse(*flags):
    return compile_kernel(ROOT / "examples/reverse.c", "gfx942", flags)


class Installed(TestCase):
    @classmethod
    def setUpClass(cls):
        stage = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        output_of("meson", "install", "-C", EMU.parent, "--no-rebuild", "--destdir", stage / "installed")
        cls.prefix = next(stage.glob("installed/**/bin/consan-emu")).parents[1].rename(stage / "moved here")
        cls.command = cls.prefix / "bin/consan-emu"

    def check_stands_alone(self, prefix):
        command = prefix / "bin/consan-emu"
        self.assertEqual([call(command, code, *LAUNCH).returncode for code in (reverse(), reverse("-DMENDED"))], [1, 0])
        self.assertEqual(
            [call(command, "--", scenarios(), "two_streams", how).returncode for how in ("", "event")], [1, 0]
        )
        loaded = call(command, "--", "ldd", scenarios()).stdout
        self.assertRegex(loaded, rf"{re.escape(str(prefix))}/.*/libamdhip64.so.5 ")
        python = call(command, "--", "printenv", "PYTHONPATH").stdout.strip().split(":")[0]
        self.assertTrue(Path(python).is_relative_to(prefix) and Path(python, "consan_emu_triton/driver.py").exists())
        for path in prefix.rglob("*"):
            self.assertTrue(path.resolve().is_relative_to(prefix), path)
            if path.is_file() and not SANITIZER_FLAGS:
                self.assertFalse(bytes(EMU.parent) + b"/" in path.read_bytes(), f"{path} names the build folder")

    def test_the_tree_runs_a_kernel_and_a_hip_program_from_its_own_files(self):
        self.check_stands_alone(self.prefix)

    def test_the_package_does_too_and_names_its_dependencies(self):
        package = output_of(ROOT / "tools/install/package", self.folder, EMU.parent).strip()
        output_of("dpkg-deb", "--extract", package, self.folder / "root")
        self.check_stands_alone(self.folder / "root/usr")
        self.assertRegex(output_of("dpkg-deb", "--field", package, "Depends"), r"libjansson4.*libstdc\+\+6")

    @unittest.skipIf(SANITIZER_FLAGS, "packing a sanitized build once more would show nothing new")
    @unittest.skipUnless(os.uname().machine == "x86_64", "only there does the usual build need more than any CPU has")
    def test_on_an_older_cpu_the_package_runs_its_portable_build_or_says_that_it_lacks_one(self):
        package = output_of(ROOT / "tools/install/package", self.folder, EMU.parent).strip()
        output_of("dpkg-deb", "--extract", package, self.folder / "root")
        command, older = self.folder / "root/usr/bin/consan-emu", {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2"}
        kernel = call(command, reverse(), *LAUNCH, env=older)
        if not (EMU.parent / "portable/consan-emu").exists():
            self.assertEqual((kernel.returncode, "-Dportable=true" in kernel.stderr), (2, True))
            return
        self.assertEqual((kernel.returncode, kernel.stderr), (1, call(command, reverse(), *LAUNCH).stderr))
        self.assertEqual(call(command, "--", scenarios(), "two_streams", "event", env=older).returncode, 0)
        self.assertRegex(call(command, "--", "ldd", scenarios(), env=older).stdout, r"/portable/.*/libamdhip64.so.5 ")

    @unittest.skipIf(SANITIZER_FLAGS, "CMake's programs do not bring the sanitizer's runtime")
    def test_a_cmake_project_builds_with_the_toolchain_file_and_ctest_sees_a_race(self):
        project = shutil.copytree(self.prefix / "share/doc/consan-emu/examples/hip", self.folder / "project")
        with (project / "CMakeLists.txt").open("a") as lists:
            lists.write("add_test(NAME racy COMMAND pipeline)\n")
        toolchain, build = self.prefix / "share/consan-emu/toolchain.cmake", self.folder / "build"
        output_of("cmake", "-G", "Ninja", "-S", project, "-B", build, "--toolchain", toolchain)
        output_of("cmake", "--build", build)
        said = call("ctest", "--test-dir", build, "--output-on-failure").stdout
        self.assertRegex(said, r"(?s)pipeline \.+ +Passed.*racy \.+\**Failed.*race/no-sync")

    def test_the_c_example_builds_with_pkg_config_and_finds_the_race(self):
        folder = next(self.prefix.glob("**/pkgconfig"))
        (self.folder / "prefix").symlink_to(self.prefix)  # pkg-config's words cannot hold a space
        search = {"PKG_CONFIG_PATH": str(self.folder / "prefix" / folder.relative_to(self.prefix))}
        flags = output_of("pkg-config", "--cflags", "--libs", "consan-emu", env=search).split()
        program, libraries = self.folder / "library", {"LD_LIBRARY_PATH": str(folder.parent)}
        output_of("clang-22", "-Wall", "-Werror", *SANITIZER_FLAGS, ROOT / "examples/library.c", *flags, "-o", program)
        self.assertEqual(output_of(program, reverse("-DMENDED"), env=libraries), "out[0] = 255\n")
        racy = call(program, reverse(), env=libraries)
        self.assertEqual((racy.returncode, racy.stdout.splitlines()[1][:5]), (1, "race:"))

    def test_the_library_exports_its_header_and_nothing_else(self):
        listing = output_of("nm", "-D", "--defined-only", next(self.prefix.glob("**/libconsan-emu.so")))
        header = (self.prefix / "include/consan_emu.h").read_text()
        self.assertEqual(set(listing.split()[2::3]), set(re.findall(r"\b(consan_\w+)\(", header)))

    def test_the_man_page_has_every_option(self):
        page = (self.prefix / "share/man/man1/consan-emu.1").read_text().replace("\\-", "-")
        for option in re.findall(r"^  (--\S+)", run_tool("--help").stdout + run_tool("inject", "--help").stdout, re.M):
            self.assertIn(f"\\fB\\&{option}", page)

    def test_bash_completes_commands_options_and_values(self):
        def complete(*words):
            script = '. "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _consan_emu; echo "${COMPREPLY[@]}"'
            definition = self.prefix / "share/bash-completion/completions/consan-emu"
            return output_of("bash", "-c", script, "bash", definition, self.command, *words).split()

        self.assertEqual(complete("inf"), ["info"])
        self.assertEqual(complete("k.hsaco", "--see"), ["--seed", "--seeds"])
        self.assertEqual(complete("--memory-model", ""), ["coherent", "sc", "weak"])
        self.assertEqual(complete("--target", "gfx95"), ["gfx950"])
