"""quanTIseq: constrained least squares for fractions of all cells, with the remainder `Other`.

Reference tables: `signature` (gene x type, linear) and, optionally, `mrna_content` (cell_type x
content), `noisy_genes` and `tumour_genes` (gene), and `renames` (gene, symbol), the original's
symbol mapping, which applies only to input with `as_is`.
"""

import csv
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from mixtruth.core.conversion import MIN_TRANSCRIPTOME_GENES, scale_to_million
from mixtruth.core.errors import NotApplicableError, build_unknown_name_error
from mixtruth.core.estimates import Measure
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.methods.as_is import invert_log_as_original, merge_duplicates_by_median
from mixtruth.methods.base import Fit, Method, TrainingResult
from mixtruth.methods.contrasts import infer_tissue
from mixtruth.methods.matching import match_signature, require_full_rank
from mixtruth.methods.mrna_content import get_mrna_content
from mixtruth.numerics.huber import fit_huber_regression
from mixtruth.numerics.least_squares import solve_nonnegative_least_squares
from mixtruth.numerics.quantiles import normalise_quantiles
from mixtruth.numerics.rows import compute_remainders, normalise_rows
from mixtruth.references.published import (
    PublishedReference,
    Repository,
    read_published_signature,
    read_published_tsv,
)
from mixtruth.references.reference import Reference, Tables, build_gene_table
from mixtruth.references.user_files import read_signature_tables

if TYPE_CHECKING:
    from mixtruth.references.training.data import TrainingData

REMAINDER = "Other"
MAX_HUBER_ITERATIONS = 1000
LOW_TREG_FRACTION = 0.02
MAX_MODE_DIFFERENCE = 0.02
GENES_PER_TYPE = 30
_TREGS, _OTHER_CD4 = "Tregs", "T.cells.CD4"


@dataclass(frozen=True)
class Options:
    solver: Literal["lsei", "huber"] = "lsei"
    tumour: bool | None = None
    """Whether to exclude signature genes that tumour cells express. Default: unless in blood."""
    arrays: bool | None = None
    """Whether to quantile-normalise the cohort. Default: true for arrays."""
    scale_mrna: bool = True
    """Whether to correct for mRNA content, which gives cell fractions."""
    mrna_per_cell: tuple[str, ...] = ()
    """Overrides of the mRNA content, as TYPE:AMOUNT in the reference's unit."""
    remove_genes: tuple[str, ...] | None = None
    """Signature genes to exclude, or `none`. Default: the noisy genes, for RNA-seq."""
    infer_tissue: bool = True
    """Whether an undeclared tissue is inferred. Otherwise, as in the original, it is blood."""


def fit(expression: Expression, reference: Reference, options: Options) -> Fit:
    """Fit in the mode of the tissue, which is inferred if it is undeclared and has an effect."""
    if options.tumour is not None:
        return _fit_mode(expression, reference, options, options.tumour)
    has_modes = "tumour_genes" in reference.tables
    if expression.tissue or expression.as_is or not (has_modes and options.infer_tissue):
        return _fit_mode(expression, reference, options, expression.tissue in ("tumour", "solid"))
    tissue = infer_tissue(expression)
    result = _fit_mode(expression, reference, options, tissue == "solid")
    if tissue == "solid":
        message = (
            "The samples resemble solid tissue, so quanTIseq ran in its tumour mode. "
            "If they are blood, pass --tissue blood."
        )
        return replace(result, notes=(*result.notes, Note("tissue_inferred", "info", message)))
    if tissue is None:
        _require_equal_modes(result, _fit_mode(expression, reference, options, is_tumour=True))
    return result


def _require_equal_modes(blood_fit: Fit, tumour_fit: Fit) -> None:
    differences = (blood_fit.native - tumour_fit.native).abs().mean().fillna(0)
    if differences.max() > MAX_MODE_DIFFERENCE:
        raise NotApplicableError(
            "The values do not show whether the samples are blood or solid tissue, and quanTIseq's "
            f"modes for the two differ by a mean of {differences.max():.2f} in "
            f"{differences.idxmax()}. Pass --tissue blood, tumour or solid.",
            code="tissue_required",
        )


