from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.cell_types import DEFAULT_TREE, CellType
from mixtruth.core.errors import InputError
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.notes import find_note
from mixtruth.methods.registry import list_methods
from mixtruth.methods.training import train_references
from mixtruth.references import archive
from tests.assertions import get_codes, raises_code
from tests.purified import (
    GENES,
    get_marker_indices,
    make_mixtures,
    make_study,
    make_study_tables,
    to_profiles,
)

TYPES = ["b", "cd4_t", "nk", "monocyte", "fibroblast"]
FAST_METHODS = ["xcell", *(method.name for method in list_methods() if method.trains_from_markers)]


def deconvolve_with(trained, method, expression, **options):
    reference = trained[method]
    return mixtruth.deconvolve(expression, method, reference=reference, unit="tpm", **options)


@pytest.fixture(scope="module")
def trained():
    studies = [make_study(TYPES, f"lab{seed}", seed=seed, study_effect=0.3) for seed in (1, 2)]
    return train_references("mine", studies, methods=FAST_METHODS)


@pytest.mark.parametrize("method", FAST_METHODS)
def test_each_algorithm_recovers_new_mixtures(trained, method):
    expression, fractions = make_mixtures(TYPES)
    values = deconvolve_with(trained, method, expression).values
    assert fractions.corrwith(values[TYPES]).min() > 0.85
    assert trained[method].sources == ("lab1", "lab2")


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("cibersort", {}),
        ("cibersortx", {}),
        ("epic", {"fractions": "mrna"}),
        ("quantiseq", {"scale_mrna": False}),
    ],
)
def test_fractions_have_low_absolute_error(trained, method, options):
    expression, fractions = make_mixtures(TYPES)
    values = deconvolve_with(trained, method, expression, **options).values
    assert (values[TYPES] - fractions).abs().mean(axis=None) < 0.04


def test_xcell_p_values_separate_absent_and_abundant_types(trained):
    with_nk, _ = make_mixtures(["nk", "b"], seed=2)
    without_nk, _ = make_mixtures([name for name in TYPES if name != "nk"], seed=3)
    cohort = pd.concat([with_nk.add_prefix("nk_"), without_nk], axis=1)
    p_values = deconvolve_with(trained, "xcell", cohort, p_values="stored").details["nk_p"]
    assert (p_values[without_nk.columns] < 0.05).mean() < 0.2
    assert (p_values.drop(without_nk.columns) < 0.05).mean() > 0.8


def test_is_invariant_to_row_column_and_study_order(trained):
    shuffled = []
    for seed in (2, 1):
        values, samples = make_study_tables(TYPES, seed=seed, study_effect=0.3)
        shuffled.append(to_profiles(values.iloc[::-1, ::-1], samples[::-1], f"lab{seed}"))
    retrained = train_references("mine", shuffled, methods=FAST_METHODS)
    assert retrained.content == trained.content


def test_custom_types_require_own_types():
    types = ["b", "podocyte", "tubule"]
    with raises_code("unknown_labels", "'podocyte', 'tubule'", error_type=InputError):
        train_references("kidney", [make_study(types)])
    trained = train_references("kidney", [make_study(types)], methods=FAST_METHODS, own_types=True)
    expression, fractions = make_mixtures(types)
    for method in FAST_METHODS:
        assert fractions.corrwith(deconvolve_with(trained, method, expression).values).min() > 0.8


def test_parent_includes_its_minor_subset():
    types = ["cd4_t", "regulatory_t", "b"]
    trained = train_references("mine", [make_study(types)], methods=["epic"])
    expression, fractions = make_mixtures(types)
    values = deconvolve_with(trained, "epic", expression, fractions="mrna").values
    np.testing.assert_allclose(values["cd4_t"], 1 - fractions["b"], atol=0.06)
    assert "other" in values


def test_parent_is_summed_by_regressions_and_scored_by_xcell():
    profiles = [make_study(["naive_b", "memory_b", "b", "nk"])]
    trained = train_references("mine", profiles, methods=["cibersort", "xcell"])
    assert list(trained["cibersort"].tables["signature"]) == ["naive_b", "memory_b", "nk"]
    assert "b" in trained["xcell"].tables["spillover_rnaseq"]


