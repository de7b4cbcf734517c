"""Precision and recall of the ontology labels, on the development rows and those set aside.

    python benchmarks/ontology_labels.py --data ../shared

A prediction is correct if it is the expected term or one of its descendants.
"""

import argparse
import hashlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import mixtruth
from mixtruth.core.ontology import load_ontology

INPUT_COLUMNS = ["platform", "organism", "title", "source_name", "characteristics"]
MAX_ACCESSION_GAP = 1000


def read_labelled_rows(data_directory: Path) -> pd.DataFrame:
    paths = (data_directory / f"geo/{name}_labelled.tsv.gz" for name in ("ontology", "disease"))
    tables = (pd.read_csv(path, sep="\t", keep_default_na=False, dtype=str) for path in paths)
    return pd.concat(tables, ignore_index=True)


def select_held_out(rows: pd.DataFrame, annotations: Path) -> pd.Series:
    """Mask a third of the series. Nearby accessions on one platform count as one series."""
    series = pd.read_parquet(annotations, columns=["gsm", "gse"]).set_index("gsm")["gse"]
    rows = rows.assign(gse=rows["gsm"].map(series), number=rows["gsm"].str[3:].astype(int))
    rows = rows.sort_values(["platform", "number"])
    is_new_platform = rows["platform"] != rows["platform"].shift()
    groups = ((rows["number"].diff().abs() > MAX_ACCESSION_GAP) | is_new_platform).cumsum()
    while True:
        merged = groups.groupby(rows["gse"]).transform("min").fillna(groups)
        merged = merged.groupby(groups).transform("min")
        if (merged == groups).all():
            break
        groups = merged
    first_numbers = rows["number"].groupby(groups).transform("min").sort_index()
    return first_numbers.map(lambda n: hashlib.sha256(f"GSM{n}".encode()).digest()[0] % 3 == 0)


def score_labels(rows: pd.DataFrame) -> pd.DataFrame:
    """Return `rows`, `precision` and `recall`, indexed by attribute."""
    labelled, ontology = mixtruth.curate_label(rows[INPUT_COLUMNS]), load_ontology()
    scores = {}
    for attribute, expected in rows.groupby("attribute")["term"]:
        predicted = labelled.loc[expected.index, f"{attribute}_id"]
        predicted = predicted[predicted != "none"]
        correct_count = sum(
            map(ontology.is_within, predicted, expected[predicted.index], strict=True)
        )
        scores[attribute] = {
            "rows": len(expected),
            "precision": correct_count / len(predicted),
            "recall": correct_count / (expected != "none").sum(),
        }
    return pd.DataFrame.from_dict(scores, orient="index")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data_directory = parser.parse_args(argv).data
    rows = read_labelled_rows(data_directory)
    is_held_out = select_held_out(rows, data_directory / "geo/annotations.parquet")
    subsets = {"development": rows[~is_held_out], "set aside": rows[is_held_out], "all": rows}
    print(pd.concat({name: score_labels(subset) for name, subset in subsets.items()}).round(3))


if __name__ == "__main__":
    main()
