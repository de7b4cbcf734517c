"""The BayesPrism algorithm."""

from mixtruth.methods.bayesprism.estimation import METHOD as METHOD
