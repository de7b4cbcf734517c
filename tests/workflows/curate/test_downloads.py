import gzip
import os
import subprocess
import sys
import time
from itertools import pairwise

import pytest

from mixtruth import curate_search
from mixtruth.core.errors import DownloadError
from mixtruth.geo import client
from mixtruth.geo import ncbi as geo
from mixtruth.io import retries
from tests.assertions import get_codes, raises_code
from tests.geo import examples
from tests.workflows.curate.conftest import CAPTCHA_PAGE

MATRIX = "GSE1_series_matrix.txt.gz"
CONTENT = gzip.compress(examples.make_series_matrix().encode())


def fetch_matrix():
    with client.NcbiClient() as ncbi_client:
        return geo.fetch_series_matrix(ncbi_client, "GSE1", "GPL1").read_bytes()


def test_search_retries_failed_pages(ncbi):
    ncbi.search_results = [f"GSE{number}" for number in range(1, 1202)]
    ncbi.faults["esearch.fcgi"] = [b'{"esearchresult": {"ERROR": "backend failed"}}']
    ncbi.faults["esummary.fcgi"] = [None, 502, "truncate", b"<html>busy</html>"]
    search_results = curate_search("monocyte", assay="array")
    assert list(search_results["gse"]) == ncbi.search_results
    assert search_results["platforms"][0] == "GPL1,GPL2"
    term = ncbi.requests[0].query["term"]
    assert term.startswith("(monocyte) AND") and "by array" in term and "sequencing" not in term
    assert len(curate_search("monocyte", limit=7)) == 7


def test_search_halves_oversized_pages_and_names_skipped_records(ncbi, caplog):
    ncbi.search_results = [f"GSE{number}" for number in range(1, 601)]
    ncbi.summary_megabytes = {"GSE20": 6, "GSE400": 6, "GSE550": 11}
    ncbi.summary_errors["GSE7"] = {"error": "cannot get document summary"}
    ncbi.faults["esummary.fcgi"] = [b'{"eutilsresult": {"ERROR": "backend failed"}}']
    expected = [gse for gse in ncbi.search_results if gse not in ("GSE7", "GSE550")]
    assert list(curate_search("monocyte")["gse"]) == expected
    assert [record.getMessage().split()[1] for record in caplog.records] == ["GSE7", "GSE550"]
    page_sizes = [request.query["retmax"] for request in ncbi.get_requests("esummary.fcgi")]
    assert page_sizes[:4] == ["500", "500", "250", "250"]


@pytest.mark.parametrize(
    ("options", "organism"),
    [({}, "Homo sapiens"), ({"species": "mouse"}, "Mus musculus"), ({"species": "rat"}, "Rattus")],
)
def test_search_is_restricted_to_species(ncbi, options, organism):
    curate_search("monocyte", **options)
    assert organism in ncbi.requests[0].query["term"]


@pytest.mark.parametrize("blocked_record", ["GSE1 self", "GSE1 gsm", "GPL1 self"])
def test_scan_uses_family_soft_after_captcha(ncbi, workspace, blocked_record):
    ncbi.add_series("GSE1")
    ncbi.files[blocked_record] = CAPTCHA_PAGE
    ncbi.files["GSE1_family.soft.gz"] = gzip.compress(examples.make_family_soft().encode())
    assert "captcha" in get_codes(workspace.curate_scan("GSE1").notes)
    assert list(workspace.curate_export()["platform_title"]) == ["A chip"] * 2
    assert len(ncbi.get_requests(blocked_record)) == 1
    assert ncbi.requests[-1].path == "/geo/series/GSEnnn/GSE1/soft/GSE1_family.soft.gz"


def test_captcha_without_alternative_names_url(ncbi, workspace):
    ncbi.files["GSM1 self"] = CAPTCHA_PAGE
    with raises_code("captcha", "acc=GSM1"):
        workspace.curate_scan("GSM1")


