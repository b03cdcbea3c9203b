"""perch diff. The program's times are CPU times, so a busy machine does not change them."""
import functools
import json
from datetime import datetime, timezone
from pathlib import Path

from harness import PerchTest, perch, record, succeeded
from programs import build

# Without the kernel, whose share follows the rate of sampling and the load on the machine.
OWN_CODE = ("--no-inline", "--object", "phases")


@functools.cache
def recorded(*milliseconds, rate=9973, flags=()):
    return record("--", build("phases.c", *flags), *milliseconds, rate=rate)


def steady(parse_ms, **options):
    """A hundred short rounds: ten long ones would look unsteady among the slices of time."""
    return recorded(*(parse_ms, 2, 2) * 10, **options)


def before():
    return steady(10).path


def after():
    return steady(11).path


def diff(*args):
    return json.loads(succeeded(perch("diff", "--json", *args)).stdout)


def significant(document):
    return [row["name"] for row in document["rows"] if row["significant"]]


class DiffTest(PerchTest):
    def test_a_planted_slowdown_is_found(self):
        document = diff(before(), after(), *OWN_CODE)
        self.assertEqual(significant(document), ["parse"])
        self.assertIs(document["failed"], False)
        row = document["rows"][0]
        self.assertAlmostEqual(row["after"] / row["before"], 1.1, delta=0.04)
        report = steady(10).json("report", *OWN_CODE)
        self.assertEqual(row["before"], report["rows"][0]["self"])

        text = succeeded(perch("diff", before(), after(), "--no-inline")).stdout
        self.assert_fits_terminal(text)
        self.assertRegex(text, r"Significant\n.* \+\d+\.\d% .* parse +\++\n")

    def test_identical_work_at_other_rates_is_no_change(self):
        for rate in (97, 997):
            other = steady(10, rate=rate).path
            self.assertEqual(significant(diff(before(), other, *OWN_CODE)), [])
            self.assertEqual(significant(diff(other, before(), *OWN_CODE)), [])

    def test_fail_over(self):
        result = perch("diff", before(), after(), "--fail-over", "3%", "--json", *OWN_CODE)
        self.assertEqual(result.returncode, 3)
        self.assertIs(json.loads(result.stdout)["failed"], True)
        self.assertRegex(result.stderr, r"parse grew by .* the limit is 3%")
        succeeded(perch("diff", before(), after(), "--fail-over", "15%"))
        succeeded(perch("diff", after(), before(), "--fail-over", "3%"))

        few = steady(10, rate=97).path
        result = perch("diff", few, few, "--fail-over", "5%")
        self.assertEqual(result.returncode, 1)
        self.assertIn("too few samples", result.stderr)

    def test_normalize_compares_shares(self):
        shorter = recorded(25, 5, 5, rate=1999).path
        self.assertEqual(len(significant(diff(shorter, before(), *OWN_CODE))), 3)
        self.assertEqual(significant(diff(shorter, before(), "--normalize", *OWN_CODE)), [])

    def test_a_baseline_is_scaled_to_the_other_window(self):
        recording = recorded(20, 10, 0, 20, 10, 30)
        seconds = [float(line) for line in recording.result.stdout.split()]
        start, middle, end = (datetime.fromtimestamp(time, timezone.utc).isoformat()
                              for time in seconds)
        flags = ("-i", recording.path, "--baseline", f"{start}..{middle}", "--until", end,
                 *OWN_CODE)
        document = diff(*flags, "--since", middle)
        scale = (seconds[2] - seconds[1]) / (seconds[1] - seconds[0])
        self.assertAlmostEqual(document["scale"], scale, delta=0.05 * scale)
        rows = {row["name"]: row for row in document["rows"]}
        self.assertAlmostEqual(rows["parse"]["before"] / scale, 200e6, delta=40e6)
        self.assertTrue(rows["store"]["significant"])
        self.assertEqual(diff(*flags), document)

    def test_unnamed_code_of_two_builds_is_one_row(self):
        old, new = (recorded(10, 5, 5, flags=("-s", level)).path for level in ("-O1", "-O2"))
        document = diff(old, new, *OWN_CODE)
        self.assertEqual([row["name"] for row in document["rows"] if "+0x" in row["name"]],
                         ["phases+0x*"])
        self.assertIn("phases was rebuilt", succeeded(perch("diff", old, new)).stdout)
        self.assertGreaterEqual(len(diff(old, old, *OWN_CODE)["rows"]), 3)

    def test_folded_weights_are_not_taken_for_samples(self):
        def write(name, hot, step):
            counts = {"hot": hot, "warm": 300, "cool": 100} | {f"rare{i}": 1 for i in range(9)}
            Path(name).write_text("".join(f"main;{function} {count * step}\n"
                                          for function, count in counts.items()))
            return name

        for step in (1, 1_003_009):
            with self.subTest(step):
                first = write("first", 600, step)
                self.assertEqual(significant(diff(first, write("alike", 640, step))), [])
                (row, *_) = diff(first, write("slower", 900, step))["rows"]
                self.assertEqual((row["name"], row["significant"], row["after"],
                                  row["after_samples"]), ("hot", True, 900 * step, 900))
                text = succeeded(perch("diff", first, "alike")).stdout
                self.assertEqual("look like weights" in text, step > 1)
                self.assertEqual(diff(first, "alike")["assumed_sample_weight"],
                                 dict.fromkeys(["before", "after"], step if step > 1 else None))

    def test_processes_are_matched_by_name(self):
        rows = diff(before(), after(), "--by", "process", "--comm", "phases")["rows"]
        self.assertEqual([row["name"] for row in rows], ["phases"])

    def test_an_event_with_modifiers_matches_in_either_order(self):
        plain, user, kernel = (record("-e", f"cpu,label={label}", "-e", "page-faults", "--",
                                      build("phases.c"), 20, 2, 2).path
                               for label in ("cycles", "cycles:u", "cycles:k"))
        for pair in ((plain, user), (user, plain), (user, kernel)):
            with self.subTest(pair):
                self.assertRegex(diff(*pair, "--event", "cycles")["event"], "^cycles")
        self.assert_error(perch("diff", user, plain, "--event", "cycles:u"), 1, "no event")

        plain, user, kernel = (record("-e", f"page-faults,sample_rate=1,label={label}", "--",
                                      build("phases.c"), 1, 1, 1).path
                               for label in ("misses", "misses:u", "misses:k"))
        for pair in ((plain, user), (user, plain)):
            self.assertRegex(diff(*pair)["event"], "^misses")
        self.assert_error(perch("diff", user, kernel), 1, "no event 'misses:u'")

    def test_errors(self):
        faults = record("-e", "page-faults,sample_rate=1", "--", "true").path
        for args, status, cause in [
            ([before()], 2, "two things"),
            ([before(), after(), "--baseline", "2h..1h"], 2, "two windows"),
            (["--baseline", "2h"], 2, "not SINCE..UNTIL"),
            (["--baseline", "1h..2h"], 2, "does not end after"),
            ([before(), after(), "--fail-over", "0.05"], 2, "not a percentage"),
            ([before(), after(), "--by", "time"], 2, "no times in common"),
            ([before(), "absent.perch"], 1, "after: .*absent.perch"),
            ([before(), faults], 1, "after: .*no event 'cpu'"),
            ([before(), after(), "--comm", "none"], 1, "before: too few samples"),
        ]:
            with self.subTest(cause):
                self.assert_error(perch("diff", *args), status, cause)
        self.assert_fits_terminal(succeeded(perch("diff", "--help")).stdout)
