"""The sections of a report that show the latest study of each kind."""

import pandas as pd

from mixtruth.reports.citations import CHALLENGE, Citations, format_list
from mixtruth.reports.figures.studies import plot_spillover_details, plot_study
from mixtruth.reports.page import Block, Bullets, Report, Section
from mixtruth.warehouse.report_data import StoredStudy

STUDY_TITLES = {
    "within-sample": "Within samples",
    "specificity": "Specificity",
    "sensitivity": "Sensitivity",
    "context": "Healthy against cancer",
}


def build_study_section(study: StoredStudy) -> Section:
    warnings = [note for note in study.notes if note.code == "leakage"]
    blocks: list[Block] = [
        f"Study {study.study_id}, on {format_list(study.runs['dataset'])}.",
        Bullets(warnings, "warning"),
        *plot_study(study.kind, study.tables, study.tree),
    ]
    if study.kind == "specificity":
        details = list(plot_spillover_details(study.tables["spillover_samples"], study.tree))
        blocks.append(Section("Method by method", details))
    blocks.append(Bullets([note for note in study.notes if note.code != "leakage"]))
    return Section(STUDY_TITLES[study.kind], blocks)


def build_studies_report(studies: list[StoredStudy]) -> Report:
    """Build the report of a workspace that has `studies` but no benchmark."""
    citations = Citations()
    runs = pd.concat(study.runs for study in studies)[["method", "reference"]].drop_duplicates()
    method_list = format_list(
        citations.describe_method(name, reference, {}) for name, reference in runs.to_numpy()
    )
    versions = format_list(study.code_version for study in studies)
    methods = citations.build_section(
        f"With mixtruth {versions}, we ran {method_list}.",
        f"The studies follow the DREAM Tumor Deconvolution Challenge {citations.cite(CHALLENGE)}.",
    )
    summary = f"The latest {format_list(study.kind for study in studies)} study."
    return Report("Studies", summary, [*map(build_study_section, studies), methods])
