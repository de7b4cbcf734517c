"""Translation of an external tool's output columns to cell types that can be scored."""

from collections.abc import Mapping, Sequence

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.translation import translate


def translate_output(
    output: pd.DataFrame,
    sums: Mapping[str, Sequence[str]],
    *,
    within: Mapping[str, Sequence[str]] | None = None,
) -> pd.DataFrame:
    """Sum the output columns of an external tool into cell types.

    Parameters
    ----------
    output
        The tool's estimates, samples x columns.
    sums
        For each cell type, the columns of `output` to sum. Missing columns are ignored.
    within
        For a parent column, the columns that are fractions of it instead of the sample.
        For example, CIBERSORTx reports LM22's types as fractions of `CD45`.

    Returns
    -------
    pandas.DataFrame
        Samples x cell types. A type with none of its columns in `output` is omitted, never 0.

    Raises
    ------
    MixtruthError
        If `within` names a column that is not in `output`.
    """
    fractions = output.copy()
    for parent, children in (within or {}).items():
        if missing_columns := [name for name in (parent, *children) if name not in output]:
            raise InputError(
                f"`within` names {format_examples(missing_columns)}, but the columns of `output` "
                f"are {format_examples(output, 30)}. Correct the names in `within`.",
                code="missing_column",
            )
        fractions[list(children)] = fractions[list(children)].mul(fractions[parent], axis=0)
    translation = {
        DEFAULT_TREE.find_cell_type(name) or name: present_columns
        for name, columns in sums.items()
        if (present_columns := tuple(column for column in columns if column in output))
    }
    return translate(fractions, translation)
