"""perch serve: its answers, who gets them, and its limits."""
import functools
import gzip
import json
import select
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path

from harness import (FOREVER_MS, TIMEOUT_S, PerchTest, Recording, finish, perch, perch_path,
                     record, rfc3339, succeeded, weight)
from processes import children
from programs import REPOSITORY, SOURCES, build, run_tool
from serving import ROUTES, Client, Page, folded_stacks, serve, stacks

sys.path.append(str(REPOSITORY))
from bench.protobuf import message  # noqa: E402

HOSTILE = "</script><img src=x onerror=alert(1)><!--\"'&\x1b[31m\u2028"
HOSTILE_THREAD = "</script><img>"
# Finding this in a long run of "a" takes time that grows exponentially.
ENDLESS_PATTERN = r"^(a*)*(a*)*(a*)*(a*)*\1\2\3\4b$"


@functools.cache
def phases():
    return record("--", build("phases.c"), 10, 10, 10, 10, 40, 10)


def second_phase():
    return rfc3339(int(float(phases().result.stdout.split()[1]) * 1e9))


def pprof_naming(path):
    """A profile whose one function, "steal", is said to be on line 1 of `path`."""
    strings = (b"", b"samples", b"count", b"steal", bytes(path))
    return gzip.compress(message(
        (1, message((1, 1), (2, 2))), (2, message((1, 1), (2, 5))),
        (4, message((1, 1), (4, message((1, 1), (2, 1))))), (5, message((1, 1), (2, 3), (4, 4))),
        *((6, text) for text in strings)))


