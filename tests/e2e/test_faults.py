"""`sites` and `inject`. What a patch did is read from llvm-objdump, never from the tool itself."""

import json
import re
import subprocess
from pathlib import Path

from harness import TARGETS, TestCase, compile_kernel, run_tool

SPLIT_TARGETS = ("gfx1201", "gfx1250")
IDENTITY = re.compile(
    r"fnv1a64:(?P<hash>[0-9a-f]{16})\|(?P<owner>kernel|function)=(?P<name>.+)\|kind=(?P<kind>[a-z-]+)"
    r"\|pc=0x(?P<pc>[0-9a-f]{16})\|mnemonic=(?P<mnemonic>\w+)\|occurrence=(?P<occurrence>\d+)"
)

SOURCE = """#include "gpu.h"
SHARED int tile[256];
__attribute__((noinline)) static int helper(LOCAL int *at) { sync(); return *at; }
KERNEL first(GLOBAL int *out) { tile[TID] = TID; out[TID] = helper(&tile[255 - TID]); }
KERNEL second(GLOBAL int *out) { tile[TID] = 1; out[TID] = helper(&tile[TID ^ 64]); }
KERNEL reverse(GLOBAL int *out) {
  tile[TID] = TID;
  sync();
  out[TID] = tile[255 - TID];
}
KERNEL publish(GLOBAL int *out, GLOBAL int *flag) {
  out[TID] = 1;
  fetch_add(flag + TID, 1, RELEASE, DEVICE);
}
KERNEL consume(GLOBAL int *out, GLOBAL int *flag) { out[TID] = out[load(flag + TID, ACQUIRE, DEVICE)]; }
KERNEL wide(GLOBAL int *out) { __asm__ volatile("v_mov_b32 v70, 0\\ns_nop 2\\nv_mov_b32 v1, v70" ::: "v70", "v1"); }
"""

NAMED = """#include "gpu.h"
LOCAL __attribute__((loader_uninitialized)) __amdgpu_named_workgroup_barrier_t bar;
extern "C" KERNEL named(GLOBAL int *out) {
  __builtin_amdgcn_s_barrier_init((void *)&bar, 4);
  out[TID] = 1;
}
extern "C" KERNEL ahead(GLOBAL int *out, int n) {
  __builtin_amdgcn_s_barrier_signal(-1);
  _Pragma("nounroll") for (int i = 0; i < n; i++) out[TID + i] += i;
  __builtin_amdgcn_s_barrier_wait(-1);
}
"""


def fnv1a(data):
    value = 0xCBF29CE484222325
    for byte in data:
        value = (value ^ byte) * 0x100000001B3 % 2**64
    return value


def objdump(path, *flags):
    return subprocess.run(["llvm-objdump-22", *flags, path], capture_output=True, text=True, check=True).stdout


def disassembly(path):
    """Each instruction's text, by its offset in .text."""
    found = re.findall(r"^\t(.*?)\s*// ([0-9A-F]+):", objdump(path, "-d"), re.MULTILINE)
    return {int(address, 16) - int(found[0][1], 16): text for text, address in found}


def sites(path, *options):
    result = run_tool("sites", path, *options)
    assert result.status == 0, result.stderr
    rows = [line.split("\t") for line in result.stdout.splitlines()]
    return [{**IDENTITY.fullmatch(row[0]).groupdict(), "id": row[0], "source": row[2], "by": row[3]} for row in rows]


