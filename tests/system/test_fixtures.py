"""What each version of the format wrote still opens, whole. The fixtures are never regenerated.

They are of tests/programs/split.c, which spends 50, 30 and 20% of its time in three functions.
"""
import shutil
from pathlib import Path

from fleet import FleetCase, push, start_servers
from harness import PerchTest, Recording, succeeded
from programs import REPOSITORY

FIXTURES = REPOSITORY / "tests/fixtures"


def totals(recording, *flags):
    rows = recording.json("report", *flags)["rows"]
    return {row["name"]: row["total"] for row in rows}


class FormatOneTest(PerchTest):
    def test_recording(self):
        recording = Recording(FIXTURES / "format-1.perch")
        self.assertEqual([tuple(event.values())[:4] for event in recording.info["events"]],
                         [("cpu", "nanoseconds", 150, 300_000_000),
                          ("page-faults", "count", 5, 50)])
        self.assertEqual([totals(recording)[name] for name in ("fifty", "thirty", "twenty")],
                         [150_000_000, 90_000_000, 60_000_000])

        sample = recording.samples[19]
        self.assertEqual((sample.time, sample.pid, sample.comm, sample.stack[-2:]),
                         ("1798183889102762800", 15605, "split", ["main", "fifty"]))

    def test_store_at_every_age(self):
        store = Recording(shutil.copytree(FIXTURES / "store-1", "store"))
        for removed in ("nothing", "samples", "minutes"):
            for file in Path("store").glob(f"00000001-00000001.{removed}.*"):
                file.unlink()
            with self.subTest(removed=removed):
                found = totals(store, "--label", "region=eu", "--host", "example")
                self.assertEqual(store.json("info")["events"][0]["weight"], 1_005_746_901)
                self.assertAlmostEqual(found["fifty"] / 1_005_746_901, 0.497, delta=0.001)


class SchemaOneTest(FleetCase):
    def test_database(self):
        (server,) = start_servers(type(self))
        server.sql("CREATE DATABASE perch")
        for statement in (FIXTURES / "fleet-1.sql").read_text().split(";\n")[:-1]:
            server.sql(statement, "perch")

        address, store = server.address("perch"), FIXTURES / "store-1"
        for flags in ((), ("--label", "region=eu"), ("--since", "2026-12-25T07:34:11Z")):
            self.assert_holds(address, store, flags=flags)
        # Or an upgraded host would send its history a second time.
        self.assertIn("sent 0 samples; 200 were there", succeeded(push(store, address)).stderr)
