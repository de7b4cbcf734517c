"""The layout of the directory of public data that scripts take as `--data`."""

import argparse
from collections.abc import Iterable
from pathlib import Path

_PROFILE_FILES = ("expression.parquet", "samples.tsv")
FILES_BY_KIND = {
    "purified": _PROFILE_FILES,
    "background": _PROFILE_FILES,
    "single_cell": _PROFILE_FILES,
    "tumours": _PROFILE_FILES,
    "cohorts": ("expression.parquet", "truth.tsv"),
}
GENE_TABLE = "genes/genes.tsv.gz"
# Any other set is in cancer/cohorts/ if it is from TCGA, else in purified/.
_SETS_BY_KIND = {
    "background": ("gtex_tissues", "hpa_cancer_lines", "hpa_tissues", "nci60"),
    "single_cell": (
        *("kim_lung", "lee_colorectal", "li_kidney_states", "wu_breast", "wu_breast_states"),
        "zheng_pbmc",
    ),
    "cohorts": ("tcga_colorectal",),
    "tissues/purified": ("brain_zhang_gse73721",),
    "tissues/single_cell": (
        *("aizarani_liver", "madissoon_lung", "madissoon_oesophagus", "pancreas_three_studies"),
        "smillie_colon",
    ),
    "cancer/purified": ("corces_gse74246",),
    "mouse/purified": (
        *("mouse_benayoun_means", "mouse_gnf_means", "mouse_immgen_11_types"),
        "mouse_immgen_yoshida",
    ),
    "mouse/single_cell": ("mouse_cell_atlas", "mouse_tabula_muris"),
}
LAYOUT = """\
A set is a directory KIND/NAME with these files:
  expression.parquet  a column `gene` with symbols, then one column per sample
  samples.tsv         `sample` and `cell_type`; for tumours, `group` (not needed for cohorts)
  truth.tsv           for cohorts: `sample`, `cell_type` and `fraction`
  cells.h5ad          for single cells, instead of the above: counts, `cell_type` and `patient`
  SOURCE.json         for the scripts in curation/: the citation, licence, `unit` and `log2`
genes/genes.tsv.gz has one row per gene, with its `symbol` and `biotype`.
src/mixtruth/data/builtin/CREDITS.md gives the accession and origin of the purified sets."""


def build_parser(description: str | None, paths: Iterable[str]) -> argparse.ArgumentParser:
    """Return a parser whose help lists the sets and files in `paths`, and their layout."""
    listing = "".join(f"  {path}\n" for path in sorted(set(paths)))
    return argparse.ArgumentParser(
        description=description,
        epilog=f"It reads from --data:\n{listing}\n{LAYOUT}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )


def require_paths(data: Path, paths: Iterable[str], extra_files: Iterable[str] = ()) -> None:
    """Exit with the names of all missing sets and files. Each set must also have `extra_files`."""
    extra_files = tuple(extra_files)
    missing = [x for path in sorted(set(paths)) for x in _list_missing(data, path, extra_files)]
    if missing:
        listing = "".join(f"  {path}\n" for path in missing)
        raise SystemExit(f"The directory {data} (--data) lacks:\n{listing}\n{LAYOUT}")


def list_profile_paths(set_names: Iterable[str]) -> list[str]:
    """Return the paths of the sets `set_names`, and of the gene table that reading them needs."""
    kinds = {name: kind for kind, names in _SETS_BY_KIND.items() for name in names}
    paths = [GENE_TABLE]
    for name in set_names:
        default_kind = "cancer/cohorts" if name.startswith("tcga_") else "purified"
        paths.append(f"{kinds.get(name, default_kind)}/{name}")
    return paths


def require_profile_sets(data: Path, set_names: Iterable[str]) -> None:
    require_paths(data, list_profile_paths(set_names), extra_files=["SOURCE.json"])


def _list_missing(data: Path, path: str, extra_files: tuple[str, ...]) -> list[str]:
    if not (data / path).is_dir():
        return [] if (data / path).is_file() else [path]
    has_cells = (data / path / "cells.h5ad").is_file()
    names = () if has_cells else FILES_BY_KIND[Path(path).parent.name]
    return [f"{path}/{x}" for x in (*names, *extra_files) if not (data / path / x).is_file()]
