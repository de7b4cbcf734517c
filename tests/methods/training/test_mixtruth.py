"""Training the model on custom cell types."""

import numpy as np
import pandas as pd
import pytest

from mixtruth.core.errors import InputError
from mixtruth.core.expression import Expression
from mixtruth.core.purified import Profiles
from mixtruth.methods.mixtruth.networks import compute_activations
from mixtruth.methods.mixtruth.training import network
from mixtruth.methods.mixtruth.training.pipeline import train_mixtruth
from mixtruth.methods.runner import run_method
from mixtruth.references import archive
from tests.assertions import raises_code

GENES = pd.Index([f"Gene{index}x" for index in range(240)])


def make_signature(types):
    values = np.tile(np.random.default_rng(0).lognormal(3, 1, (len(GENES), 1)), len(types))
    for index in range(len(types)):
        values[20 * index : 20 * index + 20, index] *= 40
    return pd.DataFrame(values * 1e6 / values.sum(axis=0), GENES, types)


def make_study(means, name="study", platform="rnaseq"):
    labels = np.repeat(means.columns, 3)
    values = means[labels] * np.random.default_rng(1).lognormal(0, 0.15, (len(means), len(labels)))
    values.columns = [f"{name}{index}" for index in range(len(labels))]
    unit = "tpm" if platform == "rnaseq" else "intensity"
    samples = pd.DataFrame({"cell_type": labels}, values.columns)
    return Profiles(name, Expression.from_frame(values, platform, unit), samples)


def estimate_mixtures(reference, means):
    shares = np.random.default_rng(2).dirichlet(np.ones(means.shape[1]), 30)
    truth = pd.DataFrame(shares, columns=means.columns)
    expression = Expression.from_frame(means @ truth.T, "rnaseq", "tpm")
    return run_method("mixtruth", expression, reference, options={"fractions": "mrna"}), truth


@pytest.mark.parametrize(
    ("types", "platform"),
    [(["alpha", "beta", "delta", "nk"], "rnaseq"), (["cancer", "epithelial"], "array")],
)
def test_learns_custom_types_and_round_trips_through_archive(types, platform):
    means = make_signature(types)
    trained = train_mixtruth([make_study(means, platform=platform)], name="custom", steps=150)
    result, truth = estimate_mixtures(
        archive.unpack_reference(archive.pack_references([trained]), "mixtruth"), means
    )
    assert result.values[types].corrwith(truth).min() > 0.95
    assert (result.values[types] - truth).abs().mean(axis=None) < 0.06
    np.testing.assert_allclose(result.values[types].sum(axis=1), 1)
    assert result.flags.empty
    assert trained.sources == ("study",)


def test_parent_labels_and_uncounted_types_are_not_outputs():
    means = make_signature(["naive_b", "memory_b", "nk", "platelet"])
    parent_means = means[["nk"]].assign(b=0.7 * means["naive_b"] + 0.3 * means["memory_b"])
    studies = [make_study(means), make_study(parent_means.iloc[:-30], "other")]
    trained = train_mixtruth(studies, name="custom", steps=150, counted_as={"platelet": None})
    result, truth = estimate_mixtures(trained, means)
    assert set(result.values) == {"b", "naive_b", "memory_b", "nk"}
    assert result.values["nk"].corr(truth["nk"] / (1 - truth["platelet"])) > 0.95


def test_model_depends_on_seed_but_not_on_study_order():
    means = make_signature(["alpha", "beta"])
    first, second = make_study(means), make_study(means, "other")
    digests = [
        train_mixtruth(studies, name="custom", seed=seed, steps=10).digest
        for studies, seed in (([first, second], 0), ([second, first], 0), ([first, second], 1))
    ]
    assert digests[0] == digests[1] != digests[2]


def test_rejects_single_output():
    with raises_code("too_few_cell_types", "nk", error_type=InputError):
        train_mixtruth(
            [make_study(make_signature(["b", "nk"]))], name="custom", counted_as={"b": "nk"}
        )


def test_loss_gradient_matches_finite_difference():
    rng = np.random.default_rng(0)
    shape = (network.STUDIES_PER_STEP, network.SAMPLES_PER_STUDY, -1)
    truth = rng.dirichlet(np.ones(3), shape[0] * shape[1])
    logits, direction = rng.normal(size=(2, *truth.shape))
    aggregation, loss_weights = np.c_[np.eye(3), [1, 1, 0]], np.array([1, 0.5, 0.5, 1])

    def compute_softmax(values):
        return compute_activations([np.eye(4, 3)], values)[-1]

    def compute_loss(values):
        fractions = compute_softmax(values)
        sd = (truth @ aggregation).reshape(shape).std(axis=1) + network.SD_OFFSET
        error = ((fractions - truth) @ aggregation).reshape(shape)
        squares = error.var(axis=1) + network.SHARED_ERROR_WEIGHT * error.mean(axis=1) ** 2
        study_loss = np.sqrt(squares / sd**2 + network.LOSS_SMOOTHING) @ loss_weights
        return study_loss.mean() - (truth * np.log(fractions)).sum(axis=1).mean()

    gradient = network._compute_loss_gradient(
        compute_softmax(logits), truth, aggregation, loss_weights
    )
    finite_difference = (
        compute_loss(logits + 1e-6 * direction) - compute_loss(logits - 1e-6 * direction)
    ) / 2e-6
    assert (gradient * direction).sum() == pytest.approx(finite_difference, rel=1e-5)
