"""Measures Perch beside perf. Exits with 1 if a target is missed or a benchmark fails."""
import argparse
import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from bench import benchmarks
from bench.lab import REPOSITORY, BenchmarkError, Lab
from bench.table import render


def parse_arguments() -> argparse.Namespace:
    known = sorted(module.name for module in pkgutil.iter_modules(benchmarks.__path__))
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(known)}")
    parser.add_argument("--scale", type=float, default=1.0,
                        help="shorten every run by this factor, to try a benchmark out")
    arguments = parser.parse_args()
    for name in set(arguments.names) - set(known):
        parser.error(f"no benchmark is called {name}; there are: {', '.join(known)}")
    if not arguments.scale > 0:
        parser.error("--scale must be above 0")
    arguments.names = arguments.names or known
    return arguments


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    model = models[0] if models else platform.machine()
    user = "root" if os.geteuid() == 0 else "an ordinary user"
    return f"{os.cpu_count()} × {model}, Linux {platform.release()}, as {user}"


def run_benchmark(name: str, scale: float) -> bool:
    module = importlib.import_module(f"{benchmarks.__name__}.{name}")
    perch = Path(os.environ.get("PERCH", REPOSITORY / "build/perch")).resolve()
    print(f"\n== {name}: {module.__doc__}", flush=True)
    with tempfile.TemporaryDirectory(prefix="perch-bench-") as folder:
        try:
            rows = module.run(Lab(Path(folder), perch, scale))
        except BenchmarkError as error:
            print(f"{name} failed: {error}", file=sys.stderr)
            return False
    print(render(rows), flush=True)
    return not any(row.missed for row in rows)


def main() -> int:
    arguments = parse_arguments()
    # Neither profiler should spend its time on the network.
    os.environ.pop("DEBUGINFOD_URLS", None)
    print(describe_machine())
    if arguments.scale != 1:
        print(f"Runs are scaled by {arguments.scale:g}. The targets are meant for full runs.")
    results = [run_benchmark(name, arguments.scale) for name in arguments.names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
