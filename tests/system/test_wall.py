"""--wall: every thread's time, on a CPU or not."""
import os
import time
from collections import Counter, defaultdict

import machine
import test_daemon
from harness import (FOREVER_MS, MAIN, THREAD, TIMEOUT_S, PerchTest, Recording, each_engine, perch,
                     rfc3339, stop, under, weight)
from programs import build

STATES = {"running", "runnable", "sleeping", "io"}


def waits(ms, sleepers, wakers=0, spinners=0):
    return [build("waits.c"), ms, sleepers, wakers, spinners]


def ping_pong(seconds):
    """Both on one CPU, which must be one that the tests may use."""
    cpu = min(os.sched_getaffinity(0))
    return [build("../../bench/programs/ping_pong.c"), seconds, cpu, cpu]


def weights_by(key, samples):
    weights = Counter()
    for sample in samples:
        weights[getattr(sample, key)] += sample.weight
    return weights


def shares_of_states(samples):
    total = weight(samples)
    return Counter({state: ns / total for state, ns in weights_by("state", samples).items()})


def sampled_while_running(recording):
    """Without root, `wall` also has the time in the kernel, which `cpu` lacks."""
    return [sample for sample in recording.export("--event", "wall", "--state", "running")
            if "[not sampled]" not in sample.chain]


class WallChecks:
    def assert_near(self, found, expected, what, tolerance=0.1):
        self.assertAlmostEqual(found / expected, 1, delta=tolerance, msg=what)

    def start_waits(self, *command):
        target = self.start(*command)
        self.assertEqual(target.stdout.readline(), "ready\n")
        return target

    def assert_asleep_throughout(self, recording, threads, *flags):
        sleeping = under("sleep_throughout", recording.export("--no-inline", *flags))
        self.assert_chain(sleeping, (*THREAD, "run", "sleep_throughout"), at_least=threads)
        by_thread = weights_by("tid", sleeping)
        self.assertEqual(len(by_thread), threads)
        for tid, ns in by_thread.items():
            self.assert_near(ns, recording.info["duration_ns"], tid, tolerance=0.2)
        return sleeping


