"""how long one sample stops a thread that has 4 KB of live stack

A loop reads the TSC and notes each gap that follows another by one sampling period,
at 9,973 Hz. A run's figure is its median gap. The profilers take turns for 15 rounds.
A virtual machine's interrupts vary from one second to the next, so the figures shown
are those of the round in which the ratio of Perch to perf -g is the median.
"""
from bench.lab import BenchmarkError, Lab
from bench.profilers import Perch, Perf, Profiler
from bench.table import Row, Target

RATE_HZ = 9973
REPEATS = 15
SECONDS = 0.4


def run(lab: Lab) -> list[Row]:
    program = lab.build("gaps")
    seconds = SECONDS * lab.scale

    def pause_us(profiler: Profiler) -> float:
        output = lab.run(*profiler.record(RATE_HZ), "--", program, RATE_HZ, seconds).output
        (lab.folder / profiler.file).unlink()
        gaps, median_ns = map(float, output.split())
        if gaps < RATE_HZ * seconds / 4:
            raise BenchmarkError(f"only {gaps:.0f} gaps under {profiler.name} look like samples; "
                                 "the machine may be too busy")
        return median_ns / 1000

    profilers: list[Profiler] = [Perch(lab), Perf(lab, "fp"), Perf(lab, "dwarf")]
    rounds = [[pause_us(profiler) for profiler in profilers] for _ in range(REPEATS)]
    perch, plain, dwarf = sorted(rounds, key=lambda pauses: pauses[0] / pauses[1])[REPEATS // 2]
    return [
        Row("pause, µs", perch, profilers[1].name, plain, Target("≤", 1.15, of_ratio=True)),
        Row("pause, µs", perch, profilers[2].name, dwarf),
    ]
