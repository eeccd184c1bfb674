"""Spellings of one category, such as `Yes`, `yes` and full-width letters, merged into the commonest."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foldwise.tables.inference.texts import Texts, as_mask, matches

_WORD = r"(?s:.*[^\pL\d])?\pL{3,}(?s:[^\pL\d].*)?|no|ja|s[ií]|on|ok"
"""Text whose letter case says nothing, unlike that of `aa` and `Aa`, or `x7b` and `X7B`."""
_CASED_CODE = r"\S{0,4}(?:\p{Ll}\p{Lu}|\p{Lu}\p{Lu}\p{Ll})\S{0,4}"
_FEWEST_IDS = 100


def merge_spellings(texts: Texts) -> tuple[Texts, dict[str, str]]:
    """The column with one text for each category, and for each other spelling the one that it became."""
    if len(texts.levels) >= max(_FEWEST_IDS, 0.9 * len(texts.codes)):
        return texts, {}
    groups = np.asarray(_keys(texts).dictionary_encode().indices)
    if len(groups) == groups.max(initial=-1) + 1:
        return texts, {}
    # Ties go by text, so that the order of the rows decides nothing.
    order = np.lexsort((np.asarray(pc.rank(texts.levels)), -texts.counts, groups))
    kept = order[np.unique(groups[order], return_index=True)[1]]
    others = np.flatnonzero(kept[groups] != np.arange(len(groups)))
    before, after = (texts.levels.take(each).to_pylist() for each in (others, kept[groups[others]]))
    return Texts(texts.levels.take(kept), texts.by_row(groups, -1)), dict(zip(before, after, strict=True))


def _keys(texts: Texts) -> pa.Array:
    """For each level, a text that it shares with its other spellings."""
    keys = texts.levels
    if not as_mask(pc.string_is_ascii(keys)).all():
        keys = pc.utf8_normalize(keys, "NFKC")
    lower = pc.utf8_lower(keys)
    if len(lower.unique()) == len(lower):
        return keys
    # A slip such as YEs is rare. Where many rows look like AaBb, the case is part of a code.
    if texts.counts[matches(keys, _CASED_CODE)].sum() > 0.2 * texts.counts.sum():
        return keys
    return pc.if_else(matches(lower, _WORD), lower, keys)
