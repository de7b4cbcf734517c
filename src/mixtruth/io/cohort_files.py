"""Parsers for the original files of each public cohort.

Each function takes the files in the order of data/cohort_files.tsv.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.io.expression.matrices import read_matrix
from mixtruth.io.rdata import read_r

# RNA masses in ng, from GEO's record of GSE64385; the file has only fractions of the immune mass.
_BECHT_IMMUNE_MASSES = np.array([18.4, 19.0, 11.9, 15.7, 17.5, 17.5, 15.7, 11.9, 19.0, 18.4])
_BECHT_CANCER_MASS = 10.0
_BECHT_FIRST_GSM = 1570045

_CMIPB2020_DAYS = (0, 1, 3, 7, 14)


@dataclass(frozen=True, eq=False)
class CohortData:
    values: pd.DataFrame
    """Genes x samples."""
    measured: pd.DataFrame
    """Samples x cell types, with the authors' labels."""
    samples: pd.DataFrame | None = None


def read_becht(mixtures: Path, immune_fractions: Path) -> CohortData:
    names = [f"GSM{_BECHT_FIRST_GSM + i}" for i in range(len(_BECHT_IMMUNE_MASSES))]
    masses = (
        (pd.read_csv(immune_fractions, index_col=0) * _BECHT_IMMUNE_MASSES)
        .round(1)
        .T.set_axis(names)
    )
    masses["HCT116"] = _BECHT_CANCER_MASS
    fractions = masses.div(masses.sum(axis=1), axis=0)
    return CohortData(read_matrix(mixtures).set_axis(names, axis=1), fractions)


def read_cmipb2020(specimens: Path, frequencies: Path, *visits: Path) -> CohortData:
    samples = _read_cmipb_samples(specimens)
    specimen_by_visit = pd.Series(samples.index, pd.MultiIndex.from_frame(samples))
    values = []
    for day, path in zip(_CMIPB2020_DAYS, visits, strict=True):
        by_subject = read_matrix(path)
        names = [specimen_by_visit[subject, str(day)] for subject in by_subject]
        values.append(by_subject.set_axis(names, axis=1))
    return CohortData(pd.concat(values, axis=1), _read_cmipb_fractions(frequencies), samples)


def read_cmipb2022(specimens: Path, frequencies: Path, expression: Path) -> CohortData:
    values = read_matrix(expression).add_prefix("specimen")
    return CohortData(values, _read_cmipb_fractions(frequencies), _read_cmipb_samples(specimens))


def _read_cmipb_samples(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep="\t", dtype=str, index_col="specimen_id")
    table = table[["subject_id", "planned_day_relative_to_boost"]]
    return table.set_axis(["subject", "day"], axis=1).add_prefix("specimen", axis=0)


def _read_cmipb_fractions(path: Path) -> pd.DataFrame:
    table = pd.read_csv(path, sep="\t")
    percent = table.pivot(index="specimen_id", columns="cell_type_name", values="percent_live_cell")
    return percent.add_prefix("specimen", axis=0) / 100


def read_hoek(bulk: Path, cytometry: Path) -> CohortData:
    values = read_r(bulk)["bulk"]
    samples = values.columns.to_series().str.extract(r"(?P<subject>\w+)_PBMC_(?P<day>\d+)")
    return CohortData(values, read_r(cytometry)["RefData"], samples)


def read_monaco(series: Path, cytometry: Path) -> CohortData:
    values = read_r(series)["GSE107011"]["bulk_expression_profiles"]
    return CohortData(values, read_r(cytometry)["groundTruth_ABIS"] / 100)


def read_newman(path: Path) -> CohortData:
    r_objects = read_r(path)["newman_fl"]
    values = r_objects["data"]["log"]
    fractions = r_objects["annotation"]["mixture"].set_axis(values.index)
    # The other rows are the profiles of purified cells.
    biopsies = {name: name.split("_")[0] for name in values.index if name.startswith("GSM")}
    return CohortData(values.loc[list(biopsies)].rename(biopsies).T, fractions.rename(biopsies))


def read_racle(path: Path) -> CohortData:
    r_objects = read_r(path)["dataset_racle"]
    fractions = r_objects["ref"].pivot(index="sample", columns="cell_type", values="true_fraction")
    return CohortData(r_objects["expr_mat"].to_pandas(), fractions)


def read_sdy420(path: Path) -> CohortData:
    r_objects = read_r(path)
    return CohortData(r_objects["expr"], r_objects["fcs"].T)


def read_shenorr(mixture: Path, counts: Path) -> CohortData:
    return CohortData(read_r(mixture)["GSE20300_mixture"], read_r(counts)["GSE20300_gtruth"])
