"""The species that expression data and references can come from."""

from typing import Literal

Species = Literal["human", "mouse", "rat"]

BUILTIN_MOUSE = "builtin_mouse"
BUILTIN_NAMES = ("builtin", BUILTIN_MOUSE)
"""The shipped human and mouse profiles and references. Each name is a directory of data/."""
