"""The folds of a cross-validation: which studies are trained on, and which types are mixed."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mixtruth.core.cell_types import COARSE, CellTypeTree
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.purified import Profiles
from mixtruth.io.tables.reader import find_column
from mixtruth.profiles.labels import NORMAL_TISSUE
from mixtruth.profiles.pooling import select_samples
from mixtruth.references.training.checks import MIN_SAMPLES_PER_TYPE
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset
from mixtruth.warehouse.profile_sets import BUILTIN, load_profiles
from mixtruth.workflows.provenance import list_stored_studies
from mixtruth.workflows.runs.leakage import get_study_key

_BUILTIN_STUDY_COLUMN = "source"


@dataclass(frozen=True, eq=False)
class StudyPart:
    """The samples of one study in one profile set."""

    study: str
    set_name: str
    profiles: Profiles
    sources: tuple[str, ...]
    """The names under which a dataset can list these samples as its source."""
    where: dict[str, str]
    """The condition that selects them from the set."""


@dataclass(frozen=True, eq=False)
class Fold:
    held_out: list[str]
    """The studies that are not trained on."""
    dataset: Dataset
    training: list[StudyPart]
    background: list[StudyPart]
    types: list[str]
    """The cell types that references are trained for."""


def load_study_parts(
    warehouse: Warehouse, set_names: Sequence[str], study_column: str | None = None
) -> list[StudyPart]:
    """Split `builtin` by source and other sets by `study_column`; a set without it is one study."""
    profile_sets = [load_profiles(warehouse, name) for name in set_names]
    if study_column and not any(find_column(x.samples, study_column) for x in profile_sets):
        columns = dict.fromkeys(name for profiles in profile_sets for name in profiles.samples)
        raise build_unknown_name_error("column", study_column, columns)
    parts = []
    for profiles in profile_sets:
        name = profiles.name
        column = study_column and find_column(profiles.samples, study_column)
        column = _BUILTIN_STUDY_COLUMN if name == BUILTIN else column
        if not column:
            sources = (name, *list_stored_studies(warehouse, [name]))
            parts.append(StudyPart(name, name, profiles, sources, {}))
            continue
        studies = profiles.samples[column]
        if studies.isna().any():
            raise InputError(
                f"{name}: the samples {format_examples(studies.index[studies.isna()])} have no "
                f"value in {column!r}, so they cannot be held out. Give each sample its study.",
                code="missing_study",
            )
        for study in sorted(set(studies)):
            subset = select_samples(profiles, (studies == study).to_numpy())
            subset = replace(subset, name=study if name == BUILTIN else f"{name}/{study}")
            parts.append(StudyPart(study, name, subset, (study,), {column: study}))
    return parts


def exclude_studies(parts: Iterable[StudyPart], held_out: Iterable[StudyPart]) -> list[StudyPart]:
    """Return the `parts` that share no study, file or GEO series with `held_out`."""
    keys = {get_study_key(source) for part in held_out for source in part.sources}
    return [part for part in parts if keys.isdisjoint(map(get_study_key, part.sources))]


def find_source_parts(parts: Iterable[StudyPart], dataset: Dataset) -> list[StudyPart]:
    """Return the `parts` that `dataset` may have been mixed from or shares donors with."""
    keys = set(map(get_study_key, dataset.sources))
    return [
        part
        for part in parts
        if keys.intersection(map(get_study_key, part.sources))
        # Only mixtures of `builtin` list the studies within their set.
        or (part.set_name != BUILTIN and get_study_key(part.set_name) in keys)
    ]


def list_default_types(parts: Iterable[StudyPart], tree: CellTypeTree) -> list[str]:
    """Return the coarse types of the labels, and each other label that overlaps none of them."""
    labels = sorted(set(_count_labels(parts)) - {NORMAL_TISSUE})
    coarse = [name for name in COARSE if any(tree.is_within(label, name) for label in labels)]
    others = [x for x in labels if not any(tree.types_overlap(x, name) for name in COARSE)]
    outermost = [x for x in others if not any(x != y and tree.is_within(x, y) for y in others)]
    return coarse + outermost


def select_sampled_types(
    types: Iterable[str],
    parts: Iterable[StudyPart],
    tree: CellTypeTree,
    min_sample_count: int = MIN_SAMPLES_PER_TYPE,
) -> list[str]:
    """Return the `types` that have `min_sample_count` samples in `parts`, subsets included."""
    counts = _count_labels(parts)
    return [
        name
        for name in types
        if sum(counts[label] for label in counts if tree.is_within(label, name)) >= min_sample_count
    ]


def _count_labels(parts: Iterable[StudyPart]) -> Counter[str]:
    return Counter(label for part in parts for label in part.profiles.samples["cell_type"])
