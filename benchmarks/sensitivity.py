"""Time and peak memory of the full sensitivity study, through the command line.

Any arguments are passed on to `mixtruth study sensitivity`, for example to make it smaller.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import mixtruth

BYTES_PER_UNIT = 1 if sys.platform == "darwin" else 1024
SECONDS_BY_METHOD = "SELECT method, round(sum(seconds)) AS seconds FROM runs GROUP BY 1 ORDER BY 2"


def main(argv: Sequence[str] | None = None) -> None:
    with tempfile.TemporaryDirectory() as directory:
        command = [
            sys.executable,
            "-m",
            "mixtruth",
            "study",
            "sensitivity",
            "--workspace",
            directory,
        ]
        start_time = time.perf_counter()
        subprocess.run([*command, *(sys.argv[1:] if argv is None else argv)], check=True)
        wall_seconds = time.perf_counter() - start_time
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        stored_bytes = sum(path.stat().st_size for path in Path(directory).rglob("*"))
        print(mixtruth.Workspace(directory).sql(SECONDS_BY_METHOD).to_string(index=False))
    print(
        f"{wall_seconds:.0f} s, {usage.ru_utime + usage.ru_stime:.0f} CPU s, "
        f"{usage.ru_maxrss * BYTES_PER_UNIT / 1e9:.2f} GB peak memory, "
        f"{stored_bytes / 1e6:.0f} MB stored"
    )


if __name__ == "__main__":
    main()
