"""Design mixtures of purified profiles, and store them as a dataset with known truth."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.admixtures.components import MrnaContent
from mixtruth.admixtures.planning import DesignOptions, MixturePlan, make_plan, parse_design_name
from mixtruth.admixtures.simulation import Simulation, build_simulation
from mixtruth.admixtures.user_tables import (
    biological_bounds,
    read_fractions,
    read_mrna_content,
    to_list,
)
from mixtruth.core.errors import InputError
from mixtruth.core.species import BUILTIN_NAMES
from mixtruth.methods.mrna_content import DEFAULT_CONTENT, MEASURED_CONTENT
from mixtruth.profiles.conditions import Where, select_profiles
from mixtruth.profiles.pooling import ProfilePool, pool_profiles
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.names import validate_name
from mixtruth.warehouse.profile_sets import BUILTIN, load_profiles_with_id, save_profiles
from mixtruth.warehouse.simulations import save_simulation
from mixtruth.workflows.provenance import list_stored_studies

MAX_DEPTH = 10**12
# Arguments that have their own column in the warehouse, or do not affect the mixtures.
_UNRECORDED_ARGUMENTS = ("warehouse", "name", "design", "seed", "replace")


def simulate_dataset(
    warehouse: Warehouse,
    name: str,
    *,
    design: str | None = None,
    profiles: str | Sequence[str] | None = None,
    n: int | None = None,
    seed: int = 0,
    level: str | None = None,
    types: Sequence[str] | None = None,
    where: Where | None = None,
    bounds: Any = None,
    proportions: Any = None,
    extremal: bool = False,
    fractions: Any = None,
    drop: Sequence[str] | None = None,
    background: str | None = None,
    spiked: Sequence[str] | None = None,
    spike_levels: Sequence[float] | None = None,
    keep_odd_donors: bool = False,
    replicates: str | None = None,
    unit: str | None = None,
    noise: float = 0.0,
    depth: float | None = None,
    mrna_content: Any = None,
    split: bool = False,
    replace: bool = False,
) -> Simulation:
    """Implement `Workspace.simulate`."""
    arguments = dict(locals())
    validate_name(name)
    design = parse_design_name(design or ("unconstrained" if fractions is None else "table"))
    _check_numeric_options(seed, noise, depth)
    set_names = list(dict.fromkeys(to_list(profiles))) or [BUILTIN]
    if set_names == [BUILTIN] and design not in ("table", "pure") and types is None:
        level = level or "fine"
    has_custom_bounds = to_list(bounds) or to_list(proportions)
    options = DesignOptions(
        n=n,
        level=level,
        types=to_list(types) or None,
        bounds=biological_bounds(proportions, merge=bounds) if has_custom_bounds else None,
        extremal=extremal or None,
        fractions=None if fractions is None else read_fractions(fractions),
        drop=None if drop is None else to_list(drop),
        replicates=replicates,
        background=background,
        spiked=to_list(spiked) or None,
        spike_levels=to_list(spike_levels) or None,
        keep_odd_donors=keep_odd_donors or None,
    )
    content = _resolve_mrna_content(mrna_content)

    loaded_sets = {set_name: load_profiles_with_id(warehouse, set_name) for set_name in set_names}
    profile_sets, selection_notes = select_profiles([x for x, _ in loaded_sets.values()], where)
    pool = pool_profiles(profile_sets, unit=unit, as_reads=depth is not None)
    pool = dataclasses.replace(pool, expression=pool.expression.add_notes(*selection_notes))
    rng = np.random.default_rng(seed)
    plan = make_plan(design, pool, options, rng)

    def mix_plan(dataset_name: str, mixture_plan: MixturePlan) -> Simulation:
        return build_simulation(
            dataset_name,
            mixture_plan,
            pool,
            seed=int(rng.integers(2**63)),
            noise=noise,
            depth=None if depth is None else int(depth),
            mrna_content=content,
        )

    simulation = mix_plan(name, plan)
    parts = [simulation]
    if split:
        parts = [mix_plan(f"{name}-{key}", subset) for key, subset in plan.subsets().items()]
    parameters = _serialise_arguments(
        arguments | {"profiles": set_names, "level": level, "mrna_content": content}
    )
    sources_by_part = [_list_sources(warehouse, part, pool) for part in parts]
    with warehouse.write() as transaction:
        set_ids = {
            set_name: set_id or save_profiles(transaction, profile_set)
            for set_name, (profile_set, set_id) in loaded_sets.items()
        }
        for part, sources in zip(parts, sources_by_part, strict=True):
            save_simulation(
                transaction,
                part,
                design=design,
                seed=seed,
                parameters=parameters,
                profile_set_ids=set_ids,
                sources=sources,
                replace=replace,
            )
    return dataclasses.replace(simulation, subsets=tuple(parts)) if split else simulation


def _check_numeric_options(seed: int, noise: float, depth: float | None) -> None:
    if not 0 <= seed < 2**63:
        raise InputError(
            f"--seed must be an integer from 0 to 2^63 - 1, not {seed}.", code="invalid_seed"
        )
    if not 0 <= noise < 1:
        raise InputError(
            f"--noise must be at least 0 and below 1, not {noise:g}; 20% is 0.2.",
            code="invalid_noise",
        )
    if depth is not None and not (1 <= depth <= MAX_DEPTH and depth == int(depth)):
        raise InputError(
            f"--depth must be an integer from 1 to 1e12 reads, not {depth:g}.", code="invalid_depth"
        )


def _list_sources(warehouse: Warehouse, simulation: Simulation, pool: ProfilePool) -> list[str]:
    """Return the profile sets that `simulation` uses, and the studies that they came from."""
    samples = pool.samples.loc[simulation.components.members["row"]]
    set_names = samples["profile_set"]
    builtin_studies = samples.loc[set_names.isin(BUILTIN_NAMES)].get("source", ())
    return sorted({*set_names, *builtin_studies, *list_stored_studies(warehouse, set_names)})


def _resolve_mrna_content(source: Any) -> MrnaContent | None:
    keyword = source.casefold() if isinstance(source, str) else None
    if keyword == "typical":
        return MEASURED_CONTENT | {"other": DEFAULT_CONTENT}
    if keyword == "observed":
        return "observed"
    return None if source is None else read_mrna_content(source)


def _serialise_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that are set, for storage as JSON."""
    return {
        key: _serialise_value(value)
        for key, value in arguments.items()
        if key not in _UNRECORDED_ARGUMENTS and value is not None and value is not False
    }


def _serialise_value(value: Any) -> Any:
    """Replace a table by a placeholder, because its values are stored as bounds and truth."""
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return [_serialise_value(item) for item in value]
    if isinstance(value, os.PathLike):
        return Path(value).name
    return "table" if isinstance(value, pd.DataFrame) else value
