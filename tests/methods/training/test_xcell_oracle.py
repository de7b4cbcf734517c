"""xCell's training against the authors' own functions, run on a synthetic reference."""

import gzip

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.cell_types import DEFAULT_TREE
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.methods.xcell.training.calibration import fit_powers
from mixtruth.methods.xcell.training.candidates import find_candidates
from mixtruth.methods.xcell.training.dilution import DilutionSimulator
from mixtruth.methods.xcell.training.pipeline import train_xcell
from mixtruth.methods.xcell.training.rules import TrainingRules
from mixtruth.methods.xcell.training.selection import select_signatures
from mixtruth.methods.xcell.training.spillover import measure_responses
from mixtruth.references.training.sources import Source, to_source

CONTROL = "multipotent_progenitor"
RULES = TrainingRules("script", hold_out=False, controls=(CONTROL,))


@pytest.fixture(scope="module")
def oracle(shared):
    return shared / "oracles" / "xcell_training"


@pytest.fixture(scope="module")
def sources(oracle) -> list[Source]:
    values = pd.read_parquet(oracle / "input.parquet").set_index("gene")
    samples = pd.read_csv(oracle / "samples.tsv", sep="\t", index_col="sample")
    return [
        to_source(
            Profiles(
                name.upper(),
                Expression.from_frame(values[rows.index], "rnaseq", "tpm", as_is=True),
                rows,
            )
        )
        for name, rows in samples.groupby("source")
    ]


@pytest.fixture(scope="module")
def candidates(sources):
    return [c for source in sources for c in find_candidates(source, source.types, RULES)]


@pytest.fixture(scope="module")
def types(sources):
    return [name for name in sources[0].types if name != CONTROL]


def read_gene_sets(lines):
    gene_sets = {}
    for line in lines:
        name, _, *genes = line.rstrip("\n").split("\t")
        label, suffix = name.split("%", 1)
        gene_sets[f"{DEFAULT_TREE.require_cell_type(label)}%{suffix}"] = set(genes)
    return gene_sets


def read_table(path, types):
    table = pd.read_csv(path, sep="\t", index_col=0)
    table = table.rename(index=DEFAULT_TREE.require_cell_type).loc[types]
    return (
        table.rename(columns=DEFAULT_TREE.require_cell_type)[types] if table.shape[1] > 3 else table
    )


def test_candidates_match_oracle(oracle, sources, candidates):
    actual = {
        f"{x.cell_type}%{x.source_name}%{x.parameter_code}": set(sources[0].genes[x.gene_indices])
        for x in candidates
    }
    with gzip.open(oracle / "candidates.gmt.gz", "rt") as lines:
        assert actual == read_gene_sets(lines)


def test_selected_signatures_match_oracle(oracle, sources, candidates):
    selected = select_signatures(sources, candidates).groupby("signature")["gene"].agg(set)
    assert selected.to_dict() == read_gene_sets((oracle / "selected.gmt").read_text().splitlines())


def test_power_fits_and_responses_match_oracle(oracle, sources, candidates, types):
    simulator = DilutionSimulator(
        "rnaseq", sources, types, select_signatures(sources, candidates), RULES
    )
    powers = fit_powers(simulator)
    np.testing.assert_allclose(powers, read_table(oracle / "calibration.tsv", types), rtol=1e-4)
    responses = measure_responses(simulator, powers)
    np.testing.assert_allclose(responses, read_table(oracle / "M.tsv", types), atol=1e-5, rtol=0)


def test_pipeline_parameters_match_oracle(oracle, sources, types):
    tables, _ = train_xcell(sources, types, rules=RULES)
    expected = read_table(oracle / "fv.tsv", types)[["V2", "V3"]]
    np.testing.assert_allclose(tables["calibration_rnaseq"], expected, rtol=1e-4)
    spillover = read_table(oracle / "K.tsv", types)
    np.testing.assert_allclose(tables["spillover_rnaseq"], spillover, atol=1e-5, rtol=0)
