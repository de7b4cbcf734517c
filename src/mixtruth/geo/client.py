"""The HTTPS client for NCBI: rate limiting, retries, caching and resumable downloads."""

import os
import re
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import requests
import urllib3
from filelock import FileLock

from mixtruth.core.errors import DownloadError, InputError
from mixtruth.io import retries
from mixtruth.io.downloads import get_cache_directory
from mixtruth.io.retries import TransientError

TIMEOUT_SECONDS = 60.0
REQUESTS_PER_SECOND = 3.0
REQUESTS_PER_SECOND_WITH_KEY = 10.0
MAX_DOWNLOAD_BYTES = 20 * 2**30
_CAPTCHA_PAGE = re.compile(rb"recaptcha|checking your browser", re.IGNORECASE)


class NotFoundError(DownloadError):
    """The resource does not exist, so the request is not retried."""


class CaptchaError(DownloadError):
    """NCBI sent its reCAPTCHA page, which only a browser can pass, so it is not retried."""


class NcbiClient:
    """A thread-safe NCBI session. `MIXTRUTH_NCBI` overrides all three hosts with one base URL."""

    def __init__(self, *, refresh: bool = False) -> None:
        self._base_url = os.environ.get("MIXTRUTH_NCBI", "").rstrip("/")
        self._api_key = os.environ.get("NCBI_API_KEY")
        self._refresh = refresh
        self._refreshed_paths: set[Path] = set()
        self._next_request_time = 0.0
        self._request_lock = threading.Lock()
        self._session = requests.Session()
        # Byte ranges refer to the encoded body, so content encoding must be disabled.
        self._session.headers.update({"User-Agent": "mixtruth", "Accept-Encoding": "identity"})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

    def call_eutils[Result](
        self, tool: str, parse: Callable[[Any], Result], **parameters: Any
    ) -> Result:
        """Call `tool` and `parse` its JSON. A parse error is retried: NCBI sends errors as 200."""
        url = self._build_url("eutils", f"entrez/eutils/{tool}.fcgi")
        identity = {
            "tool": "mixtruth",
            "email": os.environ.get("NCBI_EMAIL"),
            "api_key": self._api_key,
        }

        def request_and_parse() -> Result:
            with self._send_request(url, {"retmode": "json", **parameters, **identity}) as response:
                try:
                    return parse(response.json())
                except (ValueError, LookupError, TypeError) as error:
                    response_text = " ".join(
                        response.text.replace(self._api_key or "\0", "...").split()
                    )
                    raise TransientError(
                        f"the response was {response_text[:200]!r}", code="invalid_response"
                    ) from error

        return self._call_with_retries(url, request_and_parse)

    def download(
        self,
        host: str,
        path: str,
        cache_name: str,
        validate: Callable[[Path], object],
        query: Mapping[str, str] | None = None,
        stop_marker: bytes | None = None,
    ) -> Path:
        """Return the file cached as `cache_name`. It is cached only if `validate` accepts it.

        The download ends after the first occurrence of `stop_marker`.
        """
        target_path = get_cache_directory() / "geo" / cache_name
        try:
            target_path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target_path.with_name(f".{target_path.name}.lock")):
                if target_path.exists() and (
                    not self._refresh or target_path in self._refreshed_paths
                ):
                    return target_path
                url = self._build_url(host, path)
                self._call_with_retries(
                    f"{target_path.name} from {url}",
                    lambda: self._download_file(url, query, target_path, validate, stop_marker),
                )
        except OSError as error:
            raise DownloadError(
                f"Cannot save a download in {target_path.parent}: {error.strerror or error}. "
                "Free disk space, or set MIXTRUTH_CACHE to another directory.",
                code="cache_not_writable",
            ) from error
        self._refreshed_paths.add(target_path)
        return target_path

    def _build_url(self, host: str, path: str) -> str:
        if not self._base_url and os.environ.get("MIXTRUTH_MIRROR"):
            raise DownloadError(
                "MIXTRUTH_MIRROR is set, so NCBI is not contacted. Pass local files, or unset it.",
                code="ncbi_disabled",
            )
        return f"{self._base_url or f'https://{host}.ncbi.nlm.nih.gov'}/{path}"

    def _download_file(
        self,
        url: str,
        query: Mapping[str, str] | None,
        target_path: Path,
        validate: Callable[[Path], object],
        stop_marker: bytes | None,
    ) -> None:
        partial_path = target_path.with_name(f".partial-{target_path.name}")
        # The ETag or Last-Modified value of the response that the partial file belongs to.
        validator_path = target_path.with_name(f".version-{target_path.name}")
        offset = (
            partial_path.stat().st_size if partial_path.exists() and validator_path.exists() else 0
        )
        range_headers = (
            {"Range": f"bytes={offset}-", "If-Range": validator_path.read_text()} if offset else {}
        )
        with self._send_request(url, query, range_headers) as response:
            headers = response.headers
            if not headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
                validator_path.unlink(missing_ok=True)
                partial_path.unlink(missing_ok=True)
                if response.status_code != 200:
                    raise TransientError("the download could not be resumed", code="resume_failed")
                if validator := headers.get("ETag") or headers.get("Last-Modified"):
                    validator_path.write_text(validator)
            size = _write_body(response, partial_path, stop_marker)
        validator_path.unlink(missing_ok=True)
        try:
            if size > MAX_DOWNLOAD_BYTES:
                raise DownloadError(
                    f"{url} exceeds the limit of {MAX_DOWNLOAD_BYTES >> 30} GB.",
                    code="download_too_large",
                )
            _reject_captcha(partial_path, f"{url}?{urlencode(query)}" if query else url)
            validate(partial_path)
            partial_path.replace(target_path)
        except InputError as error:
            cause = str(error).replace(str(partial_path), "the response").partition(". ")[0]
            raise TransientError(cause, code="invalid_response") from error
        finally:
            partial_path.unlink(missing_ok=True)

    def _send_request(
        self, url: str, query: Mapping[str, Any] | None, headers: Mapping[str, str] | None = None
    ) -> requests.Response:
        has_api_key = query and query.get("api_key")
        rate = REQUESTS_PER_SECOND_WITH_KEY if has_api_key else REQUESTS_PER_SECOND
        with self._request_lock:
            time.sleep(max(0.0, self._next_request_time - time.monotonic()))
            try:
                response = self._session.get(
                    url, params=query, headers=headers, timeout=TIMEOUT_SECONDS, stream=True
                )
            finally:
                self._next_request_time = time.monotonic() + 1 / rate
        status = response.status_code
        if status < 400 or status == 416:
            return response
        response.close()
        retries.raise_for_transient_status(response)
        message = f"{url} returned HTTP status {status}."
        if status in (404, 410):
            raise NotFoundError(message, code="not_found")
        raise DownloadError(message, code="http_error")

    def _call_with_retries[Result](self, description: str, call: Callable[[], Result]) -> Result:
        transient_errors = (TransientError, requests.RequestException, urllib3.exceptions.HTTPError)
        try:
            return retries.call_with_retries(call, transient_errors)
        except transient_errors as error:
            # The message of a connection error contains the full URL, including the API key.
            connection_failure = f"the connection failed or timed out ({type(error).__name__})"
            cause = error if isinstance(error, TransientError) else connection_failure
            raise DownloadError(
                f"Cannot get {description} after {retries.MAX_ATTEMPTS} attempts: {cause}. "
                "Repeat the command later to resume.",
                code="retries_exhausted",
            ) from None


def _write_body(response: requests.Response, path: Path, stop_marker: bytes | None) -> int:
    """Append the body to `path`, up to the end of `stop_marker`. Return the total size."""
    content_length = response.headers.get("Content-Length", "")
    size = int(content_length) if content_length.isdecimal() else 0
    with path.open("ab") as file:
        while size <= MAX_DOWNLOAD_BYTES and (chunk := response.raw.read1(2**20, False)):
            file.write(chunk)
            file.flush()
            size = max(size, file.tell())
            if stop_marker and (index := path.read_bytes().find(stop_marker)) >= 0:
                return file.truncate(index + len(stop_marker))
    return size


def _reject_captcha(path: Path, url: str) -> None:
    with path.open("rb") as file:
        prefix = file.read(2**16)
    if prefix.lstrip().startswith(b"<") and _CAPTCHA_PAGE.search(prefix):
        raise CaptchaError(
            f"NCBI answered with a reCAPTCHA page instead of data. Download {url} in a browser "
            "and pass the file, or try again later.",
            code="captcha",
        )
