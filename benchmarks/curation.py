"""Labelling GEO annotations, beside the Challenge's patterns matched row by row in DuckDB.

    python benchmarks/curation.py --data ../shared [--samples 8000000]

With --samples, the annotations are also repeated to that size, with every title and source name
made distinct per copy, and go through `curate label` and `curate scan` as whole processes.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from timing import measure_cpu_seconds

import mixtruth
from mixtruth.core import cell_types
from mixtruth.core.cell_types import DEFAULT_TREE


def report_accuracy(labelled: Path) -> None:
    truth = pd.read_csv(labelled, sep="\t", keep_default_na=False)
    for rules in ("mixtruth", "challenge"):
        predicted = mixtruth.curate_label(
            truth[["title", "source_name", "characteristics"]], rules=rules
        )
        for level in cell_types.LEVELS:
            expected = truth[level].map(DEFAULT_TREE.find_cell_type)
            correct_count = (predicted[level] == expected).sum()
            precision, recall = (
                correct_count / (predicted[level] != "none").sum(),
                correct_count / expected.count(),
            )
            print(f"{rules} rules, {level}: precision {precision:.3f}, recall {recall:.3f}")


def match_row_by_row(annotations: Path, patterns: Sequence[str]) -> None:
    """One pass, one flag per pattern and sample. DuckDB's regexes have no lookahead."""
    supported_patterns = [re.sub(r"\(\?![^)]*\)\*?", "", pattern) for pattern in patterns]
    flags = ", ".join(
        f"regexp_matches(text, ${n}, 'i')" for n in range(1, len(supported_patterns) + 1)
    )
    text = "concat_ws(' | ', title, source_name, characteristics) AS text"
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.read_parquet(str(annotations)).create_view("annotations")
        query = f"SELECT gsm, {flags} FROM (SELECT gsm, {text} FROM annotations)"
        connection.execute(query, supported_patterns).fetchnumpy()


def replicate_annotations(annotations: Path, size: int, path: Path) -> None:
    table = pq.read_table(annotations)
    with pq.ParquetWriter(path, table.schema, compression="zstd") as writer:
        for copy, start in enumerate(range(0, size, len(table))):
            part = table[: size - start]
            suffixes = {"gsm": f"{copy:03}", "gse": f"{copy:03}", "title": f" #{copy}"}
            suffixes["source_name"] = suffixes["title"]
            columns = {name: part[name] for name in part.column_names}
            for name, suffix in suffixes.items():
                columns[name] = pc.binary_join_element_wise(part[name], suffix, "")
            writer.write_table(pa.table(columns, table.schema))


def measure_command(*arguments: object) -> str:
    command = [sys.executable, "-m", "mixtruth", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB"


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--samples", type=int, nargs="*", default=[])
    arguments = parser.parse_args(argv)
    annotations = arguments.data / "geo/annotations.parquet"
    patterns = pd.read_csv(arguments.data / "dream/curation/patterns_labelled.tsv", sep="\t")

    report_accuracy(arguments.data / "geo/labelled.tsv.gz")
    peer_seconds = measure_cpu_seconds(
        lambda: match_row_by_row(annotations, list(patterns["pattern"]))
    )
    print(f"DuckDB, {len(patterns)} patterns row by row: {peer_seconds:.2f} s")
    for rules in ("mixtruth", "challenge"):
        label_seconds = measure_cpu_seconds(
            lambda rules=rules: mixtruth.curate_label(annotations, rules=rules)
        )
        print(
            f"curate_label, {rules} rules: {label_seconds:.2f} s "
            f"({peer_seconds / label_seconds:.1f}x)"
        )

    with TemporaryDirectory() as directory:
        replicated_path, out = (
            Path(directory, "annotations.parquet"),
            Path(directory, "labels.parquet"),
        )
        print(
            "curate label, whole process:",
            measure_command("curate", "label", annotations, "--out", out),
        )
        for size in arguments.samples:
            replicate_annotations(annotations, size, replicated_path)
            workspace = ("--workspace", Path(directory, str(size)))
            print(
                f"{size:,} samples, label:",
                measure_command("curate", "label", replicated_path, "--out", out),
            )
            print(
                f"{size:,} samples, scan:",
                measure_command("curate", "scan", replicated_path, *workspace),
            )
            print(f"{size:,} samples, review:", measure_command("curate", "review", *workspace))


if __name__ == "__main__":
    main()
