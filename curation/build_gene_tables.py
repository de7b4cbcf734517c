"""Build the gene tables that ship in the package, from NCBI Gene, HGNC, MGI and Ensembl.

Every other table points to a row of genes.parquet. Accessions are stored as sorted numbers,
which makes them small and quick to load.
"""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from curation.public_data import GENE_TABLE, build_parser, require_paths

PACKAGE_TABLES = Path(__file__).resolve().parents[1] / "src/mixtruth/data/genes"

# A name goes to the first of these columns that has it.
NAME_COLUMNS = ["symbol", "previous_symbols", "symbol_ensembl115", "aliases"]
ENSEMBL_COLUMNS = ["ensembl_id", "other_ensembl_ids", "grch37_ensembl_ids", "retired_ensembl_ids"]
# Each has accessions in its first column, and a column of symbols. GRCh37 comes last.
ACCESSION_FILES = ["ensembl_tx2gene.tsv.gz", "refseq_tx2gene.tsv.gz", "grch37_gene_ids.tsv.gz"]
RODENTS = ("mouse", "rat")
ACCESSION = r"^(?P<prefix>ENS(?:MUS)?[GT]|N[MR]|)_?(?P<number>\d+)$"


def explode_lists(column: pd.Series) -> pd.Series:
    """Return one entry per item of the |-separated lists, indexed by gene."""
    return column.dropna().str.split("|").explode()


def build_name_table(genes: pd.DataFrame) -> pd.DataFrame:
    """Return upper-case names, other than current symbols, that point to one gene.

    A name shared by several genes is kept only if exactly one of them codes for a protein.
    """
    names = pd.concat(
        explode_lists(genes[column])
        .str.upper()
        .rename("name")
        .reset_index()
        .assign(priority=priority)
        for priority, column in enumerate(NAME_COLUMNS)
        if column in genes
    ).drop_duplicates()
    names = names[names.priority == names.groupby("name").priority.transform("min")]
    coding = genes.coding.to_numpy()[names.gene]
    names = names[coding | ~names.name.duplicated(keep=False)]
    names = names.drop_duplicates("name", keep=False).query("priority > 0")
    names = names[names.name.str.contains("[A-Z]")]  # a bare number is an Entrez id
    names["alias"] = names.priority == NAME_COLUMNS.index("aliases")
    return names.sort_values(["gene", "name"])[["name", "gene", "alias"]]


def build_accession_table(genes: pd.DataFrame, paths: Iterable[Path]) -> pd.DataFrame:
    """Return the prefix, number and gene of every gene and transcript accession."""
    index_by_symbol = pd.Series(genes.index, index=genes.symbol)
    ids = [genes.entrez_id, *(explode_lists(genes[x]) for x in ENSEMBL_COLUMNS if x in genes)]
    for path in paths:
        table = read_tsv(path).dropna(subset="symbol")
        ids.append(table.iloc[:, 0].set_axis(index_by_symbol[table.symbol].to_numpy()))
    parts = pd.concat(ids).str.extract(ACCESSION).dropna()
    parts = parts.astype({"number": "int64"}).rename_axis("gene").reset_index()
    parts["is_grch37_only"] = parts.index >= len(parts) - len(ids[-1])
    return parts.drop_duplicates(["prefix", "number"]).sort_values("number")


def read_tsv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", dtype=str, keep_default_na=False, na_values=[""])


def write_parquet(frame: pd.DataFrame, path: Path) -> None:
    encodings = {"number": "DELTA_BINARY_PACKED", "symbol": "DELTA_BYTE_ARRAY"}
    pq.write_table(
        pa.Table.from_pandas(frame, preserve_index=False).replace_schema_metadata(),
        path,
        compression="zstd",
        compression_level=19,
        use_dictionary=False,
        column_encoding={name: encodings[name] for name in frame if name in encodings},
    )


def build_orthologue_table(directory: Path, species: str) -> pd.DataFrame:
    """Return the one-to-one pairs: each gene is the other's best-supported partner."""
    pairs = read_tsv(directory / f"human_{species}_orthologues.tsv.gz")
    pairs = pairs[pairs.reciprocal_best == "1"].rename(columns={f"{species}_symbol": "symbol"})
    return pairs[["symbol", "human_symbol"]].sort_values("symbol")


def write_species_tables(directory: Path, accession_files: Sequence[str], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    genes = read_tsv(directory / "genes.tsv.gz").rename_axis("gene")
    biotypes = genes["biotype" if "biotype" in genes else "ensembl_biotype"]
    genes["coding"] = biotypes.isin(["protein-coding", "protein_coding"])
    genes["length"] = genes.union_exon_length.astype("Int32")
    write_parquet(genes[["symbol", "length", "coding"]], out / "genes.parquet")
    write_parquet(build_name_table(genes).astype({"gene": "int32"}), out / "names.parquet")
    accessions = build_accession_table(genes, (directory / name for name in accession_files))
    for prefix, table in accessions.groupby("prefix"):
        numbers = table[["number", "gene"]].astype({"gene": "int32"})
        if prefix.endswith("G"):  # A gene also has ids of alternative loci and of old assemblies.
            primary_ids = genes.ensembl_id[table.gene].to_numpy()
            if prefix == "ENSG":
                # Some of these ids now denote a readthrough, which must not be added to the gene.
                numbers["alias"] = table.is_grch37_only
            numbers["is_primary"] = table.number.map(f"{prefix}{{:011}}".format) == primary_ids
        write_parquet(numbers, out / f"{prefix.lower() or 'entrez'}.parquet")


def main(argv: Sequence[str] | None = None) -> None:
    paths = [GENE_TABLE, *(f"genes/{name}" for name in ACCESSION_FILES)]
    paths += [f"mouse/genes/{name}" for name in ("genes.tsv.gz", ACCESSION_FILES[0])]
    paths += [f"mouse/genes/human_{species}_orthologues.tsv.gz" for species in RODENTS]
    parser = build_parser(__doc__, paths)
    parser.add_argument(
        "--data", type=Path, required=True, help="the directory that holds genes/ and mouse/genes/"
    )
    parser.add_argument("--out", type=Path, default=PACKAGE_TABLES)
    arguments = parser.parse_args(argv)
    require_paths(arguments.data, paths)
    mouse_directory, out = arguments.data / "mouse" / "genes", arguments.out
    write_species_tables(arguments.data / "genes", ACCESSION_FILES, out)
    write_species_tables(mouse_directory, ACCESSION_FILES[:1], out / "mouse")
    for species in RODENTS:
        orthologues = build_orthologue_table(mouse_directory, species)
        write_parquet(orthologues, out / f"{species}_orthologues.parquet")


if __name__ == "__main__":
    main()
