"""ABIS: robust regression on a signature that is already scaled for mRNA content.

Reference tables: `signature` (gene x type, linear) and, optionally, `signature_array` with
`quantiles` (value), the sorted distribution that arrays are normalised to.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mixtruth.core.expression import Expression, Platform
from mixtruth.core.notes import Note
from mixtruth.core.translation import load_published_translation
from mixtruth.methods.as_is import get_log_scale_warnings
from mixtruth.methods.base import Fit, Method
from mixtruth.methods.matching import match_signature, require_full_rank
from mixtruth.numerics.huber import fit_huber_regression
from mixtruth.numerics.quantiles import map_to_quantiles
from mixtruth.references.published import (
    IMMUNEDECONV,
    PublishedReference,
    read_published_signature,
    read_published_tsv,
)
from mixtruth.references.reference import Reference, Tables
from mixtruth.references.user_files import read_signature_tables

MAX_ITERATIONS = 100


@dataclass(frozen=True)
class Options:
    signature: Platform | None = None
    """The platform whose signature to use. Default: the input's."""


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    tables, platform = reference.tables, options.signature or expression.platform
    uses_array_signature = platform == "array" and "signature_array" in tables
    full_signature = tables["signature_array" if uses_array_signature else "signature"]
    signature, rows, coverage = match_signature("ABIS", expression, full_signature)
    design = signature.to_numpy()
    require_full_rank("ABIS", design)

    quantiles = tables["quantiles"]["value"].to_numpy() if uses_array_signature else None
    fit_block = partial(_fit_block, design=design, quantiles=quantiles)
    fractions = pd.DataFrame(
        expression.take_genes(rows).map_samples(fit_block), columns=signature.columns
    )
    message = "ABIS is unconstrained: its fractions can be negative and need not sum to 1."
    return Fit(
        native=fractions.reindex(columns=full_signature.columns),
        # Only the published signatures are known to be scaled for mRNA content.
        measure="cell fraction" if "signature_array" in tables else "mRNA fraction",
        coverage=coverage,
        notes=(
            Note("unconstrained_fractions", "info", message),
            *get_log_scale_warnings(expression),
        ),
        resolved_options={"signature": platform},
        translation=load_published_translation("abis_array") if uses_array_signature else None,
    )


def _fit_block(block: np.ndarray, design: np.ndarray, quantiles: np.ndarray | None) -> np.ndarray:
    values = block if quantiles is None else map_to_quantiles(block, quantiles)
    return fit_huber_regression(design, np.ascontiguousarray(values.T), MAX_ITERATIONS)


def _convert_published_files(rnaseq_path: Path, array_path: Path, quantiles_path: Path) -> Tables:
    quantiles = read_published_tsv(quantiles_path, names=["value"])
    return {
        "signature": read_published_signature(rnaseq_path),
        "signature_array": read_published_signature(array_path),
        "quantiles": quantiles.sort_values("value", ignore_index=True),
    }


_PUBLISHED = PublishedReference(
    files=(
        IMMUNEDECONV.pin_file(
            "inst/extdata/abis/sigmatrixRNAseq.txt",
            "52220c9d033580aa31218fb21b6dfb13645655b4966e969beea8b946fea755b4",
        ),
        IMMUNEDECONV.pin_file(
            "inst/extdata/abis/sigmatrixMicro.txt",
            "bcfaaa8a8592d4ad77fee6558b551cb2bc9dcb591cfae5446b5da482a73a70ae",
        ),
        IMMUNEDECONV.pin_file(
            "inst/extdata/abis/target.txt",
            "98450b11e49cb4527c1de54d5a5c7bb4cd78b19d82d7e422eb89a88c0292a740",
        ),
    ),
    convert=_convert_published_files,
    credits="Monaco et al., Cell Reports 2019. GPL-2.0, as packaged in immunedeconv.",
    sources=("monaco_means",),
)

METHOD = Method(
    name="abis",
    title="ABIS",
    citation="Monaco et al., Cell Reports 2019, doi:10.1016/j.celrep.2019.01.041",
    fit=fit,
    options=Options,
    needs="linear",
    default_reference="published",
    published_references={"published": _PUBLISHED},
    read_reference=read_signature_tables,
)