def test_types_merges_subsets_and_excludes_other_labels():
    profiles = [make_study(["th1", "th2", "b", "nk", "podocyte"])]
    trained = train_references("mine", profiles, methods=FAST_METHODS, types=["CD4 T cells", "b"])
    assert list(trained["quantiseq"].tables["signature"]) == ["b", "cd4_t"]
    assert list(trained["xcell"].tables["spillover_array"]) == ["b", "cd4_t"]


def test_unlinked_studies_train_xcell_with_a_note():
    studies = [make_study([name], name, seed=seed) for seed, name in enumerate(TYPES)]
    trained = train_references("mine", studies, methods=["xcell"])
    expression, fractions = make_mixtures(TYPES)
    assert fractions.corrwith(deconvolve_with(trained, "xcell", expression).values).min() > 0.85
    assert "unlinked_studies" in get_codes(trained.notes)


def test_fits_xcell_parameters_per_platform():
    values, samples = make_study_tables(TYPES[:4], seed=5)
    arrays = to_profiles(values**0.7 + 40, samples, "arrays", "array")
    tables = train_references("mine", [make_study(TYPES), arrays], methods="xcell")["xcell"].tables
    rnaseq, array = tables["calibration_rnaseq"], tables["calibration_array"]
    assert not np.allclose(rnaseq.loc["b"], array.loc["b"])
    assert array.loc["fibroblast", "power"] == rnaseq.loc["fibroblast", "power"]


def test_markers_exclude_genes_overexpressed_in_cancer_lines():
    cancer_genes = GENES[
        np.setdiff1d(get_marker_indices("nk")[:20], get_marker_indices("leukocyte"))
    ]
    values, samples = make_study_tables(["cancer"], replicates=10, seed=7)
    values.loc[cancer_genes, values.columns[:4]] *= 100
    background = [to_profiles(values, samples, "lines")]
    methods = {"xcell": "signatures", "mcp_counter": "markers"}
    without_background = train_references("mine", [make_study(TYPES)], methods=methods)
    with_background = train_references(
        "mine", [make_study(TYPES)], methods=methods, background=background
    )
    for method, table in methods.items():
        assert without_background[method].tables[table]["gene"].isin(cancer_genes).any()
        assert not with_background[method].tables[table]["gene"].isin(cancer_genes).any()


def test_xcell_variants_differ():
    script, paper = (
        train_references("mine", [make_study(TYPES)], methods="xcell", xcell_variant=variant)
        for variant in ("script", "paper")
    )
    assert script["xcell"].digest != paper["xcell"].digest


def build_transformed_study(transform):
    values, samples = make_study_tables(TYPES)
    values.iloc[:, :3] = transform(values.iloc[:, :3])
    return [to_profiles(values, samples)]


def build_study_with_column(name, column):
    values, samples = make_study_tables(TYPES[:2], replicates=2)
    return [to_profiles(values, samples.assign(**{name: column}))]


def build_study_with_duplicate_type():
    values, samples = make_study_tables(TYPES)
    values.iloc[:, :3] = values.iloc[:, 3:6].to_numpy()
    return [to_profiles(values, samples)]


def build_studies_with_disjoint_genes():
    other = make_study(TYPES, "other")
    return [
        make_study(TYPES),
        replace(other, expression=replace(other.expression, genes=GENES + "Y")),
    ]


@pytest.mark.parametrize(
    ("profiles", "code", "named_value"),
    [
        (lambda: [], "no_training_profiles", "--profiles"),
        (lambda: [make_study(TYPES)] * 2, "duplicate_profile_set", "'study'"),
        (lambda: [make_study(["b"])], "too_few_cell_types", "'b'"),
        (lambda: [make_study(["b", "naive_b"])], "too_few_cell_types", "'b'"),
        (
            lambda: build_study_with_column("cell_type", ["b", "b", "nk", None]),
            "unlabelled_samples",
            "study: 1",
        ),
        (
            lambda: build_study_with_column("unit", ["tpm", "tpm", "FPKM", "FPKM"]),
            "mixed_units",
            "fpkm",
        ),
        (
            lambda: build_transformed_study(lambda v: np.log2(v + 1)),
            "mixed_units",
            "logged: 's0_0'",
        ),
        (
            lambda: build_transformed_study(lambda v: (v * 20).round()),
            "mixed_units",
            "integer counts",
        ),
        (lambda: build_transformed_study(lambda v: v * 20), "mixed_units", "not per million"),
        (lambda: build_transformed_study(lambda v: v * 0), "constant_samples", "'s0_0'"),
        (build_study_with_duplicate_type, "identical_cell_types", "'cd4_t'"),
        (build_studies_with_disjoint_genes, "too_few_shared_genes", "GENE0X"),
    ],
)
def test_rejects_invalid_profiles(profiles, code, named_value):
    with raises_code(code, named_value, error_type=InputError):
        train_references("mine", profiles(), methods=["epic"])


