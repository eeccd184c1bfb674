"""Bases and field types that every schema shares."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from foldwise.errors import quoted
from foldwise.schemas.suggestions import term_suggestion


def _whole(value: object) -> object:
    # JSON has one number type, and many languages write 5 as 5.0.
    return int(value) if isinstance(value, float) and value.is_integer() else value


# Without the format, generated Go and Java clients read 32-bit floats.
Double = Annotated[float, Field(json_schema_extra={"format": "double"})]
Positive = Annotated[Double, Field(gt=0)]
NonNegative = Annotated[Double, Field(ge=0)]
Share = Annotated[Double, Field(ge=0, le=1)]


def between(least: int, most: int) -> Any:
    return Field(ge=least, le=most)


MAX_INT = 2**31 - 1
Whole = BeforeValidator(_whole)
Natural = Annotated[int, between(0, MAX_INT), Whole]
Count = Annotated[int, between(1, MAX_INT), Whole]
AtLeastTwo = Annotated[int, between(2, MAX_INT), Whole]
Seed = Annotated[int, Field(ge=0, le=2**32 - 1, json_schema_extra={"format": "int64"}), Whole]


class Input(BaseModel):
    """Something a caller sends. Nothing is coerced: `true` is no count, and "5" is no number."""

    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, frozen=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_fields(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for name in given:
                if name not in cls.model_fields:
                    raise UnknownFieldError(str(name), list(cls.model_fields))
        return given


class UnknownFieldError(ValueError):
    def __init__(self, name: str, known: list[str]) -> None:
        hint = term_suggestion(name, known) or f" Known fields: {', '.join(known) or 'none'}."
        if name == "penalty" and "l1_ratio" in known:
            hint = " Set `l1_ratio` instead: 0 is the L2 penalty, and 1 is L1."
        super().__init__(f"Unknown field {quoted(name)}.{hint}")
        self.name = name


class Output(BaseModel):
    """Something the service answers. Clients must tolerate new fields."""

    model_config = ConfigDict(use_attribute_docstrings=True)