class CommandChecks(WallChecks):
    """What every engine must do. The programs fail if a wait ends early, or with EINTR."""
    rate = 997

    def prefix(self):
        return []

    def record_wall(self, *command, rate=None, flags=()):
        path = self.folder / f"{time.monotonic_ns()}.perch"
        result = self.try_record("--wall", *flags, "-F", rate or self.rate, "-o", path, "--",
                                 *command, prefix=self.prefix())
        self.assertEqual(result.returncode, 0, result.stderr)
        return Recording(path, result)

    def assert_lifetimes(self, recording):
        lifetimes = defaultdict(dict)
        for line in recording.result.stdout.splitlines()[1:]:
            tid, function, ns = line.split()
            lifetimes[function][int(tid)] = int(ns)
        for function, threads in lifetimes.items():
            found = under(function, recording.samples)
            self.assert_chain(found, (*THREAD, "run", function), at_least=len(threads))
            self.assertLessEqual({sample.tid for sample in found}, set(threads))
            self.assert_near(weight(found), sum(threads.values()), function)
        self.assertLessEqual({sample.state for sample in recording.samples}, STATES)
        return lifetimes

    def assert_as_printed(self, recording):
        """Each function's weight. On a busy machine a watchdog cannot choose its moments."""
        printed = {function: int(ns) for function, ns
                   in map(str.split, recording.result.stdout.splitlines())}
        found = {function: weight(under(function, recording.samples)) for function in printed}
        factor = 1.2 if self.engine == "bpf" else 4
        for function, ns in printed.items():
            self.assertTrue(ns / factor < found[function] < ns * factor, (found, printed))
        self.assert_near(sum(found.values()), sum(printed.values()), "all", tolerance=0.2)

    def test_four_threads(self):
        recording = self.record_wall(*waits(1000, 2, 1, 1))
        self.assert_lifetimes(recording)
        self.assertEqual([event["name"] for event in recording.info["events"]], ["wall"])

        sleeping = under("sleep_throughout", recording.samples)
        self.assertGreater(shares_of_states(sleeping)["sleeping"], 0.9)
        self.assertLess(shares_of_states(under("compute", recording.samples))["sleeping"], 0.02)
        for sample in sleeping:
            if sample.state == "sleeping":
                self.assertEqual(bool(sample.kernel), self.engine == "bpf", sample)
                self.assertNotRegex(repr(sample), "bpf_|schedule")

    def test_a_thousand_threads(self):
        self.assert_lifetimes(self.record_wall(*waits(1500, 796, 200, 4)))

    def test_a_thousand_sleepers_leave_a_busy_thread_its_rate(self):
        recording = self.record_wall(*waits(1000, 1000, 0, 1))
        lifetimes = self.assert_lifetimes(recording)
        found = weights_by("tid", under("sleep_throughout", recording.samples))
        for tid, ns in lifetimes["sleep_throughout"].items():
            self.assert_near(found[tid], ns, tid, tolerance=0.2)

        running = [sample for sample in under("compute", recording.samples)
                   if sample.state == "running"]
        longest_ns = 10.1e6 if self.engine == "inproc" else 1.1e6  # a tick, at most
        self.assertLess(weight(running) / len(running), longest_ns)

    def test_short_long_and_uninterruptible_waits_with_frame_pointers(self):
        recording = self.record_wall(build("unequal_waits.c", "-fno-omit-frame-pointer"), 1000)
        self.assert_as_printed(recording)
        for function in ("short_waits", "long_wait"):
            self.assert_chain(recording.samples, (*MAIN, function), at_least=5)
        io = [sample for sample in recording.samples if sample.state == "io"]
        self.assertGreater(weight(under("uninterruptible", io)), 150e6)

    def test_work_with_the_samplers_period(self):
        self.assert_as_printed(self.record_wall(build("lock_step.c"), 1000, rate=1000))


class BpfTest(CommandChecks, PerchTest):
    engine = "bpf"

    def test_threads_that_do_nothing_but_switch(self):
        # The documented excess is up to a tenth, and four seconds at 47 Hz leave 3% of noise.
        recording = self.record_wall(*ping_pong(4))
        for pid, ns in weights_by("pid", recording.samples).items():
            self.assert_near(ns, 1.05 * recording.info["duration_ns"], pid, tolerance=0.19)
        self.assertLess(len(recording.samples), 20000)

    def test_go(self):
        samples = self.record("--wall", "--", build("workload.go"), rate=200).samples
        sleeping = [sample for sample in samples if sample.state == "sleeping"]
        self.assertLess(weight(s for s in sleeping if s.truncated), 0.01 * weight(sleeping))


class PerfTest(CommandChecks, PerchTest):
    engine = "perf"

    def prefix(self):
        return self.unprivileged()

    def test_unprivileged_time_in_the_kernel_is_kept_without_a_stack(self):
        recording = self.record_wall("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=200",
                                     flags=("-e", "cpu"))
        own = [sample for sample in recording.samples if sample.comm == "dd"]
        self.assertGreater(weight(under("[not sampled]", own)), 0.7 * weight(own))
        self.assert_near(weight(own), recording.info["duration_ns"], "dd", tolerance=0.3)
        self.assertEqual(weight(sampled_while_running(recording)),
                         weight(recording.export("--event", "cpu")))


class InprocTest(CommandChecks, PerchTest):
    engine = "inproc"