@pytest.mark.parametrize(
    ("options", "code", "named_value"),
    [
        ({"methods": ["abis"]}, "unknown_trainable_method", "'abis'"),
        ({"types": ["b", "mast"]}, "type_without_samples", "'mast'"),
        ({"background": [make_study(["b"], "more")]}, "invalid_background", "more"),
    ],
)
def test_rejects_invalid_options(options, code, named_value):
    with raises_code(code, named_value, error_type=InputError):
        train_references("mine", [make_study(TYPES)], **options)


def test_rejects_cpm_mixed_with_tpm(shared):
    directory = shared / "data/purified/alasoo_macrophage"
    values = pd.read_parquet(directory / "expression.parquet").set_index("gene").iloc[:, :6]
    lengths = get_gene_annotation("human").get_lengths(values.index)
    reads = values.iloc[:, :2].mul(np.nan_to_num(lengths), axis=0)
    values = pd.concat([reads, values.iloc[:, 2:]], axis=1).astype(float)
    samples = pd.DataFrame({"sample": values.columns, "cell_type": "macrophage"})
    with raises_code("mixed_units", "not divided by gene length", error_type=InputError):
        train_references("mine", [to_profiles(values * 1e6 / values.sum(), samples)])


def test_excludes_flagged_samples():
    values, samples = make_study_tables(TYPES)
    clean = train_references("mine", [to_profiles(values.iloc[:, 1:], samples[1:])], methods="epic")
    flagged = to_profiles(values, samples.assign(flag=["impure"] + [None] * (len(samples) - 1)))
    assert train_references("mine", [flagged], methods="epic").content == clean.content


def test_level_selects_available_types_and_merges_subsets():
    labels = ["naive_b", "memory_b", "nk", "monocyte", "cancer"]
    trained = train_references(
        "mine",
        [make_study([*labels, "Podocites"])],
        methods=["mixtruth", "cibersort"],
        types="coarse",
    )
    assert "'Podocites'" in find_note(trained.notes, "unused_labels")
    expression, fractions = make_mixtures(labels)
    truth = fractions.assign(
        b=fractions["naive_b"] + fractions["memory_b"], monocytic=fractions["monocyte"]
    )[["b", "nk", "monocytic", "cancer"]]
    for method in trained.methods:
        values = deconvolve_with(trained, method, expression).values
        assert truth.corrwith(values[truth.columns]).min() > 0.8, method


@pytest.mark.parametrize("method", FAST_METHODS)
def test_monocytes_alone_represent_their_lineage(trained, method):
    values = deconvolve_with(trained, method, make_mixtures(TYPES)[0]).values
    assert values["monocytic"].equals(values["monocyte"])


def test_records_species_and_sums_on_the_profiles_tree():
    subtypes = [CellType(name, name, "kidney", major=True) for name in ("podocyte", "tubule")]
    tree = DEFAULT_TREE.extend([CellType("kidney", "Kidney cells"), *subtypes])
    types = ["b", "podocyte", "tubule"]
    profiles = make_study(types)
    profiles = replace(profiles, tree=tree, expression=replace(profiles.expression, species="rat"))
    trained = train_references("mine", [profiles], methods=FAST_METHODS)
    expression, fractions = make_mixtures(types)
    for method in FAST_METHODS:
        reference = archive.unpack_reference(trained.content, method)
        assert (reference.species, reference.tree) == ("rat", tree)
        values = deconvolve_with({method: reference}, method, expression).values
        assert values["kidney"].corr(1 - fractions["b"]) > 0.8, method
