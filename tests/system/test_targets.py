"""What `record` follows, what it leaves alone, and how it ends."""
import os
import shutil
import signal
import stat
from pathlib import Path

import machine
from harness import (CHAIN, FOREVER_MS, MAIN, THREAD, PerchTest, Recording, each_engine, finish,
                     run, succeeded, under, weight)
from programs import build


class CommandTest(PerchTest):
    @each_engine
    def test_exit_status_is_passed_on(self):
        for script, status in [("exit 0", 0), ("exit 42", 42), ("kill -KILL $$", 128 + 9)]:
            with self.subTest(script):
                result = self.try_record("--", "sh", "-c", f'"$0" 100; {script}', build("chain.c"))
                self.assertEqual(result.returncode, status, result.stderr)
                self.assert_chain(Recording().samples, CHAIN)

    @each_engine
    def test_standard_streams_are_the_commands(self):
        result = self.try_record("--", "sh", "-c", "cat; echo aside >&2", text="one\ntwo")
        self.assertEqual(succeeded(result).stdout, "one\ntwo")
        self.assertIn("aside", result.stderr.splitlines())
        self.assertNotRegex(result.stderr, "[\r\x1b]")

    @each_engine
    def test_command_inherits_what_perch_did(self):
        unusual = ["prlimit", "--nofile=200:400", "--memlock=1048576:",
                   "env", "--ignore-signal=HUP,INT,CHLD", "--block-signal=USR1,TERM"]
        probes = [["grep", "-E", "^Sig(Blk|Ign)|^Umask|^Cpus_allowed|^Cap", "/proc/self/status"],
                  ["cat", "/proc/self/limits"], ["ls", "/proc/self/fd"], ["env"]]
        for prefix in ([], unusual):
            for probe in probes:
                with self.subTest(prefix=prefix, probe=probe):
                    result = succeeded(self.try_record("--", *probe, prefix=prefix))
                    self.assertEqual(result.stdout, succeeded(run(*prefix, *probe)).stdout)

    @each_engine
    def test_threads_and_children_are_followed(self):
        samples = self.record("--", build("family.c"), 0).samples
        self.assert_chain(samples, (*THREAD, "future_thread"))
        self.assert_chain(samples, (*MAIN, "future_child"))

    def test_closed_streams_stay_closed(self):
        script = "test ! -e /proc/$$/fd/0 -a ! -e /proc/$$/fd/2"
        closing = ["sh", "-c", 'exec "$@" <&- 2>&-', "sh"]
        succeeded(self.try_record("--", "sh", "-c", script, prefix=closing))

    def test_signals_to_perch_are_all_passed_on(self):
        script = ("trap 'a=1' USR1; trap 'b=2' USR2; kill -USR1 $PPID; kill -USR2 $PPID; "
                  'for i in $(seq 200); do [ "$a$b" = 12 ] && exit 12; sleep 0.1; done')
        self.assertEqual(self.try_record("--", "sh", "-c", script).returncode, 12)

    def test_process_left_running_is_mentioned(self):
        recorder = self.start_record("--", "sh", "-c", "sleep 100 >&- 2>&- & echo $!")
        self.assertEqual(recorder.wait(30), 0)
        pid = recorder.stdout.readline().strip()
        self.assertRegex(recorder.stderr.read(), rf"sh left \w+ running; -p {pid} records it")
        self.assertNotIn("left", self.try_record("--", "sh", "-c", "sleep 0 & wait").stderr)

    def test_program_that_the_kernel_withholds_is_noted(self):
        shutil.copy(build("chain.c"), "secret")
        os.chmod("secret", 0o111)
        result = self.try_record("--", "sh", "-c", "/bin/true; ./secret 20; true",
                                 prefix=self.unprivileged())
        self.assertEqual(succeeded(result).stderr.count("not sampled"), 1)
        self.assertIn("secret is set-uid or unreadable", Recording().text("info"))

    @each_engine
    def test_nothing_else_is_sampled(self):
        self.start(build("split.c"), FOREVER_MS)
        samples = self.record("--", build("chain.c"), 200).samples
        self.assertEqual(len({sample.pid for sample in samples}), 1)


