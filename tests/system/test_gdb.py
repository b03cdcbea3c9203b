"""On a program stopped under gdb, Perch and gdb give the same return addresses."""
import json
import os
import signal
from pathlib import Path

from harness import PerchTest, each_engine, run, succeeded
from programs import build, tool

FREEZE = Path(__file__).resolve().with_name("gdb_freeze.py")
SETTINGS = ["set debuginfod enabled off", "set backtrace past-main", "set backtrace past-entry",
            "set breakpoint pending on", "set disable-randomization off",
            "set inferior-tty /dev/null", "handle SIGILL nostop noprint pass"]

PYTHON_SCRIPT = """
import json, os, re
def encode(_):
    return re.sub("x", lambda _: str(sorted([1], key=lambda _: os.getppid())), "x")
json.dumps([{"key": [object()]}], default=encode)
"""
SQL = "SELECT (SELECT max(hex(randomblob(n))) FROM (SELECT 4 AS n UNION SELECT 5))"


def elf_address(pid, address):
    """The file mapped at a runtime address, and the address as that file has it."""
    mappings = []
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
        mappings.append((range(start, end), line.split(maxsplit=5)[-1]))
    (path,) = [path for span, path in mappings if address in span]
    with open(path, "rb") as file:
        relocatable = file.read(17)[16] == 3  # ET_DYN, whose first segment has address 0
    base = min(span.start for span, other in mappings if other == path)
    return path, hex(address - base if relocatable else address)


class GdbTest(PerchTest):
    def compare(self, command, function, steps=0, *, depth):
        """Stops `command` that many instructions into `function`, at least `depth` frames deep."""
        script = [*SETTINGS, f"break {function}", "run", f"stepi {steps}", f"source {FREEZE}"]
        succeeded(run(tool("gdb"), "-nx", "-batch", *(f"-ex={line}" for line in script),
                      "--args", *command))
        stopped = json.loads(Path("backtrace.json").read_text())
        try:
            expected = [elf_address(stopped["pid"], address) for address in stopped["addresses"]]
            samples = self.record("-p", stopped["pid"], "-d", "200ms").samples
        finally:
            os.kill(stopped["pid"], signal.SIGKILL)

        self.assertGreaterEqual(len(expected), depth)
        self.assertGreater(len(samples), 10)
        if self.engine == "perf":  # which may take a few samples to learn how much to copy
            samples = samples[len(samples) // 2:]
        for sample in samples:
            self.assertEqual([(frame["object"], hex(int(frame["address"], 16)))
                              for frame in sample.user], expected)
            self.assertFalse(sample.truncated)

    @each_engine
    def test_recursion(self):
        self.compare([build("recursion.c"), 40, 1], "bottom", depth=45)

    @each_engine
    def test_signal_handler(self):
        self.compare([build("signal_handler.c"), "same-stack"], "in_handler", depth=8)

    @each_engine
    def test_prologue_and_epilogue(self):
        for steps in (0, 3, 9, 12):
            with self.subTest(steps=steps):
                self.compare([build("thin_calls.c")], "*saves_registers", steps, depth=6)

    @each_engine
    def test_python(self):
        self.compare([tool("python3"), "-c", PYTHON_SCRIPT], "getppid", depth=25)

    @each_engine
    def test_sqlite(self):
        self.compare([tool("sqlite3"), ":memory:", SQL], "sqlite3_randomness", 3, depth=8)
