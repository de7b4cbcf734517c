"""The effect of each type's abundance on the scores of other types."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from mixtruth.core.cell_types import CellTypeTree
from mixtruth.methods.xcell.estimation import RAW_SCORE_UNIT
from mixtruth.methods.xcell.training.dilution import DilutionSimulator
from mixtruth.methods.xcell.training.rules import are_contrast_types

SPIKE_FRACTION = 0.25
MAX_SPILLOVER = 0.5


def measure_responses(simulator: DilutionSimulator, powers: pd.DataFrame) -> pd.DataFrame:
    """Return score x spiked type: the calibrated score of 25% of that type in control cells.

    A column is NaN if the platform lacks its type.
    """
    by_control = {x: _measure_in_control(simulator, x, powers) for x in simulator.controls}
    responses = by_control[simulator.controls[0]]
    for control in simulator.controls[1:]:
        names = [x for x in simulator.cell_types if simulator.list_controls(x)[:1] == [control]]
        responses.loc[names] = by_control[control].loc[names]
        responses[names] = by_control[control][names]
    return responses


def _measure_in_control(
    simulator: DilutionSimulator, control: str, powers: pd.DataFrame
) -> pd.DataFrame:
    tables, types = [], simulator.cell_types
    for profiles in simulator.source_profiles:
        control_profile = simulator.get_control_profile(control, profiles)
        mixtures = [
            SPIKE_FRACTION * profile + (1 - SPIKE_FRACTION) * control_profile
            for profile in profiles.values()
        ]
        scores = simulator.score_mixtures(np.column_stack([*mixtures, control_profile]))[types]
        mixture_scores = scores.iloc[:-1].set_axis(list(profiles))
        # The median is the score of an absent type only if most mixtures lack that type.
        is_mostly_absent = [
            np.mean([are_contrast_types(name, x, simulator.tree) for x in profiles]) > 0.5
            for name in types
        ]
        baseline = mixture_scores.median().where(is_mostly_absent, scores.iloc[-1])
        increase = (mixture_scores - baseline).clip(lower=0)
        tables.append((increase / RAW_SCORE_UNIT) ** powers["b"] / powers["c"])
    return pd.concat(tables).groupby(level=0).mean().T.reindex(types, columns=types)


def build_spillover_matrix(responses: pd.DataFrame, tree: CellTypeTree) -> pd.DataFrame:
    """Divide each row of `responses` by its diagonal, and zero the entries that `tree` explains."""
    diagonal = np.diag(responses)
    divisors = np.where(diagonal > 0, diagonal, np.nan)[:, None]
    relative = np.nan_to_num(responses.to_numpy() / divisors)
    types = list(responses.index)
    roots = {name: _find_root_type(name, types, tree) for name in types}

    def is_compensated(scored_type: str, spiked_type: str) -> bool:
        """Every type is compensated for other roots, and a subset also for its siblings."""
        return are_contrast_types(scored_type, spiked_type, tree) and (
            roots[spiked_type] in (spiked_type, roots[scored_type])
        )

    mask = [[is_compensated(scored, spiked) for spiked in types] for scored in types]
    spillover = np.minimum(relative, MAX_SPILLOVER) * mask
    np.fill_diagonal(spillover, 1)
    return pd.DataFrame(spillover, responses.index, responses.columns)


def _find_root_type(cell_type: str, types: Sequence[str], tree: CellTypeTree) -> str:
    """Return the broadest of `types` that contains `cell_type`."""
    return next(name for name in (*tree.get_ancestors(cell_type)[::-1], cell_type) if name in types)


def build_calibration_table(powers: pd.DataFrame, responses: pd.DataFrame) -> pd.DataFrame:
    """Return `power` and `scale`, such that a mixture with 25% of a type scores 0.25."""
    diagonal = pd.Series(np.diag(responses), responses.index)
    scale = 2 * diagonal.where(diagonal > 0, SPIKE_FRACTION) * powers["c"]
    return pd.DataFrame({"power": powers["b"], "scale": scale})
