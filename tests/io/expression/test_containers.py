"""Each container gives the same matrix, and the same profiles, as the counts written to it."""

import gzip
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import mixtruth
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.reader import read_expression
from mixtruth.profiles.reader import read_purified
from tests.assertions import get_codes, raises_code
from tests.io.generated import generate_tpm

TYPES = {"B cells": "b", "NK cells": "nk", "Monocytes": "monocyte"}
R_DIRECTORY = Path(__file__).with_name("r_objects")
CELLS = pd.read_csv(R_DIRECTORY / "cells.csv", index_col=0)
COUNTS = pd.read_csv(R_DIRECTORY / "counts.csv.xz", index_col=0)


def assert_profiles_are_sums(profiles):
    expected = COUNTS.T.groupby(CELLS["cell_type"].map(TYPES)).sum().T
    assert profiles.samples["n_cells"].tolist() == [20] * 3
    actual = profiles.expression.to_frame() * profiles.samples["total_umis"] / 1e6
    actual.columns = profiles.samples["cell_type"]
    np.testing.assert_allclose(actual.loc[expected.index, expected.columns], expected, rtol=1e-4)


def assert_matrix_equals(source, expected, layer=None):
    actual = read_expression(source, InputOptions(unit="umi", layer=layer)).to_frame()
    assert (list(actual.index), list(actual)) == (list(expected.index), list(expected))
    np.testing.assert_array_equal(actual, expected)


def write_tenx_directory(directory, names=("matrix.mtx", "features.tsv", "barcodes.tsv")):
    """The last feature is an antibody with the name of the first gene."""
    directory.mkdir(parents=True, exist_ok=True)
    matrix_path, features_path, barcodes_path = (directory / name for name in names)
    with (gzip.open if matrix_path.suffix == ".gz" else open)(matrix_path, "wb") as file:
        io.mmwrite(file, sparse.coo_array(np.vstack([COUNTS, np.full(60, 900)])))
    features = [(f"id{i}", gene, "Gene Expression") for i, gene in enumerate(COUNTS.index)]
    features.append(("antibody", COUNTS.index[0], "Antibody Capture"))
    pd.DataFrame(features).to_csv(features_path, sep="\t", header=False, index=False)
    CELLS[[]].to_csv(barcodes_path, header=False)
    return matrix_path


@pytest.mark.parametrize(
    ("subdirectory", "names"),
    [
        ("", ("matrix.mtx.gz", "features.tsv.gz", "barcodes.tsv.gz")),
        ("outs/filtered_feature_bc_matrix", ("matrix.mtx", "genes.tsv", "barcodes.tsv")),
        ("", ("count_matrix_sparse.mtx", "count_matrix_genes.tsv", "count_matrix_barcodes.tsv")),
    ],
)
def test_reads_tenx_directory(tmp_path, subdirectory, names):
    write_tenx_directory(tmp_path / subdirectory, names)
    assert_profiles_are_sums(read_purified("cells", tmp_path, CELLS[::-1]))
    assert_matrix_equals(tmp_path, COUNTS)


def test_tenx_errors_name_the_cause(tmp_path):
    for sample in ("GSM1_a", "GSM2_b"):
        names = [f"{sample}_{name}" for name in ("matrix.mtx", "features.tsv", "barcodes.tsv")]
        path = write_tenx_directory(tmp_path, names)
    with raises_code("multiple_matrices", "GSM1_a_matrix.mtx"):
        read_purified("cells", tmp_path, CELLS)
    with raises_code("missing_sample_table", "cell0"):
        read_purified("cells", path)
    (tmp_path / "GSM2_b_barcodes.tsv").write_text("cell0\n")
    with raises_code("matrix_shape_mismatch", "1,201 x 60"):
        read_expression(path)
    path.write_bytes(path.read_bytes()[:5000])
    with raises_code("corrupt_file", path.name):
        read_expression(path)


@pytest.mark.parametrize("layout", ["version 2", "version 3", "loom"])
def test_reads_hdf5_matrices(tmp_path, layout):
    matrix, genes = sparse.csc_array(COUNTS.to_numpy()), COUNTS.index.to_numpy("S")
    barcodes = CELLS.index.to_numpy("S")
    elements = {key: getattr(matrix, key) for key in ("data", "indices", "indptr", "shape")}
    elements["barcodes"] = barcodes
    if layout == "version 2":
        elements |= {"genes": genes, "gene_names": genes}
    else:
        elements |= {"features/id": genes, "features/name": genes}
        elements["features/feature_type"] = [b"Gene Expression"] * len(genes)
    elements = {f"GRCh38/{key}": values for key, values in elements.items()}
    if layout == "loom":
        elements = {"matrix": COUNTS, "row_attrs/Gene": genes, "col_attrs/CellID": barcodes}
    with h5py.File(tmp_path / "cells.h5", "w") as file:
        file.update(elements)
    assert_profiles_are_sums(read_purified("cells", tmp_path / "cells.h5", CELLS))
    assert_matrix_equals(tmp_path / "cells.h5", COUNTS)


