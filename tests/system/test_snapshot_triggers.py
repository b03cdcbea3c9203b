"""Snapshots are taken at the chosen moments, and at no others."""
import os
import signal
from pathlib import Path

import machine
from harness import finish, perch
from programs import build
from snapshots import STATIC_LIBRARY, SnapshotTest, moments, shared_library, snapshots_in


def triggers():
    return [snapshot["trigger"] for snapshot in snapshots_in()]


def first_arguments():
    return [snapshot.registers()["RDI"] for snapshot in snapshots_in()]


def late_library():
    return build("snapshot/late_library.c", "-shared", "-fPIC", *shared_library())


class NumberTest(SnapshotTest):
    def test_two_of_ten_and_a_second_run_overwrites_nothing(self):
        self.take("--on", 3, "--on", 7, "--", moments(), "count", status=5)
        self.assertEqual([(snapshot["trigger"], snapshot.value(moments(), "progress"))
                          for snapshot in snapshots_in()], [("3", "3"), ("7", "7")])

        before = {path: path.read_bytes() for path in Path("snapshots").glob("*/*")}
        self.take("--on", 3, "--on", 7, "--", moments(), "count", status=5)
        self.assertEqual(sorted(os.listdir("snapshots")), ["0001", "0002", "0003", "0004"])
        self.assertTrue(all(path.read_bytes() == content for path, content in before.items()))

    def test_any_until_the_count(self):
        self.take("--on", "any", "--count", 3, "--", moments(), "count", status=5)
        self.assertEqual(triggers(), ["1", "2", "3"])

    def test_every_way_of_linking_started_or_attached(self):
        stripped_static = (*STATIC_LIBRARY, "-static", "-s", "-Wl,--gc-sections", "-w")
        for flags in (stripped_static, shared_library()):
            self.take("--on", 1, "--", "env", moments(*flags), "count", status=5)
            program = self.start_ready(moments(*flags), "wait", "count")
            armed = self.start_armed("--on", 10, "-p", program.pid)
            self.assertEqual(finish(program, "\n").returncode, 5)
            self.assertEqual(finish(armed).returncode, 0)
        self.assertEqual(triggers(), ["1", "10", "1", "10"])

    def test_the_programs_handlers_hear_nothing(self):
        snapshot = self.take("--on", 4, "--", moments(), "count-with-handlers", status=5)
        self.assertEqual((triggers(), snapshot.output), (["4"], ""))

    def test_a_library_that_is_loaded_later(self):
        self.take("--on", 101, "--", moments(), "load", late_library(), status=5)
        self.assertEqual(triggers(), ["101"])

    def test_children_run_free(self):
        machine.need_engine("perf")
        snapshot = self.take("--on", 2, "--on", "call:step", "--", moments(), "fork", status=5)
        self.assertEqual((triggers(), first_arguments()), (["call:step:1", "2"], [99, 2]))
        self.assertEqual(snapshot["pid"], snapshots_in()[0]["pid"])

    def test_a_program_without_the_library_is_refused(self):
        subject = self.start_subject("still")
        self.assert_error(perch("snapshot", "--on", 1, "-p", subject.pid), 1, "no perch_trigger")

    def test_no_trigger_fires(self):
        result = perch("snapshot", "--on", 11, "--", moments(), "count")
        self.assertEqual((result.returncode, triggers()), (5, []))
        self.assertIn("no trigger fired", result.stderr)

    def test_without_a_snapshot_only_the_folders_that_were_there_remain(self):
        os.mkdir("there")
        for folder in "there", "there/new/newer":
            result = perch("snapshot", "-o", folder, "--on", 11, "--", moments(), "count")
            self.assertIn("no trigger fired", result.stderr)
            self.assertEqual(os.listdir("there"), [])

    def test_a_path_that_leaves_a_new_folder_still_leads_to_the_snapshot(self):
        perch("snapshot", "-o", "new/../kept", "--on", 3, "--", moments(), "count")
        self.assertEqual(os.listdir("new/../kept"), ["0001"])


class CallTest(SnapshotTest):
    def setUp(self):
        machine.need_engine("perf")
        super().setUp()

    def test_the_thousandth_call_once(self):
        snapshot = self.take("--on", "call:step:1000", "--", moments(), "steps", status=5)
        self.assertEqual((triggers(), snapshot["late"]), (["call:step:1000"], False))
        self.assertRegex(snapshot.gdb(moments(), "backtrace", "print progress"),
                         r"(?s)#0 +step \(number=\S*1000\).* take_steps .*= 999\n")

    def test_every_nth_call_until_the_count(self):
        self.take("--on", "call:step:400", "--count", 3, "--", moments(), "steps", status=5)
        self.assertEqual(first_arguments(), [400, 800, 1200])

    def test_a_function_of_libc_in_a_stripped_program(self):
        self.take("--on", "call:exit", "--", moments(*STATIC_LIBRARY, "-s"), "count", status=5)
        self.assertEqual(first_arguments(), [5])

    def test_a_library_that_is_loaded_after_attaching(self):
        program = self.start_ready(moments(), "wait", "load", late_library())
        armed = self.start_armed("--on", "call:late_function:2", "-p", program.pid)
        self.assertEqual((finish(program, "\n").returncode, finish(armed).returncode), (5, 0))
        self.assertEqual(first_arguments(), [2])

    def test_a_thread_that_blocks_the_signal_is_caught_late(self):
        program = self.start_ready(moments(), "wait", "step-blocked")
        armed = self.start_armed("--on", "call:step", "-p", program.pid)
        program.stdin.write("\n")
        program.stdin.flush()
        self.assertIn("had run on", finish(armed).stderr)
        self.assertTrue(snapshots_in()[0]["late"])
        self.assertEqual(finish(program, "\n").stdout, "")

    def test_a_function_that_is_not_there(self):
        subject = self.start_subject("still")
        self.assert_error(perch("snapshot", "--on", "call:absent", "-p", subject.pid), 1,
                          "has no function absent")
        self.assert_error(perch("snapshot", "--on", "call:absent", "--", "true"), 125,
                          "had no function absent")


class SignalTest(SnapshotTest):
    def test_a_crash_is_captured_and_then_happens(self):
        snapshot = self.take("--on", "signal:SEGV", "--", moments(), "crash",
                             status=128 + signal.SIGSEGV)
        self.assertEqual((triggers(), snapshot["method"]), (["signal:SEGV"], "clone"))
        self.assertRegex(snapshot.gdb(moments(), "print $_siginfo.si_code", "print progress"),
                         r"(?s)signal SIGSEGV.*#0 .*crash \(nowhere=.*\$1 = 1\n\$2 = 77\n")

    def test_the_handler_runs_once_and_afterwards(self):
        for flags in ((), ("--no-clone",)):
            snapshot = self.take(*flags, "--on", "signal:usr1", "--", moments(), "signal", status=5)
            self.assertEqual(snapshot.output, f"handled {signal.SIGUSR1:d} code -6\n")
            self.assertEqual(snapshot.value(moments(), "progress"), "0")
        self.assertEqual([snapshot["method"] for snapshot in snapshots_in()],
                         ["clone", "stop-and-copy"])

    def test_a_command_without_a_trigger_is_taken_as_it_starts(self):
        snapshot = self.take("--", moments(), "count", status=5)
        self.assertEqual((snapshot["trigger"], snapshot["command"]), ("now", f"{moments()} count"))