class TargetTest(WallChecks, PerchTest):
    @each_engine
    def test_threads_that_were_asleep_already(self):
        target = self.start_waits(*waits(FOREVER_MS, 10))
        self.start_waits(*waits(FOREVER_MS, 1, 1))
        recording = self.record("--wall", "-p", target.pid, "-d", "1s")
        sleeping = self.assert_asleep_throughout(recording, 10)
        self.assertEqual({sample.pid for sample in recording.samples}, {target.pid})

        start_ns = min(int(sample.time) for sample in sleeping)
        middle = recording.export("--since", rfc3339(start_ns + 250_000_000),
                                  "--until", rfc3339(start_ns + 650_000_000))
        self.assert_near(weight(under("sleep_throughout", middle)), 10 * 400e6, "the middle")

    @each_engine
    def test_a_killed_recorder_has_kept_the_sleepers(self):
        target = self.start_waits(*waits(FOREVER_MS, 3))
        recorder = self.start_record("--wall", "-p", target.pid)
        self.wait_for_commit(recorder)
        stop(recorder)
        self.assert_asleep_throughout(Recording(), 3)

    def test_beside_cpu_and_other_events(self):
        recording = self.record("-e", "page-faults", "--wall", "-e", "cpu", "--",
                                *waits(300, 1, 0, 1))
        self.assertEqual([event["name"] for event in recording.info["events"]],
                         ["wall", "page-faults", "cpu"])
        cpu = recording.export("--event", "cpu")
        self.assertEqual(weight(sampled_while_running(recording)), weight(cpu))
        self.assertFalse([sample for sample in cpu if hasattr(sample, "state")])

    def test_cpu_has_no_state_even_after_a_deep_stack(self):
        samples = self.record("--", build("recursion.c"), 2000, 400).samples
        # Enough to go round the ring, even if most are lost while perch waits for a CPU.
        self.assertGreater(len(samples), 150)
        self.assertFalse([sample for sample in samples if hasattr(sample, "state")])

    def test_reading(self):
        before, after = (self.record("--wall", "--", *waits(ms, 1)) for ms in (500, 1200))
        self.assertRegex(after.text("report"), r"wall: 2\.\d+ s over .* \([12]\.\d\d threads\)")
        self.assertEqual(after.json("report", "--by", "state")["rows"][0]["name"], "sleeping")
        result = perch("diff", before.path, after.path, "--fail-over", "5%")
        self.assertEqual(result.returncode, 3, result.stdout + result.stderr)


class CgroupTest(WallChecks, test_daemon.DaemonCase):
    def path_in_hierarchy(self):
        return f"/{self.cgroup.relative_to(machine.own_cgroup()[0])}"

    @each_engine
    def test_record(self):
        target = self.start_waits(*self.in_cgroup(*waits(FOREVER_MS, 5)))
        self.start_waits(*waits(FOREVER_MS, 1, 1))
        recording = self.record("--wall", "--cgroup", self.cgroup, "-d", "700ms")
        self.assert_asleep_throughout(recording, 5, "--cgroup", self.path_in_hierarchy())
        self.assertEqual({sample.pid for sample in recording.samples}, {target.pid})

    @each_engine
    def test_daemon_keeps_cpu_and_wall(self):
        self.start_waits(*self.in_cgroup(*waits(FOREVER_MS, 5)))
        daemon = self.start_daemon("--wall")
        self.work(ms=1000)
        self.stop_daemon(daemon)

        self.assertEqual(list(self.events()), ["cpu", "wall"])
        self.assert_asleep_throughout(self.store, 5, "--event", "wall")
        running = self.store.export("--event", "wall", "--state", "running")
        self.assert_near(weight(running), weight(self.store.samples), "running")

    def test_daemon_does_without_hooks_that_it_cannot_afford(self):
        self.engine = "bpf"
        self.start_waits(*self.in_cgroup(*waits(FOREVER_MS, 5)))
        daemon = self.start_daemon("--wall", "--budget", "1%")
        storm = self.start(*self.in_cgroup(*ping_pong(TIMEOUT_S)))
        self.read_log_until(daemon, "switched too often for the budget")
        time.sleep(1)  # of sleepers that are found without hooks
        stop(storm)
        self.stop_daemon(daemon)
        self.assert_asleep_throughout(self.store, 5, "--event", "wall")
