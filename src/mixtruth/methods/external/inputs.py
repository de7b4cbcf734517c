"""The inputs that an external method can request beside linear expression."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from mixtruth.core.conversion import convert_expression
from mixtruth.core.errors import NotApplicableError
from mixtruth.core.expression import Expression
from mixtruth.core.genes import get_gene_annotation
from mixtruth.core.purified import Profiles


class TrainingProfiles(NamedTuple):
    """The purified profiles that an own method receives as `training_profiles`.

    Attributes
    ----------
    expression
        Genes x profiles, on the genes that all studies have: TPM, or linear array intensities.
    samples
        One row per profile: `cell_type`, `study`, `platform`, `donor` and its name, `sample`.
    """

    expression: pd.DataFrame
    samples: pd.DataFrame


@dataclass(frozen=True, eq=False)
class MethodInputs:
    """Everything that is available to one run."""

    expression: Expression
    """Linear, in TPM for RNA-seq."""
    counts: Expression | None
    cancer_type: str | None
    training_studies: Sequence[Profiles]

    @classmethod
    def from_expression(
        cls, expression: Expression, cancer_type: str | None, training_studies: Sequence[Profiles]
    ) -> MethodInputs:
        is_counts = expression.unit in ("counts", "umi") and expression.scale == "linear"
        linear = convert_expression(expression, "linear")
        return cls(linear, expression if is_counts else None, cancer_type, training_studies)

    def get_ensembl_ids(self) -> pd.Series:
        """Return the Ensembl gene id by symbol, for the genes that have one."""
        genes = self.expression.genes
        ids = get_gene_annotation(self.expression.species).get_ensembl_ids(genes)
        return pd.Series(ids, genes, name="ensembl_id").dropna()

    def join_training_profiles(self) -> TrainingProfiles | None:
        if not self.training_studies:
            return None
        frames, tables = [], []
        for study in self.training_studies:
            linear = convert_expression(replace(study.expression, as_is=False), "linear")
            frames.append(linear.to_frame().dropna())
            table = study.samples.reindex(columns=["cell_type", "donor"])
            tables.append(
                table.assign(study=study.name, platform=linear.platform, sample=table.index)
            )
        samples = pd.concat(tables, ignore_index=True)
        # Sample names can repeat between studies.
        samples.index = pd.Index([f"profile_{row + 1}" for row in samples.index], name="profile")
        values = pd.concat(frames, axis=1, join="inner").set_axis(samples.index, axis=1)
        return TrainingProfiles(values, samples)


def build_missing_input_error(name: str) -> NotApplicableError:
    """Build the error for a method that requires the input `name`, which is unavailable."""
    advice = {
        "counts": "the input is not raw counts. Pass counts, or declare them with --unit counts.",
        "training_profiles": "no profile set is named. Set `profiles` in OwnMethod or --config "
        "(for deconvolve, --reference), such as builtin.",
    }
    return NotApplicableError(f"Requires {name}, but {advice[name]}", code=f"{name}_required")
