"""false alarms on identical work, and finding a function that does 10% more

A program does a fixed amount of four kinds of work, for about 3 s. Each of 20 pairs records
it at two different rates. Then 5 pairs, at 9,973 and 7,919 Hz, give `hash` 10% more to do.
"""
import json
from collections import Counter

from bench.lab import Lab
from bench.table import Row, Target

FILES = ("before.perch", "after.perch")
ROUNDS = 1500
PAIRS = 20
PLANTED_PAIRS = 5
RATES_HZ = [(997, 4999), (9973, 499), (1999, 997), (4999, 9973), (97, 9973)]


def run(lab: Lab) -> list[Row]:
    program = lab.build("pipeline")

    def compare(*flags: str) -> list[str]:
        output = lab.run(lab.perch, "diff", "--json", "--no-inline", *flags, *FILES).output
        return [row["name"] for row in json.loads(output)["rows"] if row["significant"]]

    def significant(rates_hz: tuple[int, int], percent: int) -> list[str]:
        for file, rate_hz, more in zip(FILES, rates_hz, (0, percent)):
            (lab.folder / file).unlink(missing_ok=True)
            lab.run(lab.perch, "record", "-o", file, "-F", rate_hz, "--",
                    program, int(ROUNDS * lab.scale), more)
        return compare()

    alarms = [significant(RATES_HZ[pair % len(RATES_HZ)], 0) for pair in range(PAIRS)]
    worst = max(Counter(name for names in alarms for name in names).values(), default=0)
    found = found_in_shares = 0
    for _ in range(PLANTED_PAIRS):
        found += "hash" in significant((9973, 7919), 10)
        found_in_shares += "hash" in compare("--normalize")
    return [
        Row(f"most alarms for one function, of {PAIRS}", worst, target=Target("≤", 1)),
        Row(f"pairs with any alarm, of {PAIRS}", sum(map(bool, alarms))),
        Row("of those, with one outside the kernel",
            sum(not all(name.endswith("_[k]") for name in names) for names in alarms)),
        Row(f"slowdowns found, of {PLANTED_PAIRS}", found, target=Target("≥", PLANTED_PAIRS - 1)),
        Row(f"with --normalize, of {PLANTED_PAIRS}", found_in_shares),
    ]
