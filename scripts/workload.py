"""Ordinary Python work to profile: builds, packs, parses and searches a web server's log.

Usage: workload.py SECONDS, where the seconds are of CPU time.
"""
import collections
import hashlib
import json
import random
import re
import sys
import time
import zlib

Request = dict[str, object]

ITEM_PATH = re.compile(r'"path": "/(\w+)/(\d+)"')


def make_requests(chance: random.Random) -> list[Request]:
    return [
        {
            "path": f"/{chance.choice(('users', 'orders', 'search'))}/{chance.randrange(10**6)}",
            "status": chance.choice((200, 200, 200, 304, 404, 500)),
            "seconds": chance.expovariate(20),
            "tags": {"region": chance.choice(("north", "south")), "retries": [1, 2, 3]},
        }
        for _ in range(2000)
    ]


def summarise(packed: bytes) -> str:
    text = zlib.decompress(packed).decode()
    slowest = sorted(json.loads(text), key=lambda request: (-request["seconds"], request["path"]))
    sections = collections.Counter(match[1] for match in ITEM_PATH.finditer(text))
    return hashlib.sha256(repr((slowest[:100], sections)).encode()).hexdigest()


def main() -> None:
    chance = random.Random(1)
    while time.process_time() < float(sys.argv[1]):
        summarise(zlib.compress(json.dumps(make_requests(chance)).encode()))


if __name__ == "__main__":
    main()
