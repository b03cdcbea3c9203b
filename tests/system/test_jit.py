"""Generated code is named from perf maps and jitdumps."""
import os
from pathlib import Path

import machine
from harness import MAIN, NOBODY, PerchTest, each_engine, under, weight
from programs import SOURCES, build, run_tool, tool

MAP_LINE = "10000000000 b from the map\n"  # covers the code of jit.c


class JitTest(PerchTest):
    def record_jit(self, *command, prepare=":"):
        """Records `command`, after running `prepare` with the path of its perf map in $map."""
        self.addCleanup(self.remove_map)
        script = f'map=/tmp/perf-$$.map; printf $map >map-path; {prepare} && exec "$@"'
        return self.record("--", "sh", "-c", script, "sh", *command).samples

    def remove_map(self):
        if Path("map-path").exists():
            Path(Path("map-path").read_text()).unlink(missing_ok=True)


class ReusedAddressTest(JitTest):
    def assert_named_by_time(self, samples):
        self.assert_chain(samples, (*MAIN, "run_first", "jitted first"))
        self.assert_chain(samples, (*MAIN, "run_second", "jitted second"))

    @each_engine
    def test_perf_map(self):
        self.assert_named_by_time(self.record_jit(build("jit.c"), "map"))

    @each_engine
    def test_jitdump(self):
        self.assert_named_by_time(self.record_jit(build("jit.c"), "dump"))

    @each_engine
    def test_forked_child_keeps_the_names_that_its_parent_had(self):
        for kind in ("map", "dump"):
            with self.subTest(kind):
                self.assert_named_by_time(self.record_jit(build("jit.c"), kind, "fork"))
                self.remove_map()

    @each_engine
    def test_perf_map_inside_a_container(self):
        container = machine.in_container(build("jit.c"), "/tmp/jit")
        self.assert_named_by_time(self.record("--", *container, "map").samples)


class UntrustedMapTest(JitTest):
    def setUp(self):
        super().setUp()
        Path("prepared").write_text(MAP_LINE)

    def assert_skipped(self, prepare):
        samples = self.record_jit(build("jit.c"), "silent", prepare=prepare)
        self.assertEqual(under("from the map", samples), [])
        self.assert_chain(samples, (*MAIN, "run_first"))

    @each_engine
    def test_regular_file_is_read(self):
        samples = self.record_jit(build("jit.c"), "silent", prepare="mv prepared $map")
        self.assertGreater(len(under("from the map", samples)), 200)

    @each_engine
    def test_fifo(self):
        self.assert_skipped("mkfifo $map")

    @each_engine
    def test_symlink(self):
        self.assert_skipped('ln -s "$PWD/prepared" $map')

    @each_engine
    def test_another_users_file(self):
        machine.need_root()
        os.chown("prepared", NOBODY, NOBODY)
        self.assert_skipped("mv prepared $map")

    @each_engine
    def test_gigabytes(self):
        os.truncate("prepared", 8 << 30)
        self.assert_skipped("mv prepared $map")


class RuntimeTest(JitTest):
    def assert_calls(self, samples, outer, inner):
        """A good part of the time is in `inner`, called by `outer`; runtimes decorate names."""
        calls = [sample for sample in samples if len(sample.chain) > 1
                 and outer in sample.chain[-2] and inner in sample.chain[-1]]
        self.assertGreater(weight(calls), 0.25 * weight(samples))

    def check_node(self, flag):
        samples = self.record_jit(tool("node"), flag, "--no-turbo-inlining", SOURCES / "hot.js")
        self.assert_calls(samples, "jsOuter", "jsInner")

    @each_engine
    def test_node_perf_map(self):
        self.check_node("--perf-basic-prof")

    @each_engine
    def test_node_jitdump(self):
        self.check_node("--perf-prof")

    @each_engine
    def test_java(self):
        run_tool("javac", "-d", ".", SOURCES / "Hot.java")
        samples = self.record_jit(
            tool("java"), "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
            "-XX:+DumpPerfMapAtExit", "-XX:-Inline", "-XX:-UsePerfData", "-cp", ".", "Hot")
        self.assert_calls(samples, "javaOuter", "javaInner")
