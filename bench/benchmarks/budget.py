"""the daemon's cost and accuracy, on a cgroup, with -F 9973 and three budgets

Three daemons watch each load for 50 s. A daemon's cost is its CPU time (schedstat), plus
its stored samples times the pause that bench/programs/gaps.c sees from one at 997 Hz. The
figure is the dearest 20 s after the first 15, in percent of a CPU. The total is the stored
weight beside the cgroup's cpu.stat. The build is `make -j4` on 300 small C files.
"""
import bisect
import contextlib
import time

from bench.daemons import new_cgroup, new_daemon
from bench.lab import REPOSITORY, Lab
from bench.profilers import Perch
from bench.table import Row, Target

BUDGETS_PERCENT = (0.2, 0.5, 2.0)
IDLE_PERCENT = 0.02
SECONDS = 50.0
WARM_UP_S = 15.0
WINDOW_S = 20.0
READING_S = 0.25

PYTHON = f"/usr/bin/python3 {REPOSITORY}/scripts/workload.py"
LOADS = {
    "idle": "sleep 1000",
    "steady": f"{PYTHON} 1000 & {PYTHON} 1000",
    "bursty": f"while :; do sleep 4; {PYTHON} 1.5 & {PYTHON} 1.5; wait; done",
    "build": "while make -sBj4 -C project; do :; done",
}


def write_project(lab: Lab) -> None:
    project = lab.folder / "project"
    project.mkdir()
    for number in range(300):
        (project / f"part{number}.c").write_text(
            "#include <stdio.h>\n"
            f'void part{number}(int n) {{ while (n--) printf("%d", n * {number}); }}\n')
    (project / "Makefile").write_text(
        "CFLAGS = -O2 -fPIC\n"
        "parts.so: $(patsubst %.c,%.o,$(wildcard *.c))\n\t$(CC) -shared -o $@ $^\n")


def measure_pause_s(lab: Lab) -> float:
    command = [*Perch(lab).record(997), "--", lab.build("gaps"), 997, 3]
    return float(lab.run(*command).output.split()[1]) / 1e9


def dearest_percent(readings: list[tuple[float, float]], samples: list[float], pause_s: float,
                    scale: float) -> float:
    """`readings` are of the time and of the daemon's CPU time."""
    times = [when for when, _ in readings]
    costs = [cpu_s + pause_s * bisect.bisect(samples, when) for when, cpu_s in readings]
    windows = [(first, bisect.bisect(times, times[first] + WINDOW_S * scale) - 1)
               for first in range(bisect.bisect(times, times[0] + WARM_UP_S * scale), len(times))
               if times[first] + WINDOW_S * scale < times[-1]]
    return 100 * max((costs[last] - costs[first]) / (times[last] - times[first])
                     for first, last in windows)


def measure(lab: Lab, load: str, pause_s: float) -> list[Row]:
    with new_cgroup(lab) as cgroup, contextlib.ExitStack() as running:
        daemons = [running.enter_context(new_daemon(lab, cgroup, f"{load}-{budget}", "-F", 9973,
                                                    "--budget", f"{budget}%"))
                   for budget in BUDGETS_PERCENT]
        for daemon in daemons:
            daemon.wait_until_sampling()

        readings: list[list[tuple[float, float]]] = [[] for _ in daemons]
        with cgroup.start(LOADS[load]) as work:
            for _ in range(round(SECONDS * lab.scale / READING_S)):
                for daemon, own in zip(daemons, readings):
                    own.append((time.time(), daemon.cpu_s()))
                time.sleep(READING_S)
            work.require_running()
        for daemon in daemons:
            daemon.stop()
        used_s = cgroup.cpu_s()

    rows = []
    for budget, daemon, own in zip(BUDGETS_PERCENT, daemons, readings):
        name = f"{load}, {budget:g}%"
        samples = daemon.sample_times()
        cost = dearest_percent(own, samples, pause_s, lab.scale)
        if load == "idle":
            rows.append(Row(f"{name}: cost, %", cost, target=Target("<", IDLE_PERCENT)))
            continue
        rows += [Row(f"{name}: cost, %", cost, "budget", budget, Target("≤", 1, of_ratio=True)),
                 Row("  samples a CPU second", len(samples) / used_s),
                 Row("  total's error, %", 100 * abs(daemon.total_s() / used_s - 1),
                     target=Target("≤", 5))]
    return rows


def run(lab: Lab) -> list[Row]:
    write_project(lab)
    pause_s = measure_pause_s(lab)
    return [Row("pause, µs", 1e6 * pause_s),
            *(row for load in LOADS for row in measure(lab, load, pause_s))]
