"""The state that all groups of `Workspace` methods share."""

from pathlib import Path

from mixtruth.core.files import PathLike
from mixtruth.warehouse.database import Warehouse


class WorkspaceBase:
    def __init__(self, path: PathLike | None = None) -> None:
        self.warehouse = Warehouse(path)
        self.path: Path = self.warehouse.path

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"
