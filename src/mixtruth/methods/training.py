"""Training one reference for several algorithms from purified profiles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mixtruth.core.cell_types import merge_trees
from mixtruth.core.errors import InputError, NotApplicableError, build_unknown_name_error
from mixtruth.core.files import PathLike, write_file_atomically
from mixtruth.core.genes import infer_species
from mixtruth.core.names import parse_choice
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.core.species import BUILTIN_NAMES
from mixtruth.methods.base import Method
from mixtruth.methods.registry import get_method, list_methods
from mixtruth.methods.xcell.training.rules import DEFAULT_VARIANT, VARIANTS, Variant
from mixtruth.profiles.compatibility import require_common_species
from mixtruth.profiles.donor_pooling import pool_shallow_donors
from mixtruth.profiles.pooling import select_samples
from mixtruth.references import archive
from mixtruth.references.reference import Reference
from mixtruth.references.training import checks, outputs
from mixtruth.references.training.data import TrainingData
from mixtruth.references.training.sources import to_source


@dataclass(frozen=True, eq=False)
class Trained:
    """A reference for several algorithms. `trained["epic"]` can be passed as `reference`.

    Attributes
    ----------
    name
        The name of the reference.
    references
        The reference of each algorithm.
    notes
        What training inferred, excluded or could not distinguish.
    methods
        The names of the algorithms.
    """

    name: str
    references: tuple[Reference, ...]
    notes: tuple[Note, ...] = ()

    def __getitem__(self, method: str) -> Reference:
        for reference in self.references:
            if reference.method == method:
                return reference
        raise build_unknown_name_error("trained method", method, self.methods)

    def __repr__(self) -> str:
        return f"Reference {self.name!r} for {', '.join(self.methods)}"

    @property
    def methods(self) -> list[str]:
        return [reference.method for reference in self.references]

    @cached_property
    def content(self) -> bytes:
        """The bytes of its .mixref file."""
        return archive.pack_references(self.references)

    def save(self, path: PathLike) -> None:
        """Write a file that `--reference FILE` accepts on any machine.

        Parameters
        ----------
        path
            The output path, which must end in `.mixref`.
        """
        write_archive(self.content, path)


def write_archive(content: bytes, path: PathLike) -> None:
    require_archive_name(path)
    with write_file_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)


def require_archive_name(path: PathLike) -> None:
    if not str(path).lower().endswith(archive.SUFFIX):
        raise InputError(
            f"The name of a reference file must end in {archive.SUFFIX}, but {path} does not.",
            code="invalid_reference_suffix",
        )


def train_references(
    name: str,
    profiles: Sequence[Profiles],
    *,
    methods: Iterable[str] | None = None,
    types: Iterable[str] | None = None,
    background: Sequence[Profiles] = (),
    own_types: bool = False,
    xcell_variant: Variant = DEFAULT_VARIANT,
    seed: int = 0,
) -> Trained:
    """Train a reference without a workspace.

    Parameters
    ----------
    name
        The name of the reference.
    profiles
        One set of purified profiles per study. Flagged samples are excluded.
    methods
        The algorithms to train. Default: all that can be trained.
    types
        The cell types to estimate, or `coarse` or `fine` for the available types of that level
        and cancer. Default: all labels.
    background
        Profile sets with `cancer` or `normal_tissue` samples, whose genes markers must avoid.
    own_types
        Whether to accept labels that are not on the cell-type tree.
    xcell_variant
        Whether xCell's training follows the authors' `script` or their `paper`.
    seed
        The seed of all random draws.

    Returns
    -------
    Trained
        One reference per algorithm, each with the species and the cell-type tree of `profiles`.
    """
    method_names = [method.name for method in _resolve_methods(methods)] if methods else None
    settings = {"xcell_variant": parse_choice("xCell variant", xcell_variant, VARIANTS)}
    data, notes = prepare_training_data(profiles, background, types, own_types, seed, settings)
    return train_from_data(name, data, method_names, notes)


def train_from_data(
    name: str, data: TrainingData, methods: Iterable[str] | None, data_notes: Iterable[Note]
) -> Trained:
    """Train `methods` on the result of `prepare_training_data`, which several calls can share."""
    selected_methods, notes = _resolve_methods(methods), list(data_notes)
    if any(method.trains_from_markers for method in selected_methods):
        notes += checks.check_markers(data.markers)

    source_names = [x for study in data.profile_sets for x in _list_source_names(study)]
    sources = tuple(dict.fromkeys([*source_names, *(study.name for study in data.background)]))
    references = []
    for method in selected_methods:
        assert method.train_reference is not None
        try:
            result = method.train_reference(data)
        except NotApplicableError as error:
            if methods:
                raise
            notes.append(Note("method_not_trained", "info", f"Skipped {method.name}. {error}"))
            continue
        notes += result.notes
        reference = Reference(name, method.name, result.tables, result.translation, sources)
        references.append(replace(reference, species=data.species, tree=data.tree))
    return Trained(name, tuple(references), tuple(notes))


def _resolve_methods(names: Iterable[str] | None) -> list[Method[Any]]:
    trainable_names = [method.name for method in list_methods() if method.train_reference]
    names = [names] if isinstance(names, str) else names or trainable_names
    canonical_names = (parse_choice("trainable method", name, trainable_names) for name in names)
    return list(map(get_method, dict.fromkeys(canonical_names)))


def prepare_training_data(
    profiles: Sequence[Profiles],
    background: Sequence[Profiles],
    types: Iterable[str] | None,
    allow_custom_types: bool,
    seed: int,
    settings: Mapping[str, Any],
) -> tuple[TrainingData, list[Note]]:
    """Validate the studies, pool shallow donors, and convert each study to a `Source`."""
    profiles = sorted(map(_drop_flagged_samples, profiles), key=lambda study: study.name)
    checks.check_profile_sets(profiles)
    species = require_common_species(profiles)
    tree = merge_trees(profile_set.tree for profile_set in profiles)
    tree, notes = checks.add_subset_labels(tree, profiles)
    rng = np.random.default_rng(seed)
    sources = []
    for study in profiles:
        pooled_study, pooling_notes = pool_shallow_donors(study, rng)
        sources.append(to_source(pooled_study, tree))
        notes += pooling_notes
    background_sources = [to_source(study, tree) for study in background]
    checks.check_background(background_sources)
    requested_types = None if types is None else outputs.resolve_types(types, sources, tree)
    if requested_types:
        notes += checks.describe_unused_labels(sources, requested_types, tree)
        sources = outputs.merge_subset_labels(requested_types, sources)
    else:
        checks.check_labels(sources, allow_custom_types=allow_custom_types)
    checks.check_sample_counts(sources, requested_types, tree)
    notes += checks.describe_unlinked_studies(sources)
    data = TrainingData(
        sources=sources,
        profile_sets=profiles,
        background=background_sources,
        requested_types=requested_types,
        tree=tree,
        species=species or infer_species(sources[0].genes),
        seed=seed,
        settings=settings,
    )
    return data, notes


def _drop_flagged_samples(profiles: Profiles) -> Profiles:
    flags = profiles.samples.reindex(columns=["flag"])["flag"]
    return select_samples(profiles, flags.isna().to_numpy())


def _list_source_names(profiles: Profiles) -> list[str]:
    """Return the set's name and, for `builtin`, the names of the studies that it compiles."""
    study_names = profiles.samples["source"] if profiles.name in BUILTIN_NAMES else ()
    return [profiles.name, *sorted(set(study_names))]
