"""EPIC: weighted least squares on marker genes, with a remainder for cells without a profile.

Reference tables: `profiles` (gene x type), `markers` (gene) and, optionally, `variability` (gene x
type) and `mrna_content` (cell_type x content).
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.conversion import MILLION
from mixtruth.core.errors import InputError
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.io import rdata
from mixtruth.methods.as_is import get_log_scale_warnings, merge_duplicates_by_median
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.matching import locate_genes, match_signature, require_full_rank
from mixtruth.methods.mrna_content import get_mrna_content
from mixtruth.numerics.least_squares import solve_nonnegative_least_squares
from mixtruth.numerics.rows import compute_remainders, correlate_rows, normalise_rows
from mixtruth.references.published import PublishedReference, Repository
from mixtruth.references.reference import Reference, ReferenceSource, Tables, build_gene_table
from mixtruth.references.user_files import read_signature_tables, validate_signature

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData

REMAINDER = "otherCells"
RECOMMENDED_SHARED_GENE_COUNT = 2000
MAX_WEIGHT_OVER_MEDIAN = 100
MIN_SUM_WITHOUT_REMAINDER = 0.99
GENES_PER_TYPE, GENES_PER_PAIR, NEIGHBOUR_COUNT = 20, 15, 4


@dataclass(frozen=True)
class Options:
    fractions: Literal["cells", "mrna"] = "cells"
    other_cells: bool = True
    """Whether samples can contain cells that the reference lacks, such as cancer cells."""
    constrained_sum: bool = True
    mrna_per_cell: tuple[str, ...] = ()
    """Overrides of the mRNA content, as TYPE:AMOUNT in picograms."""


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    expression = merge_duplicates_by_median(expression)
    profiles, markers = reference.tables["profiles"], reference.tables["markers"]["gene"]
    # Samples and profiles are both scaled to a million over the genes that they share.
    profile_rows = locate_genes(expression, profiles.index)
    shared_mask = np.zeros(len(expression.genes))
    shared_mask[profile_rows[profile_rows >= 0]] = 1
    totals = (profile_rows >= 0) @ profiles.to_numpy()
    factors = pd.Series(MILLION / np.where(totals > 0, totals, 1), profiles.columns)

    scaled_profiles = profiles.loc[profiles.index.intersection(markers)] * factors
    signature, rows, coverage = match_signature("EPIC", expression, scaled_profiles)
    root_weights = np.sqrt(_compute_gene_weights(signature, reference, factors))
    design = signature.to_numpy() * root_weights[:, None]
    require_full_rank("EPIC", design)
    results = expression.map_samples(
        partial(
            _fit_block,
            design=design,
            rows=rows,
            root_weights=root_weights,
            shared_mask=shared_mask,
            options=options,
        )
    )
    fractions = results[:, :-2]

    remainder_columns = [REMAINDER] if options.other_cells else []
    outputs, notes = [*signature.columns, *remainder_columns], list[Note]()
    if options.other_cells:
        remainders = compute_remainders(fractions)
        if options.constrained_sum:
            remainders = np.maximum(remainders, 0)
        fractions = np.column_stack([fractions, remainders])
    else:
        fractions = normalise_rows(fractions)
    if options.fractions == "cells":
        content, notes = get_mrna_content(reference, outputs, options.mrna_per_cell)
        fractions = normalise_rows(fractions / content)
    if (shared_count := int(shared_mask.sum())) < RECOMMENDED_SHARED_GENE_COUNT:
        message = (
            f"EPIC scaled samples and profiles over only {shared_count:,} shared genes, which "
            "underestimates cells that the reference lacks."
        )
        notes.append(Note("few_scaling_genes", "warning", message))
    native = pd.DataFrame(fractions, columns=outputs)
    return Fit(
        native=native.reindex(columns=[*profiles.columns, *remainder_columns]),
        measure="cell fraction" if options.fractions == "cells" else "mRNA fraction",
        details=pd.DataFrame(results[:, -2:], columns=["rmse", "correlation"]),
        coverage=coverage,
        notes=(*notes, *get_log_scale_warnings(expression)),
    )


def _compute_gene_weights(
    signature: pd.DataFrame, reference: Reference, factors: pd.Series
) -> np.ndarray:
    """Weight each gene by its expression over its variability, summed over the cell types."""
    if "variability" not in reference.tables:
        return np.ones(len(signature))
    variability = reference.tables["variability"].loc[signature.index] * factors
    ratios = signature.to_numpy() / (variability[signature.columns].to_numpy() + 1e-12)
    weights = ratios.sum(axis=1)
    return np.minimum(weights, MAX_WEIGHT_OVER_MEDIAN * np.median(weights[weights > 0]))


def _fit_block(
    block: np.ndarray,
    design: np.ndarray,
    rows: np.ndarray,
    root_weights: np.ndarray,
    shared_mask: np.ndarray,
    options: Options,
) -> np.ndarray:
    """Return each sample's mRNA fractions, followed by its weighted RMSE and correlation."""
    totals = shared_mask @ block
    targets = block[rows].T * root_weights * (MILLION / np.where(totals > 0, totals, 1))[:, None]
    min_sum, max_sum = 0.0 if options.other_cells else MIN_SUM_WITHOUT_REMAINDER, 1.0
    if not options.constrained_sum:
        min_sum, max_sum = 0.0, np.inf
    fractions = solve_nonnegative_least_squares(design, targets, min_sum=min_sum, max_sum=max_sum)
    fitted = fractions @ design.T
    rmse = np.sqrt(np.mean((fitted - targets) ** 2, axis=1))
    return np.column_stack([fractions, rmse, correlate_rows(fitted, targets)])


