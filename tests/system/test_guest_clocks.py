"""Clocks that can be set, and a KVM guest's, in one boot of a machine that emulates AMD's SVM."""
import json
import statistics
import subprocess

from guest import run_in_guest
from harness import PerchTest, Recording, perch, perch_path, record, succeeded, under
from programs import build
from stamps import TOLERANCE_NS, misses_ns, parse_visits, ticks_per_ns

STEPS_S = [86400, -90000]
VISITS = 200  # before, between and after them

# The monitor takes commands from descriptor 3; see tiny_vmm.c.
SCRIPT = f"""
perch clock >clock.json

# Linux gives new cgroups perf events only once some controller has been turned on.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/job
perch daemon --cgroup job --budget 90% -F 500 --store store 2>daemon.log &
daemon=$!
until grep -q sampling daemon.log; do kill -0 $daemon; sleep 0.2; done
perch record -F 500 -o steps.perch -- sh -c 'echo 0 >/sys/fs/cgroup/job/cgroup.procs &&
    exec stamped {VISITS} 2000 {STEPS_S[0]} {STEPS_S[1]}' >visits
kill $daemon
wait $daemon

for module in irqbypass kvm kvm-amd; do insmod /modules/$module.ko; done
mkfifo /tmp/commands
tiny_vmm 200 $tsc </tmp/commands >readings &
vmm=$!
exec 3>/tmp/commands
ask() {{
    lines=$(($(wc -l <readings) + $#))
    echo "$@" >&3
    until [ $(wc -l <readings) -ge $lines ]; do kill -0 $vmm; sleep 0.1; done
}}
record() {{
    name=$1
    shift
    perch record --guest $vmm -F 300 -o $name.perch 2>$name.log &
    # The file is there before the sampling starts; the first ppoll comes after.
    until grep -q '^271 ' /proc/$!/syscall; do kill -0 $!; sleep 0.1; done
    ask "$@"
    kill -INT $!
    wait $!
}}
perch record --guest $vmm -d 1ms -o absent.perch 2>absent.log
record created c 1
perch clock --guest $vmm >guest.json
record followed 1 k 2 j 3

true &
wait $!
perch record --guest $! -o gone.perch -- true 2>gone.log || echo $? >gone.status
"""


