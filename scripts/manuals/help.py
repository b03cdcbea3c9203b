"""Reads a program's --help, as src/cli/flags.c and the lists of commands print it."""
import re
import subprocess
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

HELP_COLUMN = 27
FLAG = re.compile(r"  (?:-(?P<letter>\w), |    )--(?P<name>\S+) (?P<value>\S*) +(?P<help>.*)")


class Kind(Enum):
    """What a shell should offer for a value."""
    NOTHING = auto()
    FILE = auto()
    FOLDER = auto()
    PID = auto()
    CGROUP = auto()
    CHOICE = auto()
    COMMAND = auto()


KIND_OF_WORD = {"FILE": Kind.FILE, "SOURCE": Kind.FILE, "PATH": Kind.FILE, "BINARY": Kind.FILE,
                "BEFORE": Kind.FILE, "DIR": Kind.FOLDER, "PID": Kind.PID, "VMM_PID": Kind.PID}


@dataclass
class Flag:
    letter: str  # or empty
    name: str
    value: str  # what the help calls it, or empty if the flag takes none
    help: list[str]
    kind: Kind = Kind.NOTHING
    choices: list[str] = field(default_factory=list)

    @property
    def forms(self) -> list[str]:
        return [f"-{self.letter}"] * bool(self.letter) + [f"--{self.name}"]


@dataclass
class Section:
    """A title and what is indented under it: flags, or else plain lines."""
    title: str
    flags: list[Flag] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)


@dataclass
class Command:
    words: list[str]  # what is typed to run it
    summary: str
    usage: str  # what follows the words
    description: list[str]
    sections: list[Section]
    commands: list["Command"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.words[-1]

    @property
    def flags(self) -> list[Flag]:
        own = [flag for section in self.sections for flag in section.flags]
        return [*own, Flag("h", "help", "", ["show the help"])]

    @property
    def operands(self) -> Kind:
        if "COMMAND..." in self.usage:
            return Kind.COMMAND
        words = re.findall(r"\w+", re.sub(r"-[\w-]+ [A-Z]+", "", self.usage))
        return next((KIND_OF_WORD[word] for word in words if word in KIND_OF_WORD), Kind.NOTHING)


def run(folder: Path, words: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(words, executable=folder / words[0], stdin=subprocess.DEVNULL,
                          capture_output=True, encoding="utf-8")


def parse_section(paragraph: str) -> Section:
    title, *lines = paragraph.splitlines()
    section = Section(title.removesuffix(":"))
    for line in lines:
        if match := FLAG.fullmatch(line):
            section.flags.append(
                Flag(match["letter"] or "", match["name"], match["value"], [match["help"]]))
        elif not section.flags:
            section.lines.append(line.removeprefix("  "))
        elif line[:HELP_COLUMN].isspace():
            section.flags[-1].help.append(line[HELP_COLUMN:])
        else:
            raise ValueError(f"neither a flag nor its help: {line!r}")
    return section


def parse(words: list[str], summary: str, text: str) -> Command:
    usage, *paragraphs = text.split("\n\n")
    description: list[str] = []
    sections = []
    for paragraph in paragraphs:
        if description and re.match(r"[^.\n]*:\n  ", paragraph):
            sections.append(parse_section(paragraph))
        else:
            description += [""] * bool(description) + paragraph.splitlines()
    if not summary:
        sentence = " ".join(description).split(". ")[0].removesuffix(".").removeprefix("Perch ")
        summary = sentence[0].lower() + sentence[1:]
    usage = usage.removeprefix(f"Usage: {' '.join(words)} ")
    return Command(words, summary, usage, description, sections)


def try_value(folder: Path, command: Command, flag: Flag,
              value: str) -> subprocess.CompletedProcess[str]:
    """--help keeps the command from running if the value passes."""
    return run(folder, [*command.words, f"--{flag.name}={value}", "--help"])


def classify(folder: Path, command: Command, flag: Flag) -> None:
    word = re.split(r"\W", flag.value)[0]
    if flag.name == "cgroup":
        flag.kind = Kind.CGROUP
    elif word in KIND_OF_WORD:
        flag.kind = KIND_OF_WORD[word]
    elif flag.value:
        # A flag with a fixed set of values lists them when it is given another.
        refusal = try_value(folder, command, flag, "?").stderr
        if match := re.search(r"use one of (.*)", refusal):
            flag.kind = Kind.CHOICE
            flag.choices = [re.sub(r"[A-Z]+$", "", each) for each in match[1].split(", ")
                            if try_value(folder, command, flag, each).returncode == 0]


def read_command(folder: Path, words: list[str], summary: str = "") -> Command:
    """Describes a program in `folder`, or one of its commands, with any commands below it."""
    result = run(folder, [*words, "--help"])
    result.check_returncode()
    command = parse(words, summary, result.stdout)
    for section in command.sections:
        for flag in section.flags:
            classify(folder, command, flag)
        if section.title == "Commands":
            rows = (line.split(maxsplit=1) for line in section.lines)
            command.commands = [read_command(folder, [*words, name], text)
                                for name, text in rows if name != "help"]
    return command
