"""Find purified samples in GEO, and write the tables of White et al. 2024.

Annotations are scanned and labelled, and human array and RNA-seq samples are kept. The result is
one table of samples and one of series for each assay, and a sheet of what awaits review. Fill in
the sheet and run the script again with --decisions to revise the tables.

To repeat the Challenge's own search: --rules challenge --illumina GEOmetadb.sqlite
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import mixtruth

RECORD_DIRECTORIES = ("soft", "matrix", "miniml")


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="GEO files and accessions")
    parser.add_argument("--data", type=Path, help="also scan the records in DATA/geo/files")
    parser.add_argument("--workspace")
    parser.add_argument("--rules", default="mixtruth")
    parser.add_argument("--illumina", action="store_true", help="only HiSeq and NextSeq RNA-seq")
    parser.add_argument("--decisions", type=Path, help="a filled review sheet")
    parser.add_argument("--out", type=Path, default=Path("geo-tables"))
    arguments = parser.parse_args(argv)

    sources = list(arguments.sources)
    for directory in RECORD_DIRECTORIES if arguments.data else ():
        sources += sorted((arguments.data / "geo/files" / directory).iterdir())
    workspace = mixtruth.Workspace(arguments.workspace)
    for note in workspace.curate_scan(sources or None, rules=arguments.rules).notes:
        print(note)
    if arguments.decisions:
        workspace.curate_decide(arguments.decisions)

    arguments.out.mkdir(parents=True, exist_ok=True)
    for assay in ("array", "rnaseq"):
        for table in ("samples", "series"):
            rows = workspace.curate_export(table, assay=assay, illumina=arguments.illumina)
            rows.to_csv(arguments.out / f"{assay}_{table}.tsv", sep="\t", index=False)
    sheet = arguments.out / "review.tsv"
    if not sheet.exists():  # it may hold decisions
        workspace.curate_review().to_csv(sheet, sep="\t", index=False)
    print(workspace.query("curated_cell_types").to_string(index=False))


if __name__ == "__main__":
    main()
