"""`--where`, many series, and the sources of `curate profiles`, through the public interface."""

import gzip

import numpy as np
import pandas as pd
import pytest

import mixtruth
from mixtruth.core.notes import find_note
from mixtruth.warehouse.profile_sets import load_profiles
from tests.assertions import get_codes, raises_code
from tests.geo import examples
from tests.workflows.curate.conftest import CAPTCHA_PAGE

SUPPLEMENTARY = "ftp://ftp.ncbi.nlm.nih.gov/geo/series/GSEnnn/GSE1/suppl/"
GENES = ["ACTB", "GAPDH", "CD14", "CD19", "MS4A1", "LYZ"]
OPTIONS = {"check": False, "unit": "counts"}


def make_counts(*samples):
    return pd.DataFrame({gsm: np.arange(1, 7) * 100 * int(gsm[3:]) for gsm in samples}, GENES)


def add_counts(ncbi, file_name, counts):
    ncbi.files[file_name] = gzip.compress(counts.to_csv(sep="\t", index_label="gene").encode())


def get_counts_name(gse, assembly="GRCh38.p13"):
    return f"{gse}_raw_counts_{assembly}_NCBI.tsv.gz"


def scan_series(workspace, samples_by_series, organism="Homo sapiens"):
    """Scan RNA-seq of monocytes. Odd accessions are healthy, and GSM4 has no disease status."""
    statuses = {4: [], 2: ["disease state: sepsis"], 6: ["disease state: sepsis"]}
    paths = []
    for gse, numbers in samples_by_series.items():
        samples = {
            f"GSM{n}": (
                f"sample {n}",
                "blood",
                ["cell type: monocytes", *statuses.get(n, ["disease state: healthy"])],
            )
            for n in numbers
        }
        files = [SUPPLEMENTARY + name for name in ("a.tsv.gz", "b.tsv.gz", "c.tsv.gz")]
        kind = "Expression profiling by high throughput sequencing"
        text = examples.make_series_soft(gse, samples, kind, files)
        text += examples.make_samples_soft(samples, "SRA")
        paths.append(workspace.path.parent / f"{gse}.soft")
        paths[-1].write_text(text.replace("Homo sapiens", organism))
    workspace.curate_scan(paths)


def test_only_healthy_donors_of_gse60424_reach_reference(workspace, shared, cli):
    workspace.curate_scan(shared / "geo/files/matrix/GSE60424_series_matrix.txt.gz")
    [counts] = (shared / "geo/files/suppl").glob("GSE60424_*")
    profiles = workspace.curate_profiles("GSE60424", counts)
    assert "24 control" in find_note(profiles.expression.notes, "mixed_conditions")
    query = "SELECT gsm FROM geo_characteristics WHERE value = 'Healthy Control'"
    expected = set(workspace.sql(query)["gsm"]) & set(profiles.samples.index)

    arguments = ["--profiles", "GSE60424", "--method", "epic", "--workspace", workspace.path]
    assert cli("train", "healthy", *arguments, "--where", "disease=control").code == 0
    trained_samples = set(workspace.sql("FROM training_samples")["sample"])
    assert trained_samples == expected and len(expected) == 24

    where = {"diseasestatus": "healthy control"}
    assert set(workspace.curate_export(where=where)["gsm"]) == expected
    simulation = workspace.simulate("mixed", profiles="GSE60424", n=3, where=where)
    assert "24 of" in find_note(simulation.notes, "samples_selected")
    assert "mixed_conditions" not in get_codes(simulation.notes)


def test_selection_loads_each_sample_once_and_resumes_after_failure(ncbi, workspace, cli):
    scan_series(workspace, {"GSE1": [1, 2, 4], "GSE2": [3], "GSE3": [5], "GSE9": range(1, 7)})
    add_counts(ncbi, get_counts_name("GSE1"), make_counts("GSM1", "GSM2", "GSM4"))
    add_counts(ncbi, get_counts_name("GSE3"), make_counts("GSM5"))
    arguments = ["--where", "disease=control", "--no-check", "--workspace", workspace.path]
    result = cli("curate", "profiles", *arguments)
    assert result.code == 2 and "GSE2 failed" in result.err

    add_counts(ncbi, get_counts_name("GSE2"), make_counts("GSM3"))
    batch = workspace.curate_profiles(where={"disease state": "healthy"}, check=False)
    assert list(batch.sets["status"]) == ["kept", "stored", "kept"]
    assert batch.names == ["GSE1", "GSE2", "GSE3"]
    assert sorted(workspace.sql("FROM profile_samples")["sample"]) == ["GSM1", "GSM3", "GSM5"]

    batch = workspace.curate_profiles(["GSE1", "GSE7"], check=False)
    assert list(batch.sets["error_code"]) == ["name_taken", "series_not_scanned"]
    series = workspace.curate_export("series", where={"gse": "GSE1", "disease": "control"})
    assert series.set_index("gse")["n_samples"].to_dict() == {"GSE1": 1, "GSE9": 1}


def test_batch_stops_requesting_from_unavailable_server(ncbi, workspace):
    series = {f"GSE{number}": [number] for number in range(1, 5)}
    scan_series(workspace, series)
    for gse in series:
        ncbi.faults[get_counts_name(gse)] = [503] * 6
    error_codes = workspace.curate_profiles(list(series)).sets["error_code"]
    assert list(error_codes) == ["retries_exhausted"] * 3 + ["server_unavailable"]


