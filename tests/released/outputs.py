"""Save the numerical outputs of a release, and compare this version's with them.

    python -m tests.released.outputs save --data ../shared/data [NAME]...
    python -m tests.released.outputs compare --data ../shared/data [NAME]...

NAME is a method or `demo`; the default is all. `save` overwrites the files
in expected/NAME. Use it only for an intended change in results, such as a retrained model.
"""

import argparse
import io
import tempfile
from pathlib import Path

import pandas as pd

import mixtruth

EXPECTED_DIRECTORY = Path(__file__).with_name("expected")
TOLERANCE = 1e-9

COHORT_OPTIONS = {
    "hoek_pbmc": {"platform": "rnaseq", "unit": "tpm", "scale": "linear", "tissue": "blood"},
    "becht_mixtures": {"platform": "array", "scale": "log2", "tissue": "tumour"},
    "racle_melanoma": {"platform": "rnaseq", "unit": "tpm", "scale": "linear", "tissue": "tumour"},
}
# LM22 and EPIC's TRef and BRef may not be redistributed, so the mirror does not have them.
METHOD_REFERENCES = {
    "mixtruth": ["builtin"],
    "xcell": ["published", "builtin"],
    "cibersort": ["builtin"],
    "cibersortx": ["builtin"],
    "epic": ["builtin"],
    "quantiseq": ["published", "builtin"],
    "mcp_counter": ["published", "builtin"],
    "abis": ["published"],
    "estimate": ["published"],
}
DEMO_METHODS = ["xcell", "cibersort", "cibersortx", "epic", "quantiseq", "mcp_counter"]
# Free text is not compared: only whether it is present.
TEXT_COLUMNS = ["flag", "note", "leakage"]


def mask_text(table):
    """Replace each column in `TEXT_COLUMNS` by whether it is non-empty."""
    columns = table.columns.intersection(TEXT_COLUMNS)
    return table.assign(**{name: table[name].notna() & (table[name] != "") for name in columns})


def convert_to_long(table):
    """Return one row per cell of `table`, with numbers and strings in separate columns."""
    cells = pd.DataFrame(
        [
            (str(row), column, value)
            for column, values in mask_text(table).items()
            for row, value in values.items()
        ],
        columns=["row", "column", "value"],
        dtype=object,
    )
    is_text = cells["value"].map(lambda value: isinstance(value, str)).astype(bool)
    return cells.assign(
        value=cells["value"].mask(is_text).astype("Float64").astype(float),
        text=cells["value"].where(is_text, ""),
    ).astype({"row": str, "column": str, "text": str})


def compute_method_outputs(method, data_directory):
    """Return `values`, `details` and `coverage` at the levels `all` and `native`, in long form."""
    tables = {}
    for cohort, options in COHORT_OPTIONS.items():
        path = data_directory / "cohorts" / cohort / "expression.parquet"
        for reference in METHOD_REFERENCES[method]:
            for level in ("all", "native"):
                estimate = mixtruth.deconvolve(
                    path, method, reference=reference, level=level, **options
                )
                for name in ("values", "details", "coverage"):
                    table = getattr(estimate, name)
                    tables[cohort, reference, level, name] = convert_to_long(table)
    keys = ["cohort", "reference", "level", "table"]
    return {"estimates": pd.concat(tables, names=keys).reset_index(keys).reset_index(drop=True)}


def read_demo_outputs(workspace):
    """Return the scores of `DEMO_METHODS`. Ranks are omitted: they depend on the other entrants."""
    query = "FROM scores WHERE method IN ? ORDER BY entrant, dataset, cell_type"
    return {"scores": workspace.sql(query, [DEMO_METHODS]).drop(columns="ranked")}


def compute_outputs(name, data_directory):
    if name in METHOD_REFERENCES:
        return compute_method_outputs(name, data_directory)
    with tempfile.TemporaryDirectory() as directory:
        workspace = mixtruth.Workspace(directory)
        workspace.demo()
        return read_demo_outputs(workspace)


def save_outputs(name, outputs):
    (EXPECTED_DIRECTORY / name).mkdir(parents=True, exist_ok=True)
    for table_name, table in outputs.items():
        table.to_parquet(EXPECTED_DIRECTORY / name / f"{table_name}.parquet", compression="zstd")


def assert_table_matches(table, expected_path):
    """Compare `table` with a Parquet file to `TOLERANCE`. `table` may have additional columns."""
    expected = pd.read_parquet(expected_path)
    # The Parquet round trip gives both frames the same list and null representations.
    actual = pd.read_parquet(io.BytesIO(table[expected.columns].to_parquet()))
    label = f"{expected_path.parent.name}/{expected_path.stem}"
    pd.testing.assert_frame_equal(
        actual, expected, check_dtype=False, rtol=0, atol=TOLERANCE, obj=label
    )


def assert_outputs_match(name, outputs):
    for table_name, table in outputs.items():
        assert_table_matches(table, EXPECTED_DIRECTORY / name / f"{table_name}.parquet")


def main():
    names = [*METHOD_REFERENCES, "demo"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["save", "compare"])
    parser.add_argument("names", nargs="*", choices=names, metavar="NAME")
    parser.add_argument("--data", type=Path, required=True, help="the directory with cohorts/")
    arguments = parser.parse_intermixed_args()

    action = save_outputs if arguments.action == "save" else assert_outputs_match
    for name in arguments.names or names:
        action(name, compute_outputs(name, arguments.data))
        print(f"{arguments.action} {name}: ok")


if __name__ == "__main__":
    main()
