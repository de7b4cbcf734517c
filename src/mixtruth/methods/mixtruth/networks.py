"""The forward pass and storage of the networks that give the initial estimate."""

from collections.abc import Mapping, Sequence
from itertools import count, takewhile

import numpy as np
import pandas as pd

from mixtruth.methods.mixtruth.quantisation import quantise_matrix

Network = Sequence[np.ndarray]
"""One matrix per layer: inputs x outputs, with the biases as its last row."""


def compute_activations(network: Network, features: np.ndarray) -> list[np.ndarray]:
    """Return `features`, each ReLU layer's activations, and the softmax cell fractions."""
    activations = [features]
    for weights in network[:-1]:
        activations.append(np.maximum(activations[-1] @ weights[:-1] + weights[-1], 0))
    logits = activations[-1] @ network[-1][:-1] + network[-1][-1]
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return [*activations, odds / odds.sum(axis=1, keepdims=True)]


def average_predictions(networks: Sequence[Network], features: np.ndarray) -> np.ndarray:
    return np.mean([compute_activations(network, features)[-1] for network in networks], axis=0)


def serialise_networks(networks: Sequence[Network]) -> dict[str, pd.DataFrame]:
    return {
        _format_table_name(network_index, layer_index): quantise_matrix(weights)
        for network_index, network in enumerate(networks)
        for layer_index, weights in enumerate(network)
    }


def read_networks(tables: Mapping[str, pd.DataFrame]) -> list[Network]:
    def read_network(network_index: int) -> Network:
        names = (_format_table_name(network_index, layer_index) for layer_index in count())
        return [tables[name].to_numpy(float) for name in takewhile(tables.__contains__, names)]

    return list(takewhile(len, map(read_network, count())))


def _format_table_name(network_index: int, layer_index: int) -> str:
    return f"network_{network_index}_layer_{layer_index}"
