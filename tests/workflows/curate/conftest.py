import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

import mixtruth
from mixtruth.geo import client
from mixtruth.io import retries
from tests.geo import examples

CAPTCHA_PAGE = (
    b'<!doctype html><html><head><base href="https://www.google.com/recaptcha/challengepage/">'
    b"<title>Checking your browser - reCAPTCHA</title></head></html>"
)
SIZE_ERROR = "Input XML size is 12000000 bytes, and cannot be transformed to JSON. max size is 10MB"


class FakeNcbi(ThreadingHTTPServer):
    """Serves `files` by name, after injecting the `faults` that are queued for that name."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.faults, self.requests, self.search_results = {}, defaultdict(list), [], []
        self.summary_megabytes, self.summary_errors = {}, {}
        self.released = threading.Event()

    def add_series(self, gse, samples=examples.SAMPLES, **series):
        self.files[f"{gse} self"] = examples.make_series_soft(gse, samples, **series).encode()
        self.files[f"{gse} gsm"] = examples.make_samples_soft(samples).encode()
        self.files["GPL1 self"] = examples.make_platform_soft().encode()

    def get_requests(self, name):
        return [request for request in self.requests if request.name == name]

    def get_body(self, name, query):
        start, count = int(query.get("retstart", 0)), min(500, int(query.get("retmax", 0)))
        page = {str(200_000_000 + int(gse[3:])): gse for gse in self.search_results[start:][:count]}
        if name == "esearch.fcgi":
            result = {"count": str(len(self.search_results)), "webenv": "W", "querykey": "1"}
            return json.dumps({"esearchresult": result | {"idlist": list(page)}}).encode()
        if name == "esummary.fcgi" and query["WebEnv"] == "W":
            if sum(self.summary_megabytes.get(gse, 0) for gse in page.values()) > 10:
                return json.dumps({"eutilsresult": {"ERROR": SIZE_ERROR}}).encode()
            result = {
                uid: self.summary_errors.get(gse, {"accession": gse, "gpl": "1;2", "n_samples": 3})
                for uid, gse in page.items()
            }
            return json.dumps({"result": {"uids": list(page), **result}}).encode()
        return self.files.get(name)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, server = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        name = query.get("file") or url.path.rpartition("/")[2]
        name = f"{query['acc']} {query['targ']}" if name == "acc.cgi" else name
        server.requests.append(
            SimpleNamespace(
                name=name,
                path=url.path,
                query=query,
                headers=self.headers,
                timestamp=time.monotonic(),
            )
        )
        fault = server.faults[name].pop(0) if server.faults[name] else None
        body = fault if isinstance(fault, bytes) else server.get_body(name, query)
        if isinstance(fault, int) or body is None:
            self.send_response(fault or 404)
            self.send_header("Retry-After", "1" if fault == 429 else "0")
            self.end_headers()
            return
        etag = f'"{hash(body)}"'
        start = int(self.headers["Range"][6:-1]) if self.headers["If-Range"] == etag else 0
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("Content-Length", len(body) - start)
        self.send_header("ETag", etag)
        self.end_headers()
        remaining_body = body[start:]
        self.wfile.write(
            remaining_body[: len(remaining_body) // 2]
            if fault in ("truncate", "stall")
            else remaining_body
        )
        if fault == "stall":
            server.released.wait(30)

    def log_message(self, *_):
        pass


@pytest.fixture
def ncbi(monkeypatch, tmp_path):
    server = FakeNcbi()
    monkeypatch.setenv("MIXTRUTH_NCBI", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("MIXTRUTH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("NCBI_API_KEY", raising=False)
    monkeypatch.setattr(retries, "INITIAL_BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr(client, "REQUESTS_PER_SECOND", 1000)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.released.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def workspace(tmp_path):
    return mixtruth.Workspace(tmp_path / "workspace")
