"""how soon input past a limit is refused, and how costs grow on the way to one

Everything runs in 1 GiB of address space. For each limit, the slowest of its refusals is
given, in elapsed time; they are those of tests/system/test_limits.py. Then an input is
made ten times as large in one respect. CPU is the least of 3 runs, start-up included, and
for `record` leaves out the program's own. Memory is the peak resident size.
"""
import gzip
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from bench import oversized
from bench.lab import Lab, Word
from bench.oversized import MEMORY_CAP, Stacks
from bench.table import Row, Target

REPEATS = 3
PROGRAM_MS = 300

Cost = tuple[float, float]  # CPU in ms, and memory in MB


def refusal_rows(lab: Lab) -> list[Row]:
    slowest_s: dict[str, float] = defaultdict(float)
    for refusal in oversized.REFUSALS:
        (lab.folder / "input").write_bytes(refusal.content())
        script = f'"$@" 2>error; [ $? = {refusal.status} ] && grep -Eq "$0" error'
        outcome = lab.run("sh", "-c", script, refusal.cause, *refusal.prefix(), lab.perch,
                          *refusal.arguments)
        slowest_s[refusal.limit] = max(slowest_s[refusal.limit], outcome.wall_s)
    return [Row(f"past {limit}, s", seconds, target=Target("<", 1))
            for limit, seconds in slowest_s.items()]


def cost(lab: Lab, *arguments: Word) -> Cost:
    command: list[Word] = ["time", "-f", "%M", "-o", "peak", *MEMORY_CAP, lab.perch, *arguments]
    cpu_s = min(lab.run(*command).cpu_s for _ in range(REPEATS))
    return 1000 * cpu_s, int((lab.folder / "peak").read_text()) / 1000


def reading(lab: Lab, content: bytes) -> Cost:
    (lab.folder / "input").write_bytes(content)
    return cost(lab, "report", "--tree", "-i", "input")


def recording(lab: Lab, frames: int = 10, size: int = 400, rate: int = 250,
              events: int = 1) -> Cost:
    cpu_ms, memory_mb = cost(lab, "record", "-F", rate,
                             *(f"-ecpu,label=e{i}" for i in range(events)),
                             "--", "./deep_stack", frames, size, PROGRAM_MS)
    return cpu_ms - PROGRAM_MS, memory_mb


def deep(frames: int) -> Stacks:
    return [[f"root{i}", *oversized.chain(frames - 1)] for i in range(100)]


def many(count: int) -> Stacks:
    return [["main", *(f"f{digit}" for digit in f"{i:06}")] for i in range(count)]


def growth_rows(name: str, usual: int, measure: Callable[[int], Cost]) -> list[Row]:
    linear = Target("≤", 10, of_ratio=True)
    before, after = measure(usual), measure(10 * usual)
    return [Row(f"{10 * usual:,} {name}: CPU, ms", after[0], f"{usual:,}", before[0], linear),
            Row("  memory, MB", after[1], "", before[1], linear)]


def run(lab: Lab) -> list[Row]:
    def read(write: Callable[[Stacks], bytes], make: Callable[[int], Stacks], size: int) -> Cost:
        return reading(lab, write(make(size)))

    lab.build("deep_stack")
    megabyte = gzip.compress(oversized.folded(many(10**6 // 25)))
    cases: list[tuple[str, int, Callable[[int], Cost]]] = [
        ("frames, sampled", 400, lambda count: recording(lab, frames=count, size=16)),
        ("KB of stack, sampled", 100, lambda kb: recording(lab, size=kb * 100)),
        ("events, sampled", 1, lambda count: recording(lab, events=count)),
        ("Hz", 1000, lambda hz: recording(lab, rate=hz)),
        ("KB a line", 100, partial(read, oversized.folded,
                                   lambda kb: [[f"{i:x>{kb * 1000}}"] for i in range(20)])),
        ("MB unpacked", 5, lambda mb: reading(lab, megabyte * mb)),
        ("levels of JSON", 25, lambda levels: reading(lab, oversized.nested_json(levels, 10**4))),
    ]
    for name, write in oversized.FORMATS.items():
        cases.append((f"frames, {name}", 400, partial(read, write, deep)))
        cases.append((f"stacks, {name}", 20000, partial(read, write, many)))
    return refusal_rows(lab) + [row for case in cases for row in growth_rows(*case)]