class Sites(TestCase):
    def test_every_barrier_wait_atomic_cache_operation_and_lds_access_is_listed_under_consans_identity(self):
        kinds = {
            "barrier": "s_barrier",
            "wait": "s_wait",
            "atomic": "global_atomic",
            "cache": r"buffer_(inv|wb|gl._inv)|global_(inv|wb)",
            "ordinary-memory": "ds_",
        }
        for target in TARGETS:
            code = compile_kernel(SOURCE, target)
            listed, text = sites(code), disassembly(code)
            self.assertEqual({site["hash"] for site in listed}, {f"{fnv1a(code.read_bytes()):016x}"})
            for kind, pattern in kinds.items():
                wanted = {pc for pc, line in text.items() if re.match(pattern, line)}
                found = {int(site["pc"], 16) for site in listed if re.match(pattern, site["mnemonic"])}
                self.assertTrue(wanted)
                self.assertEqual(found, wanted, (target, kind))
                self.assertEqual(
                    {site["kind"] for site in listed if int(site["pc"], 16) in wanted} - {"registers"}, {kind}
                )
            counts = [site["occurrence"] for site in listed if (site["name"], site["kind"]) == ("reverse", "barrier")]
            self.assertEqual(counts, ["0", "1"] if target in SPLIT_TARGETS else ["0"])

    def test_an_lds_access_has_consans_identity_too(self):
        code, out = compile_kernel(SOURCE, "gfx942"), self.folder / "out.hsaco"
        listed = json.loads(run_tool("sites", code, "--kernel", "reverse", "--json", "-").stdout)["sites"]
        write, read = (site for site in listed if "consan_id" in site)
        self.assertRegex(read["consan_id"], r"\|kind=lds-access\|pc=0x\w{16}\|mnemonic=ds_read_b32\|occurrence=1$")
        patched = []
        for identity in (write["id"], write["consan_id"]):
            self.assertEqual(
                run_tool("inject", code, "--fault", "wrong-address", "--site", identity, "-o", out).status, 0
            )
            patched.append(out.read_bytes())
        self.assertEqual(*patched)

    def test_a_helpers_site_names_its_line_and_the_kernels_that_reach_it(self):
        for target in TARGETS:
            code = compile_kernel(SOURCE, target)
            site = next(site for site in sites(code) if (site["name"], site["kind"]) == ("helper", "barrier"))
            self.assertEqual((site["owner"], site["by"]), ("function", "reached by first, second"))
            self.assertRegex(site["source"], r"^gpu\.h:\d+ in kernel\.c:3$")
        self.assertEqual({site["name"] for site in sites(code, "--kernel", "second")}, {"second", "helper"})
        document = json.loads(run_tool("sites", code, "--json", "-").stdout)
        self.assertEqual([site["id"] for site in document["sites"]], [site["id"] for site in sites(code)])

    def test_a_call_by_pointer_may_reach_any_helper_and_data_is_no_site(self):
        source = """#include "gpu.h"
        void helper(void) { sync(); }
        KERNEL k(void (*function)(void)) { function(); __asm__ volatile("s_branch 1\\n.long 0xbf8a0000"); }"""
        barriers = [site for site in sites(compile_kernel(source, "gfx942")) if site["kind"] == "barrier"]
        self.assertEqual([(site["name"], site["by"]) for site in barriers], [("helper", "maybe reached by k")])


