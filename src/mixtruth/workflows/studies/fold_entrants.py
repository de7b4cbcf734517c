"""The entrants of a cross-validation. Each is trained inside its run on a fold.

So a stored run also saves the training, a cluster trains in parallel, and an algorithm that cannot
be trained on a fold is skipped only there.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from mixtruth.core.digests import compute_digest
from mixtruth.core.estimates import Estimate
from mixtruth.core.expression import Expression
from mixtruth.core.notes import Note
from mixtruth.core.purified import Profiles
from mixtruth.methods.external.definition import OwnMethod
from mixtruth.methods.external.runner import OWN_REFERENCE
from mixtruth.methods.registry import get_method, list_methods
from mixtruth.methods.runner import run_method
from mixtruth.methods.training import prepare_training_data, train_from_data
from mixtruth.methods.xcell.training.rules import DEFAULT_VARIANT
from mixtruth.references.training.data import TrainingData
from mixtruth.warehouse.database import Warehouse
from mixtruth.workflows.runs.entrants import (
    Entrant,
    MethodVariant,
    parse_method_spec,
    resolve_entrants,
)
from mixtruth.workflows.runs.external_methods import bind_training_studies, compute_studies_digest
from mixtruth.workflows.studies.folds import Fold

FOLD_REFERENCE = "cross-validation"


@dataclass(frozen=True)
class _FoldInput:
    """What a fold trains on. Equality is by `fingerprint`, so it holds on a cluster's workers."""

    fingerprint: str
    studies: list[Profiles] = field(compare=False)
    background: list[Profiles] = field(compare=False)
    types: list[str] = field(compare=False)


def resolve_fold_entrants(
    warehouse: Warehouse, methods: Iterable[Any] | None, accept_licence: bool
) -> list[Entrant]:
    """Resolve `methods`. A trainable algorithm without a reference becomes an unbound entrant."""
    if isinstance(methods, Mapping):
        return resolve_entrants(warehouse, methods)
    if isinstance(methods, str | OwnMethod) or callable(methods):
        methods = [methods]
    specs = methods or [method.name for method in list_methods() if method.train_reference]
    resolved: list[Any] = []
    for spec in dict.fromkeys(specs):
        for parsed in parse_method_spec(spec, Path.cwd()):
            if isinstance(parsed, MethodVariant) and not parsed.reference:
                name = parsed.method.name
                if parsed.method.train_reference:
                    estimator = partial(_train_and_estimate, method_name=name)
                    parsed = Entrant(name, name, FOLD_REFERENCE, estimator, FOLD_REFERENCE)
            resolved.append(parsed)
    return resolve_entrants(warehouse, resolved, accept_licence=accept_licence)


def bind_fold(entrants: Iterable[Entrant], fold: Fold) -> list[Entrant]:
    """Give each entrant the training studies of `fold`. One with a fixed reference is unchanged."""
    studies = [part.profiles for part in fold.training]
    background = [part.profiles for part in fold.background]
    sources = tuple(
        source for part in (*fold.training, *fold.background) for source in part.sources
    )
    studies_digest = compute_studies_digest(studies)
    fingerprint = compute_digest(studies_digest, compute_studies_digest(background), fold.types)
    fold_input = _FoldInput(fingerprint, studies, background, fold.types)
    is_mrna = fold.dataset.truth is not None and fold.dataset.truth.kind == "mrna"

    def bind_entrant(entrant: Entrant) -> Entrant:
        if entrant.reference == OWN_REFERENCE:
            fields = bind_training_studies(entrant.estimator, entrant.fingerprint, studies)
            return replace(entrant, **fields, sources=sources)
        if entrant.reference != FOLD_REFERENCE:
            return entrant
        options = dict(get_method(entrant.method).mrna_options) if is_mrna else {}
        return replace(
            entrant,
            estimator=partial(entrant.estimator, fold_input=fold_input, options=options),  # type: ignore[call-arg]
            fingerprint=fingerprint,
            options=options,
            requested_options={},
            sources=sources,
        )

    return list(map(bind_entrant, entrants))


@lru_cache(maxsize=1)
def _prepare_fold(fold_input: _FoldInput, seed: int) -> tuple[TrainingData, list[Note]]:
    """Prepare a fold once for all its algorithms; that takes longer than training most of them."""
    settings = {"xcell_variant": DEFAULT_VARIANT}
    return prepare_training_data(
        fold_input.studies, fold_input.background, fold_input.types, False, seed, settings
    )


def _train_and_estimate(
    expression: Expression,
    dataset_name: str,
    seed: int,
    *,
    method_name: str,
    fold_input: _FoldInput,
    options: Mapping[str, Any],
) -> tuple[Estimate, None]:
    data, notes = _prepare_fold(fold_input, seed)
    trained = train_from_data(FOLD_REFERENCE, data, [method_name], notes)
    estimate = run_method(method_name, expression, trained[method_name], options=options, seed=seed)
    return replace(estimate, notes=(*trained.notes, *estimate.notes)), None
