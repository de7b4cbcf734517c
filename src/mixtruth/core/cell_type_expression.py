"""Expression per cell type and sample, computed on demand from a fitted mixture."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mixtruth.core.errors import InputError, format_examples
from mixtruth.core.expression import Expression
from mixtruth.core.translation import Translation, translate

MIN_GENE_SHARE = 0.5
"""Below it, a type's estimate largely repeats the variation of the gene in other types."""
MIN_TYPE_SHARE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class CellTypeExpression(Mapping[str, pd.DataFrame]):
    """Maps each cell type to genes x samples: the part of the bulk values that it accounts for.

    The parts of disjoint types that cover the reference sum to the bulk values.

    Attributes
    ----------
    gene_shares
        Genes x cell types: the share of the gene's expression in the cohort that is the type's.
    type_shares
        Samples x cell types: the share of the sample's expression that is the type's.
    """

    bulk: Expression
    state_profiles: np.ndarray
    """Genes x states, each state summing to 1."""
    fit_states: Callable[[np.ndarray], np.ndarray]
    """Maps a genes x samples block to states x samples shares."""
    membership: pd.DataFrame
    """States x cell types: 1 where the state belongs to the type."""

    def __getitem__(self, cell_type: str) -> pd.DataFrame:
        if cell_type not in self:
            raise KeyError(f"{cell_type!r} is not among {', '.join(self)}.")
        profiles = self.state_profiles * self.membership[cell_type].to_numpy()
        blocks = [ratios * (profiles @ shares) for shares, ratios in self._iterate_fits()]
        return pd.DataFrame(np.hstack(blocks), self.bulk.genes, self.bulk.samples)

    def __contains__(self, cell_type: object) -> bool:
        return cell_type in self.membership.columns

    def __iter__(self) -> Iterator[str]:
        return iter(self.membership.columns)

    def __len__(self) -> int:
        return len(self.membership.columns)

    def __repr__(self) -> str:
        return f"<Expression of {len(self.bulk.genes):,} genes in {format_examples(list(self))}>"

    @cached_property
    def gene_shares(self) -> pd.DataFrame:
        sums = np.zeros(self.state_profiles.shape)
        for shares, ratios in self._iterate_fits():
            sums += self.state_profiles * (ratios @ shares.T)
        by_state = pd.DataFrame(sums, self.bulk.genes, self.membership.index)
        return (by_state @ self.membership).div(by_state.sum(axis=1), axis=0).fillna(0)

    @property
    def type_shares(self) -> pd.DataFrame:
        shares = np.hstack(self._state_shares).T
        return pd.DataFrame(shares, self.bulk.samples, self.membership.index) @ self.membership

    def compute_profiles(
        self,
        cell_type: str,
        *,
        min_gene_share: float = MIN_GENE_SHARE,
        min_type_share: float = MIN_TYPE_SHARE,
    ) -> pd.DataFrame:
        """Return expression per million within `cell_type`, which is comparable between samples.

        Parameters
        ----------
        cell_type
            One of the keys.
        min_gene_share
            Genes with a smaller value in `gene_shares` are omitted as too uncertain.
        min_type_share
            Samples with a smaller value in `type_shares` are NaN.

        Returns
        -------
        pandas.DataFrame
            Genes x samples.
        """
        values = self[cell_type]
        totals = values.sum().where(self.type_shares[cell_type] >= min_type_share)
        return values[self.gene_shares[cell_type] >= min_gene_share] * 1e6 / totals

    def to_anndata(self) -> Any:
        """Return samples x genes, with the bulk values as `X` and one layer per cell type.

        `obsm["type_shares"]` and `varm["gene_shares"]` hold those attributes.
        """
        try:
            import anndata
        except ImportError:
            raise InputError(
                "Expression per cell type is written with anndata. Run: pip install "
                "'mixtruth[anndata]'",
                code="missing_dependency",
            ) from None

        return anndata.AnnData(
            self.bulk.to_frame(np.float32).T,
            layers={name: values.to_numpy(np.float32).T for name, values in self.items()},
            obsm={"type_shares": self.type_shares},
            varm={"gene_shares": self.gene_shares},
        )

    def select_types(self, names: pd.Index, translation: Translation) -> CellTypeExpression:
        """Return the same fit for those of `names` that are keys or, in `translation`, sums."""
        table = translate(self.membership, translation) if translation else self.membership
        return replace(self, membership=table[names.intersection(table.columns, sort=False)])

    @cached_property
    def _state_shares(self) -> list[np.ndarray]:
        return [self.fit_states(block) * block.any(axis=0) for block in self.bulk.iterate_blocks()]

    def _iterate_fits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for block, shares in zip(self.bulk.iterate_blocks(), self._state_shares, strict=True):
            yield shares, compute_read_ratios(block, self.state_profiles @ shares)


def compute_read_ratios(block: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return observed over `expected` reads, from which each state's expression follows."""
    return np.divide(block, expected, out=np.zeros_like(expected), where=expected > 0)
