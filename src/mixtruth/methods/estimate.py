"""ESTIMATE: enrichment of a stromal and an immune gene set, and tumour purity from their sum.

Reference tables: `markers` (cell_type, gene) and, in the published reference only, `genes` (gene),
the genes to rank.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.io.rdata import read_r
from mixtruth.methods.base import Fit, Method, NoOptions
from mixtruth.methods.ssgsea import score_gene_sets
from mixtruth.references.published import IMMUNEDECONV, PublishedReference
from mixtruth.references.reference import Reference, Tables, build_gene_table
from mixtruth.references.user_files import read_marker_tables

_PURITY_INTERCEPT = 0.6049872018
_PURITY_SLOPE = 0.0001467884


def fit(expression: Expression, reference: Reference, options: NoOptions) -> Fit:
    is_published = "genes" in reference.tables
    universe = reference.tables["genes"]["gene"] if is_published else None
    scores, coverage = score_gene_sets(
        "ESTIMATE", expression, reference.tables["markers"], universe
    )
    if not is_published:
        return Fit(scores, "score", coverage=coverage)

    scores["ESTIMATEScore"] = scores["StromalScore"] + scores["ImmuneScore"]
    purity = np.cos(_PURITY_INTERCEPT + _PURITY_SLOPE * scores["ESTIMATEScore"])
    scores["TumorPurity"] = purity.where(purity >= 0)
    flags = np.where(purity < 0, "beyond the range of the purity formula", "")
    message = (
        "ESTIMATE's purity was calibrated on tumours on Affymetrix arrays; on other data, only its "
        "ranking of samples is valid."
    )
    note = Note("purity_calibration", "warning", message)
    return Fit(scores, "score", pd.DataFrame({"flag": flags}), coverage, (note,))


def _convert_published_file(path: Path) -> Tables:
    data = read_r(path)
    set_names = {"StromalScore": "StromalSignature", "ImmuneScore": "ImmuneSignature"}
    markers = [
        (output, str(gene))
        for output, set_name in set_names.items()
        for gene in data["signature_geneset"].loc[set_name].iloc[1:]
    ]
    return {
        "genes": build_gene_table(data["common_genes"]["GeneSymbol"]),
        "markers": pd.DataFrame(markers, columns=["cell_type", "gene"]),
    }


_PUBLISHED = PublishedReference(
    files=(
        IMMUNEDECONV.pin_file(
            "inst/extdata/estimate/estimate_genes.rds",
            "475d57857f657fa29b51b516763f6c29d11e6a82b4491e577297156409fcb6f9",
        ),
    ),
    convert=_convert_published_file,
    credits="Yoshihara et al., Nature Communications 2013. GPL-2.0, as packaged in immunedeconv.",
)

METHOD = Method(
    name="estimate",
    title="ESTIMATE",
    citation="Yoshihara et al., Nature Communications 2013, doi:10.1038/ncomms3612",
    fit=fit,
    options=NoOptions,
    needs="ranks",
    default_reference="published",
    published_references={"published": _PUBLISHED},
    read_reference=read_marker_tables,
)
