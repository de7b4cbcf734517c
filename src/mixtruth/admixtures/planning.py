"""Building a mixture plan from a design's name, its options and the available profiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from mixtruth.admixtures import challenge, designs, pseudobulk, spike_ins
from mixtruth.admixtures.bounded_types import TypeSelector
from mixtruth.admixtures.bounds import make_equal_bounds
from mixtruth.admixtures.components import Components, assign_replicates, build_pure_components
from mixtruth.admixtures.designs import Design
from mixtruth.core.errors import InputError, build_unknown_name_error, format_examples
from mixtruth.core.names import parse_choice
from mixtruth.core.notes import Note
from mixtruth.profiles.pooling import ProfilePool
from mixtruth.profiles.type_selection import (
    drop_types,
    find_outermost_labels,
    find_undersampled_groups,
    require_mixable,
    split_groups,
)

DEFAULT_MIXTURE_COUNT = 100
MAX_MIXTURE_COUNT = 200_000
MAX_SPIKE_LEVEL = 0.95
MIN_IN_VITRO_TYPE_COUNT = 4
BACKGROUNDS = ("unconstrained", "biological")


@dataclass(frozen=True, eq=False)
class DesignOptions:
    """The keywords of `Workspace.simulate` that define a design. None means not passed."""

    n: int | None = None
    level: str | None = None
    types: Sequence[str] | None = None
    bounds: pd.DataFrame | None = None
    extremal: bool | None = None
    fractions: pd.DataFrame | None = None
    drop: Sequence[str] | None = None
    replicates: str | None = None
    background: str | None = None
    spiked: Sequence[str] | None = None
    spike_levels: Sequence[float] | None = None
    keep_odd_donors: bool | None = None


@dataclass(frozen=True, eq=False)
class MixturePlan:
    design: Design
    components: Components
    bounds: pd.DataFrame | None = None
    notes: tuple[Note, ...] = ()

    def subsets(self) -> dict[str, MixturePlan]:
        """Split the plan into the Challenge's datasets."""
        if "subset" not in self.design.annotations:
            raise InputError(
                "Only the challenge, in-vitro and in-silico designs can be split. Omit --split.",
                code="design_not_splittable",
            )
        names = self.design.annotations["subset"]
        return {x: self._select_mixtures((names == x).to_numpy()) for x in sorted(set(names))}

    def _select_mixtures(self, mask: np.ndarray) -> MixturePlan:
        design = Design(self.design.fractions[mask], self.design.annotations[mask])
        return replace(self, design=design, components=self.components.select_mixtures(mask))


