"""Gene annotation by species, and inference of the species from gene ids.

Lookups run in Arrow, and each table is loaded only when an id requires it.
"""

from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.files import DATA_DIRECTORY
from mixtruth.core.species import Species

_NOT_FOUND = -1
_ENSEMBL_PREFIXES: dict[Species, str] = {"human": "ENS", "mouse": "ENSMUS", "rat": "ENSRNO"}

# The number may be followed by a version, and by GENCODE's suffix for copies on chromosome Y.
_ACCESSION = r"^(?P<prefix>ENS[A-Z]*[GT]|N[MR]|)_?(?P<number>\d{1,15})(?:\.\d+)?(?:_PAR_Y)?$"
_SYMBOL_AND_ENTREZ = r"^[^|]+\|(?P<id>\d+)$"
_COMPOSITE_ID_PART = (
    r"^{prefix}[GT]\d+(\.\d+)?[-|_:;, ]+|[-|_:;, (]+{prefix}[GT]\d+(\.\d+)?\)?$|\|\d+$"
)
_SYMBOL_DECORATION = r"""^['="]+|"$| \(\d+\)$"""

# Upper-case ids that are specific to a species, or to both rodents.
_HUMAN_IDS = r"ENS[GT]\d+.*|HLA-\w+|C\d+ORF\d+|ZNF\d+|LINC\d+|TP53\w*|GNLY|CXCL8|FCGR3[AB]"
_MOUSE_IDS = r"ENSMUS[GT]\d+.*|\w+\dRIK|GM\d{3,5}|OLFR\d+|H2-[A-Z]\w*|TRP53\w*"
_RAT_IDS = r"ENSRNO[GT]\d+.*|RT1-.+|RGD\d{6,7}.*|AABR07\d+.*|OLR\d{2,4}"
_RODENT_IDS = rf"{_MOUSE_IDS}|{_RAT_IDS}|ZFP[1-9]\d\d"
_MIN_SPECIFIC_IDS = 3
_LOOKUP_SAMPLE_SIZE = 200

type _Matches = tuple[np.ndarray, np.ndarray | bool]
"""The gene table index of each id, and whether only an alias matched."""


