import numpy as np

import mixtruth
from mixtruth.warehouse.datasets import load_dataset
from mixtruth.warehouse.loading import load_expression
from tests.purified import make_study_tables


def count_basis_columns(workspace):
    query = "FROM matrix_samples WHERE matrix_id IN (SELECT basis_matrix_id FROM designs)"
    return len(workspace.sql(query))


def test_simulations_store_each_profile_once(tmp_path):
    workspace = mixtruth.Workspace(tmp_path)
    values, samples = make_study_tables(["b", "nk", "monocyte"], replicates=6)
    workspace.add_profiles("sorted", values, samples=samples, unit="tpm")
    simulations = [
        workspace.simulate(f"s{seed}", profiles="sorted", n=8, seed=seed) for seed in range(4)
    ]
    column_counts = [len(simulation.mixture_matrix.basis.samples) for simulation in simulations]
    assert column_counts[0] < count_basis_columns(workspace) <= len(samples)

    for simulation in simulations:
        with workspace.warehouse.read() as connection:
            dataset = load_dataset(connection, simulation.name)
        stored = load_expression(workspace.warehouse, dataset).to_frame()
        np.testing.assert_array_equal(stored, simulation.expression())
        workspace.remove_dataset(simulation.name)
    assert count_basis_columns(workspace) == 0
