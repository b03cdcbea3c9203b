"""what `perch layout --patch` gains on examples/flows

The example is recorded, patched and rebuilt. Beside it run the original, and two orders
written by hand with all that a packet needs in the first cache line. A figure is the
median over 9 rounds of the ratio of CPU times, as the programs take turns.
"""
import re
import shutil
import statistics

from bench.lab import REPOSITORY, BenchmarkError, Lab
from bench.table import Row, Target

ROUNDS = 9
MILLIONS_OF_PACKETS = 10

LOOKUP = ["next", "source", "source_port"]
ACCOUNTING = ["packets", "bytes", "last_seen_us", "tcp_flags"]
# Filling the holes makes it 384 bytes, so that every flow starts on a line.
FILLERS = ["vlan", "retransmissions"]
# The declarations that go to the front, each by its first name.
BY_HAND = {"hot_first": LOOKUP + ACCOUNTING, "hot_first_and_tight": LOOKUP + ACCOUNTING + FILLERS}


def reordered(header: str, names: list[str]) -> str:
    front = ""
    for name in names:
        (line,) = re.findall(rf"^    [\w ]+ \*?{name}[,;].*\n", header, re.MULTILINE)
        header = header.replace(line, "")
        front += line
    return header.replace("struct flow {\n", f"struct flow {{\n{front}")


def run(lab: Lab) -> list[Row]:
    shutil.copytree(REPOSITORY / "examples/flows", lab.folder, dirs_exist_ok=True)
    header = lab.folder / "flow.h"
    original = header.read_text()
    packets = MILLIONS_OF_PACKETS * lab.scale

    def build(name: str) -> None:
        lab.run("cc", "-O2", "-g", "-o", name, "flows.c")

    build("original")
    lab.run(lab.perch, "record", "--", "./original", packets)
    (lab.folder / "advice.diff").write_text(lab.run(lab.perch, "layout", "--patch").output)
    lab.run("patch", "-p1", "-i", "advice.diff")
    build("advised")
    for name, names in BY_HAND.items():
        header.write_text(reordered(original, names))
        build(name)

    rounds = [{name: lab.run(f"./{name}", packets) for name in ("original", "advised", *BY_HAND)}
              for _ in range(ROUNDS)]
    if len({outcome.output for each in rounds for outcome in each.values()}) != 1:
        raise BenchmarkError("the builds do not compute the same result")

    def ratio(name: str, other: str) -> float:
        return statistics.median(each[name].cpu_s / each[other].cpu_s for each in rounds)

    return [
        Row("original, CPU s", statistics.median(each["original"].cpu_s for each in rounds)),
        Row("original ÷ advised", ratio("original", "advised"), target=Target("≥", 1.3)),
        Row("advised ÷ best by hand", max(ratio("advised", name) for name in BY_HAND),
            target=Target("≤", 1.05)),
    ]
