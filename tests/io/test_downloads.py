import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from mixtruth.core.errors import DownloadError
from mixtruth.io import downloads, retries
from tests.assertions import raises_code

CONTENT = b"gene\tvalue\n"
FILE = ("owner/repo", "abc123", "data/table.tsv")
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        if self.server.error_statuses:
            self.send_error(self.server.error_statuses.pop(0))
        else:
            super().do_GET()


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A local server that replaces GitHub, with an empty cache and no mirror."""
    file = tmp_path.joinpath("site", *FILE)
    file.parent.mkdir(parents=True)
    file.write_bytes(CONTENT)
    handler = partial(Handler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        server.error_statuses, server.request_count = [], 0
        monkeypatch.setattr(retries, "INITIAL_BACKOFF_SECONDS", 0.001)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(downloads, "UPSTREAM_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MIXTRUTH_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("MIXTRUTH_MIRROR")
        yield server
        server.shutdown()


def test_caches_download_and_replaces_corrupt_copy(upstream, tmp_path):
    downloads.fetch_file(*FILE, SHA256).write_bytes(b"corrupt")
    assert downloads.fetch_file(*FILE, SHA256).read_bytes() == CONTENT
    tmp_path.joinpath("site", *FILE).unlink()
    assert downloads.fetch_file(*FILE, SHA256).read_bytes() == CONTENT


def test_checksum_mismatch_leaves_no_file(upstream, tmp_path):
    with raises_code("checksum_mismatch", error_type=DownloadError):
        downloads.fetch_file(*FILE, "0" * 64)
    assert not any(path.is_file() for path in (tmp_path / "cache").rglob("*"))


def test_missing_file_reports_http_status(upstream):
    with raises_code("download_failed", "404", error_type=DownloadError):
        downloads.fetch_file("owner/repo", "abc123", "absent.tsv", SHA256)


def test_throttled_download_is_retried(upstream):
    upstream.error_statuses = [429] * retries.MAX_ATTEMPTS + [429, 403, 503]
    with raises_code("download_failed", "429", error_type=DownloadError):
        downloads.fetch_file(*FILE, SHA256)
    assert downloads.fetch_file(*FILE, SHA256).read_bytes() == CONTENT


def test_alternative_source_replaces_lost_commit(upstream):
    lost_source = ("owner/repo", "lost", "table.tsv")
    for _ in range(2):
        assert downloads.fetch_first_available([lost_source, FILE], SHA256).read_bytes() == CONTENT
    assert upstream.request_count == 2
    with raises_code("download_failed", "lost/table.tsv", "lost/copy.tsv"):
        downloads.fetch_first_available([lost_source, ("owner/repo", "lost", "copy.tsv")], SHA256)


def test_timeout_suggests_mirror(upstream, monkeypatch):
    upstream.shutdown()  # The port remains bound, but requests time out.
    monkeypatch.setattr(downloads, "TIMEOUT_SECONDS", 0.1)
    with raises_code(
        "download_failed", "no connection", "MIXTRUTH_MIRROR", error_type=DownloadError
    ):
        downloads.fetch_file(*FILE, SHA256)


def test_verifies_mirror_without_network_fallback(upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(tmp_path / "site"))
    assert downloads.fetch_file(*FILE, SHA256) == tmp_path.joinpath("site", *FILE)
    with raises_code("checksum_mismatch", SHA256, error_type=DownloadError):
        downloads.fetch_file(*FILE, "0" * 64)
    monkeypatch.setenv("MIXTRUTH_MIRROR", str(tmp_path / "empty"))
    with raises_code("mirror_file_unreadable", error_type=DownloadError):
        downloads.fetch_file(*FILE, SHA256)
    assert not (tmp_path / "cache").exists()
