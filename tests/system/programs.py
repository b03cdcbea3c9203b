"""Builds tests/programs on demand, once a run, into a folder that every user can read."""
import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SOURCES = REPOSITORY / "tests/programs"

# As distributions build, except that every call in the source keeps its frame.
C_FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread",
           "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror"]
COMPILERS = {".c": "gcc", ".cpp": "g++", ".rs": "rustc", ".go": "go"}


@functools.cache
def run_folder():
    folder = Path(tempfile.mkdtemp(prefix="perch-test-"))
    atexit.register(shutil.rmtree, folder)
    os.umask(0o022)
    folder.chmod(0o755)
    return folder


def new_folder():
    folder = Path(tempfile.mkdtemp(dir=run_folder()))
    folder.chmod(0o755)
    return folder


def tool(name):
    """The path of a program, the distribution's before any other. Skips the test without one."""
    path = shutil.which(name, path="/usr/bin:/usr/sbin") or shutil.which(name)
    if not path:
        raise unittest.SkipTest(f"{name} is not installed")
    return path


def run_tool(name, *args, cwd=None):
    result = subprocess.run([tool(name), *args], cwd=cwd, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"{name} failed:\n{result.stderr}")
    return result.stdout


@functools.cache
def build(source, *flags, name=None, compiler=None):
    """The path of `source` compiled with `flags`. Tests share it, so change only a copy."""
    source = SOURCES / source
    output = new_folder() / (name or source.stem)
    arguments = {".rs": ["-O", "-g"], ".go": ["build"]}.get(source.suffix, C_FLAGS)
    run_tool(compiler or COMPILERS[source.suffix], *arguments, *flags, "-o", output, source,
             cwd=output.parent)
    return output


def symbols(binary):
    """The ELF address of each symbol, according to nm."""
    rows = (line.split() for line in run_tool("nm", "--defined-only", binary).splitlines())
    return {name: int(address, 16) for address, _, name in rows}


def line_of(source, text):
    """The number of the one line of `source` that holds `text`."""
    lines = (SOURCES / source).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if text in line]
    return number