class PidTest(PerchTest):
    @each_engine
    def test_several_pids_for_a_duration(self):
        first, second, _ = (self.start(build("chain.c"), FOREVER_MS) for _ in range(3))
        recording = self.record("-p", f"{first.pid},{second.pid}", "-d", "1s")
        self.assert_chain(recording.samples, CHAIN)
        self.assertEqual({sample.pid for sample in recording.samples}, {first.pid, second.pid})
        self.assertTrue(0.95e9 < recording.info["duration_ns"] < 3e9, recording.info)
        self.assertEqual([first.poll(), second.poll()], [None, None])

    @each_engine
    def test_present_and_future_threads_and_children_until_the_target_exits(self):
        target = self.start(build("family.c"), 0)
        target.stdout.readline()
        recorder = self.start_record("-p", target.pid)
        self.wait_for_commit(recorder)
        succeeded(finish(target))
        succeeded(finish(recorder))

        samples = Recording().samples
        for chain in [(*THREAD, "existing_thread"), (*THREAD, "future_thread"),
                      (*MAIN, "existing_child"), (*MAIN, "future_child")]:
            with self.subTest(chain[-1]):
                self.assert_chain(samples, chain)
        # Once, although the thread could be reached both directly and by inheritance.
        self.assertAlmostEqual(weight(under("future_thread", samples)), 150e6, delta=50e6)


class CgroupTest(PerchTest):
    def make_cgroup(self, path):
        os.mkdir(path)
        self.addCleanup(os.rmdir, path)

    def start_in(self, cgroup, program):
        process = self.start(program, FOREVER_MS)
        Path(cgroup, "cgroup.procs").write_text(str(process.pid))
        return process.pid

    @each_engine
    def test_subtree(self):
        machine.need_root()
        mount, own = machine.own_cgroup()
        parent = os.path.join(own, f"perch-test-{os.getpid()}")
        child = f"{parent}/child"
        self.make_cgroup(mount + parent)
        self.make_cgroup(mount + child)
        in_parent = self.start_in(mount + parent, build("chain.c"))
        in_child = self.start_in(mount + child, build("split.c"))
        self.start(build("chain.c"), FOREVER_MS)

        recording = self.record("--cgroup", mount + parent, "-d", "1s")
        self.assertEqual({sample.pid for sample in recording.samples}, {in_parent, in_child})
        self.assert_chain(recording.samples, CHAIN)
        self.assert_chain(recording.samples, (*MAIN, "fifty"))
        rows = recording.json("report", "--by", "cgroup")["rows"]
        self.assertCountEqual([row["name"] for row in rows], [parent, child])
        for cgroup, pids in [(parent, {in_parent, in_child}), (child, {in_child})]:
            self.assertEqual({sample.pid for sample in recording.export("--cgroup", cgroup)}, pids)


class InterruptTest(PerchTest):
    def start_command(self):
        """Returns once the command has done its work, and only waits."""
        script = '"$0" 200; echo done; exec sleep 1000'
        recorder = self.start_record("--", "sh", "-c", script, build("chain.c"))
        self.assertEqual(recorder.stdout.readline(), "done\n")
        return recorder

    def check_attached(self, number):
        target = self.start(build("chain.c"), FOREVER_MS)
        recorder = self.start_record("-p", target.pid)
        self.wait_for_commit(recorder)
        recorder.send_signal(number)
        succeeded(finish(recorder))
        self.assertIsNone(target.poll())
        self.assert_chain(Recording().samples, CHAIN)
        self.assertEqual(os.listdir(), ["profile.perch"])

    @each_engine
    def test_ctrl_c_with_a_command(self):
        recorder = self.start_command()
        os.killpg(recorder.pid, signal.SIGINT)
        self.assertEqual(finish(recorder).returncode, 128 + signal.SIGINT)
        self.assert_chain(Recording().samples, CHAIN, at_least=250)

    @each_engine
    def test_sigterm_with_a_command(self):
        recorder = self.start_command()
        recorder.terminate()
        self.assertEqual(recorder.wait(30), 128 + signal.SIGTERM)
        self.assert_chain(Recording().samples, CHAIN, at_least=250)

    @each_engine
    def test_ctrl_c_when_attached(self):
        self.check_attached(signal.SIGINT)

    @each_engine
    def test_sigterm_when_attached(self):
        self.check_attached(signal.SIGTERM)


class OutputTest(PerchTest):
    def test_earlier_recordings_are_renamed(self):
        earlier = []
        for _ in range(3):
            succeeded(self.try_record("--", build("chain.c"), 20))
            earlier.append(Path("profile.perch").read_bytes())
        self.assertCountEqual(os.listdir(), ["profile.perch", "profile.perch.1", "profile.perch.2"])
        self.assertCountEqual([Path(name).read_bytes() for name in os.listdir()], earlier)

    def test_recordings_are_not_world_readable(self):
        lax = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
        recording = self.record("--", build("chain.c"), 20, prefix=lax)
        recording.text("export", "--format", "perch", "-o", "copy.perch")
        for path in (recording.path, "copy.perch"):
            self.assertEqual(os.stat(path).st_mode & stat.S_IRWXO, 0)
