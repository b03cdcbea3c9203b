"""An installed copy that was then moved, its man pages and completion, and the Debian package."""
import functools
import os
import re
import select
import unittest
from pathlib import Path

from harness import CHAIN, PERCH, PerchTest, Recording, run, succeeded
from programs import REPOSITORY, build, new_folder, tool

PREFIX = "/opt/my perch"
HOST = """
#include <perch/perch.h>
int main(void)
{
    struct perch_options options = PERCH_OPTIONS_INIT;
    options.output = "profile.perch";
    return perch_start(&options) || perch_stop();
}
"""


def setUpModule():
    if PERCH != REPOSITORY / "build/perch":
        raise unittest.SkipTest("only build/perch is ever installed")


def output(*command):
    return succeeded(run(*command)).stdout


def installer(action, destdir):
    return run("env", f"DESTDIR={destdir}", REPOSITORY / "scripts/install", action, PREFIX)


@functools.cache
def installed():
    stage = new_folder()
    succeeded(installer("install", stage))
    return Path(f"{stage}{PREFIX}").rename(new_folder() / "moved")


def library_folder():
    return next(installed().rglob("libperch.a")).parent


def help_of(*words):
    return output("env", f"PATH={installed()}/bin", *words, "--help")


@functools.cache
def commands():
    """The flags of each command, as they stand in its help."""
    found = [("bcpid",)]
    for program in ("perch", "bcpiquery"):
        rows = help_of(program).split("Commands:\n")[1].split("\n\n")[0]
        found += [(program, name) for name in re.findall(r"(?m)^  (?!help)(\w+)", rows)]
    return {words: re.findall(r"(?m)^  (?:-\w,|   ) (--\S+)", help_of(*words)) for words in found}


class MovedCopyTest(PerchTest):
    def test_preloads_its_own_library(self):
        record = [installed() / "bin/perch", "record", "--engine", "inproc", "--"]
        maps = output(*record, "cat", "/proc/self/maps")
        self.assertEqual(set(re.findall(r"/\S*libperch\S*", maps)),
                         {str(library_folder() / "libperch.so.0")})
        output(*record, build("chain.c"), "300")
        self.assert_chain(Recording().samples, CHAIN, at_least=20)

    def test_finds_its_own_configuration(self):
        # The daemon looks for it only where there are hardware counters.
        found = output(tool("gdb"), "-batch", "-nx", "-readnever", "-ex", "break main",
                       "-ex", "run", "-ex", r'printf "%s\n", (char *)config_find_default()',
                       installed() / "bin/perch")
        self.assertIn(Path(found.splitlines()[-1]), list(installed().glob("share/perch/conf/*")))

    def test_pkg_config_and_the_library_starts_its_own_perch(self):
        Path("host.c").write_text(HOST)
        flags = output("env", f"PKG_CONFIG_PATH={library_folder()}/pkgconfig", tool("pkg-config"),
                       "--cflags", "--libs", "perch")
        output(tool("gcc"), "host.c", *flags.split())
        output("env", "PATH=/nowhere", f"LD_LIBRARY_PATH={library_folder()}", "./a.out")
        self.assertEqual(Recording().info["engine"], "inproc")

    def test_cmake(self):
        Path("host.c").write_text(HOST)
        Path("CMakeLists.txt").write_text("""
            cmake_minimum_required(VERSION 3.20)
            project(host C)
            find_package(perch 0.1 REQUIRED)
            foreach(kind perch static)
              add_executable(with_${kind} host.c)
              target_link_libraries(with_${kind} perch::${kind})
            endforeach()""")
        output(tool("cmake"), "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={installed()}", ".")
        output(tool("ninja"))
        self.assertIn(str(library_folder()), output(tool("ldd"), "with_perch"))
        self.assertNotIn("libperch", output(tool("ldd"), "with_static"))
        output("env", f"PATH={installed()}/bin", "./with_static")
        self.assertEqual(Recording().info["engine"], "inproc")

    def test_the_manual_has_what_it_links_to(self):
        links = [page.parent / path for page in (installed() / "share/doc/perch").rglob("*.md")
                 for path in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())]
        self.assertGreater(len(links), 100)
        self.assertEqual([link for link in links if not link.exists()], [])

    def test_the_unit_names_the_prefix_and_not_destdir(self):
        text = (installed() / "lib/systemd/system/perch.service").read_text()
        self.assertIn(f'\nExecStart="{PREFIX}/bin/perch" daemon ', text)

    def test_uninstall_leaves_only_what_is_not_ours(self):
        root = Path(f"{self.folder}{PREFIX}")
        root.parent.mkdir()
        output("cp", "-a", installed(), root)
        others = {root / "bin/other", root / "share/perch/conf/mine.conf"}
        for path in others:
            path.touch()
        succeeded(installer("uninstall", self.folder))
        self.assertEqual({path for path in root.rglob("*") if not path.is_dir()}, others)
        self.assertFalse((root / "share/doc/perch").exists())
        self.assertIn("has put nothing", installer("uninstall", self.folder).stderr)


