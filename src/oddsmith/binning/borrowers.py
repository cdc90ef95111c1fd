"""Which rows belong to one borrower, and how much evidence each of those rows adds."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from oddsmith.common.arrays import Floats, Integers, Mask
from oddsmith.common.errors import InputError

_FIRST_COLUMNS, _GLANCE_ROWS = 3, 500
_TESTED_ROWS, _REFERENCE_ROWS, _TESTED_COLUMNS = 100, 2_000, 100
_TIMES_CHANCE = 3
# A few round counts, as in a table written by hand, can share a factor by chance.
_LEAST_COUNTS = 20
_STOCK_ROWS, _STOCK_TIMES_USUAL = 20, 10


def find_borrowers(X: pd.DataFrame, bad: Mask, ids: ArrayLike | None = None) -> Integers | None:
    """For each row, the position of its borrower's first row; None if every row stands alone.

    Rows are one borrower's if they share an id, or are identical where chance cannot explain it.
    """
    links = [_first_identical(X, bad), None if ids is None else _first_with_id(ids, len(bad))]
    found = [first for first in links if first is not None]
    if len(found) < 2:
        return found[0] if found else None
    rows = np.tile(np.arange(len(bad)), 2)
    graph = sparse.coo_array((np.ones(len(rows)), (rows, np.concatenate(found))), (len(bad),) * 2)
    return _first_with_id(csgraph.connected_components(graph, directed=False)[1], len(bad))


def evidence_shares(borrower: Integers, bad: Mask, weight: Floats) -> Floats:
    """What each row is worth beside a borrower's only row: 1 / (1 + (m - 1) r).

    The borrower has m rows, and r is the correlation of outcomes within borrowers. So copies count
    once between them, and a borrower's loans count in full only if their outcomes are unrelated.
    """
    rows, bads = np.bincount(borrower), np.bincount(borrower, bad)
    # Reject inference enters one applicant as a bad row and a good row, which share its weight.
    lean = np.bincount(borrower, np.where(bad, weight, -weight))
    rows[(2 * bads == rows) & (np.abs(lean) > 1e-9 * np.bincount(borrower, weight))] = 1
    if not (recurs := rows > 1).any():
        return np.ones(len(bad))
    residual = bad - bad.mean()
    sums, squares = (np.bincount(borrower, part)[recurs] for part in (residual, residual**2))
    correlation = ((sums**2 - squares) / (rows[recurs] - 1)).sum() / squares.sum()
    return np.asarray(1 / (1 + (rows[borrower] - 1) * np.clip(correlation.round(9), 0, 1)))


def _first_with_id(ids: Any, rows: int) -> Integers | None:
    """A row with a blank id stands alone."""
    if np.shape(ids) != (rows,):
        raise InputError(f"groups has shape {np.shape(ids)}; it needs ({rows},).")
    codes, distinct = pd.factorize(ids if isinstance(ids, pd.Series) else np.asarray(ids))
    if len(distinct) == np.count_nonzero(codes >= 0):
        return None
    first, place = np.full(len(distinct) + 1, rows), np.arange(rows)
    np.minimum.at(first, codes, place)
    return np.where(codes < 0, place, first[codes])


def _first_identical(X: pd.DataFrame, bad: Mask) -> Integers | None:
    if X.empty:
        return None
    # A few varied columns tell most rows apart, so the rest are read only for the others.
    glance = X.iloc[:: max(1, len(X) // _GLANCE_ROWS)]
    variety = np.array([len(np.unique(_hashes(column))) for _, column in glance.items()])
    order = np.argsort(-variety, kind="stable")
    hashes = _hashes(X.iloc[:, order[:_FIRST_COLUMNS]])
    ordered = np.sort(hashes)
    alike = np.flatnonzero(hashes.isin(ordered[1:][ordered[1:] == ordered[:-1]]))
    if not len(alike) or (among := _first_with_id(_hashes(X.iloc[alike]), len(alike))) is None:
        return None
    place = np.arange(len(X))
    first = place.copy()
    first[alike] = alike[among]

    rows, bads = np.bincount(first), np.bincount(first, bad)
    distinct = np.flatnonzero(rows)
    # Many people, good and bad, can share a stock record, such as that for "no bureau file".
    many = max(_STOCK_ROWS, _STOCK_TIMES_USUAL * len(X) / len(distinct))
    is_repeated = (rows > 1) & ~((rows > many) & (bads > 0) & (bads < rows))
    if not len(repeated := np.flatnonzero(is_repeated)):
        return _first_of_copies(first, bad)
    chance = _chance_matches(X.iloc[:, order[:_TESTED_COLUMNS]], repeated, distinct)
    if len(repeated) / len(distinct) < _TIMES_CHANCE * chance:
        return _first_of_copies(first, bad)
    return np.where(is_repeated[first], first, place)


def _first_of_copies(first: Integers, bad: Mask) -> Integers | None:
    """Where rows match by chance, a file that was copied whole still shows in their counts."""
    kind = 2 * first + bad
    counts = np.bincount(kind)
    copies = int(np.gcd.reduce(counts))
    if copies == 1 or np.count_nonzero(counts) < _LEAST_COUNTS:
        return None
    sets = np.empty_like(first)
    sets[np.argsort(kind, kind="stable")] = np.arange(len(first)) // copies
    return _first_with_id(sets, len(first))


def _chance_matches(X: pd.DataFrame, repeated: Integers, distinct: Integers) -> float:
    """How many other people would have all the values of a typical repeated row by chance.

    A row's values are taken from the rarest. Each is as likely as the most telling earlier one
    makes it, so that columns which restate one another do not pass for independent coincidences.
    """
    rng = np.random.default_rng(0)
    tested = rng.choice(repeated, min(len(repeated), _TESTED_ROWS), replace=False)
    others = rng.choice(distinct, min(len(distinct), _REFERENCE_ROWS), replace=False)
    sample = X.iloc[np.append(tested, np.setdiff1d(others, tested))]
    values = np.array([_hashes(column) for _, column in sample.items()])
    chances = []
    for row in range(len(tested)):
        agrees = (values == values[:, [row]]).astype(np.float32)
        agrees = agrees[np.argsort(agrees.sum(axis=1), kind="stable")]
        both = agrees @ agrees.T
        share = both.diagonal() / len(sample)
        given_earlier = np.triu((both - 1 + share) / both.diagonal()[:, None], 1).max(axis=0)
        chances.append(np.maximum(share, given_earlier).prod(dtype=np.float64))
    return float(np.median(chances)) * len(distinct)


def _hashes(values: "pd.DataFrame | pd.Series[Any]") -> "pd.Series[int]":
    return pd.util.hash_pandas_object(values, index=False)
