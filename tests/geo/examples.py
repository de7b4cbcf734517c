"""One small synthetic series, in each of GEO's formats."""

import gzip
import io
import sqlite3
import tarfile
from contextlib import closing
from xml.sax.saxutils import escape

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

ARRAY_SERIES_TYPE = "Expression profiling by array"
SAMPLES = {
    "GSM1": ("mono 1", "blood", ["cell type: monocytes", "donor: 7"]),
    "GSM2": ("B & 2", "blood", ["donor: 8", "cell type: naive B cells"]),
    "GSM3": ("whole 3", "whole blood", ["fasting"]),
}


def make_series_soft(gse="GSE1", samples=SAMPLES, kind=ARRAY_SERIES_TYPE, files=()):
    lines = [f"^SERIES = {gse}", "!Series_title = A study", f"!Series_type = {kind}"]
    lines += [f"!Series_sample_id = {gsm}" for gsm in samples]
    lines += [f"!Series_supplementary_file = {url}" for url in files]
    return "\n".join([*lines, "!Series_platform_id = GPL1", ""])


def make_platform_soft(technology="in situ oligonucleotide"):
    return (
        f"^PLATFORM = GPL1\n!Platform_title = A chip\n!Platform_technology = {technology}\n"
        "!Platform_organism = Homo sapiens\n!Platform_data_row_count = 0\n"
    )


def make_samples_soft(samples=SAMPLES, kind="RNA", get_extra_lines=lambda gsm: []):
    lines = []
    for gsm, (title, source, characteristics) in samples.items():
        lines += [f"^SAMPLE = {gsm}", f"!Sample_title = {title}", f"!Sample_type = {kind}"]
        lines += [f"!Sample_source_name_ch1 = {source}", "!Sample_organism_ch1 = Homo sapiens"]
        lines += [f"!Sample_characteristics_ch1 = {text}" for text in characteristics]
        lines += ["!Sample_platform_id = GPL1", *get_extra_lines(gsm), "!Sample_data_row_count = 0"]
    return "\n".join([*lines, ""])


def make_family_soft():
    return (
        "^DATABASE = GeoMiame\n" + make_series_soft() + make_platform_soft() + make_samples_soft()
    )


def make_series_matrix(rows=""):
    def format_row(name, cells):
        return "\t".join([name, *(f'"{cell}"' for cell in cells)])

    titles, sources, characteristics = zip(*SAMPLES.values(), strict=True)
    lines = [
        format_row("!Series_geo_accession", ["GSE1"]),
        format_row("!Series_type", [ARRAY_SERIES_TYPE]),
        "",
    ]
    lines += [format_row("!Sample_title", titles), format_row("!Sample_geo_accession", SAMPLES)]
    lines += [
        format_row("!Sample_source_name_ch1", sources),
        format_row("!Sample_platform_id", ["GPL1"] * 3),
    ]
    lines += [format_row("!Sample_organism_ch1", ["Homo sapiens"] * 3)]
    for i in range(2):
        lines += [format_row("!Sample_characteristics_ch1", [[*c, ""][i] for c in characteristics])]
    lines += ["!series_matrix_table_begin", format_row('"ID_REF"', SAMPLES)]
    return "\n".join([*lines, f"{rows}!series_matrix_table_end", ""])


def make_miniml():
    def format_characteristic(text):
        tag, _, value = text.rpartition(": ")
        attribute = f' tag="{tag}"' if tag else ""
        return f"<Characteristics{attribute}>\n{value}\n</Characteristics>"

    samples = "".join(
        f'<Sample iid="{gsm}"><Title>{escape(title)}</Title><Channel position="1">'
        f"<Source>{source}</Source><Organism>Homo sapiens</Organism>"
        f"{''.join(map(format_characteristic, texts))}</Channel>"
        '<Platform-Ref ref="GPL1"/></Sample>\n'
        for gsm, (title, source, texts) in SAMPLES.items()
    )
    members = "".join(f'<Sample-Ref ref="{gsm}"/>' for gsm in SAMPLES)
    return (
        f'<?xml version="1.0"?>\n<MINiML xmlns="urn:miniml">{samples}'
        f'<Series iid="GSE1"><Type>{ARRAY_SERIES_TYPE}</Type>{members}</Series></MINiML>\n'
    )


def make_miniml_archive():
    archive, xml = io.BytesIO(), make_miniml().encode()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in [("GSM1-tbl-1.txt", b"a\t1\n"), ("GSE1_family.xml", xml)]:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return gzip.compress(archive.getvalue(), mtime=0)


def make_table(separator=" | "):
    rows = [(gsm, title, source, separator.join(c)) for gsm, (title, source, c) in SAMPLES.items()]
    frame = pd.DataFrame(rows, columns=["gsm", "title", "source_name", "characteristics"])
    return frame.assign(gse="GSE1", gpl="GPL1", organism="Homo sapiens")


def make_workbook():
    buffer = io.BytesIO()
    make_table().to_excel(buffer, index=False)
    return buffer.getvalue()


def write_geometadb(path):
    samples = make_table(";\t").rename(columns=lambda c: c if c[0] in "gt" else f"{c}_ch1")
    with closing(sqlite3.connect(path)) as database:
        samples.rename(columns={"gse": "series_id"}).to_sql("gsm", database)
        samples[["gse", "gsm"]].to_sql("gse_gsm", database)
        series = {"gse": ["GSE1"], "type": f"Other;\t{ARRAY_SERIES_TYPE}", "pubmed_id": 5}
        pd.DataFrame(series).to_sql("gse", database)
        pd.DataFrame({"gpl": ["GPL1"], "technology": "spotted"}).to_sql("gpl", database)
    return [path]


def write_omicidx(directory):
    def parse_pair(text):
        tag, _, value = text.rpartition(": ")
        return {"tag": tag or None, "value": value}

    def make_sample(gsm, title, source, texts):
        channel = {"organism": "Homo sapiens", "source_name": source}
        channel["characteristics"] = list(map(parse_pair, texts))
        return {"accession": gsm, "title": title, "platform_id": "GPL1", "channels": [channel]}

    files = {
        "geo_samples": [make_sample(gsm, *fields) for gsm, fields in SAMPLES.items()],
        "geo_series": [
            {"accession": "GSE1", "type": [ARRAY_SERIES_TYPE], "sample_id": list(SAMPLES)}
        ],
        "geo_platforms": [{"accession": "GPL1", "technology": "spotted", "organism": ["Homo"]}],
    }
    for name, rows in files.items():
        pq.write_table(pa.Table.from_pylist(rows), directory / f"{name}.parquet")
    return [directory / f"{name}.parquet" for name in files]


def write_format(name, directory):
    """Write the series in format `name`, with file names that do not indicate the format."""
    if name == "geometadb":
        return write_geometadb(directory / "data")
    if name == "omicidx":
        return write_omicidx(directory)
    texts = {"soft": make_family_soft, "matrix": make_series_matrix, "miniml": make_miniml}
    binaries = {
        "archive": make_miniml_archive,
        "gzip": lambda: gzip.compress(make_family_soft().replace("\n", "\r").encode(), mtime=0),
        "table": lambda: make_table().to_csv(index=False).encode(),
        "parquet": lambda: make_table().to_parquet(),
        "workbook": make_workbook,
    }
    (directory / "data").write_bytes(texts[name]().encode() if name in texts else binaries[name]())
    return [directory / "data"]


FORMATS = "soft gzip matrix miniml archive geometadb omicidx table parquet workbook".split()  # noqa: SIM905
