"""Each mistake gets one line with its cause and one with advice, and does no harm."""
import contextlib
import os
import random
import sqlite3
import subprocess
from pathlib import Path

from harness import PerchTest, each_engine, perch, record, succeeded
from programs import build

READERS = [["report"], ["info"], ["annotate", "inner"], ["export", "--format", "folded"]]


def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


class RecordErrorTest(PerchTest):
    def assert_refused(self, args, status, cause, prefix=()):
        """Also: the command did not run, and no file is left behind."""
        files = os.listdir()
        self.assert_error(self.try_record(*args, prefix=prefix), status, cause)
        self.assertCountEqual(os.listdir(), files)

    @each_engine
    def test_missing_command(self):
        self.assert_refused(["--", "no-such-command"], 127, "no-such-command")

    @each_engine
    def test_command_that_is_not_executable(self):
        Path("plain-file").touch()
        self.assert_refused(["--", "./plain-file"], 126, "plain-file")

    @each_engine
    def test_script_whose_interpreter_is_missing(self):
        Path("script").write_text("#!/no/such/shell\n")
        os.chmod("script", 0o755)
        self.assert_refused(["--", "./script"], 127, "script: its interpreter is missing")

    def test_message_to_a_closed_stream_does_not_start_the_command(self):
        for closing in ("2>&-", "<&- >&- 2>&-"):
            with self.subTest(closing):
                result = self.try_record("-o", "missing/profile.perch", "--", "touch", "ran",
                                         prefix=["sh", "-c", f'exec "$@" {closing}', "sh"])
                self.assertEqual((result.returncode, os.listdir()), (125, []))

    @each_engine
    def test_dead_pid(self):
        pid = dead_pid()
        self.assert_refused(["-p", pid], 1, rf"\b{pid}\b")

    def test_another_users_process(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to be two users")
        pid = self.start("sleep", 1000).pid
        self.assert_refused(["-p", pid, "-d", "1s"], 1, rf"\b{pid}\b", self.unprivileged())

    def test_missing_cgroup(self):
        self.assert_refused(["--cgroup", "/no/such/cgroup", "-d", "1s"], 1, "no/such/cgroup")

    def test_unknown_events(self):
        for event, cause in [("no-such-event", "no-such-event"),
                             ("no_such:tracepoint", "no_such:tracepoint"),
                             (f"call:{build('chain.c')}:no_such_function", "no_such_function"),
                             ("call:/no/such/file:main", "/no/such/file"),
                             ("page-faults,no_such_option=1", "no_such_option")]:
            with self.subTest(event):
                result = self.try_record("-e", event, "--", "touch", "ran")
                self.assertIn(result.returncode, (2, 125))
                self.assert_error(result, result.returncode, cause)
                self.assertEqual(os.listdir(), [])

    @each_engine
    def test_unwritable_output(self):
        os.mkdir("folder")
        for path in ("missing/profile.perch", "folder"):
            with self.subTest(path):
                self.assert_refused(["-o", path, "--", "touch", "ran"], 125, path)

    def test_wrong_usage(self):
        for args, cause in [([], "(?i)command|target|record"), (["--no-such-flag"], "no-such-flag"),
                            (["-o", "", "--", "true"], "empty"),
                            (["-o", "-", "--", "true"], "standard output"),
                            (["-p", "abc"], "abc"), (["-d", "soon", "-p", os.getpid()], "soon")]:
            with self.subTest(args):
                self.assert_refused(args, 2, cause)

    def test_failed_start_leaves_the_earlier_recording(self):
        succeeded(self.try_record("--", build("chain.c"), 20))
        earlier = Path("profile.perch").read_bytes()
        for args in (["--", "no-such-command"], ["-p", dead_pid()],
                     ["-e", "no-such-event", "--", "true"]):
            with self.subTest(args):
                self.assertNotEqual(self.try_record(*args).returncode, 0)
                self.assertEqual(os.listdir(), ["profile.perch"])
                self.assertEqual(Path("profile.perch").read_bytes(), earlier)


class BadRecordingTest(PerchTest):
    @classmethod
    def setUpClass(cls):
        cls.good = record("--", build("chain.c"), 300).path.read_bytes()

    def assert_unreadable(self, cause=""):
        for reader in READERS:
            with self.subTest(reader[0]):
                self.assert_error(perch(*reader, "-i", "bad.perch"), 1, rf"bad\.perch.*{cause}")

    def test_missing(self):
        self.assert_unreadable()

    def test_cut(self):
        for size in (0, 50, len(self.good) // 2, len(self.good) - 100):
            with self.subTest(size=size):
                Path("bad.perch").write_bytes(self.good[:size])
                self.assert_unreadable()

    def test_corrupt(self):
        noise = random.Random(1).randbytes(len(self.good))
        for intact in (0, 100, 4096):
            with self.subTest(intact=intact):
                Path("bad.perch").write_bytes(self.good[:intact] + noise[intact:])
                self.assert_unreadable()

    def test_newer_format(self):
        Path("bad.perch").write_bytes(self.good)
        with contextlib.closing(sqlite3.connect("bad.perch")) as database:
            database.execute("PRAGMA user_version = 999")
        self.assert_unreadable("newer")

    def test_another_programs_database(self):
        with contextlib.closing(sqlite3.connect("bad.perch")) as database:
            database.execute("CREATE TABLE notes(text)")
        self.assert_unreadable()


class FlagErrorTest(PerchTest):
    def setUp(self):
        super().setUp()
        Path("stacks").write_text("main 1\n")

    def test_a_flag_cannot_be_abbreviated(self):
        for flags in (["--tre"], ["--tre=1"], ["--c"], ["--ro", 1], ["--ro=1"], ["--ro"], ["--h"]):
            with self.subTest(flags):
                name = flags[0].split("=")[0]
                self.assert_error(perch("report", "-i", "stacks", *flags), 2,
                                  f"unknown flag {name}$")
        self.assert_error(perch("diff", "stacks", "--ro", 1, "stacks"), 2, "unknown flag --ro$")

    def test_a_whole_flag_is_not_taken_for_an_abbreviation(self):
        for flags in (["--rows=1"], ["--rows", 1], ["--exclude", "--r"], ["--exclude="], ["-n1"]):
            with self.subTest(flags):
                self.assertNotIn("unknown flag", perch("diff", "stacks", *flags, "stacks").stderr)

    def test_flags_that_contradict_each_other(self):
        for flags, cause in ((["--format", "folded", "--json"], "--json: the format is folded"),
                             (["--json", "--format", "svg"], "--format: the format is jsonl"),
                             (["--since", "1h", "--since", "1s"], "--since: only one"),
                             (["--until", "1h", "--until", "1s"], "--until: only one")):
            with self.subTest(flags):
                self.assert_error(perch("export", "-i", "stacks", *flags), 2, cause)


class OutputErrorTest(PerchTest):
    def test_a_message_in_between_does_not_hide_the_cause(self):
        Path("stacks").write_text("main 1\n")
        result = perch("report", "-i", "stacks", "--match", "absent",
                       prefix=["sh", "-c", '"$@" >/dev/full', "sh"])
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "(?s)no samples.*standard output: No space left")
