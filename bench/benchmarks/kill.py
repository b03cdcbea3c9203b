"""what kill -9 costs the daemon's store

Twenty daemons, each with a store of its own capped at 1M, watch one busy cgroup. Each is
killed five times, at a random moment within 14 s of being started. After each kill the store
is opened, and the time from its last sample to the kill is noted.
"""
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from bench.daemons import Cgroup, new_cgroup, new_daemon
from bench.lab import REPOSITORY, BenchmarkError, Lab
from bench.table import Row, Target

STORES = 20
KILLS_EACH = 5
LONGEST_LIFE_S = 14.0


def missing_after_kills(lab: Lab, cgroup: Cgroup, number: int) -> list[float | None]:
    """Seconds, or None where the store did not open."""
    moments = random.Random(number)
    missing: list[float | None] = []
    for _ in range(KILLS_EACH):
        with new_daemon(lab, cgroup, f"store{number}", "--max-size", "1M") as daemon:
            daemon.wait_until_sampling()
            started = time.time()
            time.sleep(moments.uniform(0, LONGEST_LIFE_S * lab.scale))
            os.kill(daemon.process.pid, signal.SIGKILL)
            killed = time.time()
        try:
            missing.append(killed - max([started, *daemon.sample_times()]))
        except BenchmarkError:
            missing.append(None)
    return missing


def run(lab: Lab) -> list[Row]:
    with new_cgroup(lab) as cgroup, ThreadPoolExecutor(STORES) as pool, \
            cgroup.start(f"/usr/bin/python3 {REPOSITORY}/scripts/workload.py 1000"):
        by_store = list(pool.map(lambda number: missing_after_kills(lab, cgroup, number),
                                 range(STORES)))
    kills = [seconds for store in by_store for seconds in store]
    return [
        Row("kills", len(kills)),
        Row("stores that did not open", kills.count(None), target=Target("≤", 0)),
        Row("most that was missing, s", max(seconds or 0 for seconds in kills),
            target=Target("≤", 10)),
    ]
