"""The Cell Ontology, Uberon and Mondo as one graph of terms."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property

import pyarrow as pa
import pyarrow.parquet as pq

from mixtruth.core.files import DATA_DIRECTORY

ONTOLOGY_DIRECTORY = DATA_DIRECTORY / "ontology"
PREFIXES = {"cell_type": "CL", "tissue": "UBERON", "disease": "MONDO"}


class Ontology:
    """Terms and their ancestors. In Uberon, an ancestor is also anything a term is part of."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table
        term_ids = table["term_id"].to_pylist()
        self.names: dict[str, str] = dict(zip(term_ids, table["name"].to_pylist(), strict=True))
        self._parents = dict(zip(term_ids, table["parents"].to_pylist(), strict=True))
        self.get_ancestors = cache(self._collect_ancestors)
        self.find_intersection = cache(self._find_intersection)

    def find_term(self, attribute: str, name: str) -> str | None:
        """Return the id of the `attribute` term whose id or name is `name`, ignoring case."""
        prefix = PREFIXES[attribute]
        term_id = name.upper().replace("_", ":")
        if term_id in self.names and term_id.startswith(prefix):
            return term_id
        return self._ids_by_name.get((prefix, name.lower()))

    def is_within(self, term_id: str, ancestor_id: str) -> bool:
        return ancestor_id in self.get_ancestors(term_id)

    def build_term_table(self, term_ids: Iterable[str]) -> pa.Table:
        """Return `term_id`, `name` and `ancestors` for `term_ids` and all their ancestors."""
        known_ids = self.names.keys() & term_ids
        closure = sorted(set().union(*map(self.get_ancestors, known_ids)))
        columns = {
            "term_id": closure,
            "name": [self.names[term_id] for term_id in closure],
            "ancestors": [sorted(self.get_ancestors(term_id)) for term_id in closure],
        }
        return pa.table(columns)

    @cached_property
    def _ids_by_name(self) -> dict[tuple[str, str], str]:
        return {(key.partition(":")[0], name.lower()): key for key, name in self.names.items()}

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for term_id, parents in self._parents.items():
            for parent in parents:
                children[parent].append(term_id)
        return children

    def _collect_ancestors(self, term_id: str) -> frozenset[str]:
        """Return `term_id` and its ancestors."""
        return _traverse(term_id, self._parents)

    def _find_intersection(self, first_id: str, second_id: str) -> str | None:
        """Return the term that means both: lung adenocarcinoma for lung cancer and adenocarcinoma.

        That is the common descendant which contains most of the other common descendants.
        """
        common = [t for t in _traverse(first_id, self._children) if self.is_within(t, second_id)]
        sizes = dict.fromkeys(sorted(common), 0)
        for term_id in common:
            for ancestor in self.get_ancestors(term_id) & sizes.keys():
                sizes[ancestor] += 1
        largest = max(sizes, key=sizes.__getitem__, default=None)
        return largest if largest and 2 * sizes[largest] > len(common) else None


def _traverse(start: str, edges: dict[str, list[str]]) -> frozenset[str]:
    visited, pending = {start}, [start]
    while pending:
        unvisited = [node for node in edges.get(pending.pop(), ()) if node not in visited]
        visited.update(unvisited)
        pending += unvisited
    return frozenset(visited)


@cache
def load_ontology() -> Ontology:
    return Ontology(pq.ParquetFile(ONTOLOGY_DIRECTORY / "terms.parquet").read(use_threads=False))
