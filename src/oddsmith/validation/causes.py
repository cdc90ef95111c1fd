"""Say what a broken column looks like, now and before, and what probably broke it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from oddsmith.validation import breaks
from oddsmith.validation.breaks import Comparison
from oddsmith.validation.profile import BLANK, OTHER, atoms_of

_ALIKE_INDEX = 0.25
_LEAST_FACTOR = 1.5


def describe_break(name: str, pattern: str, compared: Mapping[str, Comparison]) -> str:
    """It quotes no value but one that many rows share."""
    one = compared[name]
    if pattern == breaks.MISALIGNED:
        return (
            f"{name} no longer goes with {', '.join(one.reference.partners)}, as it did before."
            " Likely"
            " cause: it or they are in other rows' places, or a scale is reversed. If it is they,"
            " more decisions change than are counted here."
        )
    now, before = _looks(one)
    return (
        f"{name} is now {now}; before, it was {before}. Likely cause:"
        f" {_cause(name, pattern, compared)}."
    )


def _looks(one: Comparison) -> tuple[str, str]:
    profile, atoms = one.reference, atoms_of(one.values, one.reference)
    shares = dict(
        zip(
            atoms.categories,
            np.bincount(atoms.codes, minlength=len(atoms.categories)) / len(atoms),
            strict=True,
        )
    )
    known = profile.shares | {OTHER: max(1 - sum(profile.shares.values()), 0)}
    listed = [key for key in known if not (profile.is_number and key == OTHER)]
    moved = [
        key
        for key in sorted(listed, key=lambda key: -abs(shares[key] - known[key]))[:3]
        if abs(shares[key] - known[key]) >= 0.02
    ]
    names = {BLANK: "blank", OTHER: "in new codes"}
    now, before = (
        [f"{side[key]:.0%} {names.get(key) or profile.labels.get(key, key)}" for key in moved]
        for side in (shares, known)
    )
    if profile.is_number:
        numbers, earlier = one.values.to_numpy(float)[atoms == OTHER], np.array(profile.quantiles)
        value, share = _commonest(one)
        if share >= 0.05:
            now.append(f"{share:.0%} at {float(f'{value:.4g}'):,.10g}")
            before.append(
                f"{np.isclose(earlier, value, rtol=1e-4).mean() * known[OTHER]:.0%} there"
                if len(earlier)
                else "never there"
            )
        for words, values in ((now, numbers), (before, earlier)):
            if len(values) >= 20 and np.ptp(ends := np.quantile(values, [0.05, 0.95])):
                words.append(
                    "mostly " + " to ".join(f"{float(f'{end:.3g}'):,.10g}" for end in ends)
                )
    return ", ".join(now), ", ".join(before)


def _commonest(one: Comparison) -> tuple[float, float]:
    """The number that most rows share within the pile, and their share."""
    counts = one.values[one.values.between(*one.pile)].value_counts()
    return (float(counts.index[0]), counts.iloc[0] / len(one.values)) if len(counts) else (0, 0)


def _cause(name: str, pattern: str, compared: Mapping[str, Comparison]) -> str:
    one = compared[name]
    if pattern == breaks.BLANKS and one.now[0] > 0.9:
        return "the field is no longer sent"
    varies = one.values.nunique() > 1
    for other, theirs in compared.items():
        is_alike = (
            varies and other != name and theirs.reference.is_number == one.reference.is_number
        )
        if (
            is_alike
            and theirs.index >= _ALIKE_INDEX
            and replace(theirs, values=one.values).index < _ALIKE_INDEX
        ):
            return f"a swap with {other}, whose values these look like"
    if varies and one.reference.is_number and one.reference.quantiles:
        now = one.values[atoms_of(one.values, one.reference) == OTHER]
        with np.errstate(divide="ignore", invalid="ignore"):
            factor = np.float64(now.mean()) / np.mean(one.reference.quantiles)
        if np.isfinite(factor) and factor and not 1 / _LEAST_FACTOR < factor < _LEAST_FACTOR:
            scaled = one.values.mask(
                atoms_of(one.values, one.reference) == OTHER, one.values / factor
            )
            if Comparison(scaled, one.reference, one.reference_rows).index < 2 * _ALIKE_INDEX:
                return f"a change of units, to about {float(f'{factor:.2g}'):,.10g} times as much"
    if one.reference.is_number and pattern in (breaks.DEFAULT, breaks.FAR, breaks.SHIFT):
        first, rise = len(one.reference.shares), one.now - one.before
        if max(_commonest(one)[1], *rise[1:first], 0) >= max(0.05, rise.max() / 2):
            return "a default value, in place of the real one"
        pattern = breaks.FAR if pattern == breaks.DEFAULT else pattern
    return {
        breaks.BLANKS: "a source that failed for some rows",
        breaks.NEW_CODES: "new codes for the categories",
        breaks.CONSTANT: "a default value, in place of the real one",
        breaks.RECODED: "codes that have changed places",
        breaks.DEFAULT: "a default value, in place of the real one",
        breaks.FAR: "another unit or a special code, in some rows",
    }.get(pattern, "a change in how the field is defined or coded")