class AnswerTest(PerchTest):
    def test_the_tree_has_the_stacks_of_folded(self):
        client = serve(self, "-i", phases().path)
        for parameters, flags in [({}, []), ({"match": "render"}, ["--match", "render"]),
                                  ({"no-inline": ""}, ["--no-inline"]),
                                  ({"since": second_phase()}, ["--since", second_phase()])]:
            with self.subTest(flags):
                expected = folded_stacks(phases().text("export", "--format", "folded", *flags))
                profile = client.json("profile", root="thread", **parameters)
                self.assertEqual(stacks(profile), expected)
                self.assertEqual(profile["total"], expected.total())
                self.assertEqual(sum(profile["tree"]["count"]), profile["samples"])
        self.assertEqual(client.json("profile", comm="nobody")["total"], 0)

    def test_counts_keep_their_fractions(self):
        Path("parts").write_text("main;f 2.75\nmain;g 0.5\n")
        client = serve(self, "-i", "parts")
        self.assertEqual(stacks(client.json("profile")), {("main", "f"): 2.75, ("main", "g"): 0.5})
        self.assertEqual(client.json("info")["events"], Recording("parts").info["events"])
        for route in ("profile", "timeline", "report"):
            answer = client.json(route)
            self.assertEqual((answer["unit"], answer["total"]), ("count", 3.25))

    def test_the_timeline_has_each_sample_in_its_interval_and_lane(self):
        recording = record("--", build("thread_names.c"), "one", "two", "three")
        timeline = serve(self, "-i", recording.path).json("timeline", intervals=100, lanes=2)

        def intervals(samples):
            weights = [0] * len(timeline["weight"])
            for sample in samples:
                offset = int(sample.time) - int(timeline["start_ns"])
                weights[offset // timeline["interval_ns"]] += sample.weight
            return weights

        threads = {tid: [sample for sample in recording.samples if sample.tid == tid]
                   for tid in {sample.tid for sample in recording.samples}}
        self.assertEqual(timeline["weight"], intervals(recording.samples))
        self.assertEqual(timeline["threads"], len(threads))
        self.assertEqual([lane["total"] for lane in timeline["lanes"]],
                         sorted(map(weight, threads.values()), reverse=True)[:2])
        for lane in timeline["lanes"]:
            self.assertIn(lane["comm"], ("one", "two", "three"))
            self.assertEqual(lane["states"], {"none": intervals(threads[lane["tid"]])})

    def test_routes_agree_with_their_commands(self):
        client = serve(self, "-i", phases().path)
        baseline = f"..{second_phase()}"
        self.assertEqual(client.json("report", by="line", rows=3),
                         phases().json("report", "--by", "line", "-n", 3))
        self.assertEqual(client.json("diff", baseline=baseline),
                         phases().json("diff", "--baseline", baseline))
        info, annotation = client.json("info"), client.json("annotate", function="render")
        self.assertEqual(info, info | phases().info | {"timed": True, "threaded": True})
        self.assertEqual(annotation, annotation | phases().json("annotate", "render"))
        source = (SOURCES / "phases.c").read_text().splitlines()
        lines = annotation["sources"][0]["lines"]
        self.assertIn("FRAME void render(long ms)", [line["text"] for line in lines])
        self.assertEqual(lines, [line | {"text": source[line["line"] - 1]} for line in lines])

        download = client.get("/api/export", format="folded")
        self.assertEqual(download.body.decode(), phases().text("export", "--format", "folded"))
        self.assertIn('"profile.folded"', download.getheader("Content-Disposition"))

    def test_its_own_filters_confine_every_answer(self):
        client = serve(self, "-i", phases().path, "--match", "^render$", "--since", second_phase())
        total = phases().json("report", "--match", "^render$", "--since", second_phase())["total"]
        self.assertEqual(client.json("timeline", since="1d")["total"], total)
        self.assertEqual(client.json("profile", match=["^parse$", "^render$"])["total"], total)
        self.assertEqual(client.json("profile", match="^parse$")["total"], 0)
        excluding = serve(self, "-i", phases().path, "--exclude", "^spin$")
        self.assertEqual(excluding.get("/api/profile", **{"no-inline": 1}).status, 400)

    def test_a_growing_recording(self):
        recorder = self.start_record("--", build("chain.c"), FOREVER_MS)
        self.wait_for_commit(recorder)
        client = serve(self)
        first = client.json("info")
        self.assertTrue(first["growing"])
        self.wait_until(lambda: client.json("profile")["samples"] > first["samples"], "it grows")

    def test_a_folder_of_perfs_is_not_a_store(self):
        Path("perf.data").mkdir()
        Path("perf.data/data").write_text("main;work 3\n")
        info = serve(self, "-i", "perf.data").json("info")
        self.assertEqual((info["growing"], info["timed"], info["threaded"]), (False,) * 3)

    def test_standard_input_is_read_once(self):
        Path("stacks").write_text("main;work 3\nmain 1\n")
        with open("stacks") as text:
            client = serve(self, "-i", "-", stdin=text)
        for _ in range(2):
            self.assertEqual(stacks(client.json("profile")), {("main", "work"): 3, ("main",): 1})
        self.assertFalse(client.json("info")["timed"])

    def test_bad_requests_name_their_cause(self):
        client = serve(self, "-i", phases().path)
        for path, parameters, status, cause in [
                ("/api/profile", {"mtach": "x"}, 400, "mtach.*did you mean match"),
                ("/api/profile", {"since": "soon"}, 400, "since.*soon"),
                ("/api/profile", {"match": "("}, 400, "match"),
                ("/api/profile", {"comm": "a\0b"}, 400, "NUL"),
                ("/api/profile", {"event": "wall"}, 400, "no event 'wall'.*it has cpu"),
                ("/api/timeline", {"intervals": 10**6}, 400, "intervals.*100000"),
                ("/api/timeline", {"intervals": 10**5, "lanes": 6}, 400, "lanes times"),
                ("/api/annotate", {}, 400, "function"),
                ("/api/annotate", {"function": "no_such"}, 404, "no_such"),
                ("/api/export", {"format": "perch"}, 400, "cannot be downloaded"),
                ("/api/diff", {"baseline": "3d..2d"}, 422, "earlier range has no samples"),
                ("/debug/pprof/profile", {"seconds": 0}, 400, "seconds"),
                ("/api/../../etc/passwd", {}, 404, "no such route")]:
            with self.subTest(path, **parameters):
                response = client.get(path, **parameters)
                self.assertEqual(response.status, status)
                self.assertRegex("{error}; {hint}".format(**json.loads(response.body)), cause)

    def test_its_address_as_json(self):
        process = self.start(perch_path(), "serve", "--json", "--listen", 0, "-i", phases().path)
        printed = json.loads("".join(self.read_lines_until(process.stdout, "^}")))
        client = Client(printed["url"])
        self.assertEqual(client.token, printed["token"])
        self.assertEqual(client.json("info")["samples"], phases().info["samples"])

    def test_errors_and_stopping(self):
        client = serve(self, "-i", phases().path)
        for flags, status, cause in [(["-i", "missing"], 1, "missing"),
                                     (["--listen", "here:now"], 2, "here:now"),
                                     (["--listen", client.address[1]], 1, "already in use")]:
            self.assert_error(perch("serve", "-i", phases().path, *flags), status, cause)
        client.process.send_signal(signal.SIGINT)
        self.assertNotIn(client.token, succeeded(finish(client.process)).stderr)


class AccessTest(PerchTest):
    def test_the_default_is_loopback_and_each_start_has_its_own_token(self):
        process = self.start(perch_path(), "serve", "-i", phases().path)
        client = Client(process.stdout.readline().strip())
        sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        self.assertEqual([row[1] for row in sockets
                          if row[3] == "0A" and row[1].endswith(f":{client.address[1]:04X}")],
                         [f"0100007F:{client.address[1]:04X}"])
        self.assertRegex(client.token, "^[0-9a-f]{32}$")
        self.assertNotEqual(client.token, serve(self, "-i", phases().path).token)

    def test_all_but_metrics_needs_the_token(self):
        client = serve(self, "-i", phases().path)
        token = client.token
        for path in *ROUTES, "/unknown", "/metrics/../api/info", "/metrics/":
            for query, headers in [("", {}), ("token=", {}), (f"token={token[:-1]}", {}),
                                   (f"token={token}0", {}), ("", {"Cookie": f"token={token}"}),
                                   ("", {"Authorization": "Bearer " + "0" * 32})]:
                self.assertEqual(client.request(f"{path}?{query}", headers).status, 401, path)
        page = client.request(f"/?token={token}")
        self.assertEqual(page.status, 200)
        self.assertEqual(page.getheader("Referrer-Policy"), "no-referrer")
        self.assertIsNone(page.getheader("Set-Cookie"))
        self.assertIsNone(page.getheader("Access-Control-Allow-Origin"))
        self.assertNotRegex(client.request("/metrics").body.decode(), f"{token}|phases|\\.perch")
        self.assertEqual(client.request(f"/api/info?token={token}", method="POST").status, 405)

    def test_the_host_header(self):
        client = serve(self, "-i", phases().path, "--allow-host", "perch.example")
        for host, status in [("localhost:9000", 200), ("[::1]", 200), ("Perch.Example:443", 200),
                             ("evil.example", 403), ("localhost.evil.example", 403), ("", 403)]:
            for target in "/metrics", f"/api/info?token={client.token}":
                self.assertEqual(client.request(target, {"Host": host}).status, status, host)

    def test_a_profile_cannot_name_a_file_to_show(self):
        secret = self.folder / "secret"
        secret.write_text("hunter2\n")
        Path("stolen.pb.gz").write_bytes(pprof_naming(secret))
        succeeded(perch("export", "-i", "stolen.pb.gz", "--format", "perch", "-o", "stolen.perch"))
        for source in "stolen.pb.gz", "stolen.perch":
            client = serve(self, "-i", source)
            annotation = client.json("annotate", function="steal")
            self.assertEqual(annotation["sources"][0]["file"], str(secret))
            self.assertIn("no debug information", annotation["sources"][0]["problem"])
            self.assertNotIn("hunter2", str(annotation))
            self.assertNotIn(b"hunter2", client.get("/api/export", format="html").body)
            self.assertNotIn("hunter2", Recording(source).text("export", "--format", "html"))


class LimitTest(PerchTest):
    def setUp(self):
        super().setUp()
        Path("stacks").write_text(f"main;{'a' * 2000} 1\n")
        self.client = serve(self, "-i", "stacks")

    def workers(self):
        return children(self.client.process.pid)

    def test_silent_connections_lock_nobody_out(self):
        silent = [self.enterContext(self.client.connect()) for _ in range(400)]
        self.assertEqual(self.client.json("profile")["total"], 1)
        self.assertEqual(silent[0].recv(1), b"")

    def test_huge_requests_are_refused(self):
        for text in [f"GET /{'a' * 100_000}", f"GET / HTTP/1.1\r\nX: {'a' * 100_000}",
                     "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9999999999\r\n\r\n"]:
            with self.client.connect() as connection:
                try:
                    connection.sendall(text.encode())
                    self.assertRegex(connection.recv(100), rb"^HTTP/1.1 4|^$")
                except ConnectionError:
                    pass  # closed with some of the request unread
        self.assertEqual(self.client.json("profile")["total"], 1)

    def test_costly_requests_queue_up_and_end_with_their_clients(self):
        costly = [self.enterContext(self.client.begin("/api/profile", match=ENDLESS_PATTERN))
                  for _ in range(65)]
        # They need not be read in the order that they were sent.
        (refused,), _, _ = select.select(costly, [], [], TIMEOUT_S)
        self.assertRegex(refused.recv(100), rb"^HTTP/1.1 503")
        self.assertEqual(self.client.get("/api/info").status, 503)
        self.assertEqual(self.client.request("/metrics").status, 200)
        self.assertEqual(len(self.workers()), 4)
        for connection in reversed(costly):
            connection.close()
        self.wait_until(lambda: not self.workers(), "the workers are gone")
        self.assertEqual(self.client.json("profile")["total"], 1)


class OfflinePageTest(PerchTest):
    def test_it_has_every_sample_and_the_hot_source(self):
        data = Page(phases().text("export", "--format", "html")).data
        rows = data["samples"]
        expected = Counter()
        for sample in phases().export():
            interval = (int(sample.time) - int(data["start_ns"])) // data["interval_ns"]
            expected[interval, sample.tid, tuple(sample.stack)] += sample.weight

        paths = {weight - 1: path for path, weight in
                 stacks(data, [(node, node + 1) for node in set(rows["node"])]).items()}
        actual = Counter()
        for interval, thread, node, amount in zip(*map(rows.get, ("interval", "thread", "node",
                                                                  "weight"))):
            actual[interval, data["threads"][thread]["tid"], paths[node]] += amount
        self.assertEqual(actual, expected)
        self.assertEqual(rows["interval"], sorted(rows["interval"]))
        self.assertEqual(data["annotations"][0]["function"],
                         phases().json("report")["rows"][0]["name"])
        self.assertIn("FRAME void render(long ms)", str(data["annotations"]))

    def test_a_comparison(self):
        flags = ("--baseline", f"..{second_phase()}")
        printed = phases().json("diff", *flags, "--html", "diff.html")
        data = Page(Path("diff.html").read_text()).data
        self.assertEqual(data["diff"], printed)
        self.assertEqual(stacks(data["after"]["profile"]).total(), printed["after"])
        self.assertEqual(sum(data[side]["profile"]["total"] for side in ("before", "after")),
                         phases().info["events"][0]["weight"])
        self.assertEqual(Path("diff.html").stat().st_mode & 0o077, 0)

    def test_it_asks_for_nothing_else(self):
        page = Page(phases().text("export", "--format", "html"))
        (policy,) = [attributes["content"] for _, attributes in page.elements
                     if attributes.get("http-equiv") == "Content-Security-Policy"]
        self.assertRegex(policy, "^default-src 'none'; script-src 'nonce-[0-9a-f]{32}';")
        self.assertIn("connect-src 'none'", policy)
        self.assertEqual([value for _, attributes in page.elements
                          for name, value in attributes.items()
                          if name in ("src", "href") and not value.startswith(("data:", "#"))], [])


class HostileNameTest(PerchTest):
    def test_names_stay_text(self):
        program = shutil.copy(build("thread_names.c"), "<img src=x onerror=alert(2)>")
        run_tool("objcopy", "--strip-debug", "--redefine-sym", f"named_work={HOSTILE}", program)
        recording = record("--", f"./{program}", HOSTILE_THREAD)
        client = serve(self, "-i", recording.path)

        for route, parameters, name in [("profile", {}, HOSTILE), ("report", {}, HOSTILE),
                                        ("annotate", {"function": HOSTILE}, HOSTILE),
                                        ("timeline", {"lanes": 9}, HOSTILE_THREAD),
                                        ("info", {}, program), ("info", {HOSTILE: 1}, HOSTILE)]:
            with self.subTest(route):
                response = client.get(f"/api/{route}", **parameters)
                self.assertEqual(response.getheader("Content-Type"), "application/json")
                self.assertEqual(response.getheader("X-Content-Type-Options"), "nosniff")
                self.assertNotRegex(response.body.strip(), rb"[^ -~]|[<>]")
                self.assertIn(json.dumps(name)[1:-1], json.dumps(json.loads(response.body)))

        plain = [tag for tag, _ in Page(phases().text("export", "--format", "html")).elements]
        page = Page(recording.text("export", "--format", "html"))
        comparison = Page(succeeded(perch("diff", recording.path, recording.path,
                                          "--html", "-")).stdout)
        self.assertEqual([tag for tag, _ in page.elements], plain)
        self.assertEqual([tag for tag, _ in comparison.elements], plain)
        self.assertIn(HOSTILE, page.data["functions"]["name"])
        self.assertIn(HOSTILE_THREAD, [thread["comm"] for thread in page.data["threads"]])
        self.assertIn(HOSTILE, comparison.data["after"]["profile"]["functions"]["name"])
