import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mixtruth
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import find_note
from mixtruth.profiles import cell_counts
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.profiles.labels import label_rows
from mixtruth.profiles.reader import read_purified
from mixtruth.profiles.single_cells import aggregate_cells
from tests.assertions import raises_code

anndata = pytest.importorskip("anndata")

TYPES = {"B cells": "b", "NK": "nk", "Fibroblasts": "fibroblast", "Malignant": "cancer"}


@pytest.fixture
def cells():
    """Twelve patients with four cell types, each of which has ten marker genes."""
    rng = np.random.default_rng(0)
    type_codes = rng.integers(0, 4, 1500)
    means = 30 + 400 * (np.arange(60) // 10 == type_codes[:, None])
    obs = pd.DataFrame(
        {
            "Patient": [f"p{number:02}" for number in rng.integers(0, 12, len(type_codes))],
            "cell_type": np.array(list(TYPES))[type_codes],
        },
        index=[f"cell{number}" for number in range(len(type_codes))],
    )
    obs["site"] = np.where(obs["Patient"] < "p06", "tumour", "normal")
    var = pd.DataFrame(index=[f"feature{number:02}" for number in range(60)])
    counts = rng.poisson(means * (1 + type_codes[:, None])).astype("float32")
    return anndata.AnnData(sparse.csr_matrix(counts), obs, var)


def sum_by_patient_and_type(cells):
    keys = [cells.obs["Patient"].astype(str), cells.obs["cell_type"].astype(str).map(TYPES)]
    return cells.to_df().astype(float).groupby(keys).sum()


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.asarray])
def test_sums_do_not_depend_on_layout_or_chunks(cells, layout, tmp_path, monkeypatch):
    expected = sum_by_patient_and_type(cells)
    counts = cells.X.toarray()
    cells.layers["counts"], cells.X = layout(counts), np.log1p(counts)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    monkeypatch.setattr(cell_counts, "CHUNK_SIZE", 20_000)
    for source in (cells, tmp_path / "cells.h5ad"):
        profiles = aggregate_cells("atlas", source)
        umis = profiles.expression.to_frame() * profiles.samples["total_umis"] / 1e6
        np.testing.assert_allclose(umis.T[expected.columns], expected)
        assert profiles.samples["n_cells"].sum() == len(cells)
        assert profiles.expression.unit == "tpm"


def test_rejects_scaled_values_and_corrupt_files(cells, tmp_path):
    cells.X = cells.X.log1p().toarray() - 4
    with raises_code("no_count_layer", "'X'"):
        aggregate_cells("atlas", cells)
    (tmp_path / "cells.h5ad").write_text("not a file of cells")
    with raises_code("corrupt_file", "cells.h5ad"):
        aggregate_cells("atlas", tmp_path / "cells.h5ad")


def test_full_length_reads_are_not_read_as_umis():
    tpm = load_builtin_profiles().expression.to_frame().iloc[:, :2].T
    obs = pd.DataFrame({"cell_type": ["b", "nk"]}, index=tpm.index)
    assert "total_umis" in read_purified("umis", anndata.AnnData(tpm.round(), obs)).samples
    reads = anndata.AnnData(
        (tpm * np.nan_to_num(get_gene_annotation("human").get_lengths(tpm.columns)) / 1e3).round(),
        obs,
    )
    with raises_code("ambiguous_unit", "--unit counts"):
        read_purified("reads", reads)
    assert (
        read_purified("reads", reads, None, InputOptions(unit="counts")).expression.unit == "counts"
    )


def test_bulk_profiles_are_read_from_the_named_layer(cells):
    bulk = cells[:8].copy()
    bulk.layers["tpm"] = bulk.X * 2
    samples = bulk.obs.rename_axis("sample")
    actual = read_purified(
        "bulk", bulk, samples, InputOptions(layer="tpm", unit="tpm")
    ).expression.to_frame()
    np.testing.assert_allclose(actual.loc[bulk.var_names].T, bulk.to_df("tpm"))


def test_ids_are_translated_and_par_y_copies_dropped():
    ids = ["ENSG00000002586.20", "ENSG00000002586.20_PAR_Y", "ENSG00000177455.13", "CD19"]
    obs = pd.DataFrame({"cell_type": ["b", "nk"]}, index=["one", "two"])
    counts = np.array([[10.0, 500, 20, 10], [5, 500, 10, 5]])
    profiles = aggregate_cells("atlas", anndata.AnnData(counts, obs, pd.DataFrame(index=ids)))
    assert profiles.expression.to_frame()["all/b"].to_dict() == {"CD99": 250_000, "CD19": 750_000}


def test_applies_challenge_label_maps(shared):
    directory = shared / "dream/translation"
    wu = pd.DataFrame(
        [
            ("Myeloid", "Macrophage", "x"),
            ("Myeloid", "Cycling_Myeloid", "x"),
            ("T-cells", "T cells CD4+", "T_cells_c2_CD4+_T-regs_FOXP3"),
            ("T-cells", "T cells CD4+", "x"),
            ("PVL", "x", "x"),
        ],
        columns=["celltype_major", "celltype_minor", "celltype_subset"],
    )
    actual = label_rows(wu, labels=directory / "wu_labels.tsv").types.fillna("-")
    assert list(actual) == ["macrophage", "monocytic", "regulatory_t", "cd4_t", "-"]
    pelka = pd.DataFrame({"ClusterFull": ["cB1 (B IGD+IgM+)", "cB2 (B GC-like)"]})
    assert list(label_rows(pelka, labels=directory / "pelka_labels.tsv").types.fillna("-")) == [
        "naive_b",
        "-",
    ]