class GeneAnnotation:
    """The genes of one species: symbols, aliases, accessions, lengths and biotypes.

    Parameters
    ----------
    species
        The species that the tables describe.
    directory
        Contains `genes.parquet`, `names.parquet` and one table per accession prefix, such as
        `ensg.parquet`. If it does not exist, no id is known.
    """

    def __init__(self, species: Species, directory: Path) -> None:
        self.species = species
        self.has_tables = (directory / "genes.parquet").is_file()
        self._directory = directory

    def to_symbols(self, ids: Iterable[str]) -> np.ndarray:
        """Return the current symbol of each gene or transcript id, or None."""
        return self._take_symbols(self._match_ids(_to_strings(ids))[0])

    def standardise_names(self, ids: Iterable[str]) -> np.ndarray:
        """Return the current symbol of each id, or the id itself if it is unknown.

        An informal alias is not mapped if another id already identifies that gene.
        """
        strings = _to_strings(ids)
        indices, is_alias = self._match_ids(strings)
        indices[is_alias & np.isin(indices, indices[~is_alias])] = _NOT_FOUND
        names, is_unknown = self._take_symbols(indices), indices == _NOT_FOUND
        names[is_unknown] = _to_numpy(strings.filter(is_unknown))
        return names

    def is_known(self, ids: Iterable[str]) -> np.ndarray:
        """Return whether each id identifies a gene of this species."""
        return self._match_ids(_to_strings(ids))[0] != _NOT_FOUND

    def is_symbol(self, names: Iterable[str]) -> np.ndarray:
        """Return whether each name is exactly a current symbol."""
        return self._get_symbol_indices(names) != _NOT_FOUND

    def get_lengths(self, symbols: Iterable[str]) -> np.ndarray:
        """Return the union exon length of each current symbol in bases; NaN if it is unknown."""
        return self._get_attribute("length", symbols, default=np.nan)

    def is_coding(self, symbols: Iterable[str]) -> np.ndarray:
        """Return whether each current symbol is that of a protein-coding gene."""
        return self._get_attribute("coding", symbols, default=False)

    def get_ensembl_ids(self, symbols: Iterable[str]) -> np.ndarray:
        """Return the primary Ensembl gene id of each current symbol, or None."""
        indices = pa.array(self._get_symbol_indices(symbols), pa.int32())
        prefix = f"{_ENSEMBL_PREFIXES[self.species]}G"
        if prefix.lower() not in self._table_names:
            return np.full(len(indices), None)
        table = self._get_table(prefix.lower())
        table = table.filter(table["is_primary"])
        numbers = table["number"].take(pc.index_in(indices, table["gene"])).to_pylist()
        return np.array([number and f"{prefix}{number:011}" for number in numbers], dtype=object)

    def _get_attribute(self, column: str, symbols: Iterable[str], default: float) -> np.ndarray:
        # Without tables, a symbol in upper case gets the attributes of its human orthologue.
        source = self if self.has_tables else get_gene_annotation("human")
        # `_NOT_FOUND` indexes the appended default.
        values = np.append(_to_numpy(source._get_table("genes")[column]), default)
        return values[source._get_symbol_indices(symbols)]

    def _get_table(self, name: str) -> pa.Table:
        return _read_table(self._directory / f"{name}.parquet")

    @cached_property
    def _symbols(self) -> pd.Index:
        """An Index retains its hash table between lookups, whereas Arrow rebuilds it."""
        if not self.has_tables:
            return pd.Index([], dtype=object)
        return pd.Index(_to_numpy(self._get_table("genes")["symbol"]), dtype=object)

    @cached_property
    def _upper_case_symbols(self) -> pa.ChunkedArray:
        return pc.ascii_upper(self._get_table("genes")["symbol"])

    def _get_symbol_indices(self, symbols: Iterable[str]) -> np.ndarray:
        items = symbols if isinstance(symbols, pd.Index | pd.Series | np.ndarray) else list(symbols)
        return self._symbols.get_indexer(pd.Index(items, dtype=object))

    def _take_symbols(self, indices: np.ndarray) -> np.ndarray:
        symbols, is_matched = np.full(len(indices), None), indices != _NOT_FOUND
        symbols[is_matched] = self._symbols.to_numpy()[indices[is_matched]]
        return symbols

    def _match_ids(self, ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
        """Apply each matcher, from the most reliable, to the ids that are still unmatched."""
        indices, is_alias = np.full(len(ids), _NOT_FOUND), np.zeros(len(ids), dtype=bool)
        upper_case_ids = pc.ascii_upper(ids)
        for match in (
            self._match_symbols,
            self._match_accessions,
            self._match_synonyms,
            self._match_composite_ids,
            self._match_composite_symbols,
            self._match_r_names,
            self._match_decorated_symbols,
        ):
            unmatched = np.flatnonzero(indices == _NOT_FOUND)
            if not self.has_tables or not len(unmatched):
                break
            indices[unmatched], is_alias[unmatched] = match(upper_case_ids.take(unmatched))
        return indices, is_alias

    def _match_symbols(self, ids: pa.Array) -> _Matches:
        return _to_numpy(pc.index_in(ids, self._upper_case_symbols).fill_null(_NOT_FOUND)), False

    def _match_synonyms(self, ids: pa.Array) -> _Matches:
        synonyms = self._get_table("names")
        matches = synonyms.take(pc.index_in(ids, synonyms["name"]))
        indices, is_alias = matches["gene"].fill_null(_NOT_FOUND), matches["alias"].fill_null(False)
        return _to_numpy(indices), _to_numpy(is_alias)

    def _match_accessions(self, ids: pa.Array) -> _Matches:
        indices, is_alias = np.full(len(ids), _NOT_FOUND), np.zeros(len(ids), dtype=bool)
        prefixes, all_numbers = pc.extract_regex(ids, _ACCESSION).flatten()
        for prefix in pc.unique(prefixes).drop_null().to_pylist():
            table_name = prefix.lower() or "entrez"
            if table_name not in self._table_names:
                continue
            has_prefix = pc.equal(prefixes, prefix).fill_null(False)
            numbers = all_numbers.filter(has_prefix).cast(pa.int64())
            if not prefix and _are_row_numbers(_to_numpy(numbers)):
                continue
            table = self._get_table(table_name)
            matches = table.take(pc.index_in(numbers, table["number"]))
            indices[_to_numpy(has_prefix)] = _to_numpy(matches["gene"].fill_null(_NOT_FOUND))
            if "alias" in table.column_names:
                is_alias[_to_numpy(has_prefix)] = _to_numpy(matches["alias"].fill_null(False))
        return indices, is_alias

    @cached_property
    def _table_names(self) -> frozenset[str]:
        return frozenset(path.stem for path in self._directory.glob("*.parquet"))

    def _match_composite_ids(self, ids: pa.Array) -> _Matches:
        """Match GENCODE's ENST...|ENSG...|..., ENSG..._CD8A and TCGA's CD8A|925."""
        embedded = rf"(?:^|[-|_:;,( ])(?P<id>{_ENSEMBL_PREFIXES[self.species]}[GT]\d{{11}})"
        accessions = (
            pc.extract_regex(ids, pattern).flatten()[0]
            for pattern in (embedded, _SYMBOL_AND_ENTREZ)
        )
        return self._match_accessions(pc.coalesce(*accessions))

    def _match_composite_symbols(self, ids: pa.Array) -> _Matches:
        """Match the symbol in ENSG...|CCL5, CCL5_ENSG... or CCL5|6352 if the id is unknown."""
        pattern = _COMPOSITE_ID_PART.format(prefix=_ENSEMBL_PREFIXES[self.species])
        is_composite = _to_numpy(pc.match_substring_regex(ids, pattern).fill_null(False))
        if not is_composite.any():
            return np.full(len(ids), _NOT_FOUND), False
        names = pc.replace_substring_regex(ids, pattern, "")
        indices, is_alias = self._match_decorated_symbols(names)
        return np.where(is_composite, indices, _NOT_FOUND), is_alias

    def _match_r_names(self, ids: pa.Array) -> _Matches:
        """Match HLA.DRA, to which R converts the column name HLA-DRA."""
        if not pc.match_substring(ids, ".").true_count:
            return np.full(len(ids), _NOT_FOUND), False
        # R also numbers duplicates (MIR29B.1), so a match is only as reliable as an alias.
        return self._match_symbols(pc.replace_substring(ids, ".", "-"))[0], True

    def _match_decorated_symbols(self, ids: pa.Array) -> _Matches:
        """Match DepMap's CD8A (925), and 'SEPT2, which is escaped for a spreadsheet."""
        names = pc.replace_substring_regex(ids, _SYMBOL_DECORATION, "")
        symbol_indices = self._match_symbols(names)[0]
        synonym_indices, is_alias = self._match_synonyms(names)
        is_unmatched = symbol_indices == _NOT_FOUND
        return np.where(is_unmatched, synonym_indices, symbol_indices), is_unmatched & is_alias


@cache
def get_gene_annotation(species: Species | None) -> GeneAnnotation:
    """Return the annotation of `species`, or the human one for None.

    The human tables are in data/genes, and those of any other species in data/genes/SPECIES.
    """
    if species is None:
        return get_gene_annotation("human")
    subdirectory = "" if species == "human" else species
    return GeneAnnotation(species, DATA_DIRECTORY / "genes" / subdirectory)


def infer_gene_annotation(ids: Iterable[str]) -> GeneAnnotation:
    """Return the annotation for `ids` that come without a species."""
    return get_gene_annotation(_infer_from_nomenclature(_to_strings(ids)))


def is_gene_id(ids: Iterable[str]) -> np.ndarray:
    """Return whether each id is a gene of the inferred species; all are if it has no tables."""
    strings = _to_strings(ids)
    annotation = infer_gene_annotation(strings)
    return annotation.is_known(strings) if annotation.has_tables else np.ones(len(strings), bool)


def infer_species(ids: Iterable[str]) -> Species | None:
    """Return the species of gene `ids`, or None if they do not determine it.

    Capitalised symbols that fit both rodents (Cd8a) are inferred as mouse.
    """
    strings = _to_strings(ids)
    if species := _infer_from_nomenclature(strings):
        return species
    # The sample is contiguous so that row numbers remain distinguishable from Entrez ids.
    sample = strings.slice(max(0, len(strings) - _LOOKUP_SAMPLE_SIZE) // 2, _LOOKUP_SAMPLE_SIZE)
    counts = {name: get_gene_annotation(name).is_known(sample).sum() for name in _ENSEMBL_PREFIXES}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def resolve_species(ids: Iterable[str], declared_species: Species | None) -> Species | None:
    """Return `declared_species`, or else infer it. Raise if Ensembl `ids` contradict it."""
    if declared_species is None:
        return infer_species(ids)
    strings = _to_strings(ids)
    ensembl_ids = strings.filter(pc.starts_with(strings, "ENS"))
    matches = {
        species: _filter_matches(ensembl_ids, rf"{prefix}[GT]\d+.*")
        for species, prefix in _ENSEMBL_PREFIXES.items()
    }
    for species, species_ids in matches.items():
        if 2 * len(species_ids) > len(strings) and not len(matches[declared_species]):
            raise InputError(
                f"The species is declared as {declared_species}, but {len(species_ids):,} of "
                f"{len(strings):,} gene ids are {species} Ensembl ids "
                f"({format_examples(species_ids)}). Pass --species {species}, or omit --species.",
                code="species_conflict",
            )
    return declared_species


def _infer_from_nomenclature(ids: pa.Array) -> Species | None:
    """Infer the species from naming conventions, even if the symbols are in upper case."""
    specific_ids = _filter_matches(pc.ascii_upper(ids), f"{_HUMAN_IDS}|{_RODENT_IDS}")
    human_count, rodent_count, mouse_count, rat_count = (
        len(_filter_matches(specific_ids, pattern))
        for pattern in (_HUMAN_IDS, _RODENT_IDS, _MOUSE_IDS, _RAT_IDS)
    )
    has_rodent_ids = rodent_count >= min(_MIN_SPECIFIC_IDS, len(ids)) and rodent_count > human_count
    if not has_rodent_ids and not _are_capitalised_symbols(ids):
        return "human" if human_count else None
    if mouse_count or rat_count:
        return "rat" if rat_count > mouse_count else "mouse"
    # Every species has LOC ids, but a mouse table with several also has Rik or Gm genes.
    return "rat" if len(_filter_matches(ids, r"LOC\d+")) >= _MIN_SPECIFIC_IDS else "mouse"


def _are_capitalised_symbols(ids: pa.Array) -> bool:
    """Return whether most `ids` are capitalised human symbols, as rodent symbols are (Cd8a)."""
    capitalised = ids.filter(pc.match_substring_regex(ids, r"^[A-Z].*[a-z]"))
    if 2 * len(capitalised) <= len(ids):
        return False
    capitalised = capitalised.filter(pc.invert(pc.match_substring(capitalised, "orf")))
    human_symbols = get_gene_annotation("human")._upper_case_symbols
    return 2 * pc.is_in(pc.ascii_upper(capitalised), human_symbols).true_count > len(ids)


def _are_row_numbers(numbers: np.ndarray) -> bool:
    """Most small integers are valid Entrez ids, but real Entrez ids are never consecutive."""
    return len(numbers) >= 5 and np.ptp(numbers) < 1.02 * len(np.unique(numbers))


def _filter_matches(ids: pa.Array, pattern: str) -> pa.Array:
    return ids.filter(pc.match_substring_regex(ids, f"^(?:{pattern})$"))


@cache
def _read_table(path: Path) -> pa.Table:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        return file.read(use_threads=False)


def _to_numpy(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return values.to_numpy(zero_copy_only=False)


def _to_strings(ids: Iterable[str]) -> pa.Array:
    if isinstance(ids, pa.StringArray):
        return ids
    items = np.asarray(ids if hasattr(ids, "dtype") else list(ids), dtype=object)
    if pd.api.types.infer_dtype(items, skipna=False) != "string":
        items = np.array([str(item) for item in items], dtype=object)
    return pc.utf8_trim_whitespace(pa.array(items, pa.string()))