def test_platform_download_stops_before_its_sample_list(ncbi, workspace, tmp_path):
    ncbi.add_series("GSE1")
    header, row_count, _ = ncbi.files["GPL1 self"].partition(b"!Platform_data_row_count = 0")
    ncbi.files["GPL1 self"] = header + b"!Platform_sample_id = GSM9\n" * 1000 + row_count
    ncbi.faults["GPL1 self"] = ["stall"]
    workspace.curate_scan("GSE1")
    assert list(workspace.curate_export()["platform_title"]) == ["A chip"] * 2
    assert len(ncbi.get_requests("GPL1 self")) == 1
    assert next(tmp_path.rglob("GPL1_self.soft")).stat().st_size < 200


def test_transient_403_is_retried(ncbi):
    ncbi.files[MATRIX], ncbi.faults[MATRIX] = CONTENT, [403, 403]
    assert fetch_matrix() == CONTENT


def test_search_without_results_returns_empty_table(ncbi):
    assert curate_search("nothing").shape == (0, 6)


def test_respects_rate_limit_and_retry_after(ncbi, monkeypatch):
    monkeypatch.setattr(client, "REQUESTS_PER_SECOND", 10)
    ncbi.search_results, ncbi.faults["esearch.fcgi"] = ["GSE1"], [429]
    curate_search("monocyte")
    retry_delay, request_interval = (b.timestamp - a.timestamp for a, b in pairwise(ncbi.requests))
    assert retry_delay >= 1 and request_interval >= 0.1


def test_api_key_is_sent_only_to_eutils_and_redacted(ncbi, monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "secret")
    monkeypatch.setattr(retries, "MAX_ATTEMPTS", 1)
    ncbi.faults["esearch.fcgi"], ncbi.files[MATRIX] = [b'{"error": "secret is invalid"}'], CONTENT
    with raises_code("retries_exhausted", "is invalid", error_type=DownloadError) as failure:
        curate_search("monocyte")
    assert "secret" not in str(failure.value)
    fetch_matrix()
    assert [request.query.get("api_key") for request in ncbi.requests] == ["secret", None]


