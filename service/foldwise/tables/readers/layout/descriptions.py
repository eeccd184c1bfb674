"""Rows under a header that describe its columns: units, types, tickers and a survey's questions."""

import re

from foldwise.tables.readers.layout.rows import TextRow

_MEASURE = (
    r"[°º] ?[cfk]?|deg(?:rees?)? ?[cfk]?|[%‰$€£¥]|usd|eur|gbp|pp[mbt]|db|psi|rpm|mph|lbs?|oz|ft|in|ha|min|hrs?"
    r"|sec|(?:year|month|week|day|hour|minute|second)s?|yrs?|count|percent|mmhg"
    r"|[nuµμmcdhk]?(?:[mgslvawjnkh]|pa|hz|wh|mol|bar|cal)"
)
_POWER = rf"(?:{_MEASURE})(?:\^?-?[123]|[²³])?"
_UNIT = re.compile(
    rf"\(\D.*\)|\[\D.*\]|{_POWER}(?:[ /*·]{_POWER})*|[ymdhs]{{2,4}}(?:[-/.: ][ymdhs]{{2,4}})+|units?|-", re.I
)
_TYPE = re.compile(
    r"<?(?:continuous|discrete|nominal|ordinal|categor(?:y|ical)|factor|numeric|number|real|double|integer|text"
    r"|(?:u?int|float)\d*|str(?:ing)?|object|character|bool(?:ean)?|date|time|datetime|timestamp|dbl|chr|fct)>?",
    re.I,
)
_ORANGE_TYPE = re.compile(r"[cdst]|continuous|discrete|string|time")
_ORANGE_ROLE = re.compile(r"[cimw]|class|meta|ignore|weight")
_ANSWER_KIND = re.compile(r'\{"ImportId":.*|(?:Open-Ended )?Response', re.S)


def describes(row: TextRow) -> bool:
    """Whether the row says what its columns hold, in words that no table of data begins with."""
    cells = row.filled
    return (
        gives_types(row)
        or cells[0] in ("Ticker", "Symbol")
        or _share(_ANSWER_KIND, row) >= 0.5
        or all(cell in ("class", "meta", "ignore") for cell in cells)
    )


def gives_types(row: TextRow) -> bool:
    return len(row.filled) > 1 and _share(_TYPE, row) == 1


def gives_units(row: TextRow, least_share: float) -> bool:
    return _share(_UNIT, row) >= least_share and set(row.filled) != {"-"}


def asks_questions(row: TextRow) -> bool:
    return 2 * sum(cell.endswith("?") or cell.count(" ") >= 3 for cell in row.filled) >= len(row.filled)


def orange_rows(rows: list[TextRow]) -> int:
    """How many of these rows are the types and roles that Orange writes under its names. Roles may be blank."""
    if len(rows) < 2 or _share(_ORANGE_TYPE, rows[0]) < 0.5:
        return 0
    types, roles = rows[:2]
    if _share(_ORANGE_ROLE, roles) == 1 and (len(roles.filled) < len(types.filled) or describes(roles)):
        return 2
    single_spaced = len(rows) > 2 and not roles.is_apart_from(rows[2])
    return int(_share(_ORANGE_TYPE, types) == 1 and types.is_apart_from(roles) and single_spaced)


def _share(pattern: re.Pattern[str], row: TextRow) -> float:
    cells = row.filled
    return sum(bool(pattern.fullmatch(cell[:100])) for cell in cells) / len(cells)
