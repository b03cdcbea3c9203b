"""The manual's commands work, and its links lead somewhere.

Each page's commands run in order in a folder of their own, with the stand-ins of manual.py. Those
that cannot must be in another test; here their flags are parsed, and their shell syntax is checked.
"""
import contextlib
import functools
import os
import platform
import pty
import re
import select
import shutil
import signal
import sys
from itertools import takewhile
from pathlib import Path
from string import Template
from subprocess import DEVNULL

import machine
import manual
import serving
import test_enclaves
from fleet import Front, push, start_servers
from harness import PERCH, TIMEOUT_S, PerchTest, finish, perch_path, record, run, succeeded
from processes import find_processes
from programs import REPOSITORY, SOURCES, new_folder, run_tool

sys.path.append(str(REPOSITORY))
from bench import oversized  # noqa: E402

NAMES = ("perch", "bcpid", "bcpiquery")
READY = r"perch: sampling|^http://"
HEADING = r"^ +((?:Self +Time|Total +Self|Share +Time) +[A-Za-z].*)$"


@functools.cache
def program_folder():
    folder = new_folder()
    for name in NAMES:
        (folder / name).symlink_to(perch_path())
    return folder


@functools.cache
def furniture():
    """A folder with the files that the manual takes for granted."""
    folder = new_folder()
    shutil.copy(SOURCES / "spin.h", folder)
    shutil.copy(SOURCES / "stand_in.c", folder / "server.c")
    run_tool("gcc", "-O2", "-g", "-o", "server", "server.c", cwd=folder)
    recording = record("-e", "cpu", "-e", "wall", "--", folder / "server", 500, rate=4000)
    recording.text("extract", "--object", "server", "-o", folder / "address_info.csv")
    for name in ("profile", "before", "after", "old", "new", "host", "guest"):
        shutil.copy(recording.path, folder / f"{name}.perch")
    for name in ("stacks.txt", "before.folded", "after.folded.gz"):
        (folder / name).write_text(recording.text("export", "--format", "folded"))
    (folder / "huge.folded.gz").write_bytes(oversized.gzip_bomb(b"", b"f 1\n", 4 * oversized.GIB))
    run_tool("perf", "record", "--no-buildid-cache", "-operf.data", "-g", "./server", "50",
             cwd=folder)
    (folder / "token").write_text("a token that is long enough")
    (folder / ".curlrc").write_text("fail\n")  # or it exits with 0 on an HTTP error
    for name in ("examples", "conf"):
        shutil.copytree(REPOSITORY / name, folder / name)
    if platform.machine() == "x86_64":
        runtime, *_, trusted = test_enclaves.runtime("split", 0)
        shutil.copy(runtime, folder / "runtime")
        shutil.copy(trusted, folder / "trusted.so")
    (folder / "build").symlink_to(PERCH.parent)
    return folder


@functools.cache
def flags_with_values(*command):
    text = succeeded(run(program_folder() / command[0], *command[1:], "--help")).stdout
    rows = re.findall(r"^  (?:(-\w),|   ) (--[\w-]+) (?! )", text, re.M)
    return {flag for row in rows for flag in row if flag}


