"""Pushes that are cut short, the daemon's among them, and pushes to a mock of Pyroscope."""
import json
import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import clickhouse
from fleet import STORE, FleetCase, Front, create_sharded, folded, output, push, start_servers
from harness import TIMEOUT_S, Recording, finish, perch, perch_path, stop, succeeded
from processes import children
from programs import REPOSITORY
from test_daemon import DaemonCase
from test_export import pprof_top

sys.path.append(str(REPOSITORY))
from bench import oversized, protobuf  # noqa: E402

TABLES = ("frames", "stacks", "tasks", "samples", "minutes", "role_minutes", "batches")


class ShardedCase(FleetCase):
    @classmethod
    def setUpClass(cls):
        cls.servers = start_servers(cls, count=2)
        cls.server = cls.servers[0]

    def new_database(self, name):
        create_sharded(self.servers, name)
        return self.server.address(name)

    def assert_holds_store(self, address, store):
        """By the totals of roles, by those of tasks, and by the samples."""
        self.assert_holds(address, store)
        self.assert_holds(address, store, flags=("--cgroup", "/"))
        self.assertCountEqual(*(output("export", "--format", "jsonl", "-i", source)[1].splitlines()
                                for source in (address, store)))


class RetryTest(ShardedCase):
    def test_a_reply_that_is_lost(self):
        def lose_reply(request):
            reply = request.send_to(self.server)
            return None if request.table == table else reply

        address = self.new_database("lost")
        front = Front(self, lose_reply).address("lost")
        for table in TABLES:
            self.assertEqual(folded(address)[1], b"")
            self.assert_error(push(STORE, front), 1, "lost the connection")
        self.assertIn("there already", succeeded(push(STORE, address)).stderr)
        self.assert_holds_store(address, STORE)

    def test_an_insert_that_arrives_after_its_retry(self):
        def hold(request):
            return held.append(request) if request.table == table else request.send_to(self.server)

        address, held = self.new_database("late"), []
        front = Front(self, hold).address("late")
        for table in ("samples", "minutes", "role_minutes", "batches"):
            self.assert_error(push(STORE, front), 1, "lost the connection")
        succeeded(push(STORE, address))
        self.assertEqual([request.send_to(self.server)[0] for request in held], [200] * 4)
        self.assertEqual(self.server.sql("SELECT count() - uniqExact(file) FROM late.batches"), "1")
        self.assert_holds_store(address, STORE)

    def test_several_pushers_at_once_and_no_database_yet(self):
        address = self.server.address("crowd")
        for pusher in [self.start(perch_path(), "push", "-i", STORE, "--to", address)
                       for _ in range(4)]:
            succeeded(finish(pusher))
        self.assert_holds_store(address, STORE)


class Assassin:
    """Passes requests on, until an insert into `table`: around that, it calls `kill`."""

    def __init__(self, server):
        self.server = server
        self.table = None

    def arm(self, table, delay_s, kill):
        """With no delay, the insert is done and its reply is not passed on."""
        self.delay_s, self.kill, self.done = delay_s, kill, threading.Event()
        self.table = table

    def __call__(self, request):
        if not self.table or request.table != self.table:
            return request.send_to(self.server)
        self.table = None
        timer = threading.Timer(self.delay_s or 0, self.kill)
        try:
            if self.delay_s:
                timer.start()
            request.send_to(self.server)
        finally:
            if not self.delay_s:
                timer.start()
            timer.join()
            self.done.set()


