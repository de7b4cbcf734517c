"""The file formats of the Tumor Deconvolution DREAM Challenge.

Its predictions.csv and gold standard are long tables, which the generic readers accept.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import DeclaredScale, Expression, Tissue, Unit
from mixtruth.core.files import PathLike
from mixtruth.core.names import normalise_name
from mixtruth.io.tables.numbers import is_missing
from mixtruth.io.tables.reader import read_table
from mixtruth.io.writers import write_table

INPUT_FILE_NAME = "input.csv"
_EXPRESSION_FILE_COLUMNS = ("hugo.expr.file", "ensg.expr.file", "native.expr.file")
_OPTIONAL_COLUMNS = (
    "ensg.expr.file",
    *(f"{id_type}.compression.function" for id_type in ("symbol", "ensg")),
    *(f"{id_type}.expr.est.counts.file" for id_type in ("native", "hugo", "ensg")),
    *(f"{id_type}.compression.est.counts.function" for id_type in ("symbol", "ensg")),
    *(f"{id_type}.to.native.mapping.file" for id_type in ("symbol", "ensg")),
    *("fastq1.files", "fastq2.files", "fastq.samples"),
)
_UNITS: dict[str, Unit] = {
    **dict.fromkeys(("rma", "gcrma", "frma", "mas5", "intensity"), "intensity"),
    **dict.fromkeys(("fpkm", "rpkm"), "fpkm"),
    **dict.fromkeys(("cpm", "tmm"), "cpm"),
    "tpm": "tpm",
    "counts": "counts",
    "umi": "umi",
}
_SCALES: dict[str, DeclaredScale] = {"linear": "linear", "log2": "log2", "log10": "log10"}


@dataclass(frozen=True)
class InputEntry:
    """One dataset's row in input.csv. None means that the field must be inferred."""

    path: Path
    unit: Unit | None
    scale: DeclaredScale | None
    tissue: Tissue | None


def read_input(source: object, dataset: str | None) -> InputEntry | None:
    """Return the entry of `dataset`, or None unless `source` is an input.csv or its directory."""
    if not isinstance(source, str | Path):
        return None
    path = Path(source)
    if path.name.lower() != INPUT_FILE_NAME:
        path /= INPUT_FILE_NAME
    try:
        with path.open("rb") as file:
            if b".expr.file" not in file.readline(2000):
                return None
    except OSError, ValueError:
        return None
    rows = {row.get("dataset.name", ""): row for row in read_table(path).to_dict("records")}
    if dataset not in rows and len(rows) > 1:
        raise InputError(
            f"{path} lists the datasets {format_examples(rows, 20)}. Add each under its own name "
            "(mixtruth dataset add NAME input.csv), or pass its expression file.",
            code="ambiguous_dataset",
        )
    row = rows.get(dataset) or next(iter(rows.values()))
    file_names = [
        row[column] for column in _EXPRESSION_FILE_COLUMNS if not is_missing(row.get(column, ""))
    ]
    candidates = (path.parent / Path(name).name for name in file_names)
    if (expression_path := next(filter(Path.is_file, candidates), None)) is None:
        raise InputError(
            f"The directory of {path} contains none of the expression files that it lists: "
            f"{format_examples(file_names)}. Copy one of them there.",
            code="expression_file_not_found",
        )
    return InputEntry(
        expression_path,
        _UNITS.get(normalise_name(row.get("normalization", ""))),
        _SCALES.get(normalise_name(row.get("scale", ""))),
        None if is_missing(row.get("cancer.type", "")) else "tumour",
    )


def write_input(
    directory: PathLike,
    dataset: str,
    expression: Expression,
    *,
    counts: Expression | None = None,
    ensembl_ids: pd.Series | None = None,
    cancer_type: str | None = None,
) -> None:
    """Write the expression of `dataset` and the input.csv that lists it.

    With `ensembl_ids`, which is indexed by symbol, each matrix is also written by Ensembl id.
    """
    file_names: dict[str, str] = {}

    def write_matrix(table: pd.DataFrame, suffix: str) -> str:
        file_name = re.sub(r"[^A-Za-z0-9_]", "_", dataset) + f"_{suffix}.csv"
        table = table.rename_axis("Gene").reset_index(allow_duplicates=True)
        write_table(table, Path(directory, file_name))
        return file_name

    for column, suffix, matrix in (
        ("file", "", expression),
        ("est.counts.file", "_counts", counts),
    ):
        if matrix is None:
            continue
        table = matrix.to_frame()
        file_name = write_matrix(table, f"symbol{suffix}")
        file_names |= dict.fromkeys((f"native.expr.{column}", f"hugo.expr.{column}"), file_name)
        if ensembl_ids is not None and len(ensembl_ids):
            table = table[table.index.isin(ensembl_ids.index)].rename(index=ensembl_ids.to_dict())
            file_names[f"ensg.expr.{column}"] = write_matrix(table, f"ensg{suffix}")
    row = {
        "dataset.name": dataset,
        "cancer.type": cancer_type or "NA",
        "platform": "Illumina" if expression.platform == "rnaseq" else "array",
        "scale": expression.scale.capitalize(),
        "normalization": expression.unit.upper(),
        "native.probe.type": "Hugo",
        **dict.fromkeys(("native.expr.file", "hugo.expr.file", *_OPTIONAL_COLUMNS), "NA"),
        **file_names,
    }
    write_table(pd.DataFrame([row]), Path(directory, INPUT_FILE_NAME))


def write_predictions(
    estimates: Mapping[str, pd.DataFrame], path: PathLike, *, tree: CellTypeTree = DEFAULT_TREE
) -> None:
    """Write estimates as the Challenge's predictions.csv.

    Parameters
    ----------
    estimates
        Samples x cell types, by dataset name. NaN entries are omitted.
    path
        The output file. Its extension selects the format.
    tree
        Provides the Challenge's name for each cell type. Other columns keep their names.
    """
    write_table(_to_long(estimates, "prediction", tree), path)


def write_gold_standard(
    fractions: Mapping[str, pd.DataFrame], path: PathLike, *, tree: CellTypeTree = DEFAULT_TREE
) -> None:
    """Write samples x cell types, by dataset name, as the Challenge's gold standard."""
    write_table(_to_long(fractions, "measured", tree), path)


def _to_long(
    frames: Mapping[str, pd.DataFrame], value_column: str, tree: CellTypeTree
) -> pd.DataFrame:
    names = {node.id: node.challenge_name for node in tree.values() if node.challenge_name}
    wide = pd.concat({dataset: frame.rename(columns=names) for dataset, frame in frames.items()})
    values = wide.stack().dropna().rename_axis(["dataset.name", "sample.id", "cell.type"])
    return values.reset_index(name=value_column)
