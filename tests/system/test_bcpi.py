"""perch extract and bcpiquery, checked against nm and the samples themselves."""
import functools
import json
import os
import shutil
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path

from harness import PERCH, PerchTest, perch, perch_path, record, run, succeeded
from programs import build, new_folder, run_tool

EVENTS = ("-e", "cpu", "-e", "page-faults,sample_rate=1,label=dc-misses")


@functools.cache
def split():
    return record(*EVENTS, "--", build("split.c"), 300)


def bcpiquery(*args, prefix=()):
    link = new_folder() / "bcpiquery"
    link.symlink_to(perch_path())
    return run(*prefix, link, *args)


def parse(text):
    """The counts by label, and the callers, of each address."""
    rows = {}
    for line in text.splitlines():
        address, *fields = line.removesuffix(",").split(",")
        counts = (field.split("=") for field in fields if "=" in field)
        rows[int(address, 16)] = ({label: int(count) for label, count in counts},
                                  [int(field[7:], 16) for field in fields if "=" not in field])
    return rows


def function_at(binary, address):
    rows = (line.split() for line in run_tool("nm", "-S", "--defined-only", binary).splitlines())
    return next((row[3] for row in rows
                 if len(row) == 4 and 0 <= address - int(row[0], 16) < int(row[1], 16)), None)


def leaves(recording, event, path):
    frames = (sample.frames[-1] for sample in recording.export("--no-inline", "--event", event))
    return Counter(int(frame["address"], 16) for frame in frames
                   if frame.get("object") == str(path))


class ExtractTest(PerchTest):
    def test_every_event_is_counted_at_its_elf_address(self):
        objects = split().json("report", "--by", "object", "--event", "dc-misses")["rows"]
        loader = next(row["name"] for row in objects if "/ld-" in row["name"])
        for path, event in ((build("split.c"), "cpu"), (loader, "dc-misses")):
            split().text("extract", "--object", Path(path).name)
            text = Path("address_info.csv").read_text()
            self.assertRegex(text, r"\A([0-9a-f]+,([\w-]+=\d+,)+\n)+\Z")
            counts = {at: row[0][event] for at, row in parse(text).items() if event in row[0]}
            self.assertEqual(counts, leaves(split(), event, path))

    def test_callers_and_addresses_agree_with_nm(self):
        binary = build("split.c")
        rows = parse(split().text("extract", "--object", os.path.relpath(binary), "-g", "-o", "-"))
        callers = {function_at(binary, at): [function_at(binary, caller) for caller in row[1]]
                   for at, row in rows.items()}
        self.assertEqual([callers[name] for name in ("fifty", "thirty", "twenty")],
                         [["main"], ["lesser_half"], ["lesser_half"]])
        document = split().json("extract", "--object", binary)
        self.assertEqual([int(row["address"], 16) for row in document["rows"]], list(rows))

    def test_builds_at_one_path_are_not_mixed(self):
        recordings = []
        for flags in ((), ("-no-pie",)):
            Path("app").unlink(missing_ok=True)
            shutil.copy(build("split.c", *flags), "app")
            recordings.append(record("--", self.folder / "app", 100))
        command = ("extract", "-i", recordings[0].path, "-i", recordings[1].path, "-o", "-",
                   "--object", self.folder / "app")
        old, new = (set(leaves(recording, "cpu", self.folder / "app")) for recording in recordings)

        result = succeeded(perch(*command))
        self.assertEqual(set(parse(result.stdout)), new)
        self.assertIn("the one that is there now", result.stderr)
        Path("app").unlink()
        self.assert_error(perch(*command), 1, "2 builds of .*app ran")
        build_id = run_tool("readelf", "-n", build("split.c")).split("Build ID: ")[1][:8]
        self.assertEqual(set(parse(succeeded(perch(*command, "--build-id", build_id)).stdout)), old)

    def test_kernel_addresses_are_those_of_kallsyms(self):
        symbols = [line.split()[:3] for line in Path("/proc/kallsyms").read_text().splitlines()]
        base = next((address for address, _, name in symbols if name == "_text"), "0")
        if not split().info["kernel"] or not int(base, 16):
            self.skipTest("the kernel cannot be sampled, or its addresses are hidden")
        recording = record("--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=30")
        row = recording.json("extract", "--object", "[kernel]", "--base", base)["rows"][0]
        start = max(int(at, 16) for at, _, _ in symbols if int(at, 16) <= int(row["address"], 16))
        self.assertIn(row["name"].removesuffix("_[k]"),
                      [name.split(".")[0] for at, _, name in symbols if int(at, 16) == start])

    def test_a_label_cannot_break_the_format(self):
        recording = record("-e", 'cpu,label==a"b', "--", build("split.c"), 100)
        self.assertRegex(recording.text("extract", "--object", "split", "-o", "-"),
                         r"^\w+,_a_b=\d+,\n")

    def test_errors(self):
        for args, status, cause in [
            ([], 2, "needs one --object"),
            (["--object", "absent"], 1, "no sample is in an ELF file that fits 'absent'"),
            (["--object", "/"], 1, "objects fit '/'"),
            (["--object", "split", "--base", "xyz"], 2, "not an address"),
        ]:
            with self.subTest(cause):
                self.assert_error(perch("extract", "-i", split().path, *args), status, cause)
        self.assertEqual(os.listdir(), [])
        self.assert_fits_terminal(succeeded(perch("extract", "--help")).stdout)