class DaemonTest(ShardedCase, DaemonCase):
    def start_pushing(self, address, **options):
        return self.start_daemon("--push", address, "--push-every", "1s", **options)

    def wait_until_pushed(self, address):
        self.wait_until(lambda: folded(address) == folded("store"), "all is pushed")

    def sample_a_while(self):
        daemon = self.start_daemon()
        self.work(ms=100)
        self.stop_daemon(daemon)

    def test_killing_either_side(self):
        chance = random.Random(int(os.environ.get("PERCH_SEED", 1)))
        address, assassin = self.new_database("killed"), Assassin(self.server)
        front = Front(self, assassin).address("killed")
        rounds = [(victim, "batches", None) for victim in (None, self.server)]
        rounds += [(victim, chance.choice(TABLES), chance.uniform(0.0001, 0.01))
                   for victim in (None, None, *self.servers)]
        chance.shuffle(rounds)

        for victim, table, delay_s in rounds:
            started = threading.Event()

            def kill_daemon():
                started.wait()
                os.killpg(daemon.pid, signal.SIGKILL)

            self.sample_a_while()
            assassin.arm(table, delay_s, victim.kill if victim else kill_daemon)
            daemon = self.start_pushing(front)
            started.set()
            self.assertTrue(assassin.done.wait(TIMEOUT_S))
            if victim:
                victim.start()
                self.wait_until_pushed(address)
            stop(daemon)
        self.start_pushing(front)
        self.wait_until_pushed(address)
        self.assert_holds_store(address, "store")

    def test_a_server_that_hangs_holds_up_no_sample(self):
        def hang(request):
            released.wait()
            return request.send_to(self.server)

        released = threading.Event()
        self.addCleanup(released.set)
        variables = ["env", "CLICKHOUSE_USER=writer", f"CLICKHOUSE_PASSWORD={clickhouse.PASSWORD}"]
        daemon = self.start_pushing(Front(self, hang).address("hung"), prefix=variables)
        self.work()
        self.wait_until(lambda: b";inner" in folded("store")[1], "samples are stored")

        (pusher,) = children(daemon.pid)
        self.assertRegex(Path(f"/proc/{pusher}/status").read_text(), r"CapPrm:\s+0+[04]\n")
        for pid in (daemon.pid, pusher):
            self.assertNotIn("horse", Path(f"/proc/{pid}/cmdline").read_text())
        released.set()
        self.wait_until_pushed(self.server.address("hung"))
        self.work("split.c", 100)
        self.assertNotIn("horse", self.stop_daemon(daemon).stderr)
        self.assert_holds_store(self.server.address("hung"), "store")

    def test_an_outage_is_logged_and_backed_off_from(self):
        def refuse_thrice(request):
            times.append(time.monotonic())
            return (503, b"") if len(times) <= 3 else request.send_to(self.server)

        times = []
        daemon = self.start_pushing(Front(self, refuse_thrice).address("outage"))
        log = self.read_log_until(daemon, "pushing works again")
        self.assertEqual(sum("the samples wait in the store" in line for line in log), 2)
        self.assertGreaterEqual(times[3] - times[2], 2)


class Pyroscope:
    """POST /ingest, as its manual describes it."""

    def __init__(self):
        self.status, self.profiles = 200, []

    def __call__(self, request):
        if not (request.target.startswith("/ingest?") and request.parameters["format"] == "pprof"
                and {"name", "from", "until"} <= set(request.parameters)):
            return 400, b"bad request"
        if self.status == 200:
            self.profiles.append(request)
        return self.status, b"as the test wishes"

    def save(self):
        paths = [Path(f"{index}.pb.gz") for index in range(len(self.profiles))]
        for path, request in zip(paths, self.profiles):
            path.write_bytes(request.body)
        return paths


def self_weights(*sources):
    inputs = [word for source in sources for word in ("-i", source)]
    rows = json.loads(succeeded(perch("report", "--json", "--no-inline", *inputs)).stdout)["rows"]
    return +Counter({row["name"]: row["self"] for row in rows})


class PyroscopeTest(FleetCase):
    def setUp(self):
        super().setUp()
        self.mock = Pyroscope()
        self.address = Front(self, self.mock).address("shop", "pyroscope+http")

    def test_a_store(self):
        succeeded(push(STORE, self.address, PYROSCOPE_USER="me", PYROSCOPE_PASSWORD="secret"))
        (request,), (path,) = self.mock.profiles, self.mock.save()
        self.assertEqual(request.parameters["name"], "shop")
        self.assertEqual(request.headers["Authorization"], "Basic bWU6c2VjcmV0")
        for sample in Recording(STORE).samples:
            self.assertIn(int(sample.time) // 10**9,
                          range(int(request.parameters["from"]), int(request.parameters["until"])))
        self.assertEqual(pprof_top(path)[0][:2], ("fifty", self_weights(STORE)["fifty"]))

    def test_errors(self):
        for self.mock.status, cause in ((401, "credentials"), (422, "422: as the test wishes")):
            self.assert_error(push(STORE, self.address), 1, cause)
        Path("stacks").write_text("main 1\n")
        self.assert_error(push("stacks", self.address), 1, "needs dates")
        Path("late").write_bytes(oversized.pprof([["main"]]) + protobuf.field(9, 2**63 - 10))
        self.assert_error(push("late", self.address), 1, "too far in the future")
        self.assert_error(perch("report", "-i", self.address), 1, "cannot read from Pyroscope")


class PyroscopeDaemonTest(DaemonCase):
    def test_it_resumes_after_an_outage_and_a_restart(self):
        mock = Pyroscope()
        address = Front(self, mock).address("shop", "pyroscope+http")
        for mock.status, program in ((200, "chain.c"), (503, "split.c"), (200, "chain.c")):
            daemon = self.start_daemon("--push", address)
            self.read_log_until(daemon, "pushing to")
            self.work(program, 150)
            self.assertEqual("503" in self.stop_daemon(daemon).stderr, mock.status == 503)
        self.assertEqual(self_weights(*mock.save()), self_weights("store"))
