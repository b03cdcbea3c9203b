"""Reading snapshots, and starting the programs that they are taken of."""
import json
import os
import platform
import re
import struct
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import machine
from harness import PERCH, PerchTest, library_path, perch, perch_path, run, succeeded
from processes import find_processes, thread_states
from programs import REPOSITORY, build, tool

INCLUDE = f"-I{REPOSITORY}/include"
STATIC_LIBRARY = (INCLUDE, "-Wl,-u,perch_trigger", PERCH.with_name("libperch.a"))


def shared_library():
    return (INCLUDE, "-Wl,--no-as-needed", library_path(), f"-Wl,-rpath,{library_path().parent}")


def on_one_cpu():
    """A command prefix. The kernel writes a thread's CPU into its memory."""
    return [tool("taskset"), "-c", min(os.sched_getaffinity(0))]


def moments(*flags):
    return build("snapshot/moments.c", *(flags or STATIC_LIBRARY))


def clones_of(process):
    """Those that still have memory, which a zombie has not."""
    return find_processes(lambda folder: (folder / "comm").read_bytes() == b"perch-clone\n"
                          and os.readlink(folder / "exe") == process.args[0])


class Snapshot:
    def __init__(self, path):
        self.path = Path(path).resolve()
        self.manifest = json.loads((self.path / "manifest.json").read_text())

    def __getitem__(self, key):
        return self.manifest[key]

    def read(self, address, size):
        """From mem.dat, or None if it is not stored."""
        for region in self["regions"]:
            if region["start"] <= address and address + size <= region["start"] + region["size"]:
                with open(self.path / "mem.dat", "rb") as memory:
                    memory.seek(region["offset"] + address - region["start"])
                    return memory.read(size)
        return None

    def number(self, address):
        return struct.unpack("<Q", self.read(address, 8))[0]

    def cpus(self):
        return ElementTree.parse(self.path / "cpu.xml").findall("cpu_state/cpu")

    def registers(self, thread=0):
        return {reg.get("name"): int(reg.text or reg.findtext("selector"), 16)
                for reg in self.cpus()[thread].iter("reg")}

    def gdb(self, program, *commands):
        options = [word for command in commands for word in ("-ex", command)]
        return succeeded(run(tool("gdb"), "-nx", "-batch", "-iex", "set debug-file-directory",
                             *options, program, self.path / "core")).stdout

    def value(self, program, expression):
        return re.search(r"^\$1 = (.*)", self.gdb(program, f"print {expression}"), re.M)[1]


def snapshots_in(folder="snapshots"):
    return [Snapshot(path) for path in sorted(Path(folder).glob("*"))]


class SnapshotTest(PerchTest):
    def setUp(self):
        if platform.machine() != "x86_64":
            self.skipTest("snapshots are taken on x86-64 only")
        super().setUp()

    def need_attaching(self):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if not machine.privileged() and scope.exists() and int(scope.read_text()) > 0:
            self.skipTest("Yama lets only root attach to a running process")

    def start_ready(self, *command):
        """Starts a process that says when it is ready."""
        self.need_attaching()
        process = self.start(*command)
        process.greeting = process.stdout.readline()
        if not process.greeting:
            self.fail(f"{command} did not start: {process.stderr.read()}")
        return process

    def start_subject(self, *mode, prefix=()):
        """Returns when its threads are where they stay. `addresses` has those that it printed."""
        def has_settled():
            return sum(state not in "SZ" for state in thread_states(subject.pid)) <= awake

        awake = {("still",): 0, ("vfork",): 2}.get(mode, 1)
        subject = self.start_ready(*prefix, build("snapshot/subject.c"), *mode)
        self.wait_until(has_settled, "its threads have settled")
        subject.addresses = {name: int(address, 16) for name, address in
                             re.findall(r"(\w+)=(\w+)", subject.greeting)}
        return subject

    def take(self, *args, status=0, prefix=()):
        """Runs `perch snapshot`, and returns the newest. Its `said` is what perch printed."""
        result = perch("snapshot", *args, prefix=prefix)
        self.assertEqual(result.returncode, status, result.stderr)
        snapshot = snapshots_in()[-1]
        snapshot.said, snapshot.output = result.stderr, result.stdout
        return snapshot

    def start_armed(self, *args):
        armed = self.start(perch_path(), "snapshot", *args)
        self.read_until(armed.stderr, "armed in process")
        return armed

    def read_until(self, stream, pattern):
        return re.search(pattern, self.read_lines_until(stream, pattern)[-1])

    def assert_in_step(self, snapshot, subject):
        """The counters are written in order, so at one instant they go down by one at most once."""
        values = [snapshot.number(address) for name, address in subject.addresses.items()
                  if name.startswith("count_")]
        self.assertEqual(len(values), 9)
        self.assertGreater(values[-1], 0)
        self.assertEqual(values, sorted(values, reverse=True))
        self.assertLessEqual(values[0] - values[-1], 1)
