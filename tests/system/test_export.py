"""Exports, as the programs that they are for read them."""
import functools
import gzip
import json
import os
import pty
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from harness import PerchTest, Recording, finish, perch, perch_path, record, run, spawn, succeeded
from programs import REPOSITORY, build, line_of, run_tool, symbols, tool

sys.path.append(str(REPOSITORY))
from bench.protobuf import message  # noqa: E402

MARKUP = "</script><img src=x onerror=alert(1)>"
SVG = "{http://www.w3.org/2000/svg}"


@functools.cache
def split():
    return record("--", build("split.c"), 400)


def pprof(*args):
    return succeeded(run(tool("go"), "tool", "pprof", *args)).stdout


def pprof_top(path, *args):
    """The rows of -top, in order: name, flat and cumulative nanoseconds."""
    text = pprof("-top", "-unit=ns", "-nodefraction=0", *args, path)
    rows = re.findall(r"^ *(\d+)(?:ns)? +\S+% +\S+% +(\d+)(?:ns)? +\S+% +(.*)$", text, re.M)
    return [(re.sub(r" \((partial-)?inline\)$", "", name), int(flat), int(total))
            for flat, total, name in rows]


class ExportTest(PerchTest):
    def export(self, recording, name, *args):
        recording.text("export", "-o", name, *args)
        return Path(name).resolve()

    def open_in_browser(self, kind, path):
        tool("chromium")
        if not (REPOSITORY / "node_modules/speedscope").exists():
            self.skipTest("scripts/install-node-packages has not been run")
        script = REPOSITORY / "tests/web/open_export.js"
        seen = json.loads(succeeded(run(tool("node"), script, kind, path)).stdout)
        self.assertEqual(seen["problems"], [])
        return seen

    def test_go_pprof_agrees_on_every_function(self):
        path = self.export(split(), "cpu.pb.gz")
        rows = [(row["name"], row["self"], row["total"]) for row in split().json("report")["rows"]]
        top = pprof_top(path)
        self.assertEqual(top[0], rows[0])
        self.assertCountEqual(top, rows)
        counts = pprof_top(path, "-sample_index=samples")
        self.assertEqual(sum(flat for _, flat, _ in counts), split().info["samples"])

    def test_go_pprof_finds_the_binary_lines_inlined_calls_and_threads(self):
        path = self.export(split(), "cpu.pb.gz")
        build_id = re.search(r"Build ID: (\w+)", run_tool("readelf", "-n", build("split.c")))[1]
        text = pprof("-top", "-lines", "-tagfocus=thread=split", path)
        self.assertIn(f"File: split\nBuild ID: {build_id}\n", text)
        self.assertIn("\nType: cpu\n", text)
        self.assertRegex(text, rf"fifty \S+/split.c:{line_of('split.c', 'spin(50)')}\n")
        self.assertRegex(text, r"spin \S+/spin.h:\d+ \(inline\)")
        self.assertRegex(pprof("-disasm=fifty", path), r"ROUTINE =+ fifty\n +\d")

    def test_a_pprof_profile_of_addresses_is_named_from_its_build(self):
        for flags in (("-pie",), ("-no-pie",)):
            binary = build("split.c", *flags)
            described = run_tool("readelf", "-nlW", binary)
            build_id = re.search(r"Build ID: (\w+)", described)[1]
            offset, address = (int(word, 16) for word in re.search(
                r"LOAD +(\w+) +(\w+) .* R E ", described).groups())
            start, inside = 0x7f0000000000, symbols(binary)["fifty"] - address
            for given, name in ((build_id, "fifty"), ("f" * 40, f"split+{offset + inside:#x}")):
                strings = ["", "cpu", "nanoseconds", str(binary), given]
                Path("bare").write_bytes(message(
                    (1, message((1, 1), (2, 2))), (2, message((1, 1), (2, 9))),
                    (3, message((1, 1), (2, start), (3, start + 4096), (4, offset),
                                (5, 3), (6, 4))),
                    (4, message((1, 1), (2, 1), (3, start + inside))),
                    *((6, text.encode()) for text in strings)))
                folded = Recording("bare").text("export", "--format", "folded", "--no-inline")
                self.assertEqual(folded, f"{name} 9\n")

    def test_export_then_import_keeps_stacks_and_weights(self):
        for name in ("cpu.pb.gz", "cpu.speedscope.json"):
            copy = Recording(self.export(split(), name))
            for flags in ((), ("--samples",)):
                self.assertEqual(copy.text("export", "--format", "folded", *flags),
                                 split().text("export", "--format", "folded", *flags))

    def test_speedscope_shows_the_heaviest_function(self):
        path = self.export(split(), "cpu.speedscope.json", "--no-inline")
        total, _, name = self.open_in_browser("speedscope", path)["rows"][0]
        row = split().json("report", "--no-inline")["rows"][0]
        self.assertEqual(name, row["name"])
        self.assertAlmostEqual(float(total.split("ms")[0]), row["total"] / 1e6, delta=0.01)

    def test_chrome_spans_last_as_long_as_the_calls(self):
        events = json.loads(self.export(split(), "cpu.trace.json").read_text())["traceEvents"]
        lengths = Counter()
        for event in events:
            lengths[event["name"]] += {"B": -1, "E": 1, "M": 0}[event["ph"]] * event["ts"] * 1000
        totals = {row["name"]: row["total"] for row in split().json("report")["rows"]}
        for name in ("fifty", "thirty", "twenty"):
            self.assertAlmostEqual(lengths[name] / totals[name], 1, delta=0.2)

    def test_firefox_stacks_have_the_reports_weights(self):
        profile = json.loads(self.export(split(), "cpu.firefox.json").read_text())
        own = Counter()
        for thread in profile["threads"]:
            for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
                if stack is not None:
                    function = thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
                    own[thread["stringArray"][thread["funcTable"]["name"][function]]] += round(
                        weight * 1e6)
        self.assertEqual(own, +Counter({row["name"]: row["self"]
                                        for row in split().json("report")["rows"]}))

    def test_the_flame_graph_is_to_scale_and_its_names_stay_text(self):
        long = "very::long::" + "name" * 40
        Path("in").write_text(f"main;{MARKUP} 60\nmain;{long} 30\nmain;{'魚' * 40} 10\n")
        seen = self.open_in_browser("svg", self.export(Recording("in"), "flame.svg"))
        self.assertCountEqual(seen["elements"], ["svg", "style", "rect", "text", "g", "title"])
        self.assertEqual([box["title"] for box in seen["boxes"]][:3],
                         ["main (100, 100.00%)", f"{MARKUP} (60, 60.00%)", f"{long} (30, 30.00%)"])
        for box, share in zip(seen["boxes"], (1, 0.6, 0.3, 0.1), strict=True):
            self.assertAlmostEqual(box["width"] / seen["boxes"][0]["width"], share, delta=0.002)
            self.assertTrue(box["fits"], box)

    def test_any_name_leaves_every_format_valid(self):
        names = [MARKUP.encode(), b"\x1b[2J\x07\x7f\xc2\x9b", b"\xff\xc0", b"\xef\xbf\xbf]]>\"&\\"]
        Path("in").write_bytes(message(
            (1, message((1, 1), (2, 2))), (6, b""), *((6, name) for name in names), (6, b"thread"),
            *(field for i in range(1, 5) for field in (
                (5, message((1, i), (2, i), (4, i))), (3, message((1, i), (5, i), (6, i))),
                (4, message((1, i), (2, i), (4, message((1, i), (2, 1))))),
                (2, message((1, i), (2, 1), (3, message((1, 5), (2, i)))))))))
        source = Recording("in")
        for kind in ("speedscope", "firefox", "chrome", "svg"):
            text = source.text("export", "--format", kind)
            self.assertNotRegex(text, r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|</script|<img")
            if kind == "svg":
                titles = [title.text for title in ElementTree.fromstring(text).iter(SVG + "title")]
                self.assertTrue(any(title.startswith(MARKUP) for title in titles))
            else:
                self.assertIn(json.dumps(MARKUP), json.dumps(json.loads(text)))
        text = pprof("-raw", self.export(source, "out.pb.gz"))
        self.assertIn(MARKUP, text)
        self.assertNotRegex(text, r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")

    def test_a_profile_without_samples_still_makes_files(self):
        for name in ("a.speedscope.json", "a.firefox.json", "a.trace.json"):
            self.assertIsInstance(
                json.loads(self.export(split(), name, "--comm", "nobody").read_text()), dict)
        picture = ElementTree.parse(self.export(split(), "a.svg", "--comm", "nobody"))
        self.assertEqual(picture.findall(SVG + "g"), [])
        self.assertEqual(pprof_top(self.export(split(), "a.pb.gz", "--comm", "nobody")), [])

    def test_the_extension_chooses_the_format_unless_one_is_given(self):
        self.assertIn(b"nanoseconds", gzip.decompress(self.export(split(), "a.PPROF").read_bytes()))
        self.assertEqual(self.export(split(), "a.svg", "--format", "folded").read_text(),
                         self.export(split(), "a.folded").read_text())
        result = perch("export", "-i", split().path, "-o", "a.json")
        self.assert_error(result, 2, "needs a --format")
        self.assertFalse(Path("a.json").exists())

    def test_binary_output_is_kept_off_a_terminal(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.addCleanup(os.close, theirs)
        result = finish(spawn([perch_path(), "export", "-i", split().path, "--format", "pprof"],
                              stdout=theirs))
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"the output is a terminal\n.*-o profile.pb.gz")
        os.set_blocking(ours, False)
        self.assertRaises(BlockingIOError, os.read, ours, 1)
