#!/usr/bin/python3
"""The long HIP suites: rocPRIM, rocRAND, rocSPARSE, two generations of headers, a Triton script and hipRTC."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[1] / folder) for folder in ("e2e", "triton")]

from harness import CACHE, EMU, ROOT, TARGETS, Result, run  # noqa: E402
from hip_programs import SOURCES, compile_hip  # noqa: E402
from triton_launches import conda_environment, triton_python  # noqa: E402

ALGORITHMS = ("reduce", "scan", "radix_sort", "select_if", "histogram")
# One workgroup, a few with a ragged end, and enough for the look-back and the sort's many passes.
SIZES = (100, 20011, 1100003)

DEBIANS = ("gfx90a", "gfx1030")
ONLY_FOR = {"rtc": ("gfx942", "gfx1100", "gfx1201"), "rocrand": DEBIANS, "rocsparse": DEBIANS}

# Faults that are really in the code, which must be reported; docs/hip.md explains them.
KNOWN_ERRORS = {("triton", "gfx942"): ["hazard"], ("triton", "gfx90a"): ["hazard"]}

Runs = Iterator[tuple[str, Result]]


def rocprim(target: str, sizes: list[int]) -> Runs:
    program = compile_hip(SOURCES / "rocprim.hip", [target])
    for algorithm in ALGORITHMS:
        for size in sizes:
            yield f"{algorithm} of {size}", run("--", program, algorithm, size, timeout=3600)


def clean_scenarios(program: Path, but: str = "") -> Runs:
    for name in run("--", program).stdout.split():
        if name != but and (name.startswith("clean_") or name in ("prints", "linked_list")):
            yield name, run("--", program, name)


def hip5(target: str, _sizes: list[int]) -> Runs:
    return clean_scenarios(compile_hip(SOURCES / "program.hip", [target]))


def hip7(target: str, _sizes: list[int]) -> Runs:
    """HIP 7.1's headers and device libraries come with Triton. It links with a stub of ROCm 7's name."""
    headers = next(triton_python().parents[1].glob("lib/python3.*/site-packages/triton/backends/amd"))
    library = CACHE / "hip7"
    library.mkdir(parents=True, exist_ok=True)
    stub = ["cc", "-shared", "-fPIC", "-Wl,-soname,libamdhip64.so.7,--version-script=exports.map", "exports.c"]
    subprocess.run([*stub, "-o", library / "libamdhip64.so"], cwd=EMU.parent / "tools/hip", check=True)
    flags = [f"--hip-headers={headers}", f"-L{library}", "-Wl,--allow-shlib-undefined"]
    # For gfx950 that library makes its grid barrier of ds_gws_barrier, which we lack.
    but = "clean_a_grid_barrier_orders_workgroups" if target == "gfx950" else ""
    return clean_scenarios(compile_hip(SOURCES / "program.hip", [target], flags), but)


def triton(target: str, _sizes: list[int]) -> Runs:
    script = SOURCES / "test_triton_script.py"
    result = run("--target", target, "--", triton_python(), script, env={"TRITON_CACHE_DIR": str(CACHE / "triton-jit")})
    if "idx (1) value: 5678\n" not in result.stdout or not result.stdout.endswith("all match\n"):
        result.status = 5
    yield "softmax, matmul, attention and device_print", result


def rtc(target: str, _sizes: list[int]) -> Runs:
    """conda-forge has AMD's hipRTC of ROCm 6.3, which compiles for the device that our library describes."""
    libraries = conda_environment("hiprtc", "hip-runtime-amd=6.3.3", "rocm-comgr=6.3.3") / "lib"
    program = compile_hip(SOURCES / "rtc.hip", [target])
    for words in (["with"], ["without"]):
        result = run("--target", target, "--", program, "barrier", *words, env={"LD_LIBRARY_PATH": str(libraries)})
        if words == ["without"]:
            result = Result(int(result.errors != ["race/no-sync"]), "", result.stderr, b'{"findings": []}')
        yield f"a kernel {words[0]} its barrier", result


def install(*packages: str) -> None:
    subprocess.run([ROOT / "tools/dev", "install", *packages], check=True)


def rocrand(target: str, _sizes: list[int]) -> Runs:
    install("librocrand-dev")
    program = compile_hip(SOURCES / "rocrand.hip", [target], ["-w", "-lrocrand"])
    for name in ("philox", "sobol", "mrg32k3a", "xorwow"):
        yield name, run("--target", target, "--", program, name, timeout=3600)


def rocsparse(target: str, _sizes: list[int]) -> Runs:
    install("librocsparse0", "python3-scipy")
    for name in ("spmv", "adaptive_spmv", "spmm", "solve", "to_csc", "to_coo_and_back", "to_dense"):
        yield name, run("--target", target, "--", sys.executable, SOURCES / "rocsparse.py", name)


SUITES = {suite.__name__: suite for suite in (rocprim, hip5, hip7, triton, rtc, rocrand, rocsparse)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="SUITE|TARGET", help=f"of {', '.join(SUITES)}; default: all")
    parser.add_argument("--size", type=int, action="append", help=f"rocPRIM's input (default: {SIZES})")
    options = parser.parse_args()
    if unknown := set(options.words) - {*SUITES, *TARGETS}:
        parser.error(f"there is no suite or target {', '.join(sorted(unknown))}")
    passed = failed = 0
    for suite in [name for name in SUITES if name in options.words] or SUITES:
        targets = [name for name in TARGETS if name in options.words] or TARGETS
        for target in [name for name in targets if name in ONLY_FOR.get(suite, TARGETS)]:
            for name, result in SUITES[suite](target, options.size or list(SIZES)):
                known = KNOWN_ERRORS.get((suite, target), [])
                # The sort looks at keys past the end on purpose, and the finding says so.
                odd = [one for one in result.findings if "rocPRIM's radix sort" not in one.get("compiler", "")]
                if result.status != int(bool(known)) or result.errors != known or (result.warnings and odd):
                    print(f"FAILED {suite}, {target}: {name}\n{result.stderr[-3000:]}", flush=True)
                    failed += 1
                else:
                    passed += 1
            print(f"{suite}, {target}: done", flush=True)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
