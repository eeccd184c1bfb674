"""What a column's name says about it."""

import re


def words_of(name: str) -> list[str]:
    """The words of a name such as `patientID` or `row_no`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#", name)]
