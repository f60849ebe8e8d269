"""Time unbraid beside its peers, and print a Markdown table for each suite, then the worst rows.

UNBRAID_DATA names the folder of real recordings, and UNBRAID_TORCH an interpreter that has
PyTorch. What needs either is skipped without it.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from harness import Bench, print_header

ROOT = Path(__file__).resolve().parent.parent
SUITES = sorted(path.stem for path in (ROOT / "bench" / "suites").glob("[!_]*.py"))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    option("--only", default="", metavar="TEXT", help="run only work with this in its name")
    option("--quick", action="store_true", help="leave out the large inputs")
    option("--avx2", action="store_true", help="hold unbraid to AVX2; the peers use what they can")
    option("--budget", type=float, default=1.0, metavar="SECONDS", help="time to repeat each for")
    option("--dev", action="store_true", help="use the dev build, and the package in python/")
    option("--no-build", action="store_true", help="use what was built last time")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is named {', '.join(unknown)}")
    return arguments


def build_rust(dev: bool) -> None:
    members = ["--workspace", "--exclude", "unbraid-py"]
    targets = ["--bin", "unbraid", "--example", "jobs", "--features", "unbraid-bench/linfa"]
    profile = ["--profile", "dev" if dev else "release"]
    subprocess.run(["cargo", "build", *members, *targets, *profile], cwd=ROOT, check=True)


def build_package(folder: Path) -> None:
    """Unpack a fresh wheel into `folder`, which leaves the environment as it is."""
    with tempfile.TemporaryDirectory() as wheels:
        maturin = [sys.executable, "-m", "maturin", "build", "--release", "--out", wheels]
        subprocess.run(maturin, cwd=ROOT, check=True, stdout=sys.stderr)
        with zipfile.ZipFile(next(Path(wheels).glob("*.whl"))) as wheel:
            wheel.extractall(folder)


def main() -> None:
    arguments = parse_arguments()
    target = ROOT / os.environ.get("CARGO_TARGET_DIR", "target")
    binaries = target / ("debug" if arguments.dev else "release")
    package = ROOT / "python" if arguments.dev else binaries / "python"
    if not arguments.no_build:
        build_rust(arguments.dev)
        if not arguments.dev:
            build_package(package)
    sys.path.insert(0, str(package))
    if arguments.avx2:
        os.environ["UNBRAID_SIMD"] = "avx2"
    ratios: list[tuple[float, str]] = []
    for name in arguments.suites or SUITES:
        suite = importlib.import_module(f"suites.{name}")
        print(f"\n## {name.capitalize()}{' (AVX2)' if arguments.avx2 else ''}\n")
        print_header()
        with tempfile.TemporaryDirectory(prefix="unbraid-bench-") as scratch:
            settings = arguments.budget, arguments.quick, arguments.only
            suite.run(Bench(binaries, Path(scratch), *settings, ratios))
    close = sorted(row for row in ratios if row[0] < 2)
    print(f"\n## Under 2×: {len(close)} of {len(ratios)} ratios\n")
    for ratio, row in close:
        print(f"- {ratio:.2f}× {row}")


if __name__ == "__main__":
    main()
