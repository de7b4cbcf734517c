"""The DWLS algorithm."""

from mixtruth.methods.dwls.estimation import METHOD as METHOD
