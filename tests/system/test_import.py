"""Reading other profilers' files: published ones, and ones that perf makes here."""
import csv
import functools
import gzip
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from unittest import SkipTest

import machine
from harness import PerchTest, Recording, perch, perch_path, record, run, succeeded
from programs import REPOSITORY, build, line_of, new_folder, tool

PROFILES = REPOSITORY.parent / "shared/profiles"
GROUPINGS = ("function", "line", "object", "process", "thread", "cgroup", "host", "state", "time",
             "label:pod")
ESCAPE = "\x1b]0;title\x07\x1b[2J\x9b"


def published():
    if not PROFILES.is_dir():
        raise SkipTest(f"{PROFILES} is not there")
    with open(PROFILES / "expected.tsv", encoding="utf-8") as table:
        return list(csv.DictReader(table, delimiter="\t"))


def perf(*args, **options):
    """With a home of its own, so that nothing is left in ~/.debug, or found there."""
    machine.need_engine("perf")
    if args[0] == "record" and not machine.privileged():
        args = ("record", "--user-callchains", *args[1:])  # newer kernels insist on it
    return subprocess.run([tool("perf"), *map(str, args)], check=True, stdout=subprocess.PIPE,
                          env=os.environ | {"HOME": str(Path.cwd())}, **options).stdout


def perf_record(*args, event="cpu-clock:u"):
    perf("record", "-q", "-e", event, "-F", 2000, "-o", "perf.data", *args)
    return Recording("perf.data")


def piped(data, *args):
    return subprocess.run([perch_path(), *args, "-i", "-"], input=data, check=True,
                          capture_output=True).stdout.decode()


def functions(recording, *args):
    return {row["name"] for row in recording.json("report", *args)["rows"]}


@functools.cache
def folded_text():
    """Of a real recording, with inlined frames and the kernel's."""
    return record("--", build("split.c"), 200).text("export", "--format", "folded")


class PublishedTest(PerchTest):
    def test_totals(self):
        rows = published()
        self.assertGreaterEqual(len(rows), 56)
        for row in rows:
            with self.subTest(row["path"]):
                info = Recording(PROFILES / row["path"]).info
                by_weight = row["format"] in ("folded", "pprof")
                self.assertEqual(info["events"][0]["weight"] if by_weight else info["samples"],
                                 float(row["samples"]))

    def test_gzipped_on_standard_input(self):
        for row in published():
            with self.subTest(row["path"]):
                path = PROFILES / row["path"]
                text = piped(gzip.compress(path.read_bytes(), 1), "info", "--json")
                self.assertEqual(json.loads(text), Recording(path).info)

    def test_every_grouping_and_conversion_keeps_the_total(self):
        for row in {row["format"]: row for row in published()}.values():
            source = Recording(PROFILES / row["path"])
            total = source.info["events"][0]["weight"]
            for by in GROUPINGS:
                with self.subTest(row["path"], by=by):
                    rows = source.json("report", "--by", by)["rows"]
                    self.assertEqual(sum(row["self"] for row in rows), total)
            with self.subTest(row["path"]):
                copy = new_folder() / "copy.perch"
                source.text("export", "--format", "perch", "-o", copy)
                self.assertEqual(Recording(copy).text("export", "--format", "folded"),
                                 source.text("export", "--format", "folded"))

    def test_perf_data_agrees_with_perf_on_threads_and_objects(self):
        published()
        path = shutil.copy(PROFILES / "perf-data/perf.data.armv7.perf_3.14-3.8", "perf.data")
        text = perf("script", "-i", path, "-F", "comm,tid,period,ip,dso", text=True,
                    stderr=subprocess.DEVNULL)
        rows = re.findall(r"(?m)^ *(.+?) +(\d+) +(\d+) +\w+ \((.*)\)$", text)
        self.assertEqual(len(rows), 700)
        # perf takes a thread that has lost its id in dying for the idle task.
        self.assertEqual(
            [(sample.tid and sample.comm, sample.weight, sample.user and sample.user[0]["object"])
             for sample in Recording(path).samples],
            [(int(tid) and comm, int(period), [] if re.search(r"kallsyms|\.ko$", dso) else dso)
             for comm, tid, period, dso in rows])