def _fit_mode(
    expression: Expression, reference: Reference, options: Options, is_tumour: bool
) -> Fit:
    is_array = expression.platform == "array" if options.arrays is None else options.arrays
    if expression.as_is:
        expression = invert_log_as_original(_rename_genes(expression, reference))
    if is_array:
        expression = normalise_quantiles(expression)

    full_signature = _filter_signature(reference, options.remove_genes, is_tumour, is_array)
    signature, rows, coverage = match_signature("quanTIseq", expression, full_signature)
    types, design = signature.columns, signature.to_numpy()
    content, notes = np.ones(len(types)), list[Note]()
    if options.scale_mrna:
        content, notes = get_mrna_content(reference, types, options.mrna_per_cell)

    measure: Measure = "cell fraction" if options.scale_mrna else "mRNA fraction"
    if options.solver == "huber":
        design = np.column_stack([design, np.ones(len(design))])
        fit_block = partial(_fit_huber, design=design, content=content)
        measure, remainder_columns = "relative fraction", []
    else:
        cd4_indices = types.get_indexer([_TREGS, _OTHER_CD4])
        fit_block = partial(_fit_lsei, design=design, content=content, cd4_indices=cd4_indices)
        remainder_columns = [REMAINDER]
    require_full_rank("quanTIseq", design)
    # Converted RNA-seq is already TPM, and rescaling a panel would use the wrong total.
    must_rescale = expression.as_is or expression.platform == "array"
    scaled = scale_to_million(expression) if must_rescale else expression
    fractions = scaled.take_genes(rows).map_samples(fit_block)

    if must_rescale and remainder_columns and len(expression.genes) < MIN_TRANSCRIPTOME_GENES:
        message = (
            f"Warning: quanTIseq scaled only {len(expression.genes):,} genes to a million, as if "
            "they were the entire transcriptome, which inflates the fractions."
        )
        notes.append(Note("few_scaling_genes", "warning", message))
    if is_array:
        message = "Quantile normalisation makes each result depend slightly on the cohort."
        notes.append(Note("depends_on_cohort", "info", message))
    native = pd.DataFrame(fractions, columns=[*types, *remainder_columns])
    return Fit(
        native=native.reindex(columns=[*full_signature.columns, *remainder_columns]),
        measure=measure,
        coverage=coverage,
        notes=tuple(notes),
        resolved_options={"tumour": is_tumour, "arrays": is_array},
    )


def _rename_genes(expression: Expression, reference: Reference) -> Expression:
    """Map previous symbols to those of 2017 and merge duplicates, as the original does."""
    if "renames" not in reference.tables:
        return merge_duplicates_by_median(expression)
    genes = expression.genes
    symbols = genes.map(reference.tables["renames"].set_index("gene")["symbol"])
    is_current = symbols == genes
    is_usable = is_current | ~symbols.isin(genes[is_current])
    return merge_duplicates_by_median(expression, symbols.where(is_usable))


def _filter_signature(
    reference: Reference, remove_genes: tuple[str, ...] | None, is_tumour: bool, is_array: bool
) -> pd.DataFrame:
    tables, signature = reference.tables, reference.tables["signature"]
    excluded_genes = {gene for gene in remove_genes or () if gene.lower() != "none"}
    if unknown_genes := sorted(excluded_genes.difference(signature.index)):
        raise build_unknown_name_error("signature gene", unknown_genes[0], signature.index)
    if remove_genes is None and not is_array and "noisy_genes" in tables:
        excluded_genes.update(tables["noisy_genes"]["gene"])
    if is_tumour and "tumour_genes" in tables:
        excluded_genes.update(tables["tumour_genes"]["gene"])
    return signature.drop(index=list(excluded_genes), errors="ignore")


def _fit_huber(block: np.ndarray, design: np.ndarray, content: np.ndarray) -> np.ndarray:
    """The last column of `design` is the intercept, whose coefficient is discarded."""
    coefficients = fit_huber_regression(design, block.T, MAX_HUBER_ITERATIONS)[:, :-1]
    return normalise_rows(np.maximum(coefficients, 0) / content)


def _fit_lsei(
    block: np.ndarray, design: np.ndarray, content: np.ndarray, cd4_indices: np.ndarray
) -> np.ndarray:
    """`cd4_indices` are the columns of Tregs and of other CD4 T cells, or -1."""
    targets = block.T
    fractions = _solve_fractions(targets, design, content)
    remainders = np.maximum(compute_remainders(fractions), 0)
    if (cd4_indices >= 0).all():
        # Other CD4 T cells mask Tregs, so a low estimate is averaged with a fit without them.
        tregs, cd4 = cd4_indices
        is_low = fractions[:, tregs] < LOW_TREG_FRACTION
        refit = _solve_fractions(
            targets[is_low], np.delete(design, cd4, 1), np.delete(content, cd4)
        )
        refit_tregs = refit[:, tregs - (cd4 < tregs)]
        fractions[is_low, tregs] = mean_tregs = (fractions[is_low, tregs] + refit_tregs) / 2
        correction = (mean_tregs + refit_tregs) / 2
        fractions[is_low, cd4] = np.maximum(fractions[is_low, cd4] - correction, 0)
    return normalise_rows(np.column_stack([fractions, remainders]))


def _solve_fractions(targets: np.ndarray, design: np.ndarray, content: np.ndarray) -> np.ndarray:
    mrna = solve_nonnegative_least_squares(design, targets, max_sum=1)
    return np.nan_to_num(normalise_rows(mrna / content)) * mrna.sum(axis=1, keepdims=True)


