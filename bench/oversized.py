"""Inputs of any size, up to Perch's limits and past them. tests/system/test_limits.py shares them.

Each profile has `stacks`, which are lists of names from the root, with one sample each.
"""
import ctypes
import gzip
import json
import struct
from collections.abc import Callable
from dataclasses import dataclass

from bench.protobuf import field, varint

MIB = 2**20
GIB = 2**30
MEMORY_CAP = ["prlimit", f"--as={GIB}", "--core=0"]

Stacks = list[list[str]]


def folded(stacks: Stacks) -> bytes:
    return "".join(f"{';'.join(stack)} 1\n" for stack in stacks).encode()


def script(stacks: Stacks, events: int = 1) -> bytes:
    """As `perf script` prints. The samples take turns among the events."""
    return "".join(
        f"app 7 {1 + i}.5: 1 e{i % events}:\n"
        + "".join(f"\t10 {name} (/app)\n" for name in reversed(stack)) + "\n"
        for i, stack in enumerate(stacks)).encode()


def numbered(stacks: Stacks) -> dict[str, int]:
    return {name: i for i, name in enumerate(dict.fromkeys(n for stack in stacks for n in stack))}


def speedscope(stacks: Stacks) -> bytes:
    names = numbered(stacks)
    profile = {"type": "sampled", "unit": "none", "weights": [1] * len(stacks),
               "samples": [[names[name] for name in stack] for stack in stacks]}
    return json.dumps({"shared": {"frames": [{"name": name} for name in names]},
                       "profiles": [profile]}).encode()


def nested_json(levels: int, copies: int = 1) -> bytes:
    """A speedscope file with members that make it `levels` deep."""
    member = b', "more": ' + b"[" * (levels - 1) + b"]" * (levels - 1)
    return speedscope([["main"]])[:-1] + member * copies + b"}"


def pprof(stacks: Stacks, events: int = 1, inlined: int = 1) -> bytes:
    """Each location has its function `inlined` times over."""
    names = numbered(stacks)
    strings = ["", *names, "count", *(f"e{i}" for i in range(events))]
    unit = len(names) + 1
    return b"".join([
        *(field(1, field(1, unit + 1 + i) + field(2, unit)) for i in range(events)),
        *(field(2, field(1, b"".join(varint(names[name] + 1) for name in reversed(stack)))
                + field(2, b"\1" * events)) for stack in stacks),
        *(field(4, field(1, i) + field(4, field(1, i)) * inlined) for i in range(1, unit)),
        *(field(5, field(1, i) + field(2, i)) for i in range(1, unit)),
        *(field(6, text.encode()) for text in strings)])


FORMATS: dict[str, Callable[[Stacks], bytes]] = {
    "folded": folded, "script": script, "speedscope": speedscope, "pprof": pprof}


def chain(frames: int) -> list[str]:
    return [f"f{i}" for i in range(frames)]


