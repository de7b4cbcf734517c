"""The mixtruth algorithm."""

from mixtruth.methods.mixtruth.estimation import METHOD as METHOD