def test_label_map_ignores_case_unless_case_distinguishes_labels():
    cells = pd.DataFrame({"cell_type": ["BCELL", "cA", "Ca"]})
    actual = label_rows(cells, labels={"Bcell": "b", "cA": "nk", "Ca": "cancer"}).types
    assert list(actual) == ["b", "nk", "cancer"]


def test_pseudo_bulk_weights_equal_profiles_by_cell_shares(cells, tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    workspace.add_profiles("atlas", cells)
    simulation = workspace.simulate("bulk", design="pseudo-bulk", profiles="atlas", unit="counts")

    shares = pd.crosstab(cells.obs["Patient"], cells.obs["cell_type"].map(TYPES), normalize="index")
    np.testing.assert_allclose(simulation.fractions[shares.columns], shares)
    assert simulation.truth.kind == "mrna"
    assert simulation.samples.loc["p00", "site"] == "tumour"
    sums = sum_by_patient_and_type(cells)
    scaled = sums.div(sums.sum(axis=1), axis=0) * sums.sum(axis=1).max()
    expected = scaled.mul(shares.stack(), axis=0).groupby(level=0).sum()
    np.testing.assert_allclose(simulation.expression().T[expected.columns], expected, rtol=1e-5)

    natural = workspace.simulate(
        "natural", design="pseudo-bulk", profiles="atlas", mrna_content="observed"
    )
    assert natural.truth.kind == "cells"
    totals = sums.groupby(level=0).sum()
    expected = totals.div(totals.sum(axis=1), axis=0) * 1e6
    np.testing.assert_allclose(natural.expression().T[expected.columns], expected, rtol=1e-5)


def test_specimens_of_one_person_share_a_subject(cells, tmp_path):
    cells.obs["specimen"] = cells.obs["Patient"] + np.resize(["a", "b"], len(cells))
    workspace = mixtruth.Workspace(tmp_path)
    workspace.add_profiles("atlas", cells, donor_column="specimen")
    simulation = workspace.simulate("bulk", design="pseudo-bulk", profiles="atlas")
    assert simulation.samples.loc[["p00a", "p00b"], "subject"].tolist() == ["p00", "p00"]


def test_omits_donor_with_swapped_labels(cells, tmp_path):
    swapped = cells.obs["cell_type"].replace({"NK": "B cells", "B cells": "NK"})
    cells.obs["cell_type"] = swapped.where(cells.obs["Patient"] == "p03", cells.obs["cell_type"])
    workspace = mixtruth.Workspace(tmp_path)
    workspace.add_profiles("atlas", cells)
    simulation = workspace.simulate("bulk", design="pseudo-bulk", profiles="atlas")
    assert set(cells.obs["Patient"]).difference(simulation.fractions.index) == {"p03"}
    assert "'p03'" in find_note(simulation.notes, "outlier_donors_omitted")
    unfiltered = workspace.simulate(
        "all", design="pseudo-bulk", profiles="atlas", keep_odd_donors=True
    )
    assert len(unfiltered.fractions) == 12


def test_pseudo_bulk_without_cell_counts_has_mrna_truth(shared, tmp_path):
    directory = shared / "data/single_cell/lee_colorectal"
    workspace = mixtruth.Workspace(tmp_path)
    workspace.add_profiles("lee", directory / "expression.parquet", directory / "samples.tsv")
    simulation = workspace.simulate("bulk", design="pseudo-bulk", profiles="lee", types=["t", "b"])
    samples = pd.read_csv(directory / "samples.tsv", sep="\t", index_col="sample")
    patient_samples = samples[samples["patient"] == "SMC01"]
    umis = pd.read_parquet(directory / "expression.parquet")[patient_samples.index].sum()
    b = umis[patient_samples["cell_type"] == "b"].sum()
    t = umis[patient_samples["cell_type"].str.endswith("_t")].sum()
    assert simulation.fractions.loc["SMC01", "b"] == pytest.approx(b / (b + t), rel=1e-4)
    assert simulation.truth.kind == "mrna"


def test_rejects_observed_content_of_normalised_cells_and_unknown_annotation(cells, tmp_path):
    counts = cells.X.toarray()
    cells.X = counts / counts.sum(axis=1, keepdims=True) * 1e4
    workspace = mixtruth.Workspace(tmp_path)
    workspace.add_profiles("atlas", cells)
    with raises_code("normalised_cells"):
        workspace.simulate("bulk", design="pseudo-bulk", profiles="atlas", mrna_content="observed")
    with raises_code("unknown_donor_annotation", "lane", "--donor-column"):
        workspace.simulate("bulk", profiles="atlas", where={"lane": "1"})


@pytest.mark.filterwarnings("error")
def test_cluster_numbers_are_labels_and_unassigned_values_are_missing():
    clusters = pd.DataFrame({"cell_type": pd.Categorical([0, 1])})
    assert list(label_rows(clusters).types) == ["0", "1"]
    unassigned = pd.DataFrame({"cell_type": ["Low_quality", "Undetermined", "N/A", None]})
    assert label_rows(unassigned).types.isna().all()


@pytest.mark.parametrize("is_single_cell", [True, False])
def test_declared_species_and_tissue_are_recorded(cells, is_single_cell):
    options = InputOptions(species="rat", tissue="solid", unit="umi")
    source = cells if is_single_cell else sum_by_patient_and_type(cells).loc["p00"].T
    expression = read_purified("atlas", source, None, options).expression
    assert (expression.species, expression.tissue) == ("rat", "solid")
