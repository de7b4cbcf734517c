"""The options with which an expression source is read."""

from dataclasses import dataclass
from typing import Any, get_args

from mixtruth.core.expression import DeclaredScale, Platform, Tissue, Unit
from mixtruth.core.names import parse_choice
from mixtruth.core.species import Species

_CHOICES = {
    "platform": get_args(Platform),
    "unit": get_args(Unit),
    "scale": get_args(DeclaredScale),
    "tissue": get_args(Tissue),
    "species": get_args(Species),
    "orthologues": get_args(Species),
}


@dataclass(frozen=True, eq=False, kw_only=True)
class InputOptions:
    """What the user declared about an expression source. None means that it is inferred.

    Public functions build one from their keywords; every layer below forwards it unchanged.
    Values are validated and converted to their canonical spelling on construction.
    """

    platform: Platform | None = None
    unit: Unit | None = None
    scale: DeclaredScale | None = None
    tissue: Tissue | None = None
    species: Species | None = None
    orthologues: Species | None = None
    """The species to whose orthologues the genes are mapped. None keeps them."""
    probes: Any = None
    """A platform file, table or Series that maps each probe to its gene."""
    layer: str | None = None
    """The layer of an AnnData, or the assay or object of an R file, to read."""
    as_is: bool = False
    """Whether to keep rows and values unchanged, as the R originals do."""
    collects_cell_statistics: bool = False
    """Whether single cells also give their `CellStatistics`, which only training uses."""

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, parse_choice(name, value, choices))