class FoldedTest(PerchTest):
    def write(self, name, text):
        Path(name).write_text(text, encoding="utf-8")
        return Recording(name)

    def test_export_then_import_keeps_stacks_and_weights(self):
        self.assertIn(";main;fifty", folded_text())
        self.assertEqual(piped(folded_text().encode(), "export", "--format", "folded"),
                         folded_text())

    def test_fractions_merge_and_compare_with_whole_counts(self):
        whole = self.write("whole", "main;f 3\nmain;g 1\n")
        self.write("parts", "main;f 0.25\nmain;h 1.5\n")
        self.assertEqual(whole.text("export", "--format", "folded", "-i", "parts"),
                         "main;f 3.25\nmain;g 1\nmain;h 1.5\n")
        report = whole.json("report", "-i", "parts")
        self.assertEqual((report["unit"], report["total"]), ("count", 5.75))
        result = perch("diff", "--json", "whole", "-", text=Path("parts").read_text())
        rows = json.loads(succeeded(result).stdout)["rows"]
        self.assertEqual({row["name"]: (row["before"], row["after"]) for row in rows},
                         {"f": (3, 0.25), "g": (1, 0), "h": (0, 1.5)})

    def test_what_the_file_lacks_is_said(self):
        source = self.write("stacks", "main;f 3\n")
        self.assertNotIn("1970", source.text("info") + source.text("report", "--by", "time"))
        self.assertIsNone(source.info["start"])
        for flag, value in (("--since", "1h"), ("--pid", "1")):
            self.assertIn("does not record", perch("report", "-i", "stacks", flag, value).stderr)
        self.assert_error(perch("layout", "-i", "stacks"), 1, "no sample")
        self.assert_error(perch("extract", "--object", "f", "-i", "stacks"), 1, "no sample")

    def test_unknown_content(self):
        self.write("letter", "Dear all,\nhello.\n")
        self.assert_error(perch("report", "-i", "letter"), 1, "letter: it is not a recording")
        os.mkfifo("fifo")
        self.assert_error(perch("report", "-i", "fifo"), 1, "fifo: it is empty")
        self.write("long", "main;" + "f" * 2**20 + " 1\n")
        self.assert_error(perch("report", "-i", "long"), 1, "line 1 is longer than 1 MiB")

    def test_escape_codes_never_reach_the_terminal(self):
        self.write("stacks", f"main;f{ESCAPE} 3\n")
        self.write("script", f"# hostname : h{ESCAPE}\n# cmdline : c{ESCAPE}\n"
                             f"t{ESCAPE} 7 1.5: e{ESCAPE}:\n\t10 f{ESCAPE} (/o{ESCAPE})\n"
                             f"  s{ESCAPE}.c:3\n")
        commands = [["info"], ["info", "--json"], ["report", "--tree"], ["annotate", "title"],
                    ["report", "--event", "none"], ["report", "--comm", "none"], ["layout"],
                    *(["report", "--by", by] for by in GROUPINGS),
                    *(["export", "--format", name] for name in ("folded", "jsonl", "svg"))]
        for source in ("stacks", "script"):
            results = [perch(*command, "-i", source) for command in commands]
            text = "".join(result.stdout + result.stderr
                           for result in [*results, perch("diff", source, source)])
            self.assertIn("title", text)
            self.assertNotRegex(text, r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class PerfTest(PerchTest):
    def setUp(self):
        super().setUp()
        self.program = Path(shutil.copy(build("chain.c"), self.folder))

    def test_times_since_the_boot_are_not_dates(self):
        source = perf_record(self.program, 100)
        self.assertIsNone(source.info["start"])
        for flag in ("--since", "--until"):
            self.assert_error(perch("report", "-i", source.path, flag, "10m"), 1, "has no dates")
        middle = source.samples[len(source.samples) // 2].time
        self.assertEqual(source.export("--since", middle)[0].time, middle)

    def test_unwound_stacks_are_those_of_perf_script(self):
        event = "cpu-clock" if machine.privileged() else "cpu-clock:u"
        ours = perf_record("--call-graph", "dwarf", build("split.c"), 300, event=event).samples
        Path("text").write_bytes(perf("script", "--no-inline", "--ns"))
        theirs = Recording("text").samples

        def key(sample):
            return sample.time, sample.tid, sample.comm, sample.weight, len(sample.kernel)

        self.assertEqual(list(map(key, ours)), list(map(key, theirs)))
        compared = 0
        for our, their in zip(ours, theirs):
            # perf can stop in the vDSO, or short of _start.
            if "main" in their.chain:
                self.assertEqual(our.chain[1:-1], their.chain[1 - len(our.chain):-1])
                # By address, since it calls a PLT stub after the function before that.
                self.assertEqual(our.user[-1]["address"], their.user[-1]["address"])
                self.assertEqual(our.chain[0], "_start")
                compared += 1
        self.assertGreater(compared, 300)

    def test_pipe_and_compression(self):
        options = ["--call-graph", "dwarf", self.program, 100]
        data = perf("record", "-q", "-e", "cpu-clock:u", "-o", "-", *options)
        self.assertIn(";main;outer;inner", piped(data, "export", "--format", "folded"))
        self.assertIn(";main;outer;inner",
                      perf_record("-z", *options).text("export", "--format", "folded"))

    def test_frame_pointers_lines_and_several_events(self):
        program = build("chain.c", "-fno-omit-frame-pointer")
        source = perf_record("-g", program, 100, event="{cpu-clock,page-faults}:u")
        theirs = Counter(perf("script", "-F", "event", text=True).split())
        self.assertEqual({event["name"] + ":": event["samples"] for event in source.info["events"]},
                         theirs)
        self.assertIn("outer", functions(source, "--event", "cpu-clock"))
        lines = source.json("annotate", "main")["lines"]
        self.assertEqual(max(lines, key=lambda line: line["total"])["line"],
                         line_of("chain.c", "    outer("))

    def test_a_sample_with_several_values_counts_once(self):
        source = perf_record(self.program, 100, event="{cpu-clock,task-clock}:Su")
        records = re.search(r"SAMPLE events: +(\d+)", perf("report", "--stats", text=True))
        self.assertEqual(source.info["samples"], int(records[1]))
        self.assertGreater(source.json("report", "--event", "task-clock")["samples"], 0)
        source.text("export", "-o", "two_columns.pprof")
        copy = Recording("two_columns.pprof").info
        self.assertEqual([event["samples"] for event in copy["events"]], [copy["samples"]] * 2)

    def test_an_export_does_not_destroy_its_file(self):
        source = perf_record(self.program, 20)
        data = Path("perf.data").read_bytes()
        source.text("export", "--format", "folded", "-o", "perf.data")
        self.assertEqual(Path("perf.data.1").read_bytes(), data)

    def test_merges_with_a_recording(self):
        theirs, ours = perf_record(self.program, 100), record("--", self.program, 100)
        self.assertEqual(ours.json("report", "-i", theirs.path)["total"],
                         ours.json("report")["total"] + theirs.json("report")["total"])

    def assert_found_only_under_sysroot(self, source, in_place):
        self.assertIn("inner", functions(source))
        moved = self.folder / "root" / self.program.relative_to("/")
        moved.parent.mkdir(parents=True)
        shutil.copy(self.program, moved)
        if not in_place:
            self.program.unlink()
        self.program.write_bytes(build("split.c").read_bytes())
        report = source.json("report", "--object", self.program)
        self.assertEqual([row["name"] for row in report["rows"]
                          if row.get("object") == str(self.program)
                          and not row["name"].startswith("chain+0x")], [])
        self.assertRegex(" ".join(report["notes"]), "no names for chain")
        self.assertIn("inner", functions(source, "--sysroot", "root"))

    def test_another_build_gives_no_names(self):
        source = perf_record(self.program, 100)
        self.assert_found_only_under_sysroot(source, in_place=False)
        cached = succeeded(run("env", f"HOME={self.folder}", perch_path(), "report", "-i",
                               source.path, "--by", "line"))
        self.assertRegex(cached.stdout, r"spin\.h:\d+")

    def test_a_rewritten_file_gives_no_names_without_build_ids(self):
        source = perf_record("--no-buildid", self.program, 100)
        self.assert_found_only_under_sysroot(source, in_place=True)

    def test_generated_code_is_named_by_its_map(self):
        source = perf_record(tool("node"), "--perf-basic-prof", "--no-logfile-per-isolate",
                             "-e", "function hot() { for (let i = 0; i < 2e8; i++); } hot()")
        self.addCleanup(Path(f"/tmp/perf-{source.samples[0].pid}.map").unlink)
        self.assertRegex(source.json("report")["rows"][0]["name"], r"\bhot\b")
