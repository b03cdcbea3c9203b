"""from start to folded stacks, on Debian's python3 for 6 s at 4,999 Hz

CPU is the user and system time of the profiler's processes, start-up included, without
the workload's. Perch runs `record` and `export --format folded`. perf runs `record` and
the cheaper of `script` and `report -g folded`, with --no-inline; collapsing the output
of `script` is not charged. A stack is whole if its root is _start, or one of libc's two
frames under that, where perf stops in some environments. Medians of 3 runs.
"""
import statistics
from pathlib import Path
from typing import NamedTuple

from bench.lab import REPOSITORY, Lab
from bench.profilers import Perch, Perf, Profiler
from bench.table import Row, Target

RATE_HZ = 4999
REPEATS = 3
SECONDS = 6.0
WHOLE_ROOTS = ("_start", "__libc_start_main", "__libc_start_call_main")


class Figures(NamedTuple):
    cpu_ms: float
    recording_cpu_ms: float
    file_kb: float
    whole_percent: float
    samples: float


def measure(lab: Lab, profiler: Profiler, account: Path) -> Figures:
    workload = ["/usr/bin/python3", str(REPOSITORY / "scripts/workload.py"),
                str(SECONDS * lab.scale)]
    both = lab.run(*profiler.record(RATE_HZ), "--", account, *workload)
    recording_s = both.cpu_s - float(both.output)
    folding_s = min(lab.run(*command).cpu_s for command in profiler.ways_to_fold())
    roots = profiler.roots()
    whole = sum(count for root, count in roots.items() if root.partition("@")[0] in WHOLE_ROOTS)
    file = lab.folder / profiler.file
    size = file.stat().st_size
    file.unlink()
    return Figures(1000 * (recording_s + folding_s), 1000 * recording_s, size / 1000,
                   100 * whole / max(roots.total(), 1), roots.total())


def medians(runs: tuple[Figures, ...]) -> Figures:
    return Figures(*(statistics.median(values) for values in zip(*runs)))


def run(lab: Lab) -> list[Row]:
    account = lab.build("account")
    profilers: list[Profiler] = [Perch(lab), Perf(lab, "fp"), Perf(lab, "dwarf")]
    rounds = [[measure(lab, profiler, account) for profiler in profilers] for _ in range(REPEATS)]
    perch, plain, dwarf = map(medians, zip(*rounds))

    def beside_both(name: str, field: str, targets: tuple[Target | None, ...]) -> list[Row]:
        return [Row(name, getattr(perch, field), profiler.name, getattr(peer, field), target)
                for profiler, peer, target in zip(profilers[1:], (plain, dwarf), targets)]

    return [
        *beside_both("CPU, ms", "cpu_ms",
                     (Target("<", 1, of_ratio=True), Target("≤", 0.1, of_ratio=True))),
        *beside_both("  of that, recording", "recording_cpu_ms", (None, None)),
        *beside_both("file, kB", "file_kb", (Target("≤", 0.25, of_ratio=True), None)),
        *beside_both("whole stacks, %", "whole_percent", (Target("≥", 99.5), None)),
        *beside_both("samples", "samples", (None, None)),
    ]