def gzip_bomb(head: bytes, filler: bytes, size: int) -> bytes:
    """`head`, and then `filler` for more than `size` bytes."""
    piece = filler * (8 * MIB // len(filler))
    return gzip.compress(head) + gzip.compress(piece) * (size // len(piece) + 1)


def zstd_bomb(head: bytes, byte: bytes, size: int) -> bytes:
    """The same, as one frame that does not state its size."""
    raw, run, block_size = 0, 1, 128 * 1024

    def block(kind: int, length: int, content: bytes, is_last: bool = False) -> bytes:
        return (length << 3 | kind << 1 | is_last).to_bytes(3, "little") + content

    return (b"\x28\xb5\x2f\xfd\x00\x38" + block(raw, len(head), head)
            + block(run, block_size, byte) * (size // block_size + 1) + block(raw, 0, b"", True))


def zstd(content: bytes) -> bytes:
    room = ctypes.create_string_buffer(len(content) + MIB)
    size = ctypes.CDLL("libzstd.so.1").ZSTD_compress(
        room, ctypes.c_size_t(len(room)), content, ctypes.c_size_t(len(content)), 3)
    return room.raw[:size]


def perf_record(kind: int, body: bytes) -> bytes:
    return struct.pack("<IHH", kind, 0, 8 + len(body)) + body


def perf_data_of(packed: bytes) -> bytes:
    """perf's pipe mode with -z: a software event, then the records that zstd has `packed`."""
    attribute_record, compressed_record = 64, 81
    return (b"PERFILE2" + struct.pack("<Q", 16)
            + perf_record(attribute_record, struct.pack("<IIQQQ", 1, 64, 0, 1, 1).ljust(72, b"\0"))
            + b"".join(perf_record(compressed_record, packed[at:at + 2**15])
                       for at in range(0, len(packed), 2**15)))


def perf_data_bomb(size: int) -> bytes:
    """Its records are of an unknown type, and so quick to read."""
    return perf_data_of(zstd_bomb(b"", b"\x78", size))


def perf_samples_bomb(size: int) -> bytes:
    sample = perf_record(9, struct.pack("<Q", 0x1000))
    return perf_data_of(zstd(sample * (8 * MIB // len(sample))) * (size // (8 * MIB) + 1))


@dataclass(frozen=True)
class Refusal:
    limit: str
    name: str
    arguments: list[str]  # of perch; ./input holds the content
    cause: str  # a regular expression for the error
    content: Callable[[], bytes] = bytes
    status: int = 1
    is_piped: bool = False

    def prefix(self) -> list[str]:
        """What goes before perch."""
        return [*(["sh", "-c", 'cat input | "$@"', "sh"] if self.is_piped else []), *MEMORY_CAP]


def of_file(limit: str, name: str, cause: str, content: Callable[[], bytes]) -> Refusal:
    return Refusal(limit, name, ["report", "-i", "input"], cause, content)


def of_pipe(limit: str, name: str, cause: str, content: Callable[[], bytes]) -> Refusal:
    return Refusal(limit, f"{name}, piped", ["report", "-i", "-"], cause, content, is_piped=True)


def of_flags(limit: str, cause: str, *arguments: str, status: int = 2) -> Refusal:
    return Refusal(limit, " ".join(arguments[:2]), list(arguments), cause, status=status)


ONE = [["main", "f"]]
SOME_LINES = folded(ONE) * 300
SEVENTEEN = [f"page-faults,label=e{i}" for i in range(17)]
LINE, UNPACKED, HELD, NESTING = "1 MiB a line", "4 GiB unpacked", "512 MiB held whole", "256 levels"

REFUSALS = [
    of_flags("16 events", "at most 16 events", "record", *(f"-e{e}" for e in SEVENTEEN), "true"),
    of_file("16 events", "script", "more than 16 events", lambda: script(ONE * 17, events=17)),
    of_file("16 events", "pprof", "more than 16 events", lambda: pprof(ONE, events=17)),

    of_flags("10 kHz", "out of range", "record", "-F10001", "true"),
    of_flags("10 kHz", "out of range", "top", "-F10001", "true"),
    # A daemon that failed to refuse would stop at the missing cgroup.
    of_flags("10 kHz", "out of range", "daemon", "-F10001", "--cgroup", "/no/such/cgroup"),
    of_flags("10 kHz", "more than 10000 samples a second",
             "record", "-ecpu,sample_rate=99999", "true", status=125),

    of_file(LINE, "folded", "line 1 is longer than 1 MiB", lambda: folded([["a", "f" * MIB]])),
    of_file(LINE, "script", "line 6 is longer than 1 MiB", lambda: script([*ONE, ["f" * MIB]])),
    of_file(LINE, "sgx-profile", "line 2 is longer than 1 MiB",
            lambda: b"counter 0x10 1\nfile 0x0 /" + b"f" * MIB),
    of_file(LINE, "2 GiB, in gzip", "line 301 is longer than 1 MiB",
            lambda: gzip_bomb(SOME_LINES, b"f", 2 * GIB)),
    Refusal(LINE, "address_info.csv", ["layout", "/usr/bin/true", "input"],
            "line 1: it is longer than 1 MiB", lambda: b"10," + b"f" * MIB + b"=1\n"),

    of_file(UNPACKED, "folded, in gzip", "more than 4 GiB",
            lambda: gzip_bomb(b"", folded(ONE), 4 * GIB)),
    of_file(UNPACKED, "folded, in zstd", "more than 4 GiB",
            lambda: zstd_bomb(SOME_LINES, b"\n", 4 * GIB)),
    of_file(UNPACKED, "perf record -z", "more than 4 GiB", lambda: perf_data_bomb(4 * GIB)),
    of_file(UNPACKED, "perf record -z, of samples", "more than 4 GiB",
            lambda: perf_samples_bomb(4 * GIB)),
    of_file(UNPACKED, "folded, in gzip twice", "more than 4 GiB",
            lambda: gzip.compress(gzip_bomb(b"", folded(ONE), 4 * GIB))),
    of_pipe(UNPACKED, "folded, in gzip", "more than 4 GiB",
            lambda: gzip_bomb(b"", folded(ONE), 4 * GIB)),
    of_pipe(UNPACKED, "folded, in zstd", "more than 4 GiB",
            lambda: zstd_bomb(SOME_LINES, b"\n", 4 * GIB)),
    of_pipe(UNPACKED, "perf record -z, of samples", "more than 4 GiB",
            lambda: perf_samples_bomb(4 * GIB)),

    of_file(HELD, "speedscope, in zstd", "larger than 512 MiB",
            lambda: zstd_bomb(speedscope(ONE), b" ", 2 * GIB)),
    of_file(HELD, "speedscope, in gzip", "larger than 512 MiB",
            lambda: gzip_bomb(speedscope(ONE), b" ", 4 * GIB)),
    of_file(HELD, "pprof, in gzip", "larger than 512 MiB",
            lambda: gzip_bomb(pprof(ONE), field(6, b"name"), 4 * GIB)),

    of_file(NESTING, "JSON", "more than 256 levels", lambda: nested_json(257)),
    of_file(NESTING, "JSON, a million", "more than 256 levels", lambda: nested_json(10**6)),
    of_file(NESTING, "pprof's inlined calls", "over 256", lambda: pprof(ONE, inlined=257)),
    of_flags(NESTING, "more than 256 levels", "report", "--match", "(" * 257 + "f" + ")" * 257),
    of_flags(NESTING, "more than 256 levels", "report", "--exclude", "(" * 60000 + ")" * 60000),
    of_flags("a pattern's size", "too large", "report", "--match", "((f{999}){999}){999}"),
    of_flags("a pattern's size", "too large", "report", "--exclude", "f" + "+" * 40),
]
