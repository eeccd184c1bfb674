"""An interval, as every part of an answer gives it."""

from foldwise.schemas.base import Double, Output


class Interval(Output):
    lower: Double
    upper: Double
    level: Double
    method: str
    approximate: bool
    """True with groups or time, where no method is known to keep its level."""
