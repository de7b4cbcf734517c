"""Reading any source into an `Expression`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mixtruth.core.errors import InputError
from mixtruth.core.expression import Expression, GeneMatrix
from mixtruth.core.genes import get_gene_annotation, resolve_species
from mixtruth.core.input_options import InputOptions
from mixtruth.core.notes import Note
from mixtruth.core.orthologues import map_to_orthologues
from mixtruth.io.challenge import read_input
from mixtruth.io.expression.cleaning import (
    clip_negatives,
    drop_unusable_rows,
    exclude_incomplete_genes,
)
from mixtruth.io.expression.identifiers import merge_duplicates, standardise_gene_ids
from mixtruth.io.expression.inference import infer_metadata
from mixtruth.io.expression.matrices import load_matrix
from mixtruth.io.expression.probes import map_probes_to_genes, read_platform, reject_probe_ids
from mixtruth.io.expression.raw import RawMatrix
from mixtruth.io.sidecars import read_sidecar

DEFAULT_OPTIONS = InputOptions()


def read_expression(
    source: Any, options: InputOptions = DEFAULT_OPTIONS, *, dataset: str | None = None
) -> Expression:
    """Read a file, directory, DataFrame or AnnData, and infer the metadata that `options` omits.

    Unless `options.as_is`, ids become current symbols and the rows of one gene are merged. Values
    keep their unit and scale. `dataset` selects a row of the Challenge's input.csv.
    """
    expression = _read_source(*apply_stored_metadata(source, options, dataset))
    if options.orthologues:
        return map_to_orthologues(expression, options.orthologues)
    return expression


def _read_source(source: Any, options: InputOptions) -> Expression:
    _check_platform_matches_unit(options)
    if isinstance(source, Expression):
        declared_species = options.species and resolve_species(source.genes, options.species)
        return replace(
            source,
            tissue=options.tissue or source.tissue,
            species=declared_species or source.species,
        )

    symbols = None if options.probes is None else read_platform(options.probes, options.species)
    raw = load_matrix(source, options, None if symbols is None else symbols.index)
    if symbols is None and raw.platform_table is not None and not options.as_is:
        options = replace(options, probes=raw.platform_table)
        symbols = read_platform(options.probes, options.species)
    if symbols is None and not options.as_is:
        reject_probe_ids(raw)
    return _build_expression(raw, symbols, _apply_format_metadata(options, raw))


def apply_stored_metadata(
    source: Any, options: InputOptions, dataset: str | None
) -> tuple[Any, InputOptions]:
    """Return the source of the values, and `options` completed from input.csv or a sidecar."""
    unit, scale, tissue = options.unit, options.scale, options.tissue
    sidecar = read_sidecar(source)
    if entry := read_input(source, dataset):
        source = entry.path
        unit, scale, tissue = unit or entry.unit, scale or entry.scale, tissue or entry.tissue
    if options.platform in (None, sidecar.get("platform")):
        unit = unit or sidecar.get("unit")
    return source, replace(
        options,
        unit=unit,
        scale=scale or sidecar.get("scale"),
        tissue=tissue or sidecar.get("tissue"),
        species=options.species or sidecar.get("species"),
    )


def _apply_format_metadata(options: InputOptions, raw: RawMatrix) -> InputOptions:
    """Complete `options` with the unit of a quantifier, or with the platform that probes imply."""
    if options.unit or options.platform == "array":
        return options
    if raw.unit:
        return replace(options, unit=raw.unit)
    if options.probes is not None and options.platform is None:
        return replace(options, platform="array")
    return options


def _check_platform_matches_unit(options: InputOptions) -> None:
    platform, unit = options.platform, options.unit
    if platform and unit and (platform == "array") != (unit == "intensity"):
        raise InputError(
            f"--platform {platform} and --unit {unit} are incompatible: the unit of an array is "
            "intensity, and that of RNA-seq is tpm, fpkm, counts, cpm or umi.",
            code="platform_unit_conflict",
        )


def _build_expression(
    raw: RawMatrix, probe_symbols: pd.Series | None, options: InputOptions
) -> Expression:
    original = GeneMatrix(raw.values, raw.row_ids, raw.columns, notes=raw.notes)
    original, summary = drop_unusable_rows(original, raw.source_name)
    if probe_symbols is not None:
        original = map_probes_to_genes(original, probe_symbols, raw.source_name)
    species = resolve_species(original.genes, options.species)
    annotation = get_gene_annotation(species)
    # Inference requires current symbols, even if the result keeps the original ids.
    standardised = standardise_gene_ids(original, annotation)
    standardised, metadata = infer_metadata(
        standardised, summary, annotation, options, raw.source_name
    )
    as_is_note = Note("as_is", "info", "Kept the rows and values unchanged.")
    labelled = original.add_notes(as_is_note) if options.as_is else standardised
    expression = Expression(
        standardised.matrix,
        labelled.genes,
        labelled.samples.astype(str),
        metadata.platform,
        metadata.unit,
        metadata.scale,
        metadata.log_offset,
        tissue=options.tissue,
        species=species,
        as_is=options.as_is,
        input_row_count=len(raw.row_ids),
        notes=(*labelled.notes, metadata.note),
    )
    if not options.as_is:
        expression = merge_duplicates(clip_negatives(expression, summary.minimum))
    if summary.has_missing_values:
        return exclude_incomplete_genes(expression, raw.source_name)
    return expression
