"""Rebuild the gene sets that tell blood from solid tissue, blood cancers, and mouse data.

    python curation/build_contrasts.py --data ../shared/data

Only purified cells, cell lines and normal tissues are read, no cohort.
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

# Running this file puts its own directory on sys.path, but imports need the checkout root.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from curation.public_data import build_parser, list_profile_paths, require_paths
from curation.tissue_sets import read_tables, read_values
from mixtruth.core.files import write_file_atomically
from mixtruth.methods.contrasts import CONTRASTS_PATH

SET_NAMES = (
    *("corces_gse74246", "hpa_cancer_lines", "monaco_means", "leucegene_gse51984"),
    *("hoek_gse64655", "linsley_gse60424", "gtex_tissues", "hpa_single_cell_types"),
    *("mouse_immgen_yoshida", "mouse_tabula_muris"),
)
PUBLIC_PATHS = [*list_profile_paths(SET_NAMES), "mouse/genes/human_mouse_orthologues.tsv.gz"]
# Histones and these families depend on the library protocol more than on the cells.
TECHNICAL_GENES = r"H[1-4][-ABC]|MT-|RP[LS]\d|HB[ABDG]"
MATURE_TYPES = ("b", "cd4_t", "cd8_t", "nk", "monocyte")
# The level of the baseline genes, as a log of TPM + 1.
BASELINE_LEVEL = 2.3


def build_contrasts(data: Path) -> pd.DataFrame:
    """Return the columns `contrast`, `gene` and `is_upper`."""
    marrow_values, marrow_samples = read_tables(data, "corces_gse74246")
    line_values, line_samples = read_tables(data, "hpa_cancer_lines")
    genes = line_values.index.intersection(marrow_values.index)
    genes = genes[~genes.str.match(TECHNICAL_GENES)]

    def compute_logs(*tables: pd.DataFrame) -> pd.DataFrame:
        values = pd.concat([table.reindex(genes) for table in tables], axis=1)
        return np.log1p(25 * values / np.sqrt(values).mean() ** 2)

    monaco_values, monaco_samples = read_tables(data, "monaco_means")
    is_mature = ~monaco_samples["source_label"].str.contains("progenitor|plasmablast", case=False)
    blood = compute_logs(monaco_values.loc[:, is_mature])
    sorted_sets = ("leucegene_gse51984", "hoek_gse64655", "linsley_gse60424")
    other_blood = compute_logs(*(read_values(data, name) for name in sorted_sets))
    marrow_types = marrow_samples["cell_type"]
    progenitors = compute_logs(marrow_values.loc[:, marrow_types.str.contains("progenitor|stem")])
    mature_marrow = compute_logs(marrow_values.loc[:, marrow_types.isin(MATURE_TYPES)])
    is_haematological = line_samples["cancer_class"] == "haematological"
    blood_lines = compute_logs(line_values.loc[:, is_haematological])
    tissues = compute_logs(read_values(data, "gtex_tissues").drop(columns="spleen"))
    solid = _join(tissues, compute_logs(line_values.loc[:, ~is_haematological]))
    human = _join(blood, solid, compute_logs(read_values(data, "hpa_single_cell_types")))
    mouse_sets = ("mouse_immgen_yoshida", "mouse_tabula_muris")
    mouse = compute_logs(*(read_as_human(data, name) for name in mouse_sets)).dropna()

    instability = _join(human, blood_lines, progenitors).std(axis=1)
    baseline = (instability + (human.mean(axis=1) - BASELINE_LEVEL).abs() / 2).nsmallest(60).index
    # The same study's mature cells exclude genes that are high because of its protocol.
    progenitor_margins = [
        _compute_margins(progenitors, _join(blood, other_blood), 0.3, 0.9),
        _compute_margins(progenitors, solid, 0.3, 0.6),
        _compute_margins(progenitors, mature_marrow, 0.3, 0.8),
    ]
    gene_sets = {
        "solid": (
            _compute_margins(solid, _join(blood, progenitors, blood_lines)).nlargest(60).index,
            _compute_margins(blood, solid).nlargest(60).index,
        ),
        "proliferation": (
            _compute_margins(blood_lines, _join(blood, tissues)).nlargest(40).index,
            baseline,
        ),
        "progenitor": (_join(*progenitor_margins).min(axis=1).nlargest(30).index, baseline),
        "mouse": (
            _compute_margins(mouse, human, 0.25, 0.75).nlargest(80).index,
            _compute_margins(human, mouse, 0.25, 0.75).nlargest(80).index,
        ),
    }
    rows = [
        (name, gene, is_upper)
        for name, (upper, lower) in gene_sets.items()
        for is_upper, gene_set in ((True, upper), (False, lower))
        for gene in sorted(gene_set)
    ]
    return pd.DataFrame(rows, columns=["contrast", "gene", "is_upper"])


def read_as_human(data: Path, name: str) -> pd.DataFrame:
    """Return a mouse set's values under the symbols of one-to-one human orthologues."""
    pairs = pd.read_csv(data / "mouse" / "genes" / "human_mouse_orthologues.tsv.gz", sep="\t")
    pairs = pairs[pairs["reciprocal_best"] == 1]
    pairs = pairs.drop_duplicates("mouse_symbol").drop_duplicates("human_symbol")
    symbols = pairs.set_index("mouse_symbol")["human_symbol"]
    values = read_values(data, name)
    return values[values.index.isin(symbols.index)].rename(symbols)


def _join(*tables: pd.DataFrame | pd.Series) -> pd.DataFrame:
    return pd.concat(tables, axis=1)


def _compute_margins(
    upper: pd.DataFrame,
    lower: pd.DataFrame,
    upper_quantile: float = 0.2,
    lower_quantile: float = 0.9,
) -> pd.Series:
    """Return how far most samples of `upper` exceed most samples of `lower`, per gene."""
    return (
        upper.quantile(upper_quantile, axis=1) - lower.quantile(lower_quantile, axis=1)
    ).dropna()


def main(argv: Sequence[str] | None = None) -> None:
    parser = build_parser(__doc__, PUBLIC_PATHS)
    parser.add_argument("--data", type=Path, required=True, help="the directory of public data")
    parser.add_argument("--out", type=Path, default=CONTRASTS_PATH)
    arguments = parser.parse_args(argv)
    require_paths(arguments.data, PUBLIC_PATHS, extra_files=["SOURCE.json"])
    with write_file_atomically(arguments.out) as temporary_path:
        build_contrasts(arguments.data).to_csv(temporary_path, sep="\t", index=False)


if __name__ == "__main__":
    main()
