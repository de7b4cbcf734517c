"""The part of the methods paragraph that describes the input, the methods and their output."""

import re
from collections.abc import Mapping, Sequence

from mixtruth.core.estimates import Estimate
from mixtruth.methods.external.runner import OWN_REFERENCE
from mixtruth.reports.citations import Citations, format_count, format_list

_INPUT_NOTE_CODES = (
    "unit_declared",
    "unit_inferred",
    "probes_mapped",
    "gene_ids_mapped",
    "duplicates_merged",
    "log_inverted",
    "converted_to_tpm",
    "scaled_to_million",
    "globin_removed",
    "as_is",
)
_ADVICE = re.compile(r"(, because |; if ).*")
"""The end of a note that justifies an inference or tells how to override it."""
_MEASURES = {
    "cell fraction": "fractions of all cells in a sample",
    "mRNA fraction": "fractions of a sample's mRNA",
    "relative fraction": "fractions of the cell types in its reference",
    "score": "scores in arbitrary units, which are comparable only between samples",
}
_MODEL_DESCRIPTION = (
    "The mixtruth model applies neural networks, trained on simulated mixtures of purified "
    "profiles, to the log expression of marker genes, and refines their output by generalised "
    "least squares. Its intervals come from a regression on its errors in simulations."
)
_CALIBRATION_DESCRIPTION = (
    "In solid tissue, its leukocyte fraction and tumour purity, with their intervals, are "
    "calibrated by a ridge regression to estimates from DNA in TCGA tumours."
)


def describe_estimates(
    cohorts: Mapping[str, Sequence[Estimate]], versions: Sequence[str], citations: Citations
) -> str:
    """Describe the estimates of each cohort. The first of each supplies the notes on its input."""
    estimates = [estimate for members in cohorts.values() for estimate in members]
    sample_count = sum(len(members[0].values) for members in cohorts.values())
    methods = format_list(
        citations.describe_method(estimate.method, estimate.reference, estimate.options)
        for estimate in estimates
    )
    sentences = [
        f"Cell types were estimated in {format_count(sample_count, 'bulk expression sample')} "
        f"with mixtruth {format_list(versions)}, using {methods}."
    ]
    names_by_steps: dict[str, list[str]] = {}
    for name, (primary, *_) in cohorts.items():
        notes = [note for note in primary.notes if note.code in _INPUT_NOTE_CODES]
        if steps := " ".join(_ADVICE.sub(".", note) for note in notes):
            names_by_steps.setdefault(steps, []).append(name)
    sentences += [f"Input of {format_list(x)}: {steps}" for steps, x in names_by_steps.items()]
    for estimate in estimates:
        sentence = f"The output of {estimate.method} is {_MEASURES[estimate.measure]}"
        if estimate.coverage["wanted"].sum():
            share = estimate.coverage["found"].sum() / estimate.coverage["wanted"].sum()
            sentence += f"; {share:.0%} of its marker genes matched the input by symbol"
        sentences.append(f"{sentence}.")
    names = {estimate.method for estimate in estimates if estimate.reference != OWN_REFERENCE}
    if "mixtruth" in names:
        sentences.append(_MODEL_DESCRIPTION)
    calibrated = ("mixtruth", "builtin", "cell fraction")
    if any((x.method, x.reference, x.measure) == calibrated for x in estimates):
        sentences.append(_CALIBRATION_DESCRIPTION)
    if names - {"mixtruth"}:
        sentences.append("Published algorithms were run in mixtruth's own implementations.")
    return " ".join(dict.fromkeys(sentences))
