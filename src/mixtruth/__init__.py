"""Cell-type deconvolution of bulk expression, and benchmarks of deconvolution methods."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mixtruth.version import __version__ as __version__

if TYPE_CHECKING:
    from mixtruth.admixtures.simulation import Simulation as Simulation
    from mixtruth.admixtures.user_tables import biological_bounds as biological_bounds
    from mixtruth.api.deconvolve import deconvolve as deconvolve
    from mixtruth.api.genes import get_gene_lengths as get_gene_lengths
    from mixtruth.api.report import report as report
    from mixtruth.api.score import score as score
    from mixtruth.api.workspace import Workspace as Workspace
    from mixtruth.core.errors import MixtruthError as MixtruthError
    from mixtruth.core.estimates import Estimate as Estimate
    from mixtruth.io.challenge import write_predictions as write_predictions
    from mixtruth.methods.external.definition import OwnMethod as OwnMethod
    from mixtruth.methods.training import Trained as Trained
    from mixtruth.methods.training import train_references as train_references
    from mixtruth.scoring.comparators import translate_output as translate_output
    from mixtruth.workflows.curate.label import curate_label as curate_label
    from mixtruth.workflows.curate.search import curate_search as curate_search
    from mixtruth.workflows.estimate_tables import tabulate_estimates as tabulate_estimates
    from mixtruth.workflows.studies.results import Study as Study

# Public names are imported on first access, to keep the command line's startup time low.
_MODULES_BY_NAME = {
    "biological_bounds": "admixtures.user_tables",
    "curate_label": "workflows.curate.label",
    "curate_search": "workflows.curate.search",
    "deconvolve": "api.deconvolve",
    "Estimate": "core.estimates",
    "get_gene_lengths": "api.genes",
    "MixtruthError": "core.errors",
    "OwnMethod": "methods.external.definition",
    "report": "api.report",
    "score": "api.score",
    "Simulation": "admixtures.simulation",
    "Study": "workflows.studies.results",
    "tabulate_estimates": "workflows.estimate_tables",
    "train_references": "methods.training",
    "Trained": "methods.training",
    "translate_output": "scoring.comparators",
    "Workspace": "api.workspace",
    "write_predictions": "io.challenge",
}
__all__ = list(_MODULES_BY_NAME)


def __getattr__(name: str) -> Any:
    if name == "models":
        return import_module("mixtruth.models")
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module 'mixtruth' has no attribute {name!r}")
    return getattr(import_module(f"mixtruth.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
