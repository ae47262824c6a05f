"""Several devices, virtual memory and the host's memory: the scenarios of tests/hip/devices.hip."""

from harness import TestCase, run
from hip_programs import SOURCES, compile_hip


def play(*words, target="gfx942"):
    program = compile_hip(SOURCES / "devices.hip", ["gfx942", "gfx1100"])
    return run("--devices", 2, "--target", target, "--", program, *words)


class Peers(TestCase):
    def test_a_pointer_to_a_peer_faults_until_access_is_enabled(self):
        self.assert_outcome(play("peer_access", "enabled"), "clean")
        result = play("peer_access")
        self.assert_outcome(result, "fault", "out-of-bounds")
        self.assertIn("hipDeviceEnablePeerAccess", result.findings[0]["fix"])

    def test_only_an_event_orders_the_null_streams_of_two_devices(self):
        self.assert_outcome(play("two_null_streams", "event"), "clean")
        self.assert_outcome(play("two_null_streams"), "diagnosed", "race/no-sync")

    def test_each_device_has_its_own_variables(self):
        self.assert_outcome(play("variables"), "clean")

    def test_a_flag_between_devices_needs_fine_grained_memory(self):
        self.assert_outcome(play("flag"), "clean")
        result = play("flag", "coarse")
        self.assert_outcome(result, "diagnosed", "race/narrow-scope")
        self.assertEqual({site["device"] for site in result.findings[0]["sites"]}, {0, 1})
        self.assertIn("hipDeviceMallocFinegrained", result.stderr)
        self.assertIn("on device 1", result.stderr)

    def test_a_hang_is_proved_across_devices(self):
        self.assert_outcome(play("flag", "none"), "hang", "hang/spin")


class Memory(TestCase):
    def test_an_atomic_that_pcie_lacks_is_a_warning_where_the_target_loses_it(self):
        self.assertEqual(play("host_atomic", target="gfx1100").warnings, ["lost-atomic"])
        self.assertEqual(play("host_atomic", "coarse", target="gfx1100").findings, [])
        self.assertEqual(play("host_atomic").findings, [])

    def test_a_kernel_reaches_only_what_is_mapped_and_opened(self):
        self.assert_outcome(play("virtual_memory"), "clean")
        for mistake, words in (("overrun", "not mapped"), ("read-only", "read-only")):
            result = play("virtual_memory", mistake)
            self.assert_outcome(result, "fault", "out-of-bounds")
            self.assertIn(words, result.findings[0]["message"])

    def test_advice_is_kept_by_the_page_and_the_architecture_has_its_features(self):
        result = play("advice")
        self.assertEqual((result.report.get("exit_status", 0), result.stdout), (0, "gfx942:sramecc+:xnack-\n"))


class Building(TestCase):
    def test_the_halves_of_a_half2_are_halves_and_votes_count_lanes(self):
        for target in ("gfx942", "gfx1100"):
            self.assert_outcome(play("half_precision", target=target), "clean")

    def test_code_in_a_kpack_archive_is_unsupported_by_name(self):
        result = play("kpack")
        self.assertEqual(result.outcome, "unsupported")
        self.assertIn(".kpack", result.stderr)
