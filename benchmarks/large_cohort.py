"""Time and peak memory of a large cohort, from a file through every method to a leaderboard."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("mixtruth"))


def measure_command(arguments: str, directory: str) -> str:
    start = time.perf_counter()
    devnull = subprocess.DEVNULL
    child = subprocess.Popen(
        [COMMAND, *arguments.split()], cwd=directory, stdout=devnull, stderr=devnull
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"mixtruth {arguments} failed")
    return f"{time.perf_counter() - start:6.1f} s {usage.ru_maxrss / 1e6:5.2f} GB  {arguments}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, nargs="+", default=[1000, 10_000])
    os.environ.pop("MIXTRUTH_WORKSPACE", None)
    for n in parser.parse_args().samples:
        with tempfile.TemporaryDirectory() as directory:
            for arguments in (
                f"simulate mixed --n {n} --noise 0.2",
                "dataset export mixed --format parquet",
                "deconvolve mixed/expression.parquet",
                "dataset add cohort mixed/expression.parquet --truth mixed/truth.parquet",
                "benchmark cohort",
            ):
                print(measure_command(arguments, directory), flush=True)


if __name__ == "__main__":
    main()
