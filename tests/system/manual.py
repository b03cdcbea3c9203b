"""The commands in the manual, and which of them can safely be run.

The manual names processes, cgroups, hosts and folders that are not the test's. Each becomes a
stand-in, named by a shell variable. A command is run only if nothing foreign is left in it. The
others change a machine or take all of it, so they are left to the tests that have one of their own.
"""
import re
import shlex
from dataclasses import dataclass

from programs import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]

# In order. The stand-in program is tests/programs/stand_in.c.
STAND_INS = [
    (r"\bsudo ", ""),
    (r" +# .*| &$", ""),
    (r'(?<= )(-p|--guest) ("?\$\(pidof [^)]*\)"?|[\d,]+)', r"\1 $PID"),
    (r"--cgroup \S+", "--cgroup $CGROUP"),
    (r"^perch daemon", "perch daemon --cgroup $CGROUP --store store"),
    (r"^bcpid", "bcpid --cgroup $CGROUP -o store"),
    (r"-l /var/log/\S+", "-l log"),
    (r"^perch serve", "perch serve --listen 0"),
    (r"--listen \d+(?= |$)", "--listen 0"),
    (r"clickhouse\+http://db1:8123/perch|\$db\b", "$CLICKHOUSE"),
    (r"^db=", "echo "),
    (r"pyroscope\+http://localhost:4040/shop", "$PYROSCOPE"),
    (r"^ssh -R \S+ target (.*) --to 7374", r"\1 --to $COLLECTOR"),
    (r" && scp token target:$", ""),
    (r"^(perch collect .*) 3 7$", r"\1 signal:TERM"),
    (r"'localhost:7373", "$SERVER'"),
    (r"http://localhost:7373", "$SERVER"),
    (r"\$\(cat /var/lib/perch/token\)", "$TOKEN"),
    (r"^perf record", "perf record -o perf.data"),  # or it writes to the test's pipe
    (r"^perch layout \./server", "cd && perch layout ./server"),
    (r"^gdb /\S+", "gdb -batch -ex bt ./server"),
    (r" -d \d+s\b", " -d 100ms"),
    (r"^(perch record (?!.* -d )(?=.*\$CGROUP).*)", r"\1 -d 100ms"),
    (r" -- (?!\./orders|\./flows|\./runtime).*", " -- ./server 100"),
    (r" -- \./flows", " -- ./flows 1"),
    (r"(annotate |--callers |--callees |call:)\w+", r"\1serve"),
    (r"--object \w+", "--object server"),
    (r"--baseline \S+ --since \S+( --label \S+)?", "--baseline $EARLIER"),
    (r"--since \S+ --label version=\S+", ""),
]

PROGRAMS = {"perch", "bcpid", "bcpiquery", "base64", "cc", "cd", "curl", "echo", "gdb", "go",
            "head", "ls", "mkdir", "patch", "perf", "sed", "sqlite3", "tar", "tee", "true"}

FOREIGN_PATH = r"(^|[=:>])(~|/(?!dev/urandom$))|\.\./"

# Why a command is not run, by what it has after the stand-ins are in.
OBSTACLES = [
    (r"--all\b|^(perch daemon|bcpid)(?! --cgroup \$CGROUP)", "takes the whole machine"),
    (r"^perf (?!archive$|script($| \|)|record -o perf.data (-F \d+ )?--call-graph dwarf -- )",
     "is perf's"),
    (r"^(curl|go) (?!.*(\$SERVER|\.pb\.gz))", "needs another host"),
    (r"^perch (?!clock ).*(--push|--to) (?!\$(CLICKHOUSE|PYROSCOPE|COLLECTOR)\b|c\.sock )",
     "needs another host"),
    (r"--listen \S*:", "needs another host"),
    (r"^perch [^|]*( -p|--pid|--guest|--cgroup)(?! \$(PID|CGROUP))", "names a process"),
    (r"--guest|--kernel", "needs a guest"),
    (r"\$\((?!(PKG_CONFIG_PATH=build )?pkg-config )|`", "runs another command"),
]

# Where those commands are run instead. The pattern is in both the command and the file.
RUN_ELSEWHERE = [
    (r"make demo", "tests/package/from-source"),
    (r"make install PREFIX=~/\.local", "tests/package/from-source"),
    (r"make install PREFIX=/usr DESTDIR=stage", "tests/package/from-source"),
    (r"(?m)sudo make install *(#|$)", "tests/package/from-source"),
    (r"make package", "tests/package/from-source"),
    (r"apt install .*\./build/perch_\*\.deb", "tests/package/from-source"),
    (r"make test(?!-)", "scripts/test-package"),
    (r"systemd-sysusers &&", "tests/package/service"),
    (r"systemctl enable --now perch", "tests/package/service"),
    (r'adduser "\$USER" perch', "tests/package/service"),
    (r"source \S+/share/bash-completion/completions/", "tests/system/test_install.py"),
    (r"fpath\+=\S+/share/zsh/site-functions", "tests/system/test_install.py"),
    (r"perch record --all", "tests/system/test_whole_machine.py"),
    (r"perch record --guest", "tests/system/test_guest_clocks.py"),
    (r"--kernel\W+--sysroot", "tests/system/test_attribution.py"),
    (r"--load-address", "tests/system/test_layout.py"),
    (r"make (test-vm|arm64)", "Makefile"),  # which are tests
]


@dataclass(frozen=True)
class Command:
    written: str
    shown: str  # its output in the manual

    @property
    def text(self):
        text = self.written
        for pattern, stand_in in STAND_INS:
            text = re.sub(pattern, stand_in, text)
        return text

    @property
    def parts(self):
        """The words of each command in its pipelines and lists."""
        lexer = shlex.shlex(self.text, posix=True, punctuation_chars="|&;")
        lexer.whitespace_split = True
        parts = [[]]
        for word in lexer:
            if word in ("|", "||", "&", "&&", ";"):
                parts.append([])
            else:
                parts[-1].append(word)
        return parts

    @property
    def obstacle(self):
        """Why it must not be run, or None."""
        for words in self.parts:
            if words[0] not in PROGRAMS and not words[0].startswith("./"):
                return f"runs {words[0]}"
            if words[0] != "echo" and any(re.search(FOREIGN_PATH, word) for word in words):
                return "names a system path or a host"
        texts = [self.text, *(" ".join(words) for words in self.parts)]
        return next((why for pattern, why in OBSTACLES
                     if any(re.search(pattern, text) for text in texts)), None)

    @property
    def other_test(self):
        """The file that runs it, if it has an obstacle."""
        for pattern, path in RUN_ELSEWHERE:
            if re.search(pattern, self.written):
                return path if re.search(pattern, (REPOSITORY / path).read_text()) else None
        return None


def commands(page):
    """Each line of a block of shell, and each that has a prompt in another block."""
    found = []
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.M | re.S):
        if language == "sh" or (not language and block.startswith("perch ")):
            lines = re.sub(r"\\\n *", "", block).splitlines()
            found += [Command(line, "") for line in lines if line]
        else:
            found += [Command(*both) for both in
                      re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)]
    return found


def mentions(page):
    """The commands inside sentences and tables, which can be incomplete."""
    prose = re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.M | re.S)
    return [Command(text.replace("\\|", "|"), "")
            for text in re.findall(r"`([^`]+)`", prose.replace("\n", " "))
            if re.match(r"(sudo )?perch [a-z]", text)]
