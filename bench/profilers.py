"""The profilers under comparison, behind one interface."""
import json
import re
from collections import Counter
from typing import Protocol

from bench.lab import BenchmarkError, Lab, Word


class Profiler(Protocol):
    name: str
    file: str  # what it records to, in the lab's folder

    def record(self, rate_hz: int) -> list[Word]:
        """A command that lacks only its target: `-- CMD` or `-p PID`."""

    def report(self) -> list[Word]:
        """A command that prints where the time went."""

    def ways_to_fold(self) -> list[list[Word]]:
        """Commands that each get the stacks out, with their names."""

    def samples(self) -> int: ...

    def roots(self) -> Counter[str]:
        """How many samples have each function as their outermost frame."""


class Perch:
    name = "perch"
    file = "profile.perch"

    def __init__(self, lab: Lab) -> None:
        self._lab = lab

    def _read(self, *words: Word) -> list[Word]:
        return [self._lab.perch, *words, "-i", self.file]

    def _info(self, key: str) -> int:
        return int(json.loads(self._lab.run(*self._read("info", "--json")).output)[key])

    def record(self, rate_hz: int) -> list[Word]:
        return [self._lab.perch, "record", "-o", self.file, "-F", rate_hz]

    def report(self) -> list[Word]:
        return self._read("report")

    def ways_to_fold(self) -> list[list[Word]]:
        return [self._read("export", "--format", "folded")]

    def samples(self) -> int:
        return self._info("samples")

    def lost(self) -> int:
        return self._info("lost")

    def roots(self) -> Counter[str]:
        roots: Counter[str] = Counter()
        command = self._read("export", "--format", "folded", "--samples", "--no-inline")
        for line in self._lab.run(*command).output.splitlines():
            stack, _, count = line.rpartition(" ")
            _thread, _, frames = stack.partition(";")
            roots[frames.partition(";")[0]] += int(count)
        return roots


class Perf:
    """perf always gets --no-inline, without which it can be many times slower."""

    def __init__(self, lab: Lab, call_graph: str) -> None:
        self._lab = lab
        self._call_graph = call_graph
        self.name = "perf -g" if call_graph == "fp" else f"perf {call_graph}"
        self.file = f"perf-{call_graph}.data"

    def _script(self) -> list[Word]:
        return ["perf", "script", "-i", self.file, "--no-inline", "-F", "comm,ip,sym"]

    def record(self, rate_hz: int) -> list[Word]:
        # cpu-clock is what Perch samples. The cache would be left behind in ~/.debug.
        return ["perf", "record", "-o", self.file, "-F", rate_hz, "-e", "cpu-clock",
                "--call-graph", self._call_graph, "--no-buildid-cache"]

    def report(self) -> list[Word]:
        return ["perf", "report", "-i", self.file, "--stdio", "--no-inline"]

    def ways_to_fold(self) -> list[list[Word]]:
        return [self._script(),
                [*self.report(), "--no-children", "--sort", "comm", "-g", "folded,0,caller,count"]]

    def samples(self) -> int:
        stats = self._lab.run("perf", "report", "-i", self.file, "--stats").output
        found = re.search(r"\bSAMPLE events:\s*(\d+)", stats)
        if not found:
            raise BenchmarkError(f"{self.name} took no samples")
        return int(found[1])

    def roots(self) -> Counter[str]:
        # A sample is a paragraph: the thread's name, then "ADDRESS FUNCTION" from the leaf up.
        samples = self._lab.run(*self._script()).output.split("\n\n")
        return Counter(sample.split()[-1] for sample in samples if sample.strip())
