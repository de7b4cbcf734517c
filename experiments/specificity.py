"""Specificity: how much of a cell type does each method see in purified cells of other types?"""

import argparse
from collections.abc import Sequence

import mixtruth


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace")
    parser.add_argument("--profiles", action="append", help="default: builtin")
    parser.add_argument("--method", action="append", help="default: all")
    arguments = parser.parse_args(argv)

    workspace = mixtruth.Workspace(arguments.workspace)
    study = workspace.study_specificity(arguments.method, profiles=arguments.profiles)
    spillover = study.summary.pivot(index="cell_type", columns="entrant", values="spillover")
    type_order = spillover.median(axis=1).sort_values(ascending=False).index
    print(spillover.loc[type_order].round(3).to_string(), *study.notes, sep="\n")


if __name__ == "__main__":
    main()
