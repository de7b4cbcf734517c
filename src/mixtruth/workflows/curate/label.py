"""Labelling of a table or a GEO file, without a workspace."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.core.errors import InputError
from mixtruth.core.files import PathLike
from mixtruth.core.names import normalise_name
from mixtruth.core.species import Species
from mixtruth.geo import tables
from mixtruth.geo.formats import detect_format, read_annotations
from mixtruth.geo.geoparse import is_geoparse_object, read_geoparse_annotations
from mixtruth.geo.labelling import Labels, add_context, label_samples, require_species
from mixtruth.geo.rules import DEFAULT_RULE_SET, load_rules
from mixtruth.io.sources import describe_source, to_path
from mixtruth.io.tables.batches import read_batches

_TERM_COLUMNS = ("cell_type_id", "tissue_id", "disease_id")
_USER_COLUMNS = ("organism", "cell_line", "sex", "age", "age_years", "donor", "treatment")
"""A table may already have these columns. Its own values are kept."""


def curate_label(
    source: PathLike | pd.DataFrame,
    *,
    rules: PathLike = DEFAULT_RULE_SET,
    species: Species = "human",
) -> pd.DataFrame:
    """Label samples with cell types, tissues and diseases from their annotations.

    Parameters
    ----------
    source
        A GEO file, a GEOparse object, or a table with at least one of `title`, `source_name` and
        `characteristics`.
    rules
        `mixtruth`, `challenge`, or the path of a rule file.
    species
        The species that gets `coarse` and `fine` labels, and that a sample of unknown organism is
        assumed to be. Ontology labels are given to human, mouse and rat samples alike.

    Returns
    -------
    pandas.DataFrame
        The rows and columns of `source`, with `coarse` and `fine` added or replaced: cell type ids,
        or "none". `label_type` is the most specific type that the text suggests. `label_status` is
        `labelled`, `review`, `excluded` or `unmatched`. `label_reason`, `label_evidence` and
        `label_rules` give the reason, the matched text and the version of the rule set.
        `cell_type_id`, `tissue_id` and `disease_id` hold ontology ids or "none"; a healthy sample's
        `disease_id` is "control". `organism`, `cell_line`, `sex`, `age`, `age_years`, `donor` and
        `treatment` are filled where `source` has no value. `attribute_evidence` quotes the text
        behind them all.
    """
    if not isinstance(source, pd.DataFrame):
        return pa.concat_tables(iterate_labelled_batches(source, rules, species)).to_pandas()
    batches = _iterate_label_columns(source, rules, species)
    labels = pa.concat_tables(pa.table(columns) for _, columns in batches).to_pandas()
    labelled = source.rename(columns=_normalise_level_column)
    return labelled.assign(**{name: labels[name].array for name in labels})


def iterate_labelled_batches(
    source: PathLike | pd.DataFrame, rules: PathLike, species: Species = "human"
) -> Iterator[pa.Table]:
    """Yield the result of `curate_label` in batches, so that all of GEO fits in memory."""
    for rows, columns in _iterate_label_columns(source, rules, species):
        names = map(_normalise_level_column, rows.column_names)
        yield pa.table(dict(zip(names, rows.columns, strict=True)) | columns)


def _iterate_label_columns(
    source: PathLike | pd.DataFrame, rules: PathLike, species: Species
) -> Iterator[tuple[pa.Table, dict[str, pa.ChunkedArray]]]:
    """Yield each batch of input rows, with the columns to add or replace."""
    require_species(species)
    rule_set = load_rules(rules)
    is_empty = True
    for rows, samples in _iterate_input_batches(source):
        if len(rows):
            labels = label_samples(samples, rule_set, species)
            columns = _build_label_columns(labels, species)
            columns["label_rules"] = pa.repeat(rule_set.version, len(rows))
            yield rows, columns | _build_attribute_columns(labels.attributes, rows)
            is_empty = False
    if is_empty:
        raise InputError(
            f"{describe_source(source, 'The table')} has no samples to label.", code="no_samples"
        )


def _build_label_columns(labels: Labels, species: Species) -> dict[str, pa.ChunkedArray]:
    """Return the labels, with samples of another species than `species` excluded."""
    table = labels.samples
    is_other_species = pc.fill_null(pc.not_equal(labels.attributes["species"], species), True)
    is_excluded = pc.and_(is_other_species, pc.not_equal(table["status"], "unmatched"))
    return {
        "coarse": pc.if_else(is_excluded, "none", table["coarse"]),
        "fine": pc.if_else(is_excluded, "none", table["fine"]),
        "label_type": table["cell_type"],
        "label_status": pc.if_else(is_excluded, "excluded", table["status"]),
        "label_reason": pc.if_else(is_excluded, f"not {species}", table["reason"]),
        "label_evidence": table["evidence"],
    }


def _build_attribute_columns(attributes: pa.Table, rows: pa.Table) -> dict[str, pa.ChunkedArray]:
    columns = {name: pc.fill_null(attributes[name], "none") for name in _TERM_COLUMNS}
    for name in _USER_COLUMNS:
        values = attributes[name]
        if name in ("organism", "cell_line"):
            values = pc.fill_null(values, "none")
        if name not in rows.column_names:
            columns[name] = values
        elif rows[name].type in (pa.string(), pa.large_string(), pa.null()):
            texts = rows[name].cast(pa.string())
            has_value = pc.fill_null(pc.not_equal(texts, ""), False)
            columns[name] = pc.if_else(
                has_value, texts, pc.coalesce(values.cast(pa.string()), texts)
            )
    evidence = attributes["evidence"].combine_chunks()
    quotes = [
        pc.binary_join_element_wise(f"; {field.name}: ", evidence.field(field.name), "")
        for field in evidence.type
        if field.name != "cell_type"
    ]
    joined = pc.binary_join_element_wise(*quotes, "", null_handling="replace")
    return columns | {"attribute_evidence": pc.ascii_ltrim(joined, "; ")}


def _normalise_level_column(column: str) -> str:
    """Map "Coarse" to "coarse", so that stale labels are replaced instead of duplicated."""
    return normalise_name(column) if normalise_name(column) in ("coarse", "fine") else column


def _iterate_input_batches(source: PathLike | pd.DataFrame) -> Iterator[tuple[pa.Table, pa.Table]]:
    """Yield each batch as the rows to output, and as the same rows in the sample schema."""
    is_object = is_geoparse_object(source)
    if isinstance(source, pd.DataFrame) or (
        not is_object and detect_format(to_path(source)) == "table"
    ):
        for rows in read_batches(source if isinstance(source, pd.DataFrame) else to_path(source)):
            yield rows, tables.parse_sample_table(rows, describe_source(source, "The table"))
        return
    batches = (
        [read_geoparse_annotations(source)] if is_object else read_annotations(to_path(source))
    )
    for batch in batches:
        rows = batch.samples.select(["gsm", "gpl", "organism", "title", "source_name"])
        characteristics = tables.join_characteristics(batch.samples["characteristics"])
        yield rows.append_column("characteristics", characteristics), add_context(batch)
