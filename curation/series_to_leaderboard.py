"""From GEO's files to a leaderboard, with the sorted blood cells of Linsley et al. (GSE60424).

The series' 114 purified samples are found by their annotations, matched to its table of counts by
title, and checked against their labels. Those that pass are mixed in known proportions, and
methods are ranked on the mixtures. Methods that were trained on this series have an advantage.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import mixtruth

SERIES = "GSE60424"
ANNOTATIONS = "geo/files/matrix/GSE60424_series_matrix.txt.gz"
COUNTS = "geo/files/suppl/GSE60424_GEOSubmit_FC1to11_normalized_counts.txt.gz"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the public data; without it, GEO is asked")
    parser.add_argument("--workspace")
    parser.add_argument("--mixtures", type=int, default=100)
    parser.add_argument("--method", action="append", help="default: all")
    arguments = parser.parse_args(argv)
    data, workspace = arguments.data, mixtruth.Workspace(arguments.workspace)

    workspace.curate_scan(data / ANNOTATIONS if data else SERIES)
    profiles = workspace.curate_profiles(SERIES, data / COUNTS if data else None)
    print(*profiles.expression.notes, sep="\n")

    mixtures = f"{SERIES}-mixtures"
    workspace.simulate(mixtures, design="unconstrained", profiles=[SERIES], n=arguments.mixtures)
    benchmark = workspace.benchmark([mixtures], arguments.method)
    print(benchmark, *benchmark.notes, sep="\n")


if __name__ == "__main__":
    main()
