"""a million samples of redis-server under redis-benchmark, at 10 kHz

Each profiler attaches until the server has used enough CPU time. perf takes 30,000 samples,
since its data is a thousand times larger, and reports with --stdio --no-inline. Report
times are wall time, the best of 3. Memory is the recorder's peak resident size (VmHWM);
"no more" for ten times the samples allows 5% for the difference between two runs.
"""
import contextlib
import os
import signal
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

from bench.lab import BenchmarkError, Lab, Process
from bench.profilers import Perch, Perf, Profiler
from bench.table import Row, Target

RATE_HZ = 10_000
SAMPLES = 1_000_000
PERF_SAMPLES = 30_000
COMMANDS = "set,get,incr,lpush,lpop,sadd,hset,zadd,lrange_100"


class Figures(NamedTuple):
    samples: int
    bytes_each: float
    reported_per_ms: float
    memory_mb: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def wait_until_listening(server: Process, port: int) -> None:
    for _ in range(200):
        time.sleep(0.05)
        server.require_running()
        with contextlib.suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return
    raise BenchmarkError("redis-server did not start listening")


@contextlib.contextmanager
def loaded_server(lab: Lab) -> Iterator[tuple[Process, Process]]:
    port = free_port()
    with lab.start("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "") as server:
        wait_until_listening(server, port)
        # Short rounds, so that even the shortest recording sees every command.
        with lab.start("redis-benchmark", "-h", "127.0.0.1", "-p", port, "-q", "-l", "-P", 4,
                       "-n", 20_000, "-r", 100_000, "-t", COMMANDS) as load:
            yield server, load


def record(lab: Lab, profiler: Profiler, samples: float) -> int:
    """Takes at least that many samples, and returns the recorder's peak memory."""
    with loaded_server(lab) as (server, load), \
            lab.start(*profiler.record(RATE_HZ), "-p", server.pid) as recorder:
        # The margin covers attaching, and periods that the kernel's timer skips.
        until_s = server.cpu_s() + 1.03 * samples / RATE_HZ + 0.3
        while server.cpu_s() < until_s:
            for process in (server, load, recorder):
                process.require_running()
            time.sleep(0.1)

        peak = recorder.peak_memory_bytes()
        os.kill(recorder.pid, signal.SIGINT)
        while recorder.running():
            peak = max(peak, recorder.peak_memory_bytes())
            time.sleep(0.001)
        recorder.wait()
        return peak


def measure(lab: Lab, profiler: Profiler, wanted: float) -> Figures:
    memory = record(lab, profiler, wanted * lab.scale)
    samples = profiler.samples()
    if not samples:
        raise BenchmarkError(f"{profiler.name} took no samples")
    report_s = min(lab.run(*profiler.report()).wall_s for _ in range(3))
    size = (lab.folder / profiler.file).stat().st_size
    return Figures(samples, size / samples, samples / report_s / 1000, memory / 1e6)


def run(lab: Lab) -> list[Row]:
    perch, perf = Perch(lab), Perf(lab, "dwarf")
    peer = measure(lab, perf, PERF_SAMPLES)
    tenth = measure(lab, perch, SAMPLES / 10)
    full = measure(lab, perch, SAMPLES)
    return [
        Row("samples", full.samples, perf.name, peer.samples),
        Row("lost", perch.lost(), target=Target("≤", 0)),
        Row("bytes a sample", full.bytes_each, perf.name, peer.bytes_each, Target("≤", 8)),
        Row("report, µs a sample", 1000 / full.reported_per_ms, perf.name,
            1000 / peer.reported_per_ms),
        Row("report, samples a ms", full.reported_per_ms, perf.name, peer.reported_per_ms,
            Target("≥", 200, of_ratio=True)),
        Row("memory, MB", full.memory_mb, perf.name, peer.memory_mb, Target("<", 48)),
        Row("memory, MB", full.memory_mb, "a tenth as long", tenth.memory_mb,
            Target("≤", 1.05, of_ratio=True)),
    ]
