"""Write the seeded tables that compute_expected.R analyses. Run both in this directory."""

import numpy as np
import pandas as pd


def generate_subjects(rng, name, count, time_step):
    """A skewed fraction that depends on age and site, with tied and censored survival times."""
    age, site = rng.normal(60, 10, count).round(), rng.choice(list("abc"), count)
    fraction = np.exp(rng.normal(0.03 * (age - 60) + 0.5 * (site == "b") - 3, 0.8))
    event_times = rng.exponential(30 / np.exp(0.02 * (age - 60) - 4 * fraction))
    censoring_times = rng.uniform(5, 90, count)
    return pd.DataFrame(
        {
            "table": name,
            "fraction": fraction.round(6),
            "age": age,
            "site": site,
            "time": (np.ceil(np.minimum(event_times, censoring_times) / time_step) * time_step),
            "event": (event_times <= censoring_times).astype(int),
        }
    )


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    designs = [("small", 25, 0.001), ("tied", 60, 6), ("large", 150, 1)]
    subjects = pd.concat([generate_subjects(rng, *design) for design in designs])
    subjects.round(6).to_csv("subjects.tsv", sep="\t", index=False)
    effects = [
        pd.DataFrame(
            {
                "table": name,
                "effect": rng.normal(scale, spread * scale, count),
                "standard_error": rng.uniform(0.3, 0.8, count) * scale,
            }
        )
        for name, count, spread, scale in [
            ("homogeneous", 4, 0.1, 1),
            ("heterogeneous", 6, 2, 1),
            ("pair_of_fractions", 2, 3, 0.01),
        ]
    ]
    pd.concat(effects).round(8).to_csv("effects.tsv", sep="\t", index=False)
