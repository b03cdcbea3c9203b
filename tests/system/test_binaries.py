"""The same names and lines, however a program was linked and wherever its debug information is."""
import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

from harness import CHAIN, LIBC, MAIN, PerchTest, Recording, each_engine, perch, succeeded, under
from programs import SOURCES, build, line_of, run_tool, symbols, tool

LINK_MODES = {
    "pie": ["-pie"],
    "fixed": ["-no-pie"],
    "static": ["-static"],
    "moved": ["-no-pie", "-Wl,--section-start=.text=0x900000"],
}

# What is in and under main() at the hot instruction of chain.c: name, file, line, inlined.
SOURCE_CHAIN = [
    ("main", str(SOURCES / "chain.c"), line_of("chain.c", "outer(number"), False),
    ("outer", str(SOURCES / "chain.c"), line_of("chain.c", "inner(ms)"), False),
    ("inner", str(SOURCES / "chain.c"), line_of("chain.c", "spin(ms)"), False),
    ("spin", str(SOURCES / "spin.h"), line_of("spin.h", "the hot line"), True),
]


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", binary))[1]


def strip(binary, name):
    """Splits a copy of `binary` into ./NAME and ./NAME.debug."""
    run_tool("objcopy", "--only-keep-debug", binary, f"{name}.debug")
    run_tool("strip", "-o", name, binary)
    return Path(name).resolve()


class BinaryTest(PerchTest):
    def record_all(self, programs):
        """One recording of each build of chain.c in turn."""
        return self.record("--", "sh", "-c", 'for p; do "$p" 100 || exit; done', "sh", *programs)

    def assert_source_chain(self, samples):
        def source_chain(sample):
            return [(frame["name"], frame.get("file"), frame.get("line"), frame.get("inlined"))
                    for frame in sample.user[len(MAIN) - 1:]]

        chains = [source_chain(sample) for sample in samples]
        commonest = max(chains, key=chains.count)
        self.assertEqual(commonest, SOURCE_CHAIN)


class LinkerTest(BinaryTest):
    def check_builds(self, **flags):
        programs = [build("chain.c", *flags[name], name=name) for name in flags]
        samples = self.record_all(programs).samples
        for name in flags:
            with self.subTest(name):
                self.assert_chain([sample for sample in samples if sample.comm == name], CHAIN)

    def check_linker(self, linker):
        tool(f"ld.{linker}")
        self.check_builds(**{name: [f"-fuse-ld={linker}", *flags]
                             for name, flags in LINK_MODES.items()})

    @each_engine
    def test_bfd(self):
        self.check_linker("bfd")

    @each_engine
    def test_gold(self):
        self.check_linker("gold")

    @each_engine
    def test_lld(self):
        self.check_linker("lld")

    @each_engine
    def test_less_common_links(self):
        self.check_builds(static_pie=["-static-pie"], no_build_id=["-Wl,--build-id=none"],
                          no_index=["-Wl,--no-eh-frame-hdr"],
                          one_segment=["-Wl,-z,noseparate-code"])


class NameTest(BinaryTest):
    @each_engine
    def test_stripped_function_does_not_take_its_neighbours_name(self):
        full = build("chain.c", "-fno-toplevel-reorder", "-Wl,--export-dynamic-symbol=inner")
        address = symbols(full)
        self.assertLess(address["inner"], address["outer"])
        run_tool("strip", "-o", "stripped", full)
        start, main, outer = (f"stripped+{address[name]:#x}"
                              for name in ("_start", "main", "outer"))
        samples = self.record("--", "./stripped", 200).samples
        self.assert_chain(samples, (start, LIBC, LIBC, main, outer, "inner"))

    @each_engine
    def test_cpp_templates(self):
        grid = "shapes::Grid<shapes::Pair<unsigned long, char const*>, 3>"
        recording = self.record("--", build("templates.cpp"))
        self.assert_chain(recording.samples, (*MAIN, f"{grid}::operator<<", f"{grid}::fill"))
        self.assertIn(f";main;{grid}::operator<<;{grid}::fill",
                      recording.text("export", "--format", "folded"))
        for view in ([], ["--tree"]):
            self.assert_fits_terminal(recording.text("report", *view))

    @each_engine
    def test_minidebuginfo(self):
        program = strip(build("chain.c"), "mini")
        run_tool("objcopy", "--strip-debug", "mini.debug", "symbols")
        os.unlink("mini.debug")
        run_tool("xz", "symbols")
        run_tool("objcopy", "--add-section", ".gnu_debugdata=symbols.xz", program)
        self.assert_chain(self.record("--", program, 200).samples, CHAIN)