def train_reference(data: TrainingData) -> TrainingResult:
    """Select markers against all types and against each similar type, and estimate variability."""
    from mixtruth.references.training.markers import TECHNICAL_GENES, merge_rankings
    from mixtruth.references.training.precision import compute_mixture_variance

    markers, profiles = data.markers, data.markers.atlas.expression
    rankings = [markers.rank_genes(x, GENES_PER_TYPE) for x in markers.list_branches().values()]
    for first, second in markers.find_closest_pairs(NEIGHBOUR_COUNT):
        rankings.append(markers.rank_genes([first], GENES_PER_PAIR, contrast_types=[second]))
    genes = merge_rankings(rankings)
    # EPIC weights a gene by profile / variability, which this makes its inverse variance.
    variance = compute_mixture_variance(markers.atlas, genes)
    tables = {
        "profiles": profiles[~profiles.index.str.fullmatch(TECHNICAL_GENES)],
        "variability": profiles.loc[genes].mul(variance / variance.median(), axis=0),
        "markers": genes.to_frame(index=False),
    }
    return TrainingResult(tables, data.build_fraction_translation(REMAINDER))


def read_reference(source: ReferenceSource) -> Tables:
    """Read an R file with the layout of TRef, or a signature whose genes are all markers."""
    if not (isinstance(source, Path) and source.suffix.lower() in rdata.SUFFIXES):
        signature = read_signature_tables(source)["signature"]
        return {"profiles": signature, "markers": signature.index.to_frame(index=False)}
    tables = _read_r_reference(source)
    profiles = tables["profiles"]
    tables["profiles"] = validate_signature(profiles, str(source))
    if (variability := tables.get("variability")) is not None:
        is_aligned = variability.index.equals(profiles.index) and set(variability) == set(profiles)
        if not is_aligned or not (variability.to_numpy(dtype=float) >= 0).all():
            raise InputError(
                f"In {source}, refProfiles.var must have the genes and cell types of refProfiles, "
                "and no missing or negative value.",
                code="invalid_epic_reference",
            )
        tables["variability"] = variability[profiles.columns]
    return tables


def _read_r_reference(path: Path) -> Tables:
    """Read the one R list in `path` that has the layout of TRef and BRef, under any name."""
    content = rdata.read_r(path)
    r_lists = [
        item
        for item in ([content, *content.values()] if isinstance(content, dict) else [])
        if isinstance(item, dict)
        and isinstance(item.get("refProfiles"), pd.DataFrame)
        and "sigGenes" in item
    ]
    if len(r_lists) != 1:
        raise InputError(
            f"{path} contains {len(r_lists)} EPIC references, but must contain 1: a list with the "
            "matrix refProfiles, the vector sigGenes and, optionally, the matrix refProfiles.var.",
            code="invalid_epic_reference",
        )
    [r_list] = r_lists
    tables = {
        name: _merge_duplicate_genes(r_list[r_name])
        for name, r_name in (("profiles", "refProfiles"), ("variability", "refProfiles.var"))
        if isinstance(r_list.get(r_name), pd.DataFrame)
    }
    return tables | {"markers": build_gene_table(r_list["sigGenes"])}


def _merge_duplicate_genes(table: pd.DataFrame) -> pd.DataFrame:
    """Merge by the median, as the original does."""
    table = table.rename(index=str, columns=str).rename_axis("gene")
    return table if table.index.is_unique else table.groupby("gene", sort=False).median()


def _pin_reference(path: str, sha256: str) -> PublishedReference:
    repository = Repository("GfellerLab/EPIC", "50a4f404f96c2842b2891b517b4e3bfaa6c64b8f")
    return PublishedReference(
        files=(repository.pin_file(path, sha256),),
        convert=_read_r_reference,
        credits="Racle et al., eLife 2017. Licensed by the Ludwig Institute for Cancer Research "
        "for academic, non-commercial research only, without redistribution: "
        "https://github.com/GfellerLab/EPIC/blob/master/LICENSE",
        sources=("linsley_gse60424", "hoek_gse64655", "leucegene_gse51984"),
        is_restricted=True,
    )


METHOD = Method(
    name="epic",
    title="EPIC",
    citation="Racle et al., eLife 2017, doi:10.7554/eLife.26476",
    fit=fit,
    options=Options,
    r_option_hints={"withOtherCells": "other_cells=false"},
    mrna_options={"fractions": "mrna"},
    needs="linear",
    default_reference=None,
    published_references={
        "tref": _pin_reference(
            "data/TRef.rda", "e0fc308176f85985bcf51d0b4727d315bc7bbc60ddf0c00136639f78c2a8148b"
        ),
        "bref": _pin_reference(
            "data/BRef.rda", "50b5b3f468d86f43a3ff12ad85f1999d9e3e8c500828fd266f6068c2cf61cbd2"
        ),
    },
    licence_advice="EPIC's own references are for academic, non-commercial use. Pass --reference "
    "tref (tumours) or bref (blood), with --accept-licence",
    read_reference=read_reference,
    train_reference=train_reference,
    trains_from_markers=True,
)
