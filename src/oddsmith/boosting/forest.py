"""Trees as flat arrays, read from and written to LightGBM's text format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from oddsmith.boosting.kernels import MOST_LEAVES
from oddsmith.common.arrays import Floats, Integers
from oddsmith.common.errors import StoreError

BLANK_CODE = 255
"""Features are whole numbers below this. LightGBM is given NaN in its place."""

# Bits of LightGBM's `decision_type`.
DEFAULT_LEFT, HAS_BLANKS = 2, 8

DAMAGED = "The booster's trees are damaged. Restore them from a backup."

_FLOAT_FIELDS = ("split_gain", "threshold", "leaf_value")


@dataclass(frozen=True)
class Forest:
    """The fields of LightGBM's trees, laid end to end. Its sum is the log-odds of bad.

    A child is a later split of the same tree, or `~leaf`. Every tree has a split: constant trees
    are gathered in `intercept`.
    """

    intercept: float
    num_leaves: Integers
    split_feature: Integers
    split_gain: Floats
    threshold: Floats
    decision_type: Integers
    left_child: Integers
    right_child: Integers
    internal_count: Integers
    leaf_value: Floats
    leaf_count: Integers

    @classmethod
    def from_text(cls, text: str) -> Self:
        trees, end, _ = text.partition("\nend of trees")
        try:
            forest = cls._parse(trees)
        except (KeyError, ValueError):
            raise StoreError(DAMAGED) from None
        if not (end and forest._is_sound()):
            raise StoreError(DAMAGED)
        return forest

    @classmethod
    def _parse(cls, text: str) -> Self:
        lines: dict[str, list[str]] = {name: [] for name in _ARRAYS}
        intercept = 0.0
        for block in re.split(r"\nTree=\d+\n", text)[1:]:
            tree = dict(line.split("=", 1) for line in block.splitlines() if line)
            if tree["num_leaves"] == "1":
                intercept += float(tree["leaf_value"])
                continue
            for name, values in lines.items():
                values.append(tree[name])
        arrays: dict[str, Any] = {
            name: np.array(" ".join(values).split(), float if name in _FLOAT_FIELDS else int)
            for name, values in lines.items()
        }
        return cls(intercept, **arrays)

    def _is_sound(self) -> bool:
        """Whether every child lies within its tree. The kernels check no bounds."""
        if not ((self.num_leaves > 1) & (self.num_leaves <= MOST_LEAVES)).all():
            return False
        if any(len(getattr(self, name)) != sizes.sum() for name, sizes in self._sizes().items()):
            return False
        leaves = np.repeat(self.num_leaves, self.num_leaves - 1)
        slot = np.arange(len(leaves)) - np.repeat(self.first_split[:-1], self.num_leaves - 1)
        return all(
            np.where(child < 0, ~child < leaves, (slot < child) & (child < leaves - 1)).all()
            for child in (self.left_child, self.right_child)
        )

    @classmethod
    def constant(cls, intercept: float) -> Self:
        return replace(cls._parse(""), intercept=intercept)

    @classmethod
    def sum_of(cls, forests: Sequence["Forest"]) -> Self:
        arrays = {name: np.concatenate([getattr(f, name) for f in forests]) for name in _ARRAYS}
        return cls(sum(forest.intercept for forest in forests), **arrays)

    def scaled(self, share: float) -> Self:
        """This forest as one part of an average."""
        return replace(
            self,
            intercept=self.intercept * share,
            leaf_value=self.leaf_value * share,
            split_gain=self.split_gain * share,
        )

    def select(self, chosen: NDArray[np.bool_]) -> Self:
        """The same intercept, with only the chosen trees."""
        arrays = {name: np.repeat(chosen, sizes) for name, sizes in self._sizes().items()}
        kept: dict[str, Any] = {name: getattr(self, name)[mask] for name, mask in arrays.items()}
        return replace(self, **kept)

    def _sizes(self) -> dict[str, Integers]:
        """For each array, how many entries each tree has."""
        sizes = dict.fromkeys(_ARRAYS, self.num_leaves - 1)
        sizes |= dict.fromkeys(("leaf_value", "leaf_count"), self.num_leaves)
        return sizes | {"num_leaves": np.ones_like(self.num_leaves)}

    @property
    def mean(self) -> float:
        """The mean log-odds of the training rows, tree by tree."""
        tree_rows = np.repeat(self.internal_count[self.first_split[:-1]], self.num_leaves)
        return self.intercept + float((self.leaf_value * self.leaf_count / tree_rows).sum())

    @property
    def first_split(self) -> Integers:
        """Where each tree's splits start, and where the last tree's end."""
        return np.concatenate([[0], np.cumsum(self.num_leaves - 1)])

    @property
    def first_leaf(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.num_leaves)])

    def to_text(self, features: int) -> str:
        """A model that `lightgbm.Booster(model_str=...)` loads."""
        header = (
            "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
            f"max_feature_idx={features - 1}\nobjective=binary sigmoid:1\n"
            f"feature_names={' '.join(f'Column_{i}' for i in range(features))}\n"
            f"feature_infos={' '.join([f'[0:{BLANK_CODE - 1}]'] * features)}\n"
        )
        constant = dict.fromkeys(_ARRAYS, "") | {
            "num_leaves": "1",
            "leaf_value": repr(float(self.intercept)),
            "leaf_count": "1",
        }
        words = {name: list(map(repr, getattr(self, name).tolist())) for name in _ARRAYS}
        starts = {name: [0, *sizes.cumsum().tolist()] for name, sizes in self._sizes().items()}
        trees = [constant] + [
            {name: " ".join(words[name][at[tree] : at[tree + 1]]) for name, at in starts.items()}
            for tree in range(len(self.num_leaves))
        ]
        blocks = [
            f"Tree={number}\nnum_cat=0\n"
            + "".join(f"{name}={values}\n" for name, values in tree.items())
            + "is_linear=0\nshrinkage=1\n\n\n"
            for number, tree in enumerate(trees)
        ]
        sizes = " ".join(str(len(block)) for block in blocks)
        return f"{header}tree_sizes={sizes}\n\n{''.join(blocks)}end of trees\n"


_ARRAYS = tuple(field.name for field in fields(Forest))[1:]


def as_lightgbm_input(codes: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Codes, which have a row for each feature, as the matrix that LightGBM reads."""
    values = codes.astype(np.float32)
    for feature in values:
        feature[feature == BLANK_CODE] = np.nan
    return values.T