def test_reads_h5ad_from_before_version_0_7(tmp_path):
    codes, categories = pd.factorize(CELLS["cell_type"])
    with h5py.File(tmp_path / "cells.h5ad", "w") as file:
        file["X"] = COUNTS.T.to_numpy("float32")
        file["obs"] = np.rec.fromarrays([CELLS.index.to_numpy("S"), codes], names="index,cell_type")
        file["var"] = np.rec.fromarrays([COUNTS.index.to_numpy("S")], names="index")
        file["uns/cell_type_categories"] = categories.to_numpy("S")
    assert_profiles_are_sums(read_purified("cells", tmp_path / "cells.h5ad"))
    assert_matrix_equals(tmp_path / "cells.h5ad", COUNTS)


@pytest.mark.parametrize("log", [np.log, np.log2])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("is_in_raw", [False, True])
def test_restores_counts_from_logs(tmp_path, log, layout, is_in_raw):
    logs = log(COUNTS / COUNTS.sum() * 1e4 + 1).T.to_numpy("float32")
    cells = anndata.AnnData(layout(logs), CELLS.copy(), COUNTS[[]])
    if is_in_raw:
        cells.raw = cells.copy()
        cells = cells[:, :100].copy()
        cells.X = logs[:, :100] - logs[:, :100].mean(axis=0)
    cells.write_h5ad(tmp_path / "cells.h5ad")
    profiles = read_purified("cells", tmp_path / "cells.h5ad")
    assert_profiles_are_sums(profiles)
    assert "log_inverted" in get_codes(profiles.expression.notes)


def test_logs_of_unknown_base_require_scale():
    linear = COUNTS.T * np.random.default_rng(0).lognormal(0, 0.3, COUNTS.T.shape)
    cells = anndata.AnnData(np.log2(linear + 1), CELLS.copy())
    with raises_code("ambiguous_scale", "--scale ln"):
        read_purified("cells", cells)
    profiles = read_purified("cells", cells, None, InputOptions(scale="log2"))
    assert profiles.samples["total_umis"].sum() == pytest.approx(linear.to_numpy().sum())


def test_layer_errors_list_the_layers(tmp_path):
    cells = anndata.AnnData(None, CELLS.copy(), COUNTS[[]], layers={"spliced": COUNTS.T.to_numpy()})
    cells.write_h5ad(tmp_path / "cells.h5ad")
    for source in (cells, tmp_path / "cells.h5ad"):
        with raises_code("layer_required", "'spliced'"):
            read_expression(source)
        with raises_code("no_count_layer", "'spliced'"):
            read_purified("cells", source)
        with raises_code("unknown_layer", "'splice'", "'spliced'"):
            read_expression(source, InputOptions(layer="splice"))
        with raises_code("unknown_layer", "'splice'", "'spliced'"):
            read_purified("cells", source, None, InputOptions(layer="splice"))
        assert_matrix_equals(source, COUNTS, "spliced")


def test_reads_cibersortx_reference_sample(tmp_path):
    path = tmp_path / "reference.txt"
    COUNTS.set_axis(CELLS["cell_type"], axis=1).to_csv(path, sep="\t")
    for source in (path, pd.read_csv(path, sep="\t", index_col=0)):
        assert_profiles_are_sums(read_purified("cells", source))


def test_sorted_samples_with_repeated_headings_remain_separate():
    table = generate_tpm().set_axis(["B cells", "Acinar", "B cells", "Acinar"], axis=1)
    samples = read_purified("sorted", table).samples
    assert samples["cell_type"].tolist()[::2] == ["b", "b"]
    assert samples.index.is_unique


@pytest.mark.parametrize(("step", "unit"), [(1, None), (3, "umi"), (3, "counts")])
def test_trains_on_table_of_cells_with_very_different_depths(tmp_path, step, unit):
    workspace = mixtruth.Workspace(tmp_path)
    workspace.add_profiles("cells", COUNTS.iloc[:, ::step], CELLS[["cell_type"]], unit=unit)
    workspace.train("own", profiles="cells", methods="cibersort")
    mixture = COUNTS.iloc[:, :20].sum(axis=1).to_frame("b cells")
    estimate = workspace.deconvolve(mixture, "cibersort", reference="own", unit=unit or "umi")
    assert estimate.values.loc["b cells", "b"] > 0.8


@pytest.mark.parametrize(
    ("file_name", "layer", "divisor"),
    [
        ("summarized.rds", None, 2),
        ("summarized.rds", "counts", 1),
        ("ranged.rds", None, 1),
        ("eset.rds", None, 1),
        ("edger.rds", None, 1),
        ("tximport.rds", None, 2),
        ("tximport.rds", "counts", 1),
        ("sparse.rds", None, 1),
        ("single_cell.rds", None, 1),
        ("seurat5.rds", None, 1),
    ],
)
def test_reads_matrix_of_r_object(file_name, layer, divisor):
    assert_matrix_equals(R_DIRECTORY / file_name, COUNTS / divisor, layer)


@pytest.mark.parametrize("file_name", ["seurat3.RData", "seurat5.rds", "single_cell.rds"])
def test_reads_cells_and_labels_of_r_object(file_name):
    assert_profiles_are_sums(read_purified("cells", R_DIRECTORY / file_name))


def test_unreadable_r_object_gets_a_conversion_that_is_readable():
    with raises_code("r_object_not_matrix", "Unknown", "LayerData"):
        read_expression(R_DIRECTORY / "unknown.rds")
    assert_profiles_are_sums(
        read_purified("cells", R_DIRECTORY / "sparse.rds", R_DIRECTORY / "cells.csv")
    )
