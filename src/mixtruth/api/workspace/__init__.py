"""`mixtruth.Workspace`: one method per command, and one module per group of commands.

Each method imports its workflow, because importing all of them adds a second to every command.
For the same reason result types are imported only for type checking; the modules stringify their
annotations so that `inspect.signature` does not evaluate those names.
"""

from mixtruth.api.workspace.analyses import AnalysisCommands
from mixtruth.api.workspace.cross_validation import CrossValidationCommands
from mixtruth.api.workspace.curation import CurationCommands
from mixtruth.api.workspace.datasets import DatasetCommands
from mixtruth.api.workspace.findings import FindingCommands
from mixtruth.api.workspace.getters import GetterCommands
from mixtruth.api.workspace.profile_sets import ProfileSetCommands
from mixtruth.api.workspace.references import ReferenceCommands
from mixtruth.api.workspace.storage import StorageCommands
from mixtruth.api.workspace.studies import StudyCommands


class Workspace(
    AnalysisCommands,
    CrossValidationCommands,
    CurationCommands,
    DatasetCommands,
    FindingCommands,
    GetterCommands,
    ProfileSetCommands,
    ReferenceCommands,
    StudyCommands,
    StorageCommands,
):
    """A directory with the DuckDB warehouse and the MLflow store. It is also a path-like object.

    Nothing is created until the first write. No connection stays open between calls, so a
    notebook never blocks other commands.

    Parameters
    ----------
    path
        The directory. Default: `MIXTRUTH_WORKSPACE`, else `./mixtruth-data`.

    Attributes
    ----------
    path
        The absolute path of the directory.
    """
