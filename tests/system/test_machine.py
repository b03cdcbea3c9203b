"""Recording on a machine that refuses things, fills up or falls behind."""
import json
import os
import re
import signal
import time
from pathlib import Path

import machine
from harness import (CHAIN, FOREVER_MS, RATE, THREAD, PerchTest, Recording, each_engine, finish,
                     perch, perch_path, succeeded)
from programs import build

# The allowance of locked memory for perf events is each user's, and other tests use up nobody's.
LONER = 50000 + os.getpid() % 10000


class RestrictionTest(PerchTest):
    def record_chain(self, prefix, at_least=200):
        result = self.try_record("--", build("chain.c"), 300, prefix=prefix)
        recording = Recording(result=succeeded(result))
        self.assert_chain(recording.samples, CHAIN, at_least=at_least)
        return recording

    def assert_says_once(self, recording, pattern):
        lines = recording.result.stderr.splitlines()
        self.assertEqual(sum(bool(re.search(pattern, line)) for line in lines), 1, lines)

    def test_auto_prefers_bpf(self):
        machine.need_engine("bpf")
        self.assertEqual(self.record_chain([]).info["engine"], "bpf")

    def test_nobody_needs_no_setup(self):
        nobody = self.unprivileged()
        result = succeeded(perch("record", "--", build("chain.c"), 300, prefix=nobody))
        recording = Recording(result=result)
        self.assert_chain(recording.samples, CHAIN)
        self.assertEqual(recording.info["engine"], "perf")
        self.assertIn("inner", succeeded(perch("report", prefix=nobody)).stdout)
        if machine.paranoid_level() == 2:
            self.assertFalse(recording.info["kernel"])
            self.assert_says_once(recording, "kernel")

    def test_nobody_attaches_to_its_own_process(self):
        nobody = self.unprivileged()
        target = self.start(*nobody, build("family.c"), 0)
        target.stdout.readline()
        succeeded(self.try_record("-p", target.pid, "-d", "400ms", prefix=nobody))
        self.assert_chain(Recording().samples, (*THREAD, "existing_thread"))

    def need_own_allowance(self):
        if not machine.privileged():
            self.skipTest("other tests use up this user's allowance of locked memory")

    def test_no_locked_memory_without_privilege(self):
        self.need_own_allowance()
        recording = self.record_chain([*self.unprivileged(LONER), "prlimit", "--memlock=0"])
        self.assert_says_once(recording, "(?i)memlock|locked memory|ulimit -l")

    @each_engine
    def test_no_locked_memory(self):
        self.need_own_allowance()
        self.record_chain(["prlimit", "--memlock=0"])

    @each_engine
    def test_few_descriptors(self):
        self.record_chain(["prlimit", f"--nofile={32 + 2 * os.cpu_count()}"])

    def attach_to_many_threads(self, limit):
        target = self.start(build("family.c"), 100)
        target.stdout.readline()
        return self.try_record("-p", target.pid, "-d", "400ms",
                               prefix=["prlimit", f"--nofile={limit}"])

    @each_engine
    def test_more_threads_than_the_soft_descriptor_limit(self):
        succeeded(self.attach_to_many_threads("64:"))
        self.assert_chain(Recording().samples, (*THREAD, "existing_thread"))

    @each_engine
    def test_more_threads_than_the_hard_descriptor_limit(self):
        result = self.attach_to_many_threads("64:64")
        if result.returncode == 0:
            self.assert_chain(Recording().samples, (*THREAD, "existing_thread"))
        else:
            self.assert_error(result, 1, "(?i)open files|descriptors")
            self.assertRegex(result.stderr, "ulimit -n|RLIMIT_NOFILE")

    def test_bpf_denied(self):
        machine.need_engine("bpf")
        denied = [build("deny.c"), "bpf"]
        recording = self.record_chain(denied)
        self.assertEqual(recording.info["engine"], "perf")
        self.assert_says_once(recording, "(?i)bpf")
        result = perch("record", "--engine", "bpf", "-o", "other", "--", "true", prefix=denied)
        self.assert_error(result, 125, "(?i)bpf")

    def test_perf_event_open_denied_falls_back(self):
        recording = self.record_chain([build("deny.c"), "perf_event_open"], at_least=20)
        self.assertEqual(recording.info["engine"], "inproc")
        self.assert_says_once(recording, "inproc.*perf_event_open")

    @each_engine
    def test_perf_event_open_denied_to_a_chosen_engine(self):
        result = self.try_record("--", "touch", "ran", prefix=[build("deny.c"), "perf_event_open"])
        self.assert_error(result, 125, "perf_event_open")
        self.assertEqual(os.listdir(), [])


class FailureTest(PerchTest):
    @each_engine
    def test_killed_writer(self):
        target = self.start(build("chain.c"), FOREVER_MS)
        recorder = self.start_record("-p", target.pid)
        self.wait_for_commit(recorder)
        time.sleep(4)
        killed_ns = time.time_ns()
        recorder.kill()
        recorder.wait()

        samples = Recording().samples
        self.assert_chain(samples, CHAIN)
        self.assertLess(killed_ns - int(samples[-1].time), 3.5e9)

    @each_engine
    def test_full_disk(self):
        os.mkdir("disk")
        small_disk = machine.private_mounts("mount -t tmpfs -o size=1m tmpfs disk")
        # The disk lasts only as long as its namespace, so the recording is read in there.
        then_read = ["sh", "-c", """ "$@"; status=$?
            "$1" info --json -i disk/profile.perch >info.json; exit $status""", "sh"]
        command = """"$0" 300
            until "$1" export --format folded -i disk/profile.perch | grep -q inner
            do sleep 0.2; done 2>/dev/null
            cat /dev/zero >disk/filler 2>/dev/null; "$0" 1000; touch finished"""
        result = self.try_record("-o", "disk/profile.perch", "--", "sh", "-c", command,
                                 build("chain.c"), perch_path(), prefix=small_disk + then_read)
        self.assertEqual(result.returncode, 125, result.stderr)
        self.assertRegex(result.stderr, r"(?i)perch: .*disk/profile.perch.*(space|full)")
        self.assertGreater(json.loads(Path("info.json").read_text())["samples"], 50)
        self.wait_until(Path("finished").exists, "the command has run to its end")

    @each_engine
    def test_consumer_behind(self):
        # A second of 40 KiB stacks is many times what any ring holds.
        script = 'echo; read line; "$0" 500 1000; echo; read line; "$1" 200'
        recorder = self.start_record("--", "sh", "-c", script,
                                     build("recursion.c"), build("chain.c"))
        for number in (signal.SIGSTOP, signal.SIGCONT):
            if not recorder.stdout.readline():
                self.fail(f"perch ended early: {finish(recorder).stderr}")
            time.sleep(0.2)  # for perch to finish starting
            recorder.send_signal(number)
            print(file=recorder.stdin, flush=True)
        result = succeeded(finish(recorder))

        recording = Recording()
        samples, lost = recording.info["samples"], recording.info["lost"]
        self.assertGreater(lost, 0)
        self.assertAlmostEqual(samples + lost, 1.2 * RATE, delta=0.3 * RATE)
        self.assert_chain(recording.export("--comm", "chain", "--no-inline"), CHAIN)
        for text in (result.stderr, recording.text("info"), recording.text("report")):
            self.assertRegex(text.replace(",", ""), rf"(?i)\b{lost}\b.*lost|lost.*\b{lost}\b")