class DebugInformationTest(BinaryTest):
    def check_programs(self, *programs):
        recording = self.record_all(programs)
        for program in programs:
            with self.subTest(program.name):
                self.assert_chain(recording.export("--comm", program.name, "--no-inline"), CHAIN)
                self.assert_source_chain(recording.export("--comm", program.name))

    def check_compiler(self, compiler):
        self.check_programs(*(
            build("chain.c", f"-gdwarf-{version}", *flags, name=f"{form}{version}",
                  compiler=compiler)
            for version in (4, 5)
            for form, flags in dict(plain=[], zlib=["-gz=zlib"], split=["-gsplit-dwarf"]).items()))

    @each_engine
    def test_plain_compressed_and_split_from_gcc(self):
        self.check_compiler("gcc")

    @each_engine
    def test_plain_compressed_and_split_from_clang(self):
        self.check_compiler("clang")

    @each_engine
    def test_debuglink(self):
        program = strip(build("chain.c"), "linked")
        run_tool("objcopy", "--add-gnu-debuglink=linked.debug", program)
        self.check_programs(program)

    @each_engine
    def test_dwz(self):
        program = shutil.copy(build("chain.c"), self.folder / "shared")
        sibling = shutil.copy(build("split.c"), self.folder / "sibling")
        run_tool("dwz", "--multifile", self.folder / "common.debug", program, sibling)
        self.assertIn(".gnu_debugaltlink", run_tool("readelf", "-SW", program))
        self.check_programs(program)

    @each_engine
    def test_debug_dir_by_build_id(self):
        program = strip(build("chain.c"), "program")
        identity = build_id(program)
        os.renames("program.debug", f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
        recording = self.record("--", program, 200)
        self.assertEqual(under("inner", recording.samples), [])
        self.assert_source_chain(recording.export("--debug-dir", "debug"))

    def test_debug_file_of_another_build_is_ignored(self):
        program = strip(build("chain.c"), "program")
        run_tool("objcopy", "--add-gnu-debuglink=program.debug", program)
        run_tool("objcopy", "--only-keep-debug", build("chain.c", "-Dinner=other_inner"),
                 "program.debug")
        folded = self.record("--", program, 200).text("export", "--format", "folded")
        self.assertIn(f"program+{symbols(build('chain.c'))['inner']:#x}", folded)
        self.assertNotIn("other_inner", folded)

    def test_sysroot(self):
        program = shutil.copy(build("chain.c"), self.folder / "program")
        recording = self.record("--", program, 200)
        os.renames(program, f"root{program}")
        self.assertEqual(under("spin", recording.export()), [])
        self.assert_source_chain(recording.export("--sysroot", "root"))

    def test_exported_recording_carries_its_lines(self):
        program = shutil.copy(build("chain.c"), self.folder / "program")
        recording = self.record("--", program, 200)
        recording.text("export", "--format", "perch", "-o", "copy.perch")
        before = recording.text("export", "--format", "folded")
        os.unlink(program)
        copy = Recording("copy.perch")
        self.assert_source_chain(copy.export())
        self.assertCountEqual(copy.text("export", "--format", "folded").splitlines(),
                              before.splitlines())

    def serve(self, folder):
        """Serves `folder` on loopback. Returns its URL and the list of the paths asked for."""
        requests = []

        class Handler(http.server.SimpleHTTPRequestHandler):
            def log_message(self, *_):
                requests.append(self.path)

        server = self.enterContext(http.server.HTTPServer(
            ("127.0.0.1", 0), functools.partial(Handler, directory=folder)))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}", requests

    def test_debuginfod_is_asked_when_reading_and_not_when_recording(self):
        program = strip(build("chain.c"), "program")
        resource = f"/buildid/{build_id(program)}/debuginfo"
        os.renames("program.debug", f"served{resource}")
        url, requests = self.serve(self.folder / "served")
        configured = ["env", f"DEBUGINFOD_URLS={url}", "no_proxy=127.0.0.1",
                      f"DEBUGINFOD_CACHE_PATH={self.folder}/cache"]

        recording = self.record("--", program, 200, prefix=configured)
        self.assertEqual(requests, [])
        result = perch("export", "--format", "folded", "-i", recording.path, prefix=configured)
        self.assertIn(";main;outer;inner;spin", succeeded(result).stdout)
        self.assertIn(resource, requests)