class CommandTest(PerchTest):
    @classmethod
    def setUpClass(cls):
        machine.need_root()
        (cls.database,) = start_servers(cls)
        succeeded(push(furniture() / "profile.perch", cls.database.address("perch")))

    def setUp(self):
        super().setUp()
        mount, own = machine.own_cgroup()
        self.cgroup = Path(mount + own, f"perch-manual-{os.getpid()}")
        self.cgroup.mkdir()
        self.addCleanup(self.cgroup.rmdir)

        pyroscope = Front(self, lambda _: (200, b""))
        server = serving.serve(self, "-i", furniture() / "profile.perch")
        info = server.json("info")
        middle = int(info["start_ns"]) + info["duration_ns"] // 2
        self.variables = {"CGROUP": str(self.cgroup), "SERVER": server.base, "TOKEN": server.token,
                          "CLICKHOUSE": self.database.address("perch"),
                          "PYROSCOPE": pyroscope.address("shop", "pyroscope+http"),
                          "EARLIER": f"{info['start_ns']}..{middle}"}
        self.start_target()

    def start_target(self):
        self.target = self.start(furniture() / "server")
        (self.cgroup / "cgroup.procs").write_text(str(self.target.pid))
        self.variables["PID"] = str(self.target.pid)

    def check_flags(self, words):
        """Flags are applied in order, so a last --help stops the command once all have parsed.
        Operands are left out, since one could be taken as a program to run."""
        name, flags = words[:1 if words[0] == "bcpid" else 2], []
        rest = takewhile(lambda word: word != "--", words[len(name):])
        for word in rest:
            if word in flags_with_values(*name):
                value = Template(next(rest, "VALUE")).safe_substitute(self.variables)
                flags += [] if re.fullmatch("[A-Z_=]+", value) else [word, value]
            elif word.startswith("-"):
                flags.append(word)
        result = run(program_folder() / name[0], *name[1:], *flags, "--help", "--help")
        self.assertRegex(succeeded(result).stdout, "^Usage: ")

    def check_unrun(self, command):
        succeeded(run("bash", "-n", "-c", command.text))
        for words in command.parts:
            if words[0] == "make":
                for target in (word for word in words[1:] if word.isidentifier() or "-" in word):
                    self.assertRegex((REPOSITORY / "Makefile").read_text(), rf"\n{target}:")
            elif words[0] in NAMES:
                self.check_flags(words)

    def shell(self, text, **files):
        environment = {"PATH": f"{program_folder()}:/usr/bin:/usr/sbin", "HOME": str(self.home),
                       "LC_ALL": "C.UTF-8", "TERM": "xterm", "PKG_CONFIG_PATH": "build",
                       "no_proxy": "*", **self.variables}
        return self.start("bash", "-o", "pipefail", "-c", text, env=environment,
                          **({"stdin": DEVNULL} | files))

    def start_until(self, command, pattern):
        """Returns the process, and the match in the first of its lines that has one."""
        process = self.shell(f"exec {command.text} 2>&1")
        return process, re.search(pattern, self.read_lines_until(process.stdout, pattern)[-1])

    def run_server(self, command):
        server, _ = self.start_until(command, READY)
        server.send_signal(signal.SIGINT)
        succeeded(finish(server))

    def run_in_background(self, command):
        self.run_command(command)
        (pid,) = find_processes(lambda folder: (folder / "fd/2").readlink() == self.home / "log")
        os.kill(pid, signal.SIGTERM)
        self.wait_until(lambda: not os.path.exists(f"/proc/{pid}/fd/2"), "it has ended")

    def run_collector(self, command):
        """It stays, for the next command to send to."""
        _, found = self.start_until(command, r"listening on (\S+);")
        self.variables["COLLECTOR"] = found[1]

    def run_until_snapshot(self, command):
        sender, found = self.start_until(command, r"armed in .*signal:(\w+)")
        self.target.send_signal(signal.Signals[f"SIG{found[1]}"])
        self.assertRegex(succeeded(finish(sender)).stdout, rf"wrote .*trigger signal:{found[1]}")
        self.start_target()

    def run_in_terminal(self, command):
        ours, theirs = pty.openpty()
        with open(ours, "r+b", 0) as terminal, open(theirs, "r+b", 0) as other_end:
            process = self.shell(command.text, stdin=other_end, stdout=other_end)
            screen = b""
            while b"serve" not in screen:
                self.assertTrue(select.select([terminal], [], [], TIMEOUT_S)[0], screen)
                screen += terminal.read(4096)
            terminal.write(b"q")
            succeeded(finish(process))

    def runner(self, command):
        runners = {r"perch (daemon|serve)|bcpid .* -f ": self.run_server,
                   r"bcpid": self.run_in_background,
                   r"perch collect": self.run_collector,
                   r"perch snapshot (?=.*\$PID).*(--to|--on signal)": self.run_until_snapshot,
                   r"perch top": self.run_in_terminal}
        return next((runner for pattern, runner in runners.items()
                     if re.match(pattern, command.text)), self.run_command)

    def run_command(self, command):
        result = finish(self.shell(command.text))
        if "\n hint: " in command.shown:
            self.assertEqual((result.returncode, result.stderr), (1, command.shown))
            return
        succeeded(result)
        # The stand-in has no samples in the manual's times, and so no table.
        shown = "" if "--until" in command.text else command.shown
        for heading in re.findall(HEADING, shown, re.M):
            self.assertIn(heading.split(), [line.split() for line in result.stdout.splitlines()])
        if command.written.startswith("cd "):
            os.chdir(command.parts[0][1])

    def test_commands(self):
        ran, unrun = 0, []
        for page in manual.PAGES:
            self.home = shutil.copytree(furniture(), new_folder() / "page", symlinks=True)
            with contextlib.chdir(self.home):
                for command in manual.commands(page):
                    with self.subTest(page=page.name, command=command.written):
                        if command.obstacle:
                            unrun.append(f"  {command.other_test}: {command.written}")
                            self.assertTrue(command.other_test, f"it {command.obstacle}")
                            self.check_unrun(command)
                        else:
                            self.runner(command)(command)
                            ran += 1
        print(f"\n{ran} commands were run, and these {len(unrun)} are left to other tests:", *unrun,
              sep="\n", file=sys.stderr)
        self.assertGreater(ran, len(unrun))

    def test_an_http_error_fails_a_command(self):
        self.home = furniture()
        (documented,) = (command for command in manual.commands(REPOSITORY / "docs/api.md")
                         if "| curl" in command.written)
        self.run_command(documented)
        with self.assertRaisesRegex(AssertionError, "404"):
            self.run_command(manual.Command(documented.written.replace("/report", "/none"), ""))

    def test_commands_in_sentences_and_tables_parse(self):
        mentions = {mention for page in manual.PAGES for mention in manual.mentions(page)}
        self.assertGreater(len(mentions), 20)
        for mention in mentions:
            with self.subTest(mention.written):
                self.check_unrun(mention)


class TextTest(PerchTest):
    def test_nothing_foreign_would_be_run(self):
        for text in ("sudo perch record --all", "perch record --pid 1", "perf record -a",
                     "true && perch daemon", "perch record -p $(pgrep x)", "curl http://db1:8123/",
                     "perch report -i /var/lib/perch", "perch push --to clickhouse+http://db1/x",
                     "sudo systemctl enable perch", "perch export -o ~/x.svg", "curl example.org",
                     "perch serve --listen 0.0.0.0:80", "perch record -p4121",
                     "perch snapshot --to 7374 -p 4121", "perch daemon --push $elsewhere"):
            self.assertIsNotNone(manual.Command(text, "").obstacle, text)

    def test_links(self):
        for page in manual.PAGES:
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", heading.lower())
                                               .replace(" ", "-") for heading in headings])