class GuestClocksTest(PerchTest):
    @classmethod
    def setUpClass(cls):
        # The KVM guest has no Linux to record in. So its TSC is set to where this machine's was
        # during a recording, which then stands for one made inside it. The first third of that is
        # from before the counter was set, as if the guest had been restored from a snapshot.
        cls.inside = record("--", build("stamped.c"), 300, 700)
        cls.visits_inside = parse_visits(cls.inside.result.stdout)
        cls.results = run_in_guest(
            f"tsc={cls.visits_inside[100].entry['tsc']}{SCRIPT}",
            [perch_path(), build("stamped.c"), build("tiny_vmm.c")],
            ["irqbypass", "kvm", "kvm-amd"], cpu="qemu64,+svm,+npt", boot_flags="tsc=reliable")
        cls.visits = parse_visits((cls.results / "visits").read_text())
        cls.followed = Recording(cls.results / "followed.perch")

        # Each part of the second recording: the host's TSC, the guest's, its kvmclock and the
        # host's TSC again, before and after.
        rows = [line.split() for line in (cls.results / "readings").read_text().splitlines()]
        names = {"1": "first", "2": "second", "3": "third"}
        cls.parts = {names[row[0]]: (list(map(int, row[1:5])), list(map(int, row[5:])))
                     for row in rows[2:] if row[0] in names}

    def text(self, name):
        return (self.results / name).read_text()

    def convert(self, source, target, value, *flags):
        flags = flags or ("-i", self.followed.path)
        result = perch("clock", *flags, "--from", source, "--to", target, value)
        return int(succeeded(result).stdout)

    def assert_right_around_steps(self, recording):
        """Returns each sample's monotonic time and side, in the order of the export by realtime.

        A step is dated when the recorder wakes, which a busy emulator can hold up. So a few samples
        after it may have the old time; but none before it may have the new."""
        sides = [self.visits[start:start + VISITS] for start in range(0, 3 * VISITS, VISITS)]
        offsets = [statistics.median_low(visit.entry["realtime"] - visit.entry["monotonic"]
                                         for visit in side) for side in sides]
        self.assertEqual([round((b - a) / 1e9) for a, b in zip(offsets, offsets[1:])], STEPS_S)

        by_wall = recording.export("--no-inline")
        for side in sides:
            misses = misses_ns(by_wall, side, "realtime")
            self.assertGreaterEqual(sum(miss <= TOLERANCE_NS for miss in misses), 10)

        steady = recording.export("--no-inline", "--clock", "monotonic")
        self.assertLessEqual(max(misses_ns(steady, self.visits, "monotonic")), TOLERANCE_NS)
        placed = []
        for time in (int(sample.time) for sample in by_wall):
            index = min(range(3), key=lambda i: abs(time - offsets[i]))
            placed.append((time - offsets[index], index))
            if index:
                self.assertGreater(placed[-1][0], sides[index - 1][-1].exit["monotonic"])
        self.assertEqual(len(placed), len(steady))
        for (time, _), sample in zip(sorted(placed), steady):
            self.assertAlmostEqual(time, int(sample.time), delta=TOLERANCE_NS)
        return placed

    def test_steps_of_the_wall_clock(self):
        recording = Recording(self.results / "steps.perch")
        placed = self.assert_right_around_steps(recording)
        self.assertEqual(placed, sorted(placed))
        self.assertLess(recording.info["duration_ns"], 300e9)

    def test_steps_in_a_store(self):
        self.assert_right_around_steps(Recording(self.results / "store"))

    def test_the_perf_page_is_used(self):
        recording = Recording(self.results / "steps.perch")
        self.assertEqual(recording.info["clock"]["method"], "perf-page")
        samples = recording.export("--no-inline", "--clock", "tsc")
        self.assertLessEqual(max(misses_ns(samples, self.visits, "tsc")), TOLERANCE_NS)

        page = json.loads(self.text("clock.json"))
        self.assertNotIn("time_error_ns", page)
        self.assertAlmostEqual(int(page["time_mult"]) / 2 ** int(page["time_shift"])
                               * ticks_per_ns(self.visits), 1, delta=0.01)

    def test_conversions_agree_with_what_the_guest_read(self):
        for name, readings in self.parts.items():
            for earlier, tsc, kvmclock, later in readings:
                with self.subTest(name):
                    self.assertGreater(abs(tsc - later), later - earlier)
                    self.assertTrue(earlier <= self.convert("guest-tsc", "tsc", tsc) <= later)
                    self.assertTrue(self.convert("tsc", "guest-tsc", earlier) <= tsc
                                    <= self.convert("tsc", "guest-tsc", later))
                    if name == "first":  # its kvmclock was not on yet
                        continue
                    self.assertAlmostEqual(self.convert("guest-tsc", "kvmclock", tsc), kvmclock,
                                           delta=5)
                    self.assertAlmostEqual(self.convert("kvmclock", "guest-tsc", kvmclock), tsc,
                                           delta=25)

    def test_a_value_that_the_clock_jumped_over_is_itself(self):
        skipped = self.visits_inside[0].entry["tsc"]
        created = self.results / "created.perch"
        self.assertEqual(self.convert("guest-tsc", "guest-tsc", skipped, "-i", created), skipped)

    def test_the_latest_parameters_give_the_guests_very_answer(self):
        with open("clock.json", "w") as file:
            file.write(self.followed.text("clock"))
        _, tsc, kvmclock, _ = self.parts["third"][1]
        self.assertEqual(self.convert("guest-tsc", "kvmclock", tsc, "--params", "clock.json"),
                         kvmclock)

        earlier, tsc, _, later = self.parts["first"][0]
        host = self.convert("guest-tsc", "tsc", tsc, "--params", self.results / "guest.json")
        self.assertTrue(earlier <= host <= later)

    def test_samples_lie_between_the_guests_readings(self):
        for clock, column, names in (("guest-tsc", 1, self.parts),
                                     ("kvmclock", 2, ("second", "third"))):
            samples = self.followed.export("--no-inline", "--clock", clock)
            for name in names:
                with self.subTest(clock=clock, function=name):
                    before, after = (reading[column] for reading in self.parts[name])
                    times = [int(sample.time) for sample in under(name, samples)]
                    self.assertGreaterEqual(len(times), 10)
                    self.assertTrue(before <= min(times) and max(times) <= after)
                    chosen = self.followed.export("--no-inline", "--clock", clock,
                                                  "--since", before, "--until", after)
                    self.assertEqual(len(under(name, chosen)), len(times))

    def test_a_late_pvclock_serves_earlier_samples(self):
        _, tsc, kvmclock, _ = self.parts["second"][0]
        before, after = (kvmclock - (tsc - reading[1]) / ticks_per_ns(self.visits)
                         for reading in self.parts["first"])
        samples = under("first", self.followed.export("--no-inline", "--clock", "kvmclock"))
        self.assertGreaterEqual(len(samples), 10)
        for sample in samples:
            self.assertTrue(before - 1e6 <= int(sample.time) <= after + 1e6)

    def test_a_recording_from_inside_is_put_on_the_hosts_timeline(self):
        host = Recording(self.results / "created.perch")

        def from_inside(clock):
            found = host.export("-i", self.inside.path, "--no-inline", "--clock", clock)
            return under("ping", found)

        by_guest = from_inside("guest-tsc")
        self.assertGreaterEqual(len(by_guest), 10)
        self.assertLessEqual(max(misses_ns(by_guest, self.visits_inside, "tsc")), TOLERANCE_NS)
        self.assertIn("is placed by its TSC",
                      " ".join(host.text("info", "-i", self.inside.path).split()))

        offset = int(json.loads(self.text("guest.json"))["tsc_offset"])
        tsc = (int(by_guest[-1].time) - offset) % 2 ** 64
        self.assertAlmostEqual(int(from_inside("tsc")[-1].time), tsc, delta=25)
        self.assertAlmostEqual(int(from_inside("realtime")[-1].time),
                               self.convert("tsc", "realtime", tsc, "-i", host.path), delta=25)

    def test_what_never_arrived_is_said(self):
        self.assertIn("no KVM guest was found", self.text("absent.log"))
        self.assertIn("no pvclock parameters arrived", self.text("created.log"))
        self.assertRegex(self.text("followed.log"), r"\Aperch: wrote .*\n\Z")

        created = Recording(self.results / "created.perch")
        self.assertEqual(created.info["clock"]["available"][-1], "guest-tsc")
        self.assertGreaterEqual(len(under("first", created.export("--clock", "guest-tsc"))), 10)
        self.assert_error(perch("report", "-i", created.path, "--clock", "kvmclock"), 1,
                          "no pvclock parameters arrived")

    def test_a_monitor_that_is_gone(self):
        result = subprocess.CompletedProcess("perch record", int(self.text("gone.status")), "",
                                             self.text("gone.log"))
        self.assert_error(result, 125, "there is no process")
