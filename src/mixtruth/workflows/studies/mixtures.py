"""The profiles and simulated datasets that studies run on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mixtruth.admixtures.user_tables import to_list
from mixtruth.core.cell_types import CellTypeTree, merge_trees
from mixtruth.core.digests import compute_digest, get_code_version
from mixtruth.core.errors import InputError, NotApplicableError
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset, delete_dataset, list_dataset_names, load_dataset
from mixtruth.warehouse.matrices import compute_matrix_digest
from mixtruth.warehouse.profile_sets import load_profiles
from mixtruth.workflows.simulate import simulate_dataset


def to_name_list(names: str | Sequence[str] | None) -> list[str]:
    """Convert one name or several to a list without duplicates."""
    return list(dict.fromkeys(to_list(names)))


def load_purified_types(
    warehouse: Warehouse, set_names: Sequence[str]
) -> tuple[set[str], CellTypeTree]:
    """Return the cell-type labels of the profile sets `set_names`, and their merged tree."""
    profile_sets = [load_profiles(warehouse, name) for name in set_names]
    labels = {label for profiles in profile_sets for label in profiles.samples["cell_type"]}
    return labels, merge_trees(profiles.tree for profiles in profile_sets)


@contextmanager
def manage_study_mixtures(warehouse: Warehouse) -> Iterator[Callable[..., Dataset]]:
    """Yield `ensure_mixtures(label, set_names, **design)`, which returns a simulated dataset.

    `benchmark` ignores these datasets by default. Their names end in a digest of the inputs, so a
    repeated study reuses them and their runs. New ones are removed if the study rejects its input,
    and kept if it is interrupted, so that it can resume.
    """
    created_names = []

    def ensure_mixtures(label: str, set_names: Sequence[str], **design: Any) -> Dataset:
        profile_sets = [load_profiles(warehouse, name) for name in set_names]
        input_digest = compute_digest(
            list(set_names),
            *(compute_matrix_digest(profiles.expression) for profiles in profile_sets),
            *(profiles.samples for profiles in profile_sets),
            design,
            get_code_version(),
        )
        name = f"study:{label}-{input_digest[:6]}"
        with warehouse.read() as connection:
            is_new = name not in list_dataset_names(connection)
        if is_new:
            simulate_dataset(warehouse, name, profiles=list(set_names), **design)
            created_names.append(name)
        with warehouse.read() as connection:
            return load_dataset(connection, name)

    try:
        yield ensure_mixtures
    except InputError, NotApplicableError:
        if created_names:
            with warehouse.write() as transaction:
                for name in created_names:
                    delete_dataset(transaction, name)
        raise
