import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.genes import get_gene_annotation
from mixtruth.methods.registry import get_method
from mixtruth.methods.runner import run_method
from mixtruth.methods.xcell.significance import compute_p_values, fit_nulls
from mixtruth.references.lookup import load_reference
from tests.assertions import raises_code


@pytest.fixture(scope="module")
def melanoma(shared):
    return pd.read_parquet(shared / "oracles" / "inputs" / "racle.parquet").set_index("gene")


def run_xcell(frame, **options):
    expression = Expression.from_frame(frame, "rnaseq", "tpm")
    return run_method(
        "xcell", expression, load_reference(get_method("xcell"), "published"), options=options
    )


def test_selects_types_by_any_spelling(melanoma):
    values = run_xcell(melanoma, cell_types="B-cells,cd8_t,natural killer cells").values
    assert list(values) == ["b", "cd8_t", "nk"]
    with raises_code("unknown_cell_type", "'cancer'", error_type=InputError):
        run_xcell(melanoma, cell_types="cancer")


def test_shuffled_nulls_detect_b_cells_in_lymph_nodes(melanoma):
    # By cytometry, LAU355 and LAU1314 are about half B cells, and LAU125 is 2%.
    p_values = run_xcell(melanoma, p_values="shuffled", cell_types="b,cd8_t,fibroblast").details[
        "b_p"
    ]
    assert p_values[["LAU355", "LAU1314"]].max() < 0.01
    assert p_values["LAU125"] > 0.5


def test_rejects_identical_samples(melanoma):
    with raises_code("identical_samples", error_type=NotApplicableError):
        run_xcell(melanoma.iloc[:, [0, 0]].set_axis(["a", "b"], axis=1))


def test_type_without_genes_and_its_summary_are_missing(melanoma):
    signatures = load_reference(get_method("xcell"), "published").tables["signatures"]
    marker_genes = signatures.loc[signatures["cell_type"] == "Adipocytes", "gene"]
    symbols = get_gene_annotation("human").standardise_names(marker_genes)
    values = run_xcell(melanoma.drop([*marker_genes, *symbols], errors="ignore")).values
    assert list(values.columns[values.isna().any()]) == ["stromal", "adipocyte"]


def test_fitted_nulls_give_uniform_p_values():
    scores = pd.DataFrame({"varies": 0.2 * np.random.default_rng(0).beta(2, 6, 2000), "flat": 0.0})
    nulls = fit_nulls(scores)
    quartiles = compute_p_values(scores, nulls)["varies"].quantile([0.25, 0.5, 0.75])
    assert_allclose(quartiles, [0.25, 0.5, 0.75], atol=0.04)
    assert compute_p_values(pd.DataFrame({"flat": [0, 0.01]}), nulls)["flat"].tolist() == [1, 0]
