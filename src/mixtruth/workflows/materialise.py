"""Store values that are otherwise computed or read from the package, so that SQL can query them."""

from collections.abc import Sequence

from mixtruth.core.errors import InputError
from mixtruth.methods.registry import get_method, get_method_names
from mixtruth.profiles.builtin import load_builtin_profiles
from mixtruth.references.lookup import list_reference_names, load_shipped_reference
from mixtruth.warehouse.database import Warehouse
from mixtruth.warehouse.datasets import load_dataset
from mixtruth.warehouse.loading import load_expression
from mixtruth.warehouse.materialised import save_builtin_profiles, save_simulated_expression
from mixtruth.warehouse.references import save_builtin_genes


def materialise_expression(
    warehouse: Warehouse, names: str | Sequence[str] | None, *, builtin: bool
) -> None:
    """Implement `Workspace.materialise`."""
    names = [names] if isinstance(names, str) else list(names or ())
    if not (names or builtin):
        raise InputError(
            "Nothing to materialise. Pass simulated datasets, or --builtin.",
            code="nothing_to_materialise",
        )
    with warehouse.read() as connection:
        datasets = [load_dataset(connection, name) for name in names]
    for dataset in datasets:
        if dataset.matrix_id is None:  # any other dataset is stored already
            expression = load_expression(warehouse, dataset)
            with warehouse.write() as transaction:
                save_simulated_expression(transaction, dataset.dataset_id, expression)
    if builtin:
        methods = map(get_method, get_method_names())
        references = [
            load_shipped_reference(method, "builtin")
            for method in methods
            if "builtin" in list_reference_names(method)
        ]
        profiles = load_builtin_profiles()
        with warehouse.write() as transaction:
            save_builtin_profiles(transaction, profiles)
            save_builtin_genes(transaction, references)