class _Planner:
    """Has one `plan_` method per design. An instance builds one plan."""

    def __init__(self, pool: ProfilePool, options: DesignOptions, rng: np.random.Generator) -> None:
        self.pool, self.tree, self.options, self.rng = pool, pool.tree, options, rng
        sample_labels = pool.samples["cell_type"]
        self.labels = list(sample_labels.unique())
        self.notes: list[Note] = []
        self.selector = TypeSelector(
            labels=self.labels,
            tree=self.tree,
            level=options.level,
            requested_types=options.types,
            spiked_types=options.spiked,
            custom_bounds=options.bounds,
            notes=self.notes,
        )
        if options.level:
            self.selector.excluded_labels |= find_undersampled_groups(sample_labels, self.tree)

    def plan_unconstrained(self) -> MixturePlan:
        types = self.selector.select_types()
        bounds = make_equal_bounds(types)
        if self.options.bounds is not None:
            bounds.update(self.selector.select_custom_bounds(types, self.options.bounds))
        design = designs.design_unconstrained(
            bounds, self._get_mixture_count(), self.rng, extremal=bool(self.options.extremal)
        )
        return self._build_plan(design, "random", bounds)

    def plan_biological(self) -> MixturePlan:
        bounds = self._select_bounds()
        design = designs.design_biological(
            bounds, self._get_mixture_count(), self.rng, extremal=bool(self.options.extremal)
        )
        return self._build_plan(design, "random", bounds)

    def plan_in_vitro(self, dropped_types: Sequence[str] = ()) -> MixturePlan:
        bounds = self._select_bounds()
        if len(bounds) < MIN_IN_VITRO_TYPE_COUNT:
            raise InputError(
                f"The in vitro design requires at least {MIN_IN_VITRO_TYPE_COUNT} cell types, but "
                f"has only {format_examples(bounds.index)}. Use the unconstrained design.",
                code="too_few_cell_types",
            )
        design = challenge.design_in_vitro(bounds, self.rng)
        dropped_types = [name for name in dropped_types if name in bounds.index]
        return self._build_plan(design, "batch", bounds, dropped_types)

    def plan_challenge(self) -> MixturePlan:
        return self.plan_in_vitro(challenge.LOW_RNA_TYPES)

    def plan_in_silico(self) -> MixturePlan:
        bounds = self._select_bounds()
        return self._build_plan(challenge.design_in_silico(bounds, self.rng), "batch", bounds)

    def plan_spike_in(self) -> MixturePlan:
        options = self.options
        types = self.selector.select_types(excluded_types=() if options.types else ("cancer",))
        if options.background not in (None, *BACKGROUNDS):
            raise build_unknown_name_error("background", str(options.background), BACKGROUNDS)
        if options.background == "unconstrained" and options.bounds is not None:
            raise InputError(
                "background='unconstrained' and bounds are mutually exclusive; pass one of them.",
                code="conflicting_options",
            )
        bounds = None
        if options.background == "biological" or options.bounds is not None:
            bounds = self.selector.select_biological_bounds(types, allow_absent_type=True)
            types = list(bounds.index)
        spiked_types = require_mixable(options.spiked or (), self.labels, self.tree) or types
        for name in set(spiked_types).difference(types):
            raise build_unknown_name_error("spiked type", name, types)
        levels = sorted({0.0, *(options.spike_levels or spike_ins.SPIKE_LEVELS)})
        if invalid_levels := [level for level in levels if not 0 <= level <= MAX_SPIKE_LEVEL]:
            raise InputError(
                f"Spike levels must be fractions from 0 to {MAX_SPIKE_LEVEL}, not "
                f"{format_examples(invalid_levels)}; 1% is 0.01.",
                code="invalid_spike_levels",
            )
        condition_count = len(spiked_types) * len(levels) * len(designs.BATCHES)
        design = spike_ins.design_spike_ins(
            types,
            self.rng,
            bounds=bounds,
            spiked_types=spiked_types,
            levels=levels,
            replicate_count=self._get_mixture_count(spike_ins.MIXTURES_PER_BATCH, condition_count),
        )
        return self._build_plan(design, "batch", bounds)

    def plan_table(self) -> MixturePlan:
        table = self.options.fractions
        if table is None:
            raise InputError(
                "The table design requires --fractions, a table of mixtures x cell types.",
                code="missing_fractions",
            )
        _validate_mixture_count(len(table))
        fractions = table.set_axis(require_mixable(table.columns, self.labels, self.tree), axis=1)
        return self._build_plan(Design(fractions, fractions[[]]), "random")

    def plan_pure(self) -> MixturePlan:
        samples = self.pool.samples
        if self.options.level or self.options.types:
            other_labels = self.selector.find_labels_outside(self.selector.select_types())
            samples = samples[~samples["cell_type"].isin(other_labels)]
        return MixturePlan(*build_pure_components(samples))

    def plan_pseudobulk(self) -> MixturePlan:
        samples, options = self.pool.samples, self.options
        donors = pseudobulk.get_donor_names(samples)
        types = self.selector.select_types()
        other_labels = self.selector.find_labels_outside(types)
        if other_labels and (options.level or options.types):
            message = f"Omitted the cells labelled {format_examples(other_labels, 10)}."
            self.notes.append(Note("cell_labels_omitted", "info", message))
        outliers = [] if options.keep_odd_donors else pseudobulk.find_outlier_donors(self.pool)
        if outliers:
            message = (
                f"Omitted {len(outliers)} of {donors.nunique()} donors, each with a profile that "
                f"clusters with another type: {format_examples(outliers, 20)}. --keep-odd-donors "
                "keeps them."
            )
            self.notes.append(Note("outlier_donors_omitted", "warning", message))
        design, components = pseudobulk.design_pseudobulk(
            samples[~donors.isin(outliers)], types, self.tree
        )
        if pseudobulk.has_cell_counts(samples):
            message = "The fractions are each donor's own shares of cells."
            self.notes.append(Note("fractions_from_cell_counts", "info", message))
        else:
            message = "With no n_cells column, the fractions are each donor's own shares of counts."
            self.notes.append(Note("fractions_from_total_counts", "info", message))
        return MixturePlan(design, components, notes=tuple(self.notes))

    def _get_mixture_count(
        self, default: int = DEFAULT_MIXTURE_COUNT, condition_count: int = 1
    ) -> int:
        """Return the number of mixtures for each of `condition_count` conditions."""
        count = default if self.options.n is None else self.options.n
        _validate_mixture_count(count, condition_count)
        return int(count)

    def _select_bounds(self) -> pd.DataFrame:
        return self.selector.select_biological_bounds(self.selector.select_types())

    def _build_plan(
        self,
        design: Design,
        default_replicates: str,
        bounds: pd.DataFrame | None = None,
        dropped_types: Sequence[str] = (),
    ) -> MixturePlan:
        """Drop types, split groups among their subsets, and assign each mixture's samples."""
        fractions, annotations, tree = design.fractions, design.annotations, self.tree
        if self.options.drop is not None:
            groups = require_mixable(self.options.drop, list(fractions.columns), tree)
            dropped_types = [
                name for group in groups for name in find_outermost_labels(group, fractions, tree)
            ]
        if dropped_types:
            fractions = drop_types(fractions, dropped_types)
            examples = format_examples(dropped_types, 10)
            message = f"Dropped {examples} and rescaled each mixture to 1."
            self.notes.append(Note("types_dropped", "info", message))
        if "cancer" not in fractions:
            annotations = annotations.drop(columns="cancer_line", errors="ignore")
        labels = [label for label in self.labels if label not in self.selector.excluded_labels]
        design = Design(split_groups(fractions, labels, self.rng, tree), annotations)
        replicates = self.options.replicates or default_replicates
        components = assign_replicates(design, self.pool.samples, replicates, self.rng)
        return MixturePlan(design, components, bounds, notes=tuple(self.notes))


