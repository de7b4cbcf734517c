import numpy as np
import pandas as pd
import pytest

from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.input_options import InputOptions
from mixtruth.io.expression.reader import read_expression
from mixtruth.profiles.builtin import load_builtin_profiles
from tests.assertions import get_codes, raises_code

ARRAY, TPM, COUNTS = ("intensity", "log2"), ("tpm", "linear"), ("counts", "linear")
EXPECTED_METADATA = {
    "cohorts/becht_mixtures": ARRAY,
    "cohorts/cmipb2020_pbmc": TPM,
    "cohorts/cmipb2022_pbmc": TPM,
    "cohorts/fg500_blood": COUNTS,
    "cohorts/hoek_pbmc": TPM,
    # The source states no unit. The lowest values scale with 1 / length, so these are not CPM.
    "cohorts/linsley_blood": TPM,
    "cohorts/monaco_pbmc": TPM,
    "cohorts/newman_lymphoma": ARRAY,
    "cohorts/racle_melanoma": TPM,
    "cohorts/sdy420": ARRAY,
    "cohorts/shenorr_blood": ("intensity", "linear"),
    "cohorts/tcga_colorectal": COUNTS,
    "tumours/gide_melanoma": ("tpm", "log2"),
    "tumours/hugo_melanoma": ("tpm", "log2"),
    "tumours/tcga_six_types": ("counts", "log2"),
    "purified/endothelial_gse20986": ARRAY,
    "purified/franco_gse112101": COUNTS,
    "background/hpa_tissues": TPM,
}


def load_expression(shared, name):
    path = shared / "data" / name / "expression.parquet"
    return pd.read_parquet(path).set_index("gene").astype(float)


def scale_to_million(values):
    return values / values.sum() * 1e6


@pytest.fixture(scope="module")
def counts(shared):
    return load_expression(shared, "cohorts/fg500_blood")


@pytest.fixture(scope="module")
def tpm(shared):
    return load_expression(shared, "cohorts/racle_melanoma")


@pytest.mark.parametrize("name", EXPECTED_METADATA)
def test_inferred_metadata_matches_declared_metadata(shared, name):
    path = shared / "data" / name / "expression.parquet"
    unit, scale = EXPECTED_METADATA[name]
    actual, declared = (
        read_expression(path),
        read_expression(path, InputOptions(unit=unit, scale=scale)),
    )
    assert (actual.platform, actual.unit, actual.scale) == (declared.platform, unit, scale)
    assert (
        convert_expression(actual, "linear")
        .to_frame()
        .equals(convert_expression(declared, "linear").to_frame())
    )


@pytest.mark.parametrize(
    "transform",
    [
        scale_to_million,
        lambda x: x * np.linspace(0.7, 1.3, x.shape[1]),
        lambda x: np.log2(scale_to_million(x) + 1),
        lambda x: np.log2(x + 1),
    ],
    ids=["cpm", "normalised", "log cpm", "log counts"],
)
def test_all_count_transforms_produce_same_tpm(counts, transform):
    lengths = pd.Series(get_gene_annotation("human").get_lengths(counts.index), counts.index)
    expected = scale_to_million(counts.div(lengths.fillna(lengths.median()), axis=0))
    actual = convert_expression(read_expression(transform(counts)), "linear").to_frame()
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize(
    ("transform", "offset"),
    [
        (scale_to_million, 0),
        (lambda x: x * 7, 0),
        (lambda x: x / x.sum(), 0),
        (lambda x: np.log2(x + 1), 1),
        (lambda x: np.log2(x + 0.001), 0.001),
        (lambda x: np.log10(x + 1), 1),
        (np.log1p, 1),
    ],
    ids=["rescaled", "times 7", "fractions", "log2", "small offset", "log10", "natural log"],
)
def test_all_tpm_transforms_produce_same_values(tpm, transform, offset):
    expression, expected = read_expression(transform(tpm)), scale_to_million(tpm)
    assert expression.log_offset == offset
    np.testing.assert_allclose(
        convert_expression(expression, "linear").to_frame(), expected, atol=1e-6
    )
    np.testing.assert_allclose(
        convert_expression(expression, "log2").to_frame(), np.log2(expected + 1), atol=1e-6
    )


def test_inference_is_independent_of_order(tpm):
    shuffled = tpm.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert read_expression(shuffled).notes == read_expression(tpm).notes


def test_rejects_contradictory_scales(tpm):
    with raises_code("scale_conflict", "--scale linear"):
        read_expression(tpm, InputOptions(scale="log2"))
    with raises_code("scale_conflict", "--scale log2"):
        read_expression(np.log2(tpm + 1), InputOptions(scale="linear"))
    with raises_code("mixed_scales", "'LAU125'"):
        read_expression(tpm.assign(LAU125=np.log2(tpm.LAU125 + 1)))


def test_ambiguous_values_require_unit(shared):
    cpm = scale_to_million(load_expression(shared, "cohorts/tcga_colorectal"))
    tpm = 2 ** load_expression(shared, "tumours/gide_melanoma")  # Its long genes are unusually high
    for values in (cpm, tpm):
        filtered = values[(values > 1).all(axis=1)]
        with raises_code("ambiguous_unit", "--unit tpm or cpm"):
            read_expression(filtered)
    assert read_expression(filtered, InputOptions(unit="cpm")).unit == "cpm"


