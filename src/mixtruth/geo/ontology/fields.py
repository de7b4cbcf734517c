"""The texts of a batch of samples, each with the role that its tag has in vocabulary.toml."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixtruth.geo.matching import assign_roles, search_texts
from mixtruth.geo.ontology.vocabulary import load_settings

_AFFIRMATIVE = pa.array(["yes", "Yes", "YES", "y", "Y", "true", "True", "TRUE", "positive"])


@dataclass(frozen=True)
class Fields:
    """One element per field, ordered by sample."""

    sample_count: int
    rows: np.ndarray
    tags: pa.DictionaryArray
    roles: np.ndarray
    """Indices into `list_roles()`."""
    text_indices: np.ndarray
    texts: pa.Array
    """The distinct texts, with underscores as spaces."""
    original_texts: pa.Array

    def select_roles(self, role_names: Iterable[str]) -> np.ndarray:
        """Return the indices of the fields that have one of these roles."""
        indices = [self._indices_by_role[name] for name in set(role_names)]
        return np.sort(np.concatenate(indices), kind="stable")

    @cached_property
    def _indices_by_role(self) -> dict[str, np.ndarray]:
        names = list(dict.fromkeys(list_roles()))
        keys = np.array([names.index(name) for name in list_roles()], np.int8)[self.roles]
        bounds = np.cumsum(np.bincount(keys, minlength=len(names)))[:-1]
        return dict(zip(names, np.split(np.argsort(keys, kind="stable"), bounds), strict=True))

    def get_texts(self, field_indices: np.ndarray) -> pa.Array:
        return self.original_texts.take(self.text_indices[field_indices])

    def filter_distinct(self, field_indices: np.ndarray) -> tuple[pa.Array, np.ndarray]:
        """Return the distinct texts of some fields, and each field's index among them."""
        encoded = pa.array(self.text_indices[field_indices]).dictionary_encode()
        return self.texts.take(encoded.dictionary), encoded.indices.to_numpy()

    def filter_matching(
        self, field_indices: np.ndarray, pattern: str, *, invert: bool = False
    ) -> np.ndarray:
        """Return those of `field_indices` whose text matches `pattern`, ignoring case."""
        texts, indices = self.filter_distinct(field_indices)
        return field_indices[search_texts(texts, f"(?i){pattern}")[indices] != invert]


def list_roles() -> list[str]:
    settings = load_settings()
    return [*(field["role"] for field in settings["field"]), *settings["columns"].values()]


def read_fields(samples: pa.Table) -> Fields:
    """Read the characteristics, and each column of `samples` that vocabulary.toml gives a role."""
    settings = load_settings()
    rows, tags, roles, texts = _read_characteristics(samples["characteristics"].combine_chunks())
    parts = [(rows, tags.indices.to_numpy(), roles)]
    text_arrays = [texts]
    for index, name in enumerate(settings["columns"]):
        if name in samples.column_names:
            column = samples[name].combine_chunks().cast(pa.string())
            rows = np.flatnonzero(column.is_valid())
            tag_indices = np.full(len(rows), len(tags.dictionary) + index, np.int32)
            role_indices = np.full(len(rows), len(settings["field"]) + index, np.int32)
            parts.append((rows, tag_indices, role_indices))
            text_arrays.append(column.drop_null())
    rows, tag_indices, roles = map(np.concatenate, zip(*parts, strict=True))

    encoded = pa.concat_arrays(text_arrays).dictionary_encode()
    distinct = pc.replace_substring(encoded.dictionary, "_", " ")
    text_indices = encoded.indices.to_numpy()
    order = np.flatnonzero(
        ~search_texts(distinct, f"(?i){settings['missing_value']}")[text_indices]
    )
    order = order[np.argsort(rows[order], kind="stable")]
    tag_names = pa.concat_arrays([tags.dictionary, pa.array(list(settings["columns"]))])
    return Fields(
        len(samples),
        rows[order],
        pa.DictionaryArray.from_arrays(tag_indices[order], tag_names),
        roles[order],
        text_indices[order],
        distinct,
        encoded.dictionary,
    )


def _read_characteristics(
    characteristics: pa.ListArray,
) -> tuple[np.ndarray, pa.DictionaryArray, np.ndarray, pa.Array]:
    """Return the row, tag, role and text of each characteristic that has a role."""
    role_names, pairs = list_roles(), characteristics.flatten()
    tags = pc.fill_null(pairs.field("tag"), "characteristics").dictionary_encode()
    patterns = [f"(?i){field['tags']}" for field in load_settings()["field"]]
    roles = assign_roles(tags.dictionary, patterns).astype(np.int32)[tags.indices]
    # In "asthma: yes", the tag is the annotation.
    values = pairs.field("value")
    is_flag = roles == role_names.index("other")
    is_flag[is_flag] = pc.is_in(values.filter(is_flag), _AFFIRMATIVE)
    roles[is_flag] = role_names.index("flag")
    is_read = ~np.isin(role_names, ["other", "unread"])[roles] & np.asarray(values.is_valid())
    flags = tags.filter(is_flag).dictionary_decode()
    texts = pc.replace_with_mask(values.filter(is_read), is_flag[is_read], flags)
    rows = pc.list_parent_indices(characteristics).to_numpy()
    return rows[is_read], tags.filter(is_read), roles[is_read], texts
