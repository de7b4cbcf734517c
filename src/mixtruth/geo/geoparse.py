"""The objects that `GEOparse.get_GEO` returns."""

import csv
from pathlib import Path
from typing import Any

from mixtruth.core.errors import InputError
from mixtruth.geo.annotations import Annotations
from mixtruth.geo.records import Records, require_listed_samples, to_annotations


def is_geoparse_object(source: object) -> bool:
    """Test by module name, because importing GEOparse is slow."""
    return type(source).__module__.startswith("GEOparse.")


def read_geoparse_annotations(source: Any) -> Annotations:
    """Convert a GSE, a GSM, or a GPL with its samples."""
    from GEOparse import GSE

    samples, platforms = _list_records(source)
    records = Records(
        series={str(source.name): source.metadata} if isinstance(source, GSE) else {},
        platforms={gpl: platform.metadata for gpl, platform in platforms.items()},
        samples={gsm: sample.metadata for gsm, sample in samples.items()},
    )
    path = Path(str(source.name))
    # GEOparse reads a truncated file as a smaller series.
    require_listed_samples(path, records)
    return to_annotations(path, records)


def write_geoparse_tables(source: Any, accessions: list[str], path: Path) -> None:
    """Write the tables of `accessions` and of the platforms as SOFT.

    GEOparse's own `to_soft` writes invalid platform records.
    """
    samples, platforms = _list_records(source)
    records = [("platform", platform) for platform in platforms.values()]
    records += [("sample", samples[gsm]) for gsm in accessions if gsm in samples]
    with path.open("w", encoding="utf-8") as file:
        file.write("^DATABASE = GEOparse\n")
        for kind, record in records:
            file.write(f"^{kind} = {record.name}\n")
            for name in ("platform_id", "channel_count", "data_row_count"):
                file.writelines(f"!{kind}_{name} = {x}\n" for x in record.metadata.get(name, ()))
            # GEOparse reads Entrez ids with missing values as floats.
            table = record.table.convert_dtypes()
            file.write(f"!{kind}_table_begin\n")
            table.to_csv(
                file,
                sep="\t",
                index=False,
                quoting=csv.QUOTE_NONE,
                quotechar=None,
                lineterminator="\n",
            )
            file.write(f"!{kind}_table_end\n")


def _list_records(source: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the samples and the platforms of `source`, by accession."""
    from GEOparse import GSM

    samples = {source.name: source} if isinstance(source, GSM) else getattr(source, "gsms", {})
    if not samples:
        raise InputError(
            f"The GEOparse object {source.name} has no samples; GEOparse finds them only in a "
            "family SOFT file with upper-case records. Pass the file itself.",
            code="no_samples",
        )
    return samples, {} if isinstance(source, GSM) else getattr(
        source, "gpls", {source.name: source}
    )
