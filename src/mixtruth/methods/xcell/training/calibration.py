"""The power law that makes each type's score linear in its abundance."""

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from mixtruth.methods.xcell.estimation import RAW_SCORE_UNIT
from mixtruth.methods.xcell.training.dilution import DilutionSimulator

FRACTIONS = 0.008 * np.arange(1, 33)


def fit_powers(simulator: DilutionSimulator) -> pd.DataFrame:
    """Return types x (a, b, c), averaged over sources. A type without a valid fit is omitted.

    With u the increase of the raw score, fraction = a * u ** b, and c is the slope of u ** b on
    the fraction.
    """
    parameters = {}
    for name in simulator.cell_types:
        source_profiles = [profiles for profiles in simulator.source_profiles if name in profiles]
        for control in simulator.list_controls(name) if source_profiles else ():
            dilution_series = [
                np.outer(profiles[name], FRACTIONS)
                + np.outer(simulator.get_control_profile(control, profiles), 1 - FRACTIONS)
                for profiles in source_profiles
            ]
            scores = simulator.score_mixtures(np.hstack(dilution_series), [name])[name].to_numpy()
            score_series = scores.reshape(len(source_profiles), -1)
            if fits := [fit for series in score_series if (fit := _fit_power(series))]:
                parameters[name] = np.mean(fits, axis=0)
                break
    return pd.DataFrame(list(parameters.values()), list(parameters), ["a", "b", "c"], dtype=float)


def _fit_power(scores: np.ndarray) -> tuple[float, float, float] | None:
    increase = (scores - scores[0]) / RAW_SCORE_UNIT
    if increase.min() < 0 or increase[-1] == 0:
        return None

    def compute_residuals(parameters: np.ndarray) -> np.ndarray:
        return parameters[0] * increase ** parameters[1] - FRACTIONS

    with np.errstate(all="ignore"):
        fit = least_squares(compute_residuals, [1.0, 1.0], method="lm", xtol=1e-12, ftol=1e-12)
    a, b = fit.x
    if not (fit.success and a > 0 and b > 0):
        return None
    return a, b, np.polyfit(FRACTIONS, increase**b, 1)[0]
