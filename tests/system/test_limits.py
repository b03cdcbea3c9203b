"""Each limit in docs/limits.md, at it and past it, with 1 GiB of address space.

The `limits` benchmark times the same refusals, and shows how costs grow below the limits.
"""
import json
import sys
from pathlib import Path

import machine
from harness import MAIN, TRUNCATED, PerchTest, perch, record, succeeded, under
from programs import REPOSITORY, build

sys.path.append(str(REPOSITORY))
from bench import oversized  # noqa: E402
from bench.oversized import GIB, MEMORY_CAP, MIB, ONE  # noqa: E402


def ask(content, *args):
    Path("input").write_bytes(content)
    return succeeded(perch(*args, "-i", "input", prefix=MEMORY_CAP)).stdout


def stacks_in(content):
    lines = ask(content, "export", "--format", "jsonl").splitlines()
    return [json.loads(line)["stack"] for line in lines]


def deep_engines():
    """The perf engine stops at 64 KB, long before the limits on a stack."""
    return ["bpf", "inproc"] if machine.privileged() else ["inproc"]


class PastTest(PerchTest):
    def test_refusals(self):
        for refusal in oversized.REFUSALS:
            with self.subTest(limit=refusal.limit, of=refusal.name):
                Path("input").write_bytes(refusal.content())
                result = perch(*refusal.arguments, prefix=refusal.prefix())
                self.assert_error(result, refusal.status, refusal.cause)

    def test_perf_records_are_measured_before_they_are_read(self):
        """Reading would stop at the zeros, which are records without a size."""
        sound = oversized.zstd_bomb(b"", b"\x78", 16 * MIB)
        for size, cause in (GIB, "a compressed record has no size"), (4 * GIB, "more than 4 GiB"):
            content = oversized.perf_data_of(sound + oversized.zstd_bomb(b"", b"\0", size))
            Path("input").write_bytes(content)
            self.assert_error(perch("report", "-i", "input", prefix=MEMORY_CAP), 1, cause)

    def test_17_events_between_two_sources(self):
        Path("first").write_bytes(oversized.pprof(ONE, events=16))
        Path("second").write_bytes(oversized.folded(ONE))
        result = perch("info", "-i", "first", "-i", "second", prefix=MEMORY_CAP)
        self.assert_error(result, 1, "more than 16 events")


class AtTest(PerchTest):
    def test_frames_of_an_imported_stack(self):
        for name, write in oversized.FORMATS.items():
            for frames in (4096, 4097, 100000):
                with self.subTest(format=name, frames=frames):
                    stack = oversized.chain(frames)
                    content = write([stack])
                    kept = stack if frames == 4096 else [TRUNCATED, *stack[-4095:]]
                    self.assertEqual(stacks_in(content), [kept])
                    info = json.loads(ask(content, "info", "--json"))
                    self.assertEqual(info["truncated"], int(frames > 4096))

    def test_every_view_takes_the_deepest_stack(self):
        content = oversized.folded([oversized.chain(4096)])
        for view in (["--tree"], ["--callers", "f4095"], ["--callees", "f0"]):
            self.assertIn("f4095", ask(content, "report", *view))
        for name in ("speedscope", "chrome", "firefox", "svg", "html"):
            self.assertIn("f4095", ask(content, "export", "--format", name), name)

    def deepest(self, engine, *command, function):
        """The samples under `function`. The recording must count those that are truncated."""
        recording = record("--", *command, 150, engine=engine, rate=200, prefix=MEMORY_CAP)
        samples = under(function, recording.samples)
        self.assertGreater(len(samples), 5)
        self.assertEqual(recording.info["truncated"], sum(s.truncated for s in recording.samples))
        return samples

    def test_frames_of_a_sampled_stack(self):
        depth = 4096 - len(MAIN) - 1
        for engine in deep_engines():
            for extra in (0, 1):
                with self.subTest(engine=engine, extra=extra):
                    samples = self.deepest(engine, build("recursion.c"), depth + extra,
                                           function="bottom")
                    # The limit includes the kernel's frames, and those of the clock.
                    own = {(sample.truncated, len(sample.user)) for sample in samples
                           if sample.stack[-1] == "bottom"}
                    self.assertEqual(own, {(bool(extra), 4096)})

    def test_bytes_of_a_sampled_stack(self):
        for engine in deep_engines():
            for kib in (1000, 1032):
                with self.subTest(engine=engine, kib=kib):
                    samples = self.deepest(engine, build("big_frame.c"), kib,
                                           function="beyond_hole")
                    start = (TRUNCATED,) if kib > 1024 else MAIN
                    self.assertEqual({sample.chain[:len(start) + 2] for sample in samples},
                                     {(*start, "big_frame", "beyond_hole")})

    def test_16_events(self):
        for content in (oversized.pprof(ONE, events=16), oversized.script(ONE * 16, events=16)):
            events = json.loads(ask(content, "info", "--json"))["events"]
            self.assertEqual([(event["name"], event["weight"]) for event in events],
                             [(f"e{i}", 1) for i in range(16)])
        flags = [f"-ecpu,label=e{i}" for i in range(16)]
        recording = record(*flags, "--", build("chain.c"), 100, rate=200, prefix=MEMORY_CAP)
        self.assertEqual([event["samples"] > 0 for event in recording.info["events"]], [True] * 16)

    def test_10_khz(self):
        machine.need_engine("perf")
        recording = record("--", build("chain.c"), 200, rate=10000, prefix=MEMORY_CAP)
        weights = sorted(sample.weight for sample in recording.samples)
        self.assertAlmostEqual(weights[len(weights) // 2], 100000, delta=10000)

    def test_line_of_1_mib(self):
        name = "f" * (MIB - len("main; 1"))
        self.assertEqual(stacks_in(oversized.folded([["main", name]])), [["main", name]])

    def test_lines_so_long_that_recognition_sees_few(self):
        for length in 400000, 600000, 1000000:
            stacks = [[letter * length] for letter in "abcd"]
            for write, kept in (oversized.folded, length), (oversized.script, 16 * 1024):
                with self.subTest(length=length, format=write.__name__):
                    self.assertCountEqual(stacks_in(write(stacks)),
                                          [[name[:kept]] for name, in stacks])

    def test_just_under_4_gib_unpacked(self):
        content = oversized.perf_data_bomb(4 * GIB - MIB)
        self.assertEqual(json.loads(ask(content, "info", "--json"))["samples"], 0)

    def test_256_levels(self):
        self.assertEqual(stacks_in(oversized.nested_json(256)), [["main"]])
        self.assertEqual(stacks_in(oversized.pprof([["f"]], inlined=256)), [["f"] * 256])
        report = ask(oversized.folded([*ONE, ["g"]]), "report", "--json", "--match",
                     "(" * 256 + "f" + ")" * 256)
        self.assertEqual(json.loads(report)["total"], 1)
