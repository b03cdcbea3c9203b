"""Programs as they are shipped have whole stacks, and the time is where it was spent."""
import functools
import os
import re
import struct
from collections import Counter
from pathlib import Path

from harness import MAIN, PerchTest, Recording, each_engine, finish, run, succeeded, under, weight
from programs import REPOSITORY, SOURCES, build, run_tool, tool

ENTRY_SIZE = 80  # enough for the dynamic loader's, which makes two calls

# Where the Go runtime starts a goroutine or a thread, or leaves a goroutine for good.
GO_ENTRIES = {"runtime.goexit", "runtime.mstart", "runtime.clone", "runtime.rt0_go",
              "runtime.mcall", "runtime.morestack"}


@functools.cache
def entry_ranges(path):
    """The code in which a process or a thread can start, by the ELF header and by readelf."""
    with open(path, "rb") as file:
        (entry,) = struct.unpack_from("<Q", file.read(32), 24)
    ranges = [range(entry, entry + ENTRY_SIZE)]
    if Path(path).name == "libc.so.6":
        for record in run_tool("readelf", "-wN", "--debug-dump=frames", path).split("\n\n"):
            span = re.search(r"pc=(\w+)\.\.(\w+)", record)
            if span and "DW_CFA_undefined: r16" in record:  # no return address
                ranges.append(range(int(span[1], 16), int(span[2], 16) + 1))
    return ranges


def is_entry(frame):
    path = frame.get("object") or ""
    return os.path.isfile(path) and any(int(frame["address"], 16) in code
                                        for code in entry_ranges(path))


class WholeStackTest(PerchTest):
    def assert_whole(self, samples, is_root=is_entry, share=0.995):
        """`share` of the weight reaches a real entry, and next to none only claims to."""
        with_user_stack = [sample for sample in samples if sample.chain]
        self.assertGreater(len(with_user_stack), max(1000, 0.9 * len(samples)))
        total = weight(with_user_stack)
        broken = [sample for sample in with_user_stack
                  if sample.truncated or not is_root(sample.user[0])]
        unmarked = [sample for sample in broken if not sample.truncated]
        for wrong, limit in ((unmarked, 0.001), (broken, 1 - share)):
            roots = Counter(sample.chain[:3] for sample in wrong).most_common(5)
            self.assertLessEqual(weight(wrong) / total, limit, roots)

    def assert_seen(self, samples, *functions):
        for function in functions:
            self.assertTrue(under(function, samples), f"no sample in {function}")


class DebianProgramTest(WholeStackTest):
    @each_engine
    def test_python(self):
        samples = self.record("--", tool("python3"), SOURCES / "workload.py").samples
        self.assert_whole(samples)
        self.assert_seen(samples, "Py_BytesMain", "_PyEval_EvalFrameDefault", "deflate")

    @each_engine
    def test_gxx(self):
        samples = self.record("--", tool("g++"), "-O1", "-c", SOURCES / "slow_to_compile.cpp",
                              rate=997).samples
        self.assert_whole(samples)
        self.assertLessEqual({"cc1plus", "as"}, {sample.comm for sample in samples})
        self.assert_seen(samples, "toplev::main", "instantiate_decl")

    @each_engine
    def test_sqlite(self):
        script = f".read '{REPOSITORY}/examples/workload.sql'"
        recording = self.record("--", tool("sqlite3"), "-bail", ":memory:", script, rate=4000)
        self.assert_whole(recording.samples)
        self.assert_seen(recording.samples, "sqlite3_step")

    @each_engine
    def test_redis(self):
        client = [tool("redis-cli"), "-s", "socket"]
        benchmark = [tool("redis-benchmark"), "-s", "socket", "-q", "-P", 16, "-r", 100000,
                     "-n", 150000, "-t", "set,get,lpush,zadd,hset"]
        recorder = self.start_record("--", tool("redis-server"), "--port", 0, "--save", "",
                                     "--unixsocket", "socket", "--logfile", "log")
        self.wait_until(lambda: run(*client, "ping").stdout == "PONG\n", "redis-server listens")
        succeeded(run(*benchmark))
        run(*client, "shutdown")
        succeeded(finish(recorder))

        recording = Recording()
        self.assert_whole(recording.samples)
        self.assert_seen(recording.samples, "aeMain", "processCommand")
        if "redis-tools-dbgsym" not in run_tool("dpkg-query", "--show"):
            self.assertIn("redis-tools-dbgsym", recording.text("report"))


class LanguageTest(WholeStackTest):
    @each_engine
    def test_rust(self):
        recording = self.record("--", build("workload.rs"), rate=4000)
        self.assert_whole(recording.samples)
        self.assert_seen(recording.samples, "workload::index_words")
        churning = under("<[u8; 4] as workload::Churn>::churn", recording.samples)
        self.assertGreater(len(churning), 50)
        for sample in churning:
            self.assertEqual(sample.chain[-2], "workload::main")
        self.assertIn(";workload::main;<[u8: 4] as workload::Churn>::churn",
                      recording.text("export", "--format", "folded", "--no-inline"))

    def check_go(self, program):
        samples = self.record("--", program).samples
        # Before Go 1.21, only bpf can follow the collector's switches back to the goroutine.
        self.assert_whole(samples, lambda frame: frame["name"] in GO_ENTRIES,
                          share=0.995 if self.engine == "bpf" else 0.5)
        for chain in [("main.computer", "main.crunch"), ("main.allocator", "main.plant"),
                      ("main.systemCaller", "main.readZeros"), ("main.clockReader", "time.Now")]:
            self.assert_chain(samples, ("runtime.goexit", *chain), at_least=20, beyond_perf=True)
        self.assert_seen(samples, "runtime.gcDrain", "runtime.newstack")

    @each_engine
    def test_go(self):
        self.check_go(build("workload.go"))

    @each_engine
    def test_go_stripped(self):
        self.check_go(build("workload.go", "-ldflags=-s -w"))


class AccuracyTest(PerchTest):
    @each_engine
    def test_fifty_thirty_twenty(self):
        recording = self.record("--", build("split.c"), 1000)
        self.assert_chain(recording.samples, (*MAIN, "lesser_half", "twenty"))
        report = recording.json("report", "--no-inline")
        self.assertAlmostEqual(report["total"], 1e9, delta=0.15e9)
        self.assertEqual([row["name"] for row in report["rows"][:3]], ["fifty", "thirty", "twenty"])
        for row, share in zip(report["rows"], (0.5, 0.3, 0.2)):
            self.assertAlmostEqual(row["total"] / report["total"], share, delta=0.03)