def test_scheduler_gives_equal_results(ncbi, workspace, tmp_path):
    distributed = pytest.importorskip("distributed")
    scan_series(workspace, {"GSE1": [1, 2], "GSE2": [3, 5], "GSE3": [7]})
    add_counts(ncbi, get_counts_name("GSE1"), make_counts("GSM1", "GSM2"))
    (tmp_path / "runs").mkdir()
    for gsm in ("GSM3", "GSM5"):
        make_counts(gsm).to_csv(tmp_path / f"runs/{gsm}.csv", index_label="gene")
    arguments = (["GSE1", "GSE2", "GSE3"], {"GSE2": tmp_path / "runs"})
    local = workspace.curate_profiles(*arguments, **OPTIONS)
    with distributed.LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = workspace.curate_profiles(
            *arguments, **OPTIONS, replace=True, scheduler=cluster.scheduler_address
        )
    assert list(local.sets["status"]) == ["stored", "stored", "failed"]
    pd.testing.assert_frame_equal(remote.sets, local.sets)
    digests = workspace.sql("FROM profile_set_versions ORDER BY profile_set_id")["digest"].tolist()
    assert digests[:2] == digests[2:]


def test_captcha_on_counts_is_reported_and_split_tables_are_joined(ncbi, workspace):
    scan_series(workspace, {"GSE1": [1, 3, 5]})
    ncbi.files[get_counts_name("GSE1")] = CAPTCHA_PAGE
    with raises_code("captcha", get_counts_name("GSE1")):
        workspace.curate_profiles("GSE1", **OPTIONS)
    add_counts(ncbi, "a.tsv.gz", make_counts("GSM1", "GSM5"))
    add_counts(ncbi, "b.tsv.gz", make_counts("GSM1") * 2)
    add_counts(ncbi, "c.tsv.gz", make_counts("GSM3")[::-1])
    profiles = workspace.curate_profiles("GSE1", **OPTIONS)
    assert {"captcha", "tables_joined"} <= set(get_codes(profiles.expression.notes))
    actual = profiles.expression.to_frame()
    assert actual.to_dict() == make_counts("GSM1", "GSM3", "GSM5").to_dict()

    tables = [make_counts("GSM1"), make_counts("GSM3")]
    assert len(workspace.curate_profiles("GSE1", tables, name="own", **OPTIONS).samples) == 2
    with raises_code("incompatible_tables"):
        workspace.curate_profiles("GSE1", tables[:1] * 2, **OPTIONS)


def test_mouse_series_uses_mouse_counts(ncbi, workspace):
    scan_series(workspace, {"GSE1": [1, 3]}, "Mus musculus")
    counts = make_counts("GSM1", "GSM3").rename(index=str.capitalize)
    add_counts(ncbi, get_counts_name("GSE1", "GRCm39"), counts)
    with raises_code("no_curated_samples", "--species mouse"):
        workspace.curate_profiles("GSE1")
    profiles = workspace.curate_profiles("GSE1", species="mouse")
    assert (profiles.expression.species, len(profiles.samples)) == ("mouse", 2)


def make_family_with_tables():
    """Return the example series, with GSM2 on a second platform."""

    def format_table(kind, heading, cells):
        rows = [f"{index}_at\t{cell}" for index, cell in enumerate(cells)]
        return "\n".join([f"!{kind}_table_begin", heading, *rows, f"!{kind}_table_end", ""])

    text = "^DATABASE = GeoMiame\n!Database_name = GEO\n" + examples.make_series_soft()
    for gpl in ("GPL1", "GPL2"):
        text += examples.make_platform_soft().replace("GPL1", gpl) + "#ID =\n#Gene Symbol =\n"
        text += format_table("platform", "ID\tGene Symbol", GENES)
    for gsm, fields in examples.SAMPLES.items():
        record = examples.make_samples_soft({gsm: fields}) + "#ID_REF =\n#VALUE =\n"
        text += record.replace("GPL1", "GPL2") if gsm == "GSM2" else record
        text += format_table("sample", "ID_REF\tVALUE", make_counts(gsm)[gsm])
    return text


@pytest.mark.parametrize("kind", ["file", "object", "download"])
def test_family_soft_gives_annotations_and_expression(ncbi, workspace, tmp_path, kind):
    import GEOparse

    (path := tmp_path / "GSE1_family.soft").write_text(make_family_with_tables())
    source = GEOparse.get_GEO(filepath=str(path), silent=True) if kind == "object" else path
    ncbi.files["GSE1_family.soft.gz"] = gzip.compress(path.read_bytes())
    workspace.curate_scan(source)
    sources = None if kind == "download" else {"GSE1": source}
    batch = workspace.curate_profiles(["GSE1"], sources, scale="linear", check=False)
    assert batch.names == ["GSE1-GPL1", "GSE1-GPL2"], batch.notes
    actual = load_profiles(workspace.warehouse, "GSE1-GPL2").expression.to_frame()
    assert actual.to_dict() == make_counts("GSM2").to_dict()
    if kind == "object":
        pd.testing.assert_frame_equal(mixtruth.curate_label(source), mixtruth.curate_label(path))
        del source.gsms["GSM3"]
        with raises_code("truncated_file", "GSM3"):
            workspace.curate_scan(source)