def train_reference(data: TrainingData) -> TrainingResult:
    """Select specific genes of moderate expression that track their type's fraction in mixtures."""
    from mixtruth.references.training.markers import REGRESSION_TPM_RANGE, merge_rankings
    from mixtruth.references.training.precision import prune_genes

    markers, branches = data.markers, data.markers.list_branches().values()
    genes = merge_rankings(
        markers.rank_genes(x, GENES_PER_TYPE, tpm_range=REGRESSION_TPM_RANGE) for x in branches
    )
    signature = markers.atlas.expression.loc[prune_genes(markers.atlas, genes, branches)]
    return TrainingResult({"signature": signature}, data.build_fraction_translation(REMAINDER))


def _convert_published_files(
    signature_path: Path, content_path: Path, noisy_path: Path, tumour_path: Path, hgnc_path: Path
) -> Tables:
    hgnc = read_published_tsv(hgnc_path, dtype=str, quoting=csv.QUOTE_NONE)
    return {
        "signature": read_published_signature(signature_path),
        "mrna_content": read_published_tsv(
            content_path, names=["cell_type", "content"], index_col=0
        ),
        "noisy_genes": build_gene_table(noisy_path.read_text().split()),
        "tumour_genes": build_gene_table(tumour_path.read_text().split()),
        "renames": _build_renames(hgnc),
    }


def _build_renames(hgnc: pd.DataFrame) -> pd.DataFrame:
    """Reproduce the original's symbol mapping, including its bugs.

    A withdrawn symbol is mapped to its description, and a list of previous symbols is not split.
    """
    symbols = hgnc["ApprovedSymbol"].where(hgnc["Status"] == "Approved", hgnc["ApprovedName"])
    current = pd.DataFrame({"gene": hgnc["ApprovedSymbol"], "symbol": symbols})
    previous = pd.DataFrame({"gene": hgnc["PreviousSymbols"], "symbol": hgnc["ApprovedSymbol"]})
    renames = pd.concat([current, previous[::-1]]).drop_duplicates("gene")
    return renames[renames["gene"].str.fullmatch(r"[^|]+")].reset_index(drop=True)


_PIPELINE = Repository("icbi-lab/quanTIseq", "039eb16455373915ace33b3ecede09bde697d005")
_R_PACKAGE = Repository("federicomarini/quantiseqr", "595ad14dd44d08a3f6cdb258632f26fa3f9f4df1")
_PUBLISHED = PublishedReference(
    files=(
        _PIPELINE.pin_file(
            "quantiseq/deconvolution/TIL10_signature.txt",
            "cf410d0631a367761556545f463609e3f425c0f7cdb9aa42390afca13c5cea26",
        ),
        _PIPELINE.pin_file(
            "quantiseq/deconvolution/TIL10_mRNA_scaling.txt",
            "75cac2fc654399d56c0ea6bf75a49d6016437f9cd53315807f7e5092ae730237",
        ),
        _PIPELINE.pin_file(
            "quantiseq/deconvolution/TIL10_rmgenes.txt",
            "eb2b15b3721ea86a5e8c5d35f0edec411ffd224989c416273d93aafdced85bef",
        ),
        _PIPELINE.pin_file(
            "quantiseq/deconvolution/TIL10_TCGA_aberrant_immune_genes.txt",
            "d955205a3cfbaa4d446ffd646f639bb653aab30787e1f6141bac21a6cb1d7a8f",
        ),
        _R_PACKAGE.pin_file(
            "inst/extdata/HGNC_genenames_20170418.txt.gz",
            "7bc6bd20dc57a696ca22dc603ef7f046c45e3e72ab591cea8857268dfb4f6b7e",
        ),
    ),
    convert=_convert_published_files,
    credits="Finotello et al., Genome Medicine 2019. BSD-3-Clause; gene names from HGNC.",
    sources=("linsley_gse60424", "hoek_gse64655"),
)

METHOD = Method(
    name="quantiseq",
    title="quanTIseq",
    citation="Finotello et al., Genome Medicine 2019, doi:10.1186/s13073-019-0638-6",
    fit=fit,
    options=Options,
    r_option_hints={
        "method": "solver=lsei or solver=huber",
        "is_tumordata": "tumour=true",
        "is_tumourdata": "tumour=true",
        "is_arraydata": "arrays=true",
        "rm_genes": "remove_genes=A,B",
    },
    # Mixtures of purified RNA are no tissue.
    mrna_options={"scale_mrna": False, "infer_tissue": False},
    needs="linear",
    default_reference="published",
    published_references={"published": _PUBLISHED},
    read_reference=read_signature_tables,
    train_reference=train_reference,
    trains_from_markers=True,
)
