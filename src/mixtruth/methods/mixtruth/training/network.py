"""Training one network on a stream of simulated studies."""

from itertools import pairwise

import numpy as np

from mixtruth.core.progress import track_progress
from mixtruth.methods.mixtruth.networks import Network, compute_activations
from mixtruth.methods.mixtruth.panel import Encoder, Panel
from mixtruth.methods.mixtruth.training.simulation import StudySimulator

HIDDEN_WIDTHS = (192, 128)
STUDIES_PER_STEP = 32
SAMPLES_PER_STUDY = 8
NEW_STUDIES_PER_STEP = 8
REPLAY_BUFFER_SIZE = 5000
GENE_MASK_COUNT = 200
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
# Networks alternate these L1 penalties: sparse ones are best on real blood, dense ones on tumours.
SPARSITIES = (0.14, 0.03)
# An error common to all samples of a study does not affect comparisons among them.
SHARED_ERROR_WEIGHT = 0.3
SD_OFFSET = 0.02
LOSS_SMOOTHING = 0.25


class TrainingSampler:
    """Draws simulated studies, each with a random mask of measured genes."""

    def __init__(self, simulator: StudySimulator, panel: Panel) -> None:
        self.simulator, self.panel, self.rng = simulator, panel, simulator.rng
        self._encoders = [
            Encoder(panel, simulator.draw_gene_mask()) for _ in range(GENE_MASK_COUNT)
        ]
        self._replay_buffer: list[tuple[np.ndarray, np.ndarray]] = []

    def clear_buffer(self) -> None:
        self._replay_buffer.clear()

    def draw_encoder(self) -> Encoder:
        return self._encoders[self.rng.integers(GENE_MASK_COUNT)]

    def draw_batch(self) -> tuple[np.ndarray, np.ndarray]:
        """Return features and true fractions. Studies are reused: simulation is expensive."""
        for _ in range(NEW_STUDIES_PER_STEP):
            encoder = self.draw_encoder()
            values, truth = self.simulator.simulate_study(SAMPLES_PER_STUDY)
            self._replay_buffer.append((encoder.encode_samples(values)[0], truth))
        del self._replay_buffer[:-REPLAY_BUFFER_SIZE]
        indices = self.rng.integers(len(self._replay_buffer), size=STUDIES_PER_STEP)
        features, truths = zip(*(self._replay_buffer[index] for index in indices), strict=True)
        return np.concatenate(features), np.concatenate(truths)


def train_network(
    sampler: TrainingSampler,
    aggregation: np.ndarray,
    loss_weights: np.ndarray,
    step_count: int,
    network_index: int,
) -> Network:
    """Minimise the error of the nodes of `aggregation` (outputs x nodes), by `loss_weights`."""
    # Specific markers get a larger input scale, and an L1 penalty removes uninformative genes:
    # small differences among a few purified profiles rarely generalise to other studies.
    specificity = sampler.simulator.specificity**1.5
    input_scale = specificity / np.sqrt(np.mean(specificity**2))
    network = _initialise_network((len(input_scale), *HIDDEN_WIDTHS, len(aggregation)), sampler.rng)
    sampler.clear_buffer()  # The networks of an ensemble share no studies.
    optimisers = [_AdamOptimiser(weights) for weights in network]
    for step in track_progress(range(1, step_count + 1), "Training mixtruth"):
        features, truth = sampler.draw_batch()
        *activations, fractions = compute_activations(network, features * input_scale)
        output_gradient = _compute_loss_gradient(fractions, truth, aggregation, loss_weights)
        learning_rate = LEARNING_RATE * min(step / 100, 1) * (1 - step / (step_count + 1))
        for layer in reversed(range(len(network))):
            weights = network[layer]
            gradient = np.empty_like(weights)
            np.matmul(activations[layer].T, output_gradient, out=gradient[:-1])
            gradient[-1] = output_gradient.sum(axis=0)
            if layer:
                output_gradient = (output_gradient @ weights[:-1].T) * (activations[layer] > 0)
            weights *= 1 - learning_rate * WEIGHT_DECAY
            layer_rate = learning_rate if layer else learning_rate / 4
            optimisers[layer].update_weights(gradient, layer_rate, step)
        threshold = SPARSITIES[network_index % len(SPARSITIES)] * learning_rate / 4
        network[0][:-1] -= network[0][:-1].clip(-threshold, threshold)
    network[0][:-1] *= input_scale[:, None]
    return network


def _compute_loss_gradient(
    fractions: np.ndarray, truth: np.ndarray, aggregation: np.ndarray, loss_weights: np.ndarray
) -> np.ndarray:
    """Differentiate cross-entropy plus each node's within-study error by the logits.

    That error is a smoothed RMSE in units of the node's sd in the study, which approximates what
    a correlation measures.
    """
    shape = (STUDIES_PER_STEP, SAMPLES_PER_STUDY, -1)
    sd = (truth @ aggregation).reshape(shape).std(axis=1, keepdims=True) + SD_OFFSET
    error = ((fractions - truth) @ aggregation).reshape(shape) / sd
    weighted_error = error - (1 - SHARED_ERROR_WEIGHT) * error.mean(axis=1, keepdims=True)
    rmse = np.sqrt(np.mean(error * weighted_error, axis=1, keepdims=True) + LOSS_SMOOTHING)
    gradient = (loss_weights * weighted_error / (rmse * sd)).reshape(len(truth), -1) @ aggregation.T
    logit_gradient = fractions * (gradient - (gradient * fractions).sum(axis=1, keepdims=True))
    return (logit_gradient + fractions - truth) / len(truth)


def _initialise_network(widths: tuple[int, ...], rng: np.random.Generator) -> list[np.ndarray]:
    network: list[np.ndarray] = []
    for input_count, output_count in pairwise(widths):
        sd = np.sqrt((1 if network else 0.2) / input_count)
        weights = rng.normal(0, sd, (input_count + 1, output_count))
        weights[-1] = 0
        network.append(weights.astype(np.float32))
    return network


class _AdamOptimiser:
    """Adam (Kingma and Ba) with decays of 0.9 and 0.99, in place to reduce memory traffic."""

    def __init__(self, weights: np.ndarray) -> None:
        self._weights = weights
        self._first_moment, self._second_moment = np.zeros_like(weights), np.zeros_like(weights)

    def update_weights(self, gradient: np.ndarray, learning_rate: float, step: int) -> None:
        """Take one step. `gradient` is overwritten."""
        # The moments of an inactive unit would decay to subnormal floats, which are very slow.
        gradient += 1e-14
        self._first_moment *= 0.9
        self._first_moment += gradient
        self._second_moment *= 0.99
        self._second_moment += np.square(gradient, out=gradient)
        update = np.sqrt(self._second_moment, out=gradient)
        update += 1e-7
        np.divide(self._first_moment, update, out=update)
        update *= learning_rate * (1 - 0.99**step) ** 0.5
        self._weights -= update