def test_download_resumes_after_timeout_and_truncation_and_is_cached(ncbi, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT_SECONDS", 1)
    ncbi.files[MATRIX], ncbi.faults[MATRIX] = CONTENT, ["truncate", 503, "stall"]
    assert fetch_matrix() == fetch_matrix() == CONTENT
    half = len(CONTENT) // 2
    three_quarters = half + (len(CONTENT) - half) // 2
    ranges = [request.headers["Range"] for request in ncbi.requests]
    assert ranges == [None, f"bytes={half}-", f"bytes={half}-", f"bytes={three_quarters}-"]
    assert ncbi.requests[0].path == f"/geo/series/GSEnnn/GSE1/matrix/{MATRIX}"


def test_download_restarts_if_remote_file_changed(ncbi, monkeypatch):
    monkeypatch.setattr(retries, "MAX_ATTEMPTS", 1)
    ncbi.files[MATRIX], ncbi.faults[MATRIX] = gzip.compress(b"!older version"), ["truncate"]
    with raises_code("retries_exhausted", MATRIX, error_type=DownloadError):
        fetch_matrix()
    ncbi.files[MATRIX] = CONTENT
    assert fetch_matrix() == CONTENT


@pytest.mark.parametrize("body", [b"", b"<html>Error</html>", CONTENT[:-9]], ids=len)
def test_invalid_response_is_rejected_and_not_cached(ncbi, body):
    ncbi.files[MATRIX] = body
    with raises_code(
        "retries_exhausted", MATRIX, "after 6", "the response", error_type=DownloadError
    ):
        fetch_matrix()
    ncbi.files[MATRIX] = CONTENT
    assert fetch_matrix() == CONTENT


def test_downloads_workbook_and_rejects_truncated_one(ncbi):
    url = "ftp://ftp.ncbi.nlm.nih.gov/geo/series/GSEnnn/GSE1/suppl/tpm.xlsx"
    workbook = examples.make_workbook()
    ncbi.files["tpm.xlsx"], ncbi.faults["tpm.xlsx"] = workbook, [workbook[:-50]]
    with client.NcbiClient() as ncbi_client:
        assert geo.fetch_supplementary(ncbi_client, url).read_bytes() == workbook


def test_rejects_oversized_download(ncbi, monkeypatch):
    monkeypatch.setattr(client, "MAX_DOWNLOAD_BYTES", 10)
    ncbi.files[MATRIX] = CONTENT
    with raises_code("download_too_large", MATRIX, error_type=DownloadError):
        fetch_matrix()


@pytest.mark.parametrize("name", ["..%2F..%2Fx.txt", "..", "a/b.txt"])
def test_rejects_path_traversal_in_supplementary_url(ncbi, name):
    url = f"ftp://ftp.ncbi.nlm.nih.gov/geo/series/GSEnnn/GSE1/suppl/{name}"
    with (
        client.NcbiClient() as ncbi_client,
        raises_code("invalid_supplementary_url", url, error_type=DownloadError),
    ):
        geo.fetch_supplementary(ncbi_client, url)
    assert not ncbi.requests


def test_scan_stores_successful_sources_and_resumes(ncbi, workspace):
    ncbi.search_results = ["GSE1", "GSE2"]
    ncbi.add_series("GSE1")
    ncbi.add_series("GSE2", {"GSM8": ("a", "HUVEC", []), "GSM9": ("b", "HUVEC", [])})
    ncbi.faults["GSE2 gsm"] = [
        examples.make_samples_soft({"GSM8": ("a", "HUVEC", [])}).encode()
    ] * 6
    with raises_code("sources_failed", "1 of 2", "'GSM9'", error_type=DownloadError):
        workspace.curate_scan(search="cells")
    assert list(workspace.curate_export()["gsm"]) == ["GSM1", "GSM2"]

    assert list(workspace.curate_scan(search="cells").sources["labelled"]) == [2, 2]
    assert len(workspace.curate_export()) == 4
    assert len(ncbi.get_requests("GSE1 gsm")) == len(ncbi.get_requests("GPL1 self")) == 1
    workspace.curate_scan(["gse1", "GSE2"], refresh=True)
    assert len(ncbi.get_requests("GSE1 gsm")) == len(ncbi.get_requests("GPL1 self")) == 2


def test_scan_aborts_on_server_failures_but_not_unknown_series(ncbi, workspace):
    for number in range(1, 4):
        ncbi.files[f"GSE{number} self"] = b"<html>Could not find a public or private accession"
    for number in range(4, 9):
        ncbi.faults[f"GSE{number} self"] = [500] * 6
    with raises_code("sources_failed", "GSE3", "other 2", error_type=DownloadError):
        workspace.curate_scan([f"GSE{number}" for number in range(1, 9)])
    assert len(ncbi.get_requests("GSE1 self")) == 1
    assert not workspace.path.exists()


def test_killed_scan_resumes_download(ncbi, workspace):
    ncbi.add_series("GSE1")
    ncbi.faults["GSE1 gsm"] = ["stall"]
    command = [sys.executable, "-m", "mixtruth", "curate", "scan", "GSE1"]
    with subprocess.Popen([*command, "--workspace", workspace.path]) as process:
        cache = workspace.path.parent / os.environ["MIXTRUTH_CACHE"]
        while process.poll() is None and not any(
            path.stat().st_size for path in cache.rglob(".partial-*gsm*")
        ):
            time.sleep(0.05)
        process.kill()
    assert list(workspace.curate_scan("GSE1").sources["samples"]) == [3]
    assert ncbi.get_requests("GSE1 gsm")[-1].headers["Range"]