class Inject(TestCase):
    def patch(self, code, kernel, fault, *options, mnemonic="", index=0):
        """The instructions that differ after the fault, before and after."""
        site = [site for site in sites(code, "--kernel", kernel, "--fault", fault) if mnemonic in site["mnemonic"]][
            index
        ]
        self.patched = self.folder / "patched.hsaco"
        result = run_tool("inject", code, "--fault", fault, "--site", site["id"], "-o", self.patched, *options)
        self.assertEqual(result.status, 0, result.stderr)
        self.assertEqual(self.patched.stat().st_size, Path(code).stat().st_size)
        old, new = disassembly(code), disassembly(self.patched)
        return [text for pc, text in old.items() if new.get(pc) != text], [
            text for pc, text in new.items() if old.get(pc) != text
        ]

    def test_a_barrier_is_dropped_whole_given_either_half(self):
        for target in TARGETS:
            parts = ["s_barrier_signal -1", "s_barrier_wait 0xffff"] if target in SPLIT_TARGETS else ["s_barrier"]
            for index in range(len(parts)):
                changed = self.patch(compile_kernel(SOURCE, target), "reverse", "drop-barrier", index=index)
                self.assertEqual(changed, (parts, ["s_nop 0"] * len(parts)))

    def test_the_halves_of_a_barrier_are_paired_across_a_loop(self):
        code = compile_kernel(NAMED, "gfx1250", name="named.cpp")
        old, new = self.patch(code, "ahead", "drop-barrier", mnemonic="wait")
        self.assertEqual((old, new), (["s_barrier_signal -1", "s_barrier_wait 0xffff"], ["s_nop 0"] * 2))

    def test_a_split_barrier_loses_one_half_or_changes_its_id(self):
        for target in SPLIT_TARGETS:
            code = compile_kernel(SOURCE, target)
            self.assertEqual(self.patch(code, "reverse", "drop-barrier-signal"), (["s_barrier_signal -1"], ["s_nop 0"]))
            self.assertEqual(self.patch(code, "reverse", "drop-barrier-wait"), (["s_barrier_wait 0xffff"], ["s_nop 0"]))
            self.assertEqual(self.patch(code, "reverse", "barrier-id")[1], ["s_barrier_signal 0", "s_barrier_wait 0"])
        changed = self.patch(code, "reverse", "barrier-id", "--value", "-3")[1]
        self.assertEqual(changed, ["s_barrier_signal -3", "s_barrier_wait 0xfffd"])

    def test_a_named_barrier_gets_another_member_count(self):
        changed = self.patch(compile_kernel(NAMED, "gfx1250", name="named.cpp"), "named", "barrier-participants")
        self.assertEqual(changed, (["s_mov_b32 m0, 0x40001"], ["s_mov_b32 m0, 0x30001"]))

    def test_a_moved_barrier_passes_one_access_and_keeps_every_instruction(self):
        for target in TARGETS:
            for value in ("-1", "1"):
                old, new = self.patch(compile_kernel(SOURCE, target), "reverse", "move-barrier", "--value", value)
                self.assertEqual(sorted(old), sorted(new))
                order = [text.startswith("ds_") for text in new if text.startswith(("ds_", "s_barrier"))]
                self.assertEqual(order, sorted(order, reverse=value == "1"), new)
                self.assertEqual(sum(order), 1)

    def test_a_wait_and_a_nop_are_dropped(self):
        for target in TARGETS:
            code = compile_kernel(SOURCE, target)
            old, new = self.patch(code, "reverse", "drop-wait")
            self.assertEqual(([text[:6] for text in old], new), (["s_wait"], ["s_nop 0"]))
            moved = "v_mov_b32_e32 v1, v70"
            self.assertEqual(self.patch(code, "wide", "drop-nop"), (["s_nop 2", moved], [moved, "s_nop 0"]))

    def test_a_weaker_order_loses_the_cache_operations_and_the_waits_for_stores(self):
        dropped = {
            "gfx942": (["buffer_wbl2", "s_waitcnt"], ["buffer_inv"]),
            "gfx1100": (["s_waitcnt_vscnt"], ["buffer_gl1_inv", "buffer_gl0_inv"]),
            "gfx1201": (["s_wait_storecnt"], ["global_inv"]),
            "gfx1250": (["global_wb", "s_wait_storecnt"], ["global_inv"]),
        }
        for target, (release, acquire) in {**dropped, "gfx950": dropped["gfx942"]}.items():
            code = compile_kernel(SOURCE, target)
            for kernel, mnemonic, wanted in (("publish", "atomic", release), ("consume", "load", acquire)):
                old, new = self.patch(code, kernel, "weaken-order", mnemonic=mnemonic)
                self.assertEqual(([text.split()[0] for text in old], set(new)), (wanted, {"s_nop 0"}), target)

    def test_a_narrower_scope_changes_only_the_scope(self):
        scopes = {"gfx942": (" sc1", " sc0"), "gfx950": (" sc1", " sc0"), "gfx1100": (" glc", "")}
        scopes |= {"gfx1201": ("SCOPE_DEV", "SCOPE_SE"), "gfx1250": (" scope:SCOPE_DEV", "")}
        for target, (wide, narrow) in scopes.items():
            for mnemonic in ("load", "inv")[: 1 if target == "gfx1100" else 2]:
                (old,), (new,) = self.patch(
                    compile_kernel(SOURCE, target), "consume", "weaken-scope", mnemonic=mnemonic
                )
                self.assertEqual(old.replace(wide, narrow), new)

    def test_a_wrong_address_changes_only_the_offset(self):
        for target in TARGETS:
            code = compile_kernel(SOURCE, target)
            (old,), (new,) = self.patch(code, "reverse", "wrong-address")
            self.assertEqual(old + " offset:4", new)
            (old,), (new,) = self.patch(code, "publish", "wrong-address", "--value", "-64", mnemonic="atomic")
            self.assertEqual((new.replace(" offset:-64", ""), "offset:-64" in new), (old, True))

    def test_fewer_registers_change_only_a_descriptor_that_llvm_still_accepts(self):
        for target, count in zip(TARGETS, (64, 64, 48, 48, 64, 64, 64), strict=True):
            self.assertEqual(self.patch(compile_kernel(SOURCE, target), "wide", "shrink-registers"), ([], []))
            descriptor = objdump(self.patched, "-D", "--disassemble-symbols=wide.kd")
            self.assertIn(f".amdhsa_next_free_vgpr {count}\n", descriptor)
            self.assertLessEqual(max(map(int, re.findall(r"accum_offset (\d+)", descriptor)), default=0), count)

    def test_a_foreign_identity_or_a_fault_that_does_not_fit_is_refused(self):
        code, out = compile_kernel(SOURCE, "gfx942"), self.folder / "out.hsaco"
        first = {site["kind"]: site["id"] for site in reversed(sites(code))}
        barrier = first["barrier"]
        for fault, site, words in (
            ("drop-barrier", sites(compile_kernel(SOURCE, "gfx950"))[0]["id"], "another file"),
            ("drop-barrier", barrier.replace("occurrence=0", "occurrence=1"), "has no site"),
            ("drop-barrier", "barrier 3", "not a site's identity"),
            ("drop-barrier", first["wait"], "of kind wait"),
            ("drop-barrier-wait", barrier, "not split"),
            ("barrier-id", barrier, "no id"),
            ("barrier-participants", barrier, "named barrier"),
            ("weaken-scope", first["atomic"], "encodes no scope"),
            ("lose-barrier", barrier, "drop-barrier"),
        ):
            self.assert_refused(run_tool("inject", code, "--fault", fault, "--site", site, "-o", out), words)
        self.assertFalse(out.exists())
