"""Screens for a column that names subjects, each of which has several rows."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from foldwise.engine.data.names import words_of
from foldwise.engine.dependence.suspect import LIKELY, UNLIKELY, Suspect, by_groups, stretches
from foldwise.tables.table import Column, has_fractions

FEWEST_GROUPS, FEWEST_ROWS_EACH = 8, 1.2
SCREENED_ROWS = 100_000
MOST_SUSPECTS = 2
ID_WORDS = {"id", "#", "uuid", "guid", "pid", "uid"}
NUMBER_WORDS = {"no", "nr", "num", "number", "code", "key", "name", "index"}
# A model that learns from these is nearly always meant for new ones.
SUBJECT_WORDS = {"subject", "subj", "patient", "participant", "person", "individual", "respondent", "user"}
SUBJECT_WORDS |= {
    "customer",
    "client",
    "student",
    "pupil",
    "employee",
    "donor",
    "speaker",
    "writer",
    "animal",
}
SUBJECT_WORDS |= {"household", "mouse", "rat", "chick", "dog", "pig", "cow", "bird", "volunteer", "specimen"}
SUBJECT_WORDS |= {"subjectid", "subjid", "patientid", "patid", "personid", "userid", "customerid", "childid"}
# A model that learns from these may be meant for the same ones again, so only the caller can say.
UNIT_WORDS = {
    "school",
    "hospital",
    "clinic",
    "site",
    "centre",
    "center",
    "store",
    "firm",
    "company",
    "family",
}
UNIT_WORDS |= {"device", "machine", "session", "batch", "litter", "cluster", "group", "player", "country"}
# An id of one of these stands for an ordinary category.
CATEGORY_WORDS = {"category", "type", "class", "status", "kind", "level", "genre", "department", "region"}
CATEGORY_WORDS |= {
    "channel",
    "segment",
    "plan",
    "brand",
    "source",
    "method",
    "reason",
    "currency",
    "language",
}


def subjects(columns: list[Column]) -> Iterator[Suspect]:
    """Columns that are named like a person or another subject."""
    found = groups_in([column for column in _maybe_codes(columns) if _names_subjects(column)], LIKELY)
    return (replace(each, only_names=True) for each in found)


def named_units(columns: list[Column]) -> list[Column]:
    """Columns that are named like some other thing that has many rows, such as a shop."""
    return [
        column for column in _maybe_codes(columns) if _names_units(column) and not names_categories(column)
    ]


def names_categories(column: Column) -> bool:
    return bool(CATEGORY_WORDS.intersection(_subject_of(words_of(column.name))[-1:]))


def groups_in(columns: list[Column], least_t: float = UNLIKELY) -> Iterator[Suspect]:
    """Those of the columns that could be codes of groups, with the finest groups first."""
    found = []
    for column in columns:
        rows = stretches(len(column.values), SCREENED_ROWS)
        rows = rows[~column.take(rows).missing()]
        groups, values = pd.factorize(column.values[rows])
        codes = column.type in ("category", "number") and not has_fractions(values)
        if codes and FEWEST_GROUPS <= len(values) <= len(rows) / FEWEST_ROWS_EACH:
            found.append((len(values), by_groups("group", column.name, rows, groups, least_t)))
    yield from (suspect for _, suspect in sorted(found, key=lambda each: -each[0])[:MOST_SUSPECTS])


def _maybe_codes(columns: list[Column]) -> list[Column]:
    """Those that do not begin with a fraction. On a wide table, this spares reading thousands of names."""
    return [column for column in columns if column.type != "number" or not column.values.item(0) % 1 > 0]


def _subject_of(words: list[str]) -> list[str]:
    """The words that say what is named, without a closing `id` or `number`."""
    return words[:-1] if words and words[-1] in ID_WORDS | NUMBER_WORDS else words


def _names_subjects(column: Column) -> bool:
    subject = _subject_of(words := words_of(column.name))
    if words == ["subject"] and column.levels is not None:  # It may be that of a course or a message.
        return all(
            len(text) < 6 or not text.replace(" ", "").isalpha() for text in column.levels[:20].to_pylist()
        )
    if not subject:
        return bool(ID_WORDS.intersection(words))
    # Without `id`, a longer name such as `visits per patient` is more likely a quantity.
    return subject[-1] in SUBJECT_WORDS and (len(subject) == 1 or words[-1] in ID_WORDS)


def _names_units(column: Column) -> bool:
    subject = _subject_of(words := words_of(column.name))
    if not subject or _names_subjects(column):
        return False
    return words[-1] in ID_WORDS or (len(subject) == 1 and subject[0] in UNIT_WORDS)