class BcpiqueryTest(PerchTest):
    def rows(self, command, *args, **options):
        result = succeeded(bcpiquery(command, "--json", "-f", split().path, *args, **options))
        return json.loads(result.stdout)["rows"]

    def test_the_build_makes_the_link(self):
        self.assertEqual((PERCH.parent / "bcpiquery").resolve(), PERCH)

    def test_extract(self):
        succeeded(bcpiquery("extract", "-f", split().path, "-o", "split", "-g"))
        text = Path("address_info.csv").read_text()
        self.assertEqual(text, split().text("extract", "--object", "split", "-g", "-o", "-"))
        succeeded(bcpiquery("extract", "-f", split().path, "-o", "ld-", "-c", "dc-misses", "-n", 2,
                            "-d", 3, "--output", "two.csv"))
        self.assertRegex(Path("two.csv").read_text(), r"\A(\w+,dc-misses=\d+,\n){2}\Z")

    def test_functions_programs_and_dump(self):
        text = succeeded(bcpiquery("functions", "-f", split().path, "-o", "split", "-n", 3)).stdout
        self.assertRegex(text, r"\A *cpu +dc-misses +Function\n.* fifty\n.* thirty\n.* twenty\n\Z")
        for command in ("functions", "programs", "dump"):
            counts = (Counter(row["samples"]) for row in self.rows(command, "-n", 0))
            self.assertEqual(sum(counts, Counter()),
                             {event["name"]: event["samples"] for event in split().info["events"]})
            self.assert_fits_terminal(succeeded(bcpiquery(command, "-f", split().path)).stdout)
            self.assert_fits_terminal(succeeded(bcpiquery("help", command)).stdout)
        self.assertEqual(self.rows("programs")[0]["name"], str(build("split.c")))

    def test_times_are_utc_and_hosts_are_filtered(self):
        start = datetime.fromisoformat(split().info["start"]).astimezone(timezone.utc)
        early, late = (f"{start + timedelta(minutes=shift):%Y-%m-%d_%H:%M:%S}" for shift in (-5, 5))
        far_east = {"prefix": ("env", "TZ=XXX-9")}
        everything = self.rows("programs")
        self.assertEqual(self.rows("programs", "--begin", early, "--end", late, **far_east),
                         everything)
        self.assertEqual(self.rows("programs", "--begin", late, **far_east), [])
        self.assertEqual(self.rows("programs", "--hostname", os.uname().nodename), everything)
        self.assertEqual(self.rows("programs", "--hostname", "elsewhere"), [])

    def test_the_environment_says_where_symbols_are(self):
        Path("symbols").mkdir()
        run_tool("objcopy", "--only-keep-debug", build("split.c"), "symbols/app.debug")
        run_tool("objcopy", "--strip-all", "--add-gnu-debuglink=symbols/app.debug",
                 build("split.c"), "app")
        recording = record("--", self.folder / "app", 100)

        def hottest(*variables):
            result = bcpiquery("functions", "-f", recording.path, prefix=("env", *variables))
            return succeeded(result).stdout.splitlines()[1].split()[-1]

        self.assertRegex(hottest(), r"app\+0x")
        self.assertEqual(hottest("BCPI_SYMROOT=symbols"), "fifty")
        self.assertEqual(hottest("BCPI_SYMPATH=symbols"), "fifty")
        Path(f"root{self.folder}").mkdir(parents=True)
        shutil.copy(build("split.c"), f"root{self.folder}/app")
        self.assertEqual(hottest("BCPI_SYSROOT=root"), "fifty")

    def test_check_and_errors(self):
        self.assertIn(": ok\n", succeeded(bcpiquery("check", "-f", split().path)).stdout)
        Path("cut.perch").write_bytes(split().path.read_bytes()[:6000])
        self.assert_error(bcpiquery("check", "-f", "cut.perch"), 1, "cut.perch")
        self.assert_error(bcpiquery("check", "-p", self.folder), 1, "not a store")
        Path("perch").mkdir()
        self.assert_error(bcpiquery("check", "-p", self.folder), 1, "/perch is a directory")
        self.assert_error(bcpiquery("dump", "--begin", "10m"), 2, "not a time")
        self.assert_error(bcpiquery("frobnicate"), 2, "unknown command")
