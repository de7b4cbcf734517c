"""Sensitivity: the least of each cell type that each method can tell from none.

Every coarse and fine type is spiked at 49 levels into unconstrained and into biological mixtures,
ten to a level: about 20,000 mixtures.
"""

import argparse
from collections.abc import Sequence

import mixtruth


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace")
    parser.add_argument("--profiles", action="append", help="default: builtin")
    parser.add_argument("--method", action="append", help="default: all")
    parser.add_argument("--type", action="append", help="default: all")
    parser.add_argument("--spike-level", action="append", type=float, help="default: 49 levels")
    arguments = parser.parse_args(argv)

    workspace = mixtruth.Workspace(arguments.workspace)
    study = workspace.study_sensitivity(
        arguments.method,
        profiles=arguments.profiles,
        types=arguments.type,
        spike_levels=arguments.spike_level,
    )
    for background in ("unconstrained", "biological"):
        limits = study.summary.pivot(
            index=["level", "cell_type"], columns="entrant", values=background
        )
        print(f"Limits of detection in percent, {background} mixtures")
        print((100 * limits).round(2).to_string(), end="\n\n")
    print(*study.notes, sep="\n")


if __name__ == "__main__":
    main()
