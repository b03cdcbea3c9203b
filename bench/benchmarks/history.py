"""queries over 30 days of 16 busy CPUs at 97 Hz, in a store of the default size

python3, redis-server, g++ and sqlite3 are recorded for about 20,000 samples each, and four
workers apiece draw their stacks from those, with pids that change every 6 to 51 hours. See
bench/programs/month.c. Query times are CPU time, the best of 3, with the files in the page
cache. The costs of writing and ageing are those of the last hours, which are real samples.
"""
import datetime
import json

from bench.benchmarks import redis
from bench.lab import REPOSITORY, BenchmarkError, Lab, Word
from bench.profilers import Perch
from bench.table import Row, Target

HOURS = 30 * 24
RATE_HZ = 4999
SECONDS = 4
STORE = "store"

CXX = """
#include <map>
#include <regex>
#include <string>
int count(const std::string &text)
{
    std::map<std::string, int> words;
    std::regex word("[a-z]+");
    for (std::sregex_iterator at(text.begin(), text.end(), word), end; at != end; ++at)
        words[at->str()]++;
    return words.size();
}
"""
SQL = """
CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000)
    SELECT i, hex(randomblob(8)) AS name, i % 1000 AS kind FROM n;
CREATE INDEX by_name ON t(name);
SELECT sum(total) FROM (SELECT sum(length(name)) AS total FROM t GROUP BY kind);
SELECT count(*) FROM t a JOIN t b USING (name) WHERE a.name LIKE '%A%';
"""


def record_programs(lab: Lab) -> list[str]:
    """Returns the recordings' names."""
    (lab.folder / "words.cc").write_text(CXX)
    commands: dict[str, tuple[Word, ...]] = {
        "python3": ("/usr/bin/python3", REPOSITORY / "scripts/workload.py", SECONDS),
        "g++": ("g++", "-O2", "-c", "words.cc"),
        "sqlite3": ("sqlite3", ":memory:", SQL),
    }
    for name, command in commands.items():
        lab.run(lab.perch, "record", "-F", RATE_HZ, "-o", name, "--", *command)
    perch = Perch(lab)
    redis.record(lab, perch, RATE_HZ * SECONDS)
    (lab.folder / perch.file).rename(lab.folder / "redis")
    return [*commands, "redis"]


def window(start_s: int, length_s: int) -> tuple[str, ...]:
    since, until = (datetime.datetime.fromtimestamp(time_s, datetime.UTC).isoformat()
                    for time_s in (start_s, start_s + length_s))
    return "--since", since, "--until", until


def report_ms(lab: Lab, *flags: str) -> float:
    return 1000 * min(lab.run(lab.perch, "report", "-i", STORE, *flags).cpu_s for _ in range(3))


def megabytes(lab: Lab, pattern: str) -> float:
    return sum(file.stat().st_size for file in (lab.folder / STORE).glob(pattern)) / 2**20


def run(lab: Lab) -> list[Row]:
    lab.run("cmake", "--build", lab.perch.parent, "--target", "month")
    hours = min(max(round(HOURS * lab.scale), 4), HOURS)
    generation = lab.run(lab.perch.parent / "bench/programs/month", STORE, hours,
                         *record_programs(lab))
    made = json.loads(generation.output)
    start, end = made["start"], made["end"]

    whole = json.loads(lab.run(lab.perch, "info", "-i", STORE, "--json").output)
    if whole["samples"] != made["samples"] or "gaps" in whole:
        raise BenchmarkError(f"the store has {whole['samples']} of {made['samples']} samples")
    last_day = json.loads(
        lab.run(lab.perch, "info", "-i", STORE, "--json", *window(end - 86400, 86400)).output)

    def five_minutes(name: str, start_s: int) -> Row:
        return Row(f"five minutes, {name}, ms", report_ms(lab, *window(max(start_s, start), 300)),
                   target=Target("<", 100))

    return [
        Row("samples, millions", made["samples"] / 1e6),
        Row("nodes in their tree of stacks", made["nodes"]),
        Row("store, MiB", megabytes(lab, "*"), target=Target("≤", 1024)),
        *(Row(f"  of that, {tier}", megabytes(lab, f"*.{tier}.*"))
          for tier in ("samples", "minutes", "hours")),
        Row("coarsest data of the last day, s", last_day.get("resolution_ns", 0) / 1e9,
            target=Target("≤", 60)),
        five_minutes("of samples", end - 617),
        five_minutes("of minutes", end - 20 * 3600 - 17),
        five_minutes("of hours", start + 5 * 3600 + 617),
        Row("everything, ms", report_ms(lab), target=Target("<", 2000)),
        Row("everything --by time, ms", report_ms(lab, "--by", "time"), target=Target("<", 2000)),
        Row("writing, ns a sample", made["write_ns"]),
        Row("longest flush, ms", made["longest_flush_ms"]),
        Row("ageing, ns a sample", made["age_ns"], target=Target("<", 500)),
        Row("longest slice of ageing, ms", made["longest_tend_ms"]),
        Row("generating, s", generation.cpu_s),
    ]
