"""The shipped model in real tumours, blood cancers, normal tissues and blood."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixtruth
from curation.build_contrasts import read_as_human
from curation.model_tumours import read_cohort
from curation.tissue_sets import read_truth, read_values
from mixtruth.methods.contrasts import infer_tissue
from mixtruth.methods.mixtruth import flags
from tests.assertions import get_codes, raises_code

RESIDENT_TYPES = ["fibroblast", "endothelial", "macrophage", "mast"]


@pytest.fixture(scope="module")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="module")
def lung(data):
    return read_cohort(data, "tcga_lung_adeno")


def test_lung_totals_match_dna_and_intervals_are_informative(data, lung):
    estimate = mixtruth.deconvolve(lung, tissue="tumour")
    measured = read_truth(data, "tcga_lung_adeno").mean()
    np.testing.assert_allclose(estimate.values[measured.index].mean(), measured, atol=0.03)
    details = estimate.details
    assert (details["cancer_high"] - details["cancer_low"]).mean() < 0.45
    assert (details["cd8_t_low"] == 0).mean() < 0.5


def test_cancer_is_reported_only_for_tumours_and_leukocytes_do_not_depend_on_it(lung):
    undeclared, solid, tumour = (
        mixtruth.deconvolve(lung, tissue=tissue, level="native").values
        for tissue in (None, "solid", "tumour")
    )
    assert "cancer" not in undeclared
    pd.testing.assert_frame_equal(undeclared, solid)
    leukocytes = undeclared.columns.drop(["fibroblast", "endothelial", "other"])
    pd.testing.assert_frame_equal(undeclared[leukocytes], tumour[leukocytes])
    for values in (undeclared, tumour):
        np.testing.assert_allclose(values.sum(axis=1), 1)
        assert (values >= 0).all(axis=None)


def test_tumour_result_is_independent_of_other_samples_and_their_gaps(data):
    values = read_values(data, "tcga_melanoma").iloc[:, :4].astype(float)
    values.iloc[::20, 1] = np.nan
    cohort = mixtruth.deconvolve(values, unit="tpm", tissue="tumour")
    for sample in values.columns[:2]:
        single = mixtruth.deconvolve(values[[sample]].dropna(), unit="tpm", tissue="tumour")
        pd.testing.assert_frame_equal(single.values, cohort.values.loc[[sample]], rtol=0, atol=1e-9)
        pd.testing.assert_frame_equal(
            single.details, cohort.details.loc[[sample]], rtol=0, atol=1e-9
        )


def test_mrna_fractions_are_not_calibrated(lung):
    cells = mixtruth.deconvolve(lung).values
    mrna = mixtruth.deconvolve(lung, fractions="mrna").values
    tumour_mrna = mixtruth.deconvolve(lung, fractions="mrna", tissue="tumour").values
    assert mrna["leukocyte"].mean() < 0.6 * cells["leukocyte"].mean()
    np.testing.assert_allclose(tumour_mrna["cancer"], mrna["other"])
    np.testing.assert_allclose(tumour_mrna["stromal"], mrna["stromal"])


def test_glioblastoma_has_few_fibroblasts(data):
    values = mixtruth.deconvolve(read_cohort(data, "tcga_glioblastoma")).values
    assert values["fibroblast"].median() < 0.05


@pytest.mark.parametrize("tissue", [None, "tumour"])
@pytest.mark.parametrize(
    ("name", "flag"), [("tcga_lymphoma", flags.LYMPHOMA), ("tcga_leukaemia", flags.LEUKAEMIA)]
)
def test_blood_cancers_are_flagged(data, name, flag, tissue):
    estimate = mixtruth.deconvolve(read_cohort(data, name, tissue))
    assert (estimate.details["flag"] == flag).mean() >= 0.8


def test_purity_of_indolent_lymphoma_has_no_upper_bound(data):
    values = read_values(data, "hpa_tissues")[["lymph_node", "colon"]]
    high = mixtruth.deconvolve(values, unit="tpm", tissue="tumour").details["cancer_high"]
    assert high["lymph_node"] == 1
    assert high["colon"] < 1


@pytest.mark.parametrize("name", ["tcga_adrenocortical", "tcga_bile_duct", "prince_pancreas"])
def test_tumours_of_adrenal_gland_and_liver_are_rarely_flagged(data, name):
    estimate = mixtruth.deconvolve(read_cohort(data, name))
    assert len(estimate.flags) < 0.05 * len(estimate.values)


@pytest.mark.parametrize("name", ["fadista_islets", "gtex_tissues"])
def test_normal_tissue_has_a_remainder_and_no_cancer(data, name):
    estimate = mixtruth.deconvolve(read_cohort(data, name))
    assert "cancer" not in estimate.values
    assert estimate.values["other"].median() > 0.5
    assert estimate.flags.empty


def test_cell_lines_have_almost_no_leukocytes(data):
    assert mixtruth.deconvolve(read_cohort(data, "nci60")).values["leukocyte"].median() < 0.07


@pytest.mark.parametrize(
    ("name", "tissue", "expected_flag"),
    [
        ("fadista_islets", "blood", flags.NOT_BLOOD),
        ("hoek_pbmc", "solid", flags.NOT_SOLID.format(tissue="solid")),
        ("fadista_islets", "solid", ""),
        ("hoek_pbmc", "blood", ""),
    ],
)
def test_flags_values_that_contradict_the_declared_tissue(data, name, tissue, expected_flag):
    details = mixtruth.deconvolve(read_cohort(data, name, tissue)).details
    assert set(details["flag"]) == {expected_flag}


def test_tissue_resident_types_are_zero_and_marked_in_blood(data):
    estimate = mixtruth.deconvolve(read_cohort(data, "monaco_pbmc"))
    assert (estimate.values[RESIDENT_TYPES] == 0).all(axis=None)
    assert estimate.below_detection[[*RESIDENT_TYPES, "stromal"]].all(axis=None)
    assert not estimate.below_detection[["t", "monocyte", "leukocyte"]].any(axis=None)
    assert estimate.details["below_detection"].str.contains("fibroblast").all()


def test_detection_marks_survive_storage(data, tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    cohort = read_cohort(data, "hoek_pbmc")
    workspace.add_dataset(
        "pbmc", cohort.to_frame(), unit="tpm", truth=read_truth(data, "hoek_pbmc")
    )
    workspace.benchmark(["pbmc"], ["mixtruth"], bootstraps=0)
    stored = workspace.get_estimate("pbmc", "mixtruth").below_detection
    expected = mixtruth.deconvolve(cohort).below_detection
    assert stored[expected.columns].to_numpy().tolist() == expected.to_numpy().tolist()


def test_method_without_limits_marks_nothing(data):
    estimate = mixtruth.deconvolve(read_cohort(data, "hoek_pbmc"), "mcp_counter")
    assert estimate.below_detection.shape == estimate.values.shape
    assert not estimate.below_detection.any(axis=None)


@pytest.mark.parametrize(
    ("name", "cell_type"),
    [
        ("monaco_pbmc", "gamma_delta_t"),
        ("cmipb2020_pbmc", "plasmacytoid_dendritic"),
        ("shenorr_blood", "eosinophil"),
        ("vanderbilt_lung_pseudobulk", "mast"),
    ],
)
def test_rare_types_follow_measurements(data, name, cell_type):
    values = mixtruth.deconvolve(read_cohort(data, name)).values
    assert values[cell_type].corr(read_truth(data, name)[cell_type]) > 0.65


@pytest.mark.parametrize("name", ["mouse_petitprez", "mouse_kidney_apol1"])
def test_mouse_data_under_human_symbols_is_flagged(data, name):
    unit = "tpm" if name == "mouse_petitprez" else "counts"
    details = mixtruth.deconvolve(read_as_human(data, name), unit=unit).details
    assert set(details["flag"]) == {flags.MOUSE}


@pytest.mark.parametrize(
    ("name", "expected_tissue"),
    [
        ("gide_melanoma", "solid"),
        ("jimenez_ovarian_chemo", "solid"),
        ("tcga_stomach_subset", "solid"),
        ("sdy420", "blood"),
        ("cmipb2022_pbmc", "blood"),
        ("tcga_lymphoma", None),
        ("newman_lymphoma", None),
    ],
)
def test_infers_tissue_only_where_values_determine_it(data, name, expected_tissue):
    assert infer_tissue(read_cohort(data, name)) == expected_tissue


def test_quantiseq_uses_tumour_mode_for_inferred_solid_tissue(data):
    melanoma = read_cohort(data, "gide_melanoma")
    inferred, tumour, blood = (
        mixtruth.deconvolve(replace(melanoma, tissue=tissue), "quantiseq")
        for tissue in (None, "tumour", "blood")
    )
    pd.testing.assert_frame_equal(inferred.values, tumour.values)
    assert "tissue_inferred" in get_codes(inferred.notes)
    assert blood.values["m1_macrophage"].mean() > 3 * inferred.values["m1_macrophage"].mean()


def test_quantiseq_asks_for_the_tissue_of_a_mixed_cohort(data):
    names = ("gide_melanoma", "hoek_pbmc")
    melanoma, pbmc = (read_values(data, name).iloc[:, :8] for name in names)
    mixed = pd.concat([2**melanoma, pbmc], axis=1, join="inner")
    with raises_code("tissue_required", "--tissue"):
        mixtruth.deconvolve(mixed, "quantiseq", unit="tpm")
