"""Load a dataset's expression from its stored values or its recipe."""

from mixtruth.core.expression import Expression
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import Dataset
from mixtruth.warehouse.matrices import load_matrix


def load_expression(warehouse: Warehouse, dataset: Dataset) -> Expression:
    with warehouse.read() as connection:
        if dataset.matrix_id is None:
            from mixtruth.warehouse.simulations import load_mixtures

            return load_mixtures(connection, dataset.dataset_id)
        expression = load_matrix(connection, dataset.matrix_id)
    return expression.drop_incomplete_genes(expression.find_incomplete_genes())
