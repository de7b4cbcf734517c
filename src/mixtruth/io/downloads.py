"""Downloading public files, pinned to an upstream commit and a checksum."""

import hashlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from mixtruth.core.errors import DownloadError

UPSTREAM_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 30


def get_cache_directory() -> Path:
    """Return MIXTRUTH_CACHE, or else the user's cache directory."""
    if directory := os.environ.get("MIXTRUTH_CACHE"):
        return Path(directory).expanduser()
    # The same directory as pooch.os_cache, without the cost of importing pooch.
    import platformdirs

    return platformdirs.user_cache_path("mixtruth")


def fetch_file(repo: str, commit: str, path: str, sha256: str) -> Path:
    """Return a local copy of a file in a GitHub repository, verified against `sha256`.

    If MIXTRUTH_MIRROR is set, the file is read from that directory without network access.
    """
    relative_path = f"{repo}/{commit}/{path}"
    if mirror := os.environ.get("MIXTRUTH_MIRROR"):
        return _get_mirrored_file(Path(mirror).expanduser(), relative_path, sha256)
    return _download_file(relative_path, sha256)


def fetch_first_available(sources: Sequence[Sequence[str]], sha256: str) -> Path:
    """Return the file with `sha256` from the first available (repo, commit, path) of `sources`."""
    errors = []
    # A cached copy takes precedence, so that a lost source is not requested again.
    cached_first = sorted(sources, key=lambda parts: not _get_cache_path("/".join(parts)).exists())
    for repo, commit, path in cached_first:
        try:
            return fetch_file(repo, commit, path, sha256)
        except DownloadError as error:
            errors.append(error)
    raise DownloadError(" ".join(map(str, errors)), code=errors[0].code)


def _get_cache_path(relative_path: str) -> Path:
    return get_cache_directory() / "downloads" / relative_path


def _get_mirrored_file(mirror: Path, relative_path: str, sha256: str) -> Path:
    file = mirror / relative_path
    fix = f"Copy {UPSTREAM_URL}/{relative_path} there, or unset MIXTRUTH_MIRROR to download it."
    try:
        checksum = hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError as error:
        raise DownloadError(
            f"Cannot read {file} in the mirror: {error.strerror}. {fix}",
            code="mirror_file_unreadable",
        ) from error
    if checksum != sha256:
        raise DownloadError(
            f"{file} has the SHA-256 checksum {checksum}; expected {sha256}. {fix}",
            code="checksum_mismatch",
        )
    return file


def _download_file(relative_path: str, sha256: str) -> Path:
    import pooch
    import requests

    from mixtruth.io.retries import TransientError, call_with_retries, raise_for_transient_status

    url = f"{UPSTREAM_URL}/{relative_path}"
    target = _get_cache_path(relative_path)
    pooch.get_logger().setLevel("WARNING")
    if not target.exists() and sys.stderr.isatty():
        print(f"Downloading {url}", file=sys.stderr)
    # Connection errors are not retried, so that an offline machine fails at once.
    downloader = pooch.HTTPDownloader(
        timeout=TIMEOUT_SECONDS,
        hooks={"response": lambda response, **_: raise_for_transient_status(response)},
    )
    try:
        call_with_retries(
            lambda: pooch.retrieve(
                url, f"sha256:{sha256}", target.name, target.parent, downloader=downloader
            )
        )
    except (TransientError, requests.RequestException) as error:
        if isinstance(error, TransientError):
            cause = f"{error}. Try again later"
        elif error.response is None:
            cause = "no connection. Check the network"
        else:
            cause = (
                f"HTTP status {error.response.status_code}. The repository no longer serves this "
                "commit. Check for a newer mixtruth"
            )
        raise DownloadError(
            f"Cannot download {url}: {cause}, or fetch the file elsewhere, "
            f"save it as DIRECTORY/{relative_path} and set MIXTRUTH_MIRROR=DIRECTORY.",
            code="download_failed",
        ) from error
    except ValueError as error:
        raise DownloadError(
            f"The download of {url} has the wrong checksum and was discarded. Try again; "
            "if it persists, a proxy may be modifying the file.",
            code="checksum_mismatch",
        ) from error
    except OSError as error:
        raise DownloadError(
            f"Cannot save a download in {target.parent}: {error.strerror or error}. "
            "Set MIXTRUTH_CACHE to a writable directory.",
            code="cache_not_writable",
        ) from error
    return target
