"""The Tumor Deconvolution DREAM Challenge, from purified profiles to its two leaderboards.

The Challenge's designs are drawn anew and mixed on the computer from public purified profiles.
These are not the Challenge's own samples, so the scores cannot be set beside the published ones.

Of the eight datasets, DS1 to DS4 follow the in vitro design, without the three types that were
short of RNA; AA, AB, AE and AF follow the in silico design, without memory B cells.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import mixtruth
from curation.public_data import build_parser, require_paths

# Lymphocytes; myeloid and NK cells; macrophages; stromal cells; breast and colorectal lines.
PUBLIC_SETS = {
    "purified/bonnal_emtab2319": "counts",
    "purified/hoek_gse64655": "counts",
    "purified/alasoo_macrophage": "tpm",
    "purified/hpa_normal_lines": "tpm",
    "background/hpa_cancer_lines": "tpm",
}
IN_SILICO_TYPES = (
    *("naive_b", "naive_cd4_t", "memory_cd4_t", "regulatory_t", "naive_cd8_t", "memory_cd8_t"),
    *("nk", "neutrophil", "monocyte", "myeloid_dendritic", "macrophage"),
    *("fibroblast", "endothelial", "cancer"),
)


def add_public_profiles(workspace: mixtruth.Workspace, data: Path) -> list[str]:
    directories = [data / relative_path for relative_path in PUBLIC_SETS]
    for directory, unit in zip(directories, PUBLIC_SETS.values(), strict=True):
        files = (directory / "expression.parquet", directory / "samples.tsv")
        workspace.add_profiles(directory.name, *files, platform="rnaseq", unit=unit, scale="linear")
    return [directory.name for directory in directories]


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, PUBLIC_SETS)
    parser.add_argument("--data", type=Path, help="mix the public sets in this directory")
    parser.add_argument("--profiles", action="append", help="or these; default: builtin")
    parser.add_argument("--workspace")
    parser.add_argument("--method", action="append", help="default: all")
    parser.add_argument("--bootstraps", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    if arguments.data:
        require_paths(arguments.data, PUBLIC_SETS)

    workspace = mixtruth.Workspace(arguments.workspace)
    profiles = arguments.profiles or []
    if arguments.data:
        profiles += add_public_profiles(workspace, arguments.data)
    simulation_options = {
        "profiles": profiles,
        "seed": arguments.seed,
        "split": True,
        "replace": True,
    }
    in_vitro = workspace.simulate(
        "challenge", design="challenge", level="fine", **simulation_options
    )
    in_silico = workspace.simulate(
        "challenge", design="in-silico", types=IN_SILICO_TYPES, **simulation_options
    )

    for level in ("coarse", "fine"):
        result = workspace.benchmark(
            in_vitro.datasets + in_silico.datasets,
            arguments.method,
            level=level,
            bootstraps=arguments.bootstraps,
            seed=arguments.seed,
        )
        print(f"The {level} sub-challenge", result, *result.notes, sep="\n", end="\n\n")
    print(
        "These are not the Challenge's own samples: its designs were mixed on the computer from "
        f"{', '.join(profiles or ['builtin'])}. The leakage column marks methods that were "
        "trained on those profiles, which inflates their scores."
    )


if __name__ == "__main__":
    main()
