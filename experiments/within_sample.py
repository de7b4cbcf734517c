"""Within-sample accuracy: can the cell types of one sample be compared with each other?

Methods that give all types on one scale are scored across the types of each mixture, and a linear
model finds those that tie with the best.
"""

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
    # The Challenge's coarse and fine types, then the immune types that most methods share.
    for types in (None, ["b", "cd4_t", "cd8_t", "nk", "neutrophil", "monocytic"]):
        study = workspace.study_within_sample(
            methods=arguments.method, profiles=arguments.profiles or "builtin", types=types
        )
        print(study, *study.notes, sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
