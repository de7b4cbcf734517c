"""Training the mixtruth model on studies simulated from purified profiles."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mixtruth.core import cell_types
from mixtruth.core.cell_types import CellTypeTree, merge_trees
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.purified import Profiles
from mixtruth.methods.base import TrainingResult
from mixtruth.methods.mixtruth.networks import serialise_networks
from mixtruth.methods.mixtruth.solid_tissue import REMAINDER
from mixtruth.methods.mixtruth.totals import TotalsModel
from mixtruth.methods.mixtruth.training.atlas_model import build_atlas_tables
from mixtruth.methods.mixtruth.training.backgrounds import add_backgrounds
from mixtruth.methods.mixtruth.training.calibration import Calibrator
from mixtruth.methods.mixtruth.training.compositions import Scenario
from mixtruth.methods.mixtruth.training.gene_selection import fit_panel, select_genes
from mixtruth.methods.mixtruth.training.library import Library, build_library, is_divisible
from mixtruth.methods.mixtruth.training.network import TrainingSampler, train_network
from mixtruth.methods.mixtruth.training.signature import build_signature
from mixtruth.methods.mixtruth.training.simulation import StudySimulator
from mixtruth.methods.mixtruth.uncertainty import build_aggregation_matrix
from mixtruth.profiles.compatibility import require_common_species
from mixtruth.references.reference import Reference
from mixtruth.references.training.checks import MIN_SAMPLES_PER_TYPE, check_markers
from mixtruth.references.training.data import TrainingData
from mixtruth.references.training.outputs import (
    build_fraction_translation,
    map_subsets,
    relabel_missing_types,
    select_related_samples,
    sort_by_tree,
)
from mixtruth.references.training.sources import Source, to_source

# mRNA per cell, relative to a lymphocyte's; a subset inherits its parent's.
MRNA_CONTENT = {
    "monocytic": 2.3,
    "neutrophil": 0.7,
    "plasma": 2.0,
    "cancer": 1.5,
    "epithelial": 1.5,
}
# Simulations from few studies cover less of real samples' variance than the shipped model's do.
DEFAULT_INTERVAL_SCALE = 1.33
DEFAULT_STEP_COUNT = 600
MAX_FITTING_STUDY_COUNT = 2000


@dataclass(frozen=True, eq=False)
class SolidTissueData:
    """What calibrates a model for solid tissue. Its profiles must include the label `cancer`."""

    purified_backgrounds: Sequence[Source]
    bulk_backgrounds: Sequence[Source]
    totals: TotalsModel | None
    """None if no tumours with totals from DNA exist. Solid samples are then not calibrated."""


def train_mixtruth(
    profiles: Sequence[Profiles],
    *,
    name: str,
    seed: int = 0,
    steps: int = DEFAULT_STEP_COUNT,
    networks: int = 1,
    widening: float = DEFAULT_INTERVAL_SCALE,
    counted_as: Mapping[str, str | None] | None = None,
    solid_tissue: SolidTissueData | None = None,
    scenarios: Sequence[Scenario] = (),
    content_by_type: Mapping[str, float] = MRNA_CONTENT,
) -> Reference:
    """Train a model whose outputs are the finest labels of `profiles`.

    Parameters
    ----------
    profiles
        One set per study. Sets with the tissue `tumour` are used mostly in simulated tissues.
    name
        The name of the reference.
    seed
        The seed of all random draws.
    steps
        The number of optimiser steps per network.
    networks
        The number of networks in the ensemble.
    widening
        The width of the intervals, relative to the shipped model's rule.
    counted_as
        Labels that are mixed in but are not outputs, each with the output that its cells count
        towards, or None to exclude them from the total.
    solid_tissue
        If given, the output `cancer` becomes the remainder `other`, and solid samples are
        calibrated.
    scenarios
        The compositions to simulate. Default: those of human samples.
    content_by_type
        The mRNA per cell, relative to a lymphocyte's.

    Returns
    -------
    Reference
        The model, with the species and the tree of `profiles`.
    """
    profiles = sorted(profiles, key=lambda study: study.name)
    species = require_common_species(profiles)
    tree = merge_trees(profile_set.tree for profile_set in profiles)
    tissue_set_names = [study.name for study in profiles if study.expression.tissue == "tumour"]
    sources = [to_source(study, tree) for study in profiles]
    result = _train_model(
        build_library(sources, tissue_set_names, tree, species),
        counted_as or {},
        seed=seed,
        step_count=steps,
        network_count=networks,
        interval_scale=widening,
        solid_tissue=solid_tissue,
        scenarios=scenarios,
        content_by_type=content_by_type,
    )
    set_names = tuple(study.name for study in profiles)
    return Reference(
        name, "mixtruth", result.tables, result.translation, set_names, species=species, tree=tree
    )


def train_from_data(data: TrainingData) -> TrainingResult:
    """Train the regression on `data.signature_types` and, on bulk replicates, also a network."""
    types = data.signature_types
    content = np.array([_get_mrna_content(name, data.tree, MRNA_CONTENT) for name in types])
    check_markers(data.markers)
    tables = build_atlas_tables(data, content)
    if _has_bulk_replicates(data):
        network_tables = _train_default_model(data).tables
        if set(network_tables["counted"].columns) == set(types):
            tables |= network_tables
    return TrainingResult(tables, data.build_fraction_translation())


def _has_bulk_replicates(data: TrainingData) -> bool:
    """Return whether the profiles show the variation among bulk samples that a network learns."""
    labels = pd.Series(np.concatenate([source.labels for source in data.sources]))
    has_bulk = any(source.assay != "single_cell" for source in data.sources)
    return has_bulk and labels.value_counts().median() >= MIN_SAMPLES_PER_TYPE


def _train_default_model(data: TrainingData) -> TrainingResult:
    types = data.signature_types
    sources = relabel_missing_types(types, select_related_samples(types, data.sources))
    sources = _merge_divided_types(types, sources, data.tree)
    # Seeded results depend on the sample order, which is lexicographic by sample index.
    sources = [x.subset(np.arange(len(x.labels)).astype(str).argsort()) for x in sources]
    library = build_library(sources, (), data.tree, data.species)
    return _train_model(library, map_subsets(types, sources, data.tree), seed=data.seed)


def _merge_divided_types(
    types: Sequence[str], sources: Sequence[Source], tree: CellTypeTree
) -> list[Source]:
    """Relabel subsets that cover one of `types` as that type: an output must be a component."""
    labels = sorted({label for source in sources for label in source.types})
    parents = map_subsets(types, sources, tree)
    merged = {
        x: parent for x, parent in parents.items() if parent and is_divisible(parent, labels, tree)
    }
    return [
        replace(x, labels=np.array([merged.get(y, y) for y in x.labels], object)) for x in sources
    ]


def _train_model(
    library: Library,
    counted_as: Mapping[str, str | None],
    *,
    seed: int,
    step_count: int = DEFAULT_STEP_COUNT,
    network_count: int = 1,
    interval_scale: float = DEFAULT_INTERVAL_SCALE,
    solid_tissue: SolidTissueData | None = None,
    scenarios: Sequence[Scenario] = (),
    content_by_type: Mapping[str, float] = MRNA_CONTENT,
) -> TrainingResult:
    if solid_tissue:
        library = add_backgrounds(
            library, solid_tissue.purified_backgrounds, solid_tissue.bulk_backgrounds
        )
    tree = library.tree
    output_map = _build_output_map(library.components, counted_as, tree)
    outputs = output_map.columns
    translation = build_fraction_translation(list(outputs), tree)
    aggregation = pd.DataFrame(
        build_aggregation_matrix(outputs, translation), outputs, list(translation)
    )

    gene_indices, markers = select_genes(library, list(outputs))
    mrna_content = np.array(
        [_get_mrna_content(label, tree, content_by_type) for label in library.components]
    )
    simulator = StudySimulator(
        library.select_genes(gene_indices),
        output_map,
        mrna_content,
        np.random.default_rng(seed),
        scenarios,
    )
    panel_study_count = min(2 * step_count, MAX_FITTING_STUDY_COUNT)
    mixtures = np.concatenate([simulator.simulate_study(4)[0] for _ in range(panel_study_count)])
    panel = fit_panel(library.genes[gene_indices], mixtures, solid_tissue is not None)
    sampler = TrainingSampler(simulator, panel)
    loss_weights = np.array([_get_loss_weight(node, outputs) for node in translation], np.float32)
    ensemble = [
        train_network(sampler, aggregation.to_numpy(), loss_weights, step_count, index)
        for index in range(network_count)
    ]

    signature = build_signature(simulator.library, output_map, mrna_content)
    error_study_count = min(step_count // 2, MAX_FITTING_STUDY_COUNT)
    calibrator = Calibrator(sampler, ensemble, signature, aggregation, markers)
    tables = {
        **panel.to_tables(),
        **serialise_networks(ensemble),
        **signature.to_tables(),
        "markers": markers,
        "errors": calibrator.fit_errors(error_study_count, interval_scale),
    }
    result = TrainingResult(tables, translation)
    if solid_tissue and solid_tissue.totals:
        return _calibrate_solid_tissue(result, calibrator, solid_tissue.totals, error_study_count)
    return _rename_remainder(result) if solid_tissue else result


def _calibrate_solid_tissue(
    result: TrainingResult, calibrator: Calibrator, totals: TotalsModel, study_count: int
) -> TrainingResult:
    """Add the tables for solid samples, and rename the output `cancer` to the remainder."""
    half_width, blank_study_count = totals.half_widths[0], max(study_count // 8, 1)
    tables = result.tables | {
        "solid_errors": calibrator.fit_solid_errors(study_count, half_width),
        "detection_limits": calibrator.fit_detection_limits(blank_study_count, half_width),
    }
    renamed = _rename_remainder(TrainingResult(tables, result.translation))
    return TrainingResult(renamed.tables | totals.to_tables(), renamed.translation)


def _rename_remainder(result: TrainingResult) -> TrainingResult:
    names = {"cancer": REMAINDER}
    tables = {name: x.rename(index=names, columns=names) for name, x in result.tables.items()}
    tables["markers"] = tables["markers"].replace(names)
    translation = {
        names.get(node, node): tuple(names.get(output, output) for output in outputs)
        for node, outputs in result.translation.items()
    }
    return TrainingResult(tables, translation)


def _build_output_map(
    components: Sequence[str], counted_as: Mapping[str, str | None], tree: CellTypeTree
) -> pd.DataFrame:
    """Return components x outputs: 1 where a component's cells count towards the output."""
    outputs = sort_by_tree(set(components) - set(counted_as), tree)
    if len(outputs) < 2:
        raise InputError(
            f"Training requires at least two cell types, but has only {format_examples(outputs)}. "
            "Add profiles of another cell type.",
            code="too_few_cell_types",
        )
    rows = [[counted_as.get(name, name) == output for output in outputs] for name in components]
    return pd.DataFrame(rows, list(components), pd.Index(outputs, name="cell_type"), np.float32)


def _get_mrna_content(cell_type: str, tree: CellTypeTree, contents: Mapping[str, float]) -> float:
    lineage = (cell_type, *tree.get_ancestors(cell_type))
    return next((contents[name] for name in lineage if name in contents), 1.0)


def _get_loss_weight(node: str, outputs: pd.Index) -> float:
    """Weight lineages above subsets, which are less separable and must not degrade their fit."""
    if node in (*cell_types.COARSE, "monocyte", "cancer"):
        return 1.0
    return 0.5 if node in outputs else 0.0
