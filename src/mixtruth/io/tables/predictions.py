"""Reading external estimates: long, wide, or the Challenge's predictions.csv."""

import pandas as pd

from mixtruth.core.cell_types import DEFAULT_TREE, CellTypeTree
from mixtruth.core.names import normalise_name
from mixtruth.core.totals import sum_disjoint_outputs
from mixtruth.io.sources import describe_source, get_stem, to_path
from mixtruth.io.tables.fractions import PREDICTED_COLUMNS, parse_entries, to_wide
from mixtruth.io.tables.reader import TableSource, read_table

_SCORE_TOOLS = {
    *("timer", "timer2", "xcell", "xcell2", "mcpcounter", "mmcpcounter", "estimate"),
    *("cibersortabs", "cibersortxabs", "consensustme", "ips"),
}


def read_predictions(
    source: TableSource, *, tree: CellTypeTree = DEFAULT_TREE
) -> dict[tuple[str, str], pd.DataFrame]:
    """Return samples x cell types by (method, dataset), without rescaling the values.

    Outputs that are known to be disjoint, such as LM22's, are summed to their totals.
    If the table has no such columns, the method is the file's stem and the dataset is "".
    """
    source_name = describe_source(source, "The table of predictions")
    entries, _ = parse_entries(read_table(source), source_name, PREDICTED_COLUMNS, tree)
    is_frame = isinstance(source, pd.DataFrame)
    default_method = "predictions" if is_frame else get_stem(to_path(source))
    return {
        (method or default_method, dataset): _to_cell_types(group, source_name, tree)
        for (method, dataset), group in entries.groupby(["method", "dataset"], sort=False)
    }


def is_score_method(method: str) -> bool:
    """Return whether `method` is the name of a tool whose values are scores, even below 1."""
    return normalise_name(method) in _SCORE_TOOLS


def _to_cell_types(entries: pd.DataFrame, source_name: str, tree: CellTypeTree) -> pd.DataFrame:
    # Layouts are recognised by the tool's own labels, which ids would hide.
    plain_labels = [label for label in entries.label.unique() if tree.find_cell_type(label)]
    names = entries.label.where(entries.label.isin(plain_labels), entries.cell_type)
    native = to_wide(entries.assign(cell_type=names), source_name)
    # Spellings of one label in a long table leave complementary gaps, and are merged by id.
    has_gaps = native.dropna(how="all").dropna(axis="columns", how="all").isna().any(axis=None)
    has_spellings = has_gaps and names.nunique() > entries.cell_type.nunique()
    if not has_spellings and (summed := sum_disjoint_outputs(native, tree)) is not native:
        return summed
    return sum_disjoint_outputs(to_wide(entries, source_name), tree)
