"""Keeps the interpreter and its C modules busy for 1.5 s of CPU time."""
import json
import re
import time
import zlib


def fibonacci(n: int) -> int:
    return n if n < 2 else sum(map(fibonacci, (n - 1, n - 2)))


while time.process_time() < 1.5:
    text = json.dumps([{"id": n, "name": f"item {n}"} for n in range(2000)])
    sorted(json.loads(text), key=lambda item: str(item["name"]))
    re.findall(r"item (\d+)", text)
    zlib.compress(text.encode())
    fibonacci(18)
