"""Searching GEO through NCBI's E-utilities."""

import re
from dataclasses import dataclass, field
from typing import Any

from mixtruth.core.progress import track_progress
from mixtruth.geo.client import NcbiClient

PAGE_SIZE = 500
SERIES_TYPES = {
    "array": "expression profiling by array",
    "rnaseq": "expression profiling by high throughput sequencing",
}
_SERIES_UID = re.compile(r"20*(\d+)")
# ESummary reports its limit of 10 MB of JSON as an error with status 200.
_SIZE_ERROR = re.compile(r"size|too (large|big)|\d ?MB", re.IGNORECASE)


@dataclass
class SearchResult:
    summaries: list[dict[str, Any]] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """NCBI's error message for each series that has no summary."""


def search_series(
    client: NcbiClient, term: str, assays: list[str], organism: str, limit: int | None
) -> SearchResult:
    """Return summaries of the expression series that match the Entrez query `term`."""
    types = " OR ".join(f'"{SERIES_TYPES[assay]}"[GTYP]' for assay in assays)
    query = f'({term}) AND gse[ETYP] AND "{organism}"[ORGN] AND ({types})'
    count, history = client.call_eutils(
        "esearch", _parse_search, db="gds", term=query, usehistory="y", retmax=0
    )
    count = min(count, limit or count)
    result = SearchResult()

    def fetch_page(start: int, end: int) -> None:
        while start < end:
            records = client.call_eutils(
                "esummary", _parse_page, db="gds", retstart=start, retmax=end - start, **history
            )
            if records is None and end - start > 1:
                middle = (start + end) // 2
                fetch_page(start, middle)
                start = middle
                continue
            if records is None:
                uid = _fetch_uid(client, query, start)
                records = {uid: {"error": "its summary exceeds the size limit"}}
            for uid, record in list(records.items())[: end - start]:
                if record.get("accession") and "error" not in record:
                    result.summaries.append(_parse_summary(record))
                else:
                    result.skipped[_to_accession(uid)] = record.get("error", "no summary")
            start += len(records)

    for page_start in track_progress(range(0, count, PAGE_SIZE), "Searching GEO"):
        fetch_page(page_start, min(page_start + PAGE_SIZE, count))
    return result


def _parse_search(response: Any) -> tuple[int, dict[str, str]]:
    result = response["esearchresult"]
    count = int(result["count"])
    return count, {"WebEnv": result["webenv"], "query_key": result["querykey"]} if count else {}


def _parse_page(response: Any) -> dict[str, dict[str, Any]] | None:
    """Return the records by UID, or None if the page exceeds the size limit."""
    if "eutilsresult" in response and _SIZE_ERROR.search(response["eutilsresult"]["ERROR"]):
        return None
    result = response["result"]
    if not result["uids"]:
        raise ValueError("The page is empty.")
    return {uid: result.get(uid, {}) for uid in result["uids"]}


def _fetch_uid(client: NcbiClient, query: str, index: int) -> str:
    def parse_uids(response: Any) -> list[str]:
        return dict(response["esearchresult"]).get("idlist", [])

    uids = client.call_eutils("esearch", parse_uids, db="gds", term=query, retstart=index, retmax=1)
    return uids[0] if uids else f"result {index + 1}"


def _to_accession(uid: str) -> str:
    """Convert a UID such as 200060424 to GSE60424."""
    match = _SERIES_UID.fullmatch(uid)
    return f"GSE{match[1]}" if match else uid


def _parse_summary(series: dict[str, Any]) -> dict[str, Any]:
    return {
        "gse": series["accession"],
        "title": series.get("title"),
        "n_samples": series.get("n_samples"),
        "types": series.get("gdstype"),
        "platforms": ",".join(f"GPL{n}" for n in re.findall(r"\d+", str(series.get("gpl", "")))),
        "published": series.get("pdat"),
    }