class ManPageTest(PerchTest):
    def test_each_page_has_every_word_of_the_help(self):
        self.assertIn("--engine", commands()["perch", "record"])
        for words in [("perch",), ("bcpiquery",), *commands()]:
            with self.subTest(words):
                page = installed() / f"share/man/man1/{'-'.join(words)}.1"
                shown = output(tool("mandoc"), "-T", "ascii", "-O", "width=1000", page)
                shown = " ".join(re.sub(".\b", "", shown).split())
                text = re.sub(r"(?m)^(Usage|Examples|Exit status|Environment):|:$", "",
                              help_of(*words))
                for line in re.sub(r"(?s)Commands\n.*?\n\n", "", text).splitlines():
                    self.assertIn(" ".join(line.split()), shown)

    def test_pages_are_well_formed(self):
        report = run(tool("mandoc"), "-T", "lint", "-W", "warning",
                     *installed().glob("share/man/man1/*")).stdout
        self.assertEqual([line for line in report.splitlines() if "missing date" not in line], [])


class CompletionTest(PerchTest):
    """Types into a real shell on a terminal."""

    # What is typed before a tab, and the line after it.
    CASES = {
        "perch rec": "perch record",
        "perch help ann": "perch help annotate",
        "perch report --callers main --tre": "perch report --callers main --tree",
        "perch record --engine in": "perch record --engine inproc",
        "perch daemon --engine in": "perch daemon --engine in",
        "perch export --format=spe": "perch export --format=speedscope",
        "perch report --by lab": "perch report --by label:",
        "perch report -i bef": "perch report -i before.perch",
        "perch report --sysroot b": "perch report --sysroot binaries",
        "perch report --match bef": "perch report --match bef",
        "perch diff bef": "perch diff before.perch",
        "perch record -F 99 -- bcpiquery fun": "perch record -F 99 -- bcpiquery functions",
        "bcpiquery extract --gra": "bcpiquery extract --graph",
        "bcpid --fore": "bcpid --foreground",
    }

    def check_shell(self, shell, setup):
        Path("before.perch").touch()
        Path("binaries").mkdir()
        cases = dict(self.CASES)
        for words, flags in commands().items():
            line = " ".join([*words, max(flags, key=len)])
            cases[line] = line  # shown to be known by the space or = that follows
        ours, theirs = os.openpty()
        self.addCleanup(os.close, ours)
        self.start("env", "TERM=dumb", f"HOME={self.folder}", *shell,
                   stdin=theirs, stdout=theirs, stderr=theirs)
        os.close(theirs)

        def converse(keys):
            os.write(ours, keys.encode())
            seen = b""
            while not (match := re.search(rb"<2>(.*)<3>", seen)):
                self.assertTrue(select.select([ours], [], [], 60)[0], seen)
                seen += os.read(ours, 4096)
            return match[1].decode()

        converse(f"show() {{ echo \"<$((2))>$*<$((3))>\"; }}; {setup}; show\n")
        for typed, expected in cases.items():
            with self.subTest(typed):
                line = converse(f"{typed}\t@\x01show \n")
                ending = "[ =]" if typed not in self.CASES else "[ /]?"
                self.assertRegex(line, rf"\A{re.escape(expected)}{ending}@\Z")

    def check_bash(self, setup):
        library = Path("/usr/share/bash-completion/bash_completion")
        if not library.exists():
            self.skipTest("bash-completion is not installed")
        self.check_shell([tool("bash"), "--norc", "-i"], f". {library}; {setup}")

    def test_bash_on_demand(self):
        self.check_bash(f"XDG_DATA_DIRS={installed()}/share")

    def test_bash_sourced(self):
        self.check_bash("; ".join(f"source {installed()}/share/bash-completion/completions/{name}"
                                  for name in ("perch", "bcpid", "bcpiquery")))

    def test_zsh(self):
        self.check_shell([tool("zsh"), "-f", "-i"],
                         f"fpath+={installed()}/share/zsh/site-functions; bindkey -e; "
                         "autoload compinit; compinit -D -u")


class PackageTest(PerchTest):
    def test_depends_on_every_library_that_perch_names(self):
        tool("dpkg-shlibdeps")
        output(REPOSITORY / "scripts/package", self.folder)
        (package,) = self.folder.glob("perch_*.deb")
        listed = output("dpkg-deb", "--field", package, "Depends", "Recommends")
        names = set(re.findall(rb"lib[\w+-]+\.so[.\d]+", PERCH.read_bytes())) - {b"libperch.so.0"}
        self.assertIn(b"libmicrohttpd.so.12", names)
        files = output("dpkg-query", "--listfiles", *re.findall(r"(?:s:|,) ([^\s,]+)", listed))
        self.assertEqual({name for name in names if f"/{name.decode()}\n" not in files}, set())
        contents = output("dpkg-deb", "--contents", package)
        self.assertIn("./usr/bin/bcpid -> perch\n", contents)
        self.assertIn("./usr/share/man/man1/perch-record.1.gz\n", contents)