def test_filtered_rna_seq_keeps_unit(counts, tpm):
    for unit, values in (("cpm", scale_to_million(counts)), ("tpm", tpm)):
        actual = read_expression(np.log2(values[(values > 1).all(axis=1)] + 1))
        assert (actual.unit, actual.log_offset) == (unit, 1)


def test_detects_array_scaled_to_million(shared):
    scaled = scale_to_million(2 ** load_expression(shared, "cohorts/becht_mixtures"))
    assert read_expression(scaled).platform == "array"


@pytest.mark.parametrize("seed", range(3))
def test_infers_mixed_tpm_as_tpm(seed):
    profiles = load_builtin_profiles().expression.to_frame()
    components = profiles.sample(15, axis=1, random_state=seed)
    mixed = components @ np.random.default_rng(seed).dirichlet([1] * 15, 6).T
    assert read_expression(mixed).unit == "tpm"


def test_umis_are_not_divided_by_length(shared):
    umis = load_expression(shared, "single_cell/lee_colorectal").iloc[:, :40]
    actual = read_expression(umis)
    assert actual.unit == "umi"
    np.testing.assert_allclose(convert_expression(actual, "linear").to_frame().sum(), 1e6)
    np.testing.assert_allclose(
        convert_expression(actual, "linear").to_frame().loc["ACTB"],
        scale_to_million(umis).loc["ACTB"],
    )
    fractions = load_expression(shared, "single_cell/li_kidney_states").iloc[:, ::20]
    with raises_code("ambiguous_unit", "--unit umi"):
        read_expression((fractions * 3e6).round())


def test_detects_natural_logs_or_requires_scale(counts, tpm):
    for logs in (np.log1p(counts), np.log1p(scale_to_million(counts) / 100)):
        expression = read_expression(logs, InputOptions(unit="counts"))
        assert "log_base_changed" in get_codes(expression.notes)
    fpkm = np.log1p(0.4 * tpm)
    with raises_code("ambiguous_scale", "--scale ln or --scale log2"):
        read_expression(fpkm)
    actual = convert_expression(
        read_expression(fpkm, InputOptions(scale="ln")), "linear"
    ).to_frame()
    np.testing.assert_allclose(actual, scale_to_million(tpm), atol=1e-2)


@pytest.mark.parametrize(("log", "total"), [(np.log, 1e4), (np.log2, 1e4), (np.log, 1e6)])
@pytest.mark.parametrize("loss", ["genes dropped", "missing values"])
def test_detects_log_scale_with_missing_values(tpm, log, total, loss):
    logs = log(tpm / tpm.sum() * total + 1)
    if loss == "missing values":
        logs.iloc[::12, 0] = logs.iloc[5::12, 1] = np.nan
    else:
        logs = logs.drop(logs.index[::20])
    actual = read_expression(logs, InputOptions(unit="tpm"))
    declared = read_expression(
        logs, InputOptions(unit="tpm", scale="ln" if log is np.log else "log2")
    )
    assert (actual.scale, actual.log_offset) == ("log2", 1)
    assert actual.to_frame().equals(declared.to_frame())


def stabilise_variance(counts, dispersion=0.1):
    x = dispersion * counts / counts.sum() * counts.sum().mean()
    return np.log2((1 + 2 * x + 2 * np.sqrt(x * (1 + x))) / (4 * dispersion))


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: x.sub(x.mean(axis=1), axis=0).div(x.std(axis=1), axis=0).dropna(),
        lambda x: (x - x.mean()) / x.std(),
        lambda x: x / x.max(),
        stabilise_variance,
    ],
    ids=["z by gene", "z by sample", "min-max", "vst"],
)
def test_transformed_values_raise_or_warn(counts, transform):
    expression = read_expression(transform(counts))
    with raises_code("transformed_values", error_type=NotApplicableError):
        convert_expression(expression, "linear")
    note = convert_expression(expression, "ranks").notes[-1]
    assert (note.code, note.severity) == ("transformed_values", "warning")


@pytest.mark.parametrize("row_count", [3, 60, 3000])
def test_accepts_synthetic_tables(row_count):
    values = np.random.default_rng(0).lognormal(3, 1.5, (row_count, 4))
    expression = read_expression(pd.DataFrame(values).add_prefix("gene_", axis=0))
    assert (expression.platform, expression.scale) == ("rnaseq", "linear")


def test_validates_declared_options():
    frame = pd.DataFrame({"s": [100.0]}, ["CD4"])
    assert read_expression(frame, InputOptions(platform="RNA-seq", unit="RPKM")).unit == "fpkm"
    with raises_code("unknown_unit", "'tmp'"):
        read_expression(frame, InputOptions(unit="tmp"))
    with raises_code("platform_unit_conflict", "array", "tpm"):
        read_expression(frame, InputOptions(platform="array", unit="tpm"))


def test_rejects_counts_mixed_with_tpm(counts, tpm):
    with raises_code("mixed_units", "'sample_"):
        read_expression(counts.join(tpm, how="inner"))


def test_rejects_empty_sample_on_log_scale(tpm):
    with raises_code("empty_sample", "'blank'"):
        read_expression(np.log2(tpm.assign(blank=0) + 0.001))


def test_detects_ranks_and_double_logs(tpm):
    assert read_expression(tpm.rank()).scale == "transformed"
    with raises_code("double_log"):
        read_expression(np.log2(np.log2(tpm + 1) + 1))