def _validate_mixture_count(count: float, condition_count: int = 1) -> None:
    total = count * condition_count
    if not 1 <= total <= MAX_MIXTURE_COUNT or count != int(count):
        raise InputError(
            f"A dataset holds 1 to {MAX_MIXTURE_COUNT:,} mixtures, not {total:,}.",
            code="invalid_mixture_count",
        )


_TYPE_OPTIONS = ("level", "types")
_SAMPLING_OPTIONS = (*_TYPE_OPTIONS, "bounds", "drop", "replicates")
DESIGNS: dict[str, tuple[Callable[[_Planner], MixturePlan], tuple[str, ...]]] = {
    "unconstrained": (_Planner.plan_unconstrained, (*_SAMPLING_OPTIONS, "n", "extremal")),
    "biological": (_Planner.plan_biological, (*_SAMPLING_OPTIONS, "n", "extremal")),
    "challenge": (_Planner.plan_challenge, _SAMPLING_OPTIONS),
    "in-vitro": (_Planner.plan_in_vitro, _SAMPLING_OPTIONS),
    "in-silico": (_Planner.plan_in_silico, _SAMPLING_OPTIONS),
    "spike-in": (
        _Planner.plan_spike_in,
        (*_TYPE_OPTIONS, "bounds", "replicates", "n", "background", "spiked", "spike_levels"),
    ),
    "table": (_Planner.plan_table, ("fractions", "drop", "replicates")),
    "pure": (_Planner.plan_pure, _TYPE_OPTIONS),
    "pseudo-bulk": (_Planner.plan_pseudobulk, (*_TYPE_OPTIONS, "keep_odd_donors")),
}
"""The planning method and the accepted options of each design."""


def parse_design_name(text: str) -> str:
    return parse_choice("design", text, DESIGNS)


def make_plan(
    design: str, pool: ProfilePool, options: DesignOptions, rng: np.random.Generator
) -> MixturePlan:
    """Plan the mixtures of `design`. Raise `InputError` for an option that it does not accept."""
    plan_design, accepted_options = DESIGNS[design]
    for option in fields(options):
        if getattr(options, option.name) is not None and option.name not in accepted_options:
            alternatives = [name for name, (_, names) in DESIGNS.items() if option.name in names]
            raise InputError(
                f"The {design} design does not accept --{option.name.replace('_', '-')}. Omit it, "
                f"or use another design: {', '.join(alternatives)}.",
                code="option_not_applicable",
            )
    return plan_design(_Planner(pool, options, rng))
