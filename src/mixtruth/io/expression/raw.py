"""A matrix as its file stores it, and the classification of its columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import pandas as pd

from mixtruth.core.expression import Matrix, Unit
from mixtruth.core.names import normalise_name
from mixtruth.core.notes import Note
from mixtruth.io.tables.layout import find_summary_names, is_id_heading

type LabelColumn = tuple[str, pd.Index]
"""The heading and the cells of a text column."""

_FEATURE = "(gene|exon|exonic|transcript|tx|cds|probe|feature|locus|genomic|chr|chrom|chromosome)"
_ANNOTATION_HEADING = re.compile(
    rf"({_FEATURE}|effective|eff|union|merged)*(length|len|biotype|type|description|title)(bp|kb)?"
    rf"|{_FEATURE}+(sizes|length(in|including)\w+)|basepairs|width|version|omim(id)?|gi|rank"
    r"|ncbigeneformerly\w+|total(counts?|reads)|rowsum|iqr|teststat|coef(ficient)?"
    r"|(stddev|stdev)(ofcounts)?|(percent)?samplesabovethreshold"
    rf"|{_FEATURE}?(chr|chrom|chromosome(scaffold)?|seqnames?|seqid|contig|scaffold|strand)(name)?"
    rf"|{_FEATURE}+(start|end|stop|width|size|version|pos|position)(position|pos|site)?(bp)?"
    r"|(start|end|stop)(position|pos|bp)|(percentage)?(gene)?gc(content|percent)"
    r"|(transcript|exon)count|(n|num|numberof)(exons|transcripts)|transcriptids|taxid"
    r"|searchkey|arrayaddressid|probenum"
    # The statistics of DESeq2, edgeR and limma.
    r"|basemean|log2?f(c|oldchange)|lfcse|stat|logcpm|aveexpr|(adj)?[pq]val(ue)?|padj|fdr"
)
_COORDINATE_HEADING = re.compile(r"start|end|stop|pos|position|tss")
"""These can name samples, so they count only beside a chromosome or a strand."""
_STATISTIC_HEADING = re.compile(
    r"detection[-_. ]?p|abs_call|fold[-_. ]?change"
    r"|(?<![a-z])(p[-_. ]?val(ue)?|padj|log2?[-_. ]?(fc|ratio))(?![a-z])",
    re.IGNORECASE,
)
"""A table can have one per sample or contrast, whose name is then part of the heading."""


@dataclass(frozen=True, eq=False)
class RawMatrix:
    source_name: str
    values: Matrix
    """Rows x columns, with NaN for missing values."""
    labels: Sequence[LabelColumn]
    """Every column that may identify the rows."""
    columns: pd.Index
    unit: Unit | None = None
    """The unit that the file format implies, if any."""
    notes: tuple[Note, ...] = ()
    platform_table: pd.DataFrame | None = None
    """The annotation of the probes, if the file includes it."""

    @property
    def row_ids(self) -> pd.Index:
        return self.labels[0][1]


def find_annotation_columns(names: Sequence[object]) -> set[int]:
    """Return the indices of the columns whose `names` mark them as annotation, numeric or not."""
    outer_indices = {*range(len(names))[:30], *range(len(names))[-30:]}
    keys = {i: normalise_name(names[i]) for i in outer_indices}
    indices = {
        i for i, key in keys.items() if is_id_heading(key) or _ANNOTATION_HEADING.fullmatch(key)
    } - {i for i, key in keys.items() if i and key in ("sample", "mixture", "patient")}
    if any(re.search("chr|seq|contig|scaffold|strand", keys[i]) for i in indices):
        indices |= {i for i, key in keys.items() if _COORDINATE_HEADING.fullmatch(key)}
    if not {"aveexpr", "logcpm"}.isdisjoint(keys.values()):
        indices |= {i for i in keys if names[i] in ("t", "B", "F", "LR")}
    if len(names) - len(indices) > 2:
        indices.update(compress(keys, find_summary_names(list(keys.values()))))
    return indices | {i for i, name in enumerate(names) if _STATISTIC_HEADING.search(str(name))}
