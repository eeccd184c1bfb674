"""The OpenAPI document, shaped so that generated clients come out well.

Workers parse the bodies, so routes name their schemas here instead of in their signatures.
"""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, models_json_schema

from foldwise.api.responses import JSON, PROBLEM
from foldwise.schemas.data import ImportRequest, ReadingOptions
from foldwise.schemas.problem import Problem
from foldwise.schemas.requests import EvaluationRequest, ModelInput, SplitsRequest

REF = "#/components/schemas/{model}"
SCHEMAS: tuple[type[BaseModel], ...] = (SplitsRequest, EvaluationRequest, ModelInput, ImportRequest, Problem)
BINARY = {"type": "string", "format": "binary"}


def json_body(schema: type[BaseModel]) -> dict[str, Any]:
    return _body(JSON, {"$ref": REF.format(model=schema.__name__)})


def upload_body() -> dict[str, Any]:
    return _body("multipart/form-data", {"$ref": REF.format(model="Upload")})


def file_answer(description: str, *media_types: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"description": description, "content": {each: {"schema": BINARY} for each in media_types}}}


def _body(media_type: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {media_type: {"schema": schema}}}}


class _Plain(GenerateJsonSchema):
    """Generators name nested types after field titles, and choke on a default that is an object."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: Any) -> dict[str, Any]:
        described = super().default_schema(schema)
        if isinstance(described.get("default"), dict | list | None):
            described.pop("default", None)
        return described


def document_of(app: FastAPI) -> dict[str, Any]:
    document = get_openapi(
        title=app.title, version=app.version, description=app.description, routes=app.routes
    )
    schemas = document["components"]["schemas"]
    for stock in ("HTTPValidationError", "ValidationError"):
        schemas.pop(stock, None)
    wanted = [(schema, "validation") for schema in SCHEMAS]
    schemas |= models_json_schema(wanted, ref_template=REF, schema_generator=_Plain)[1]["$defs"]  # type: ignore[arg-type]
    schemas["Upload"] = _upload_schema()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    problem = {
        "description": "What went wrong.",
        "content": {PROBLEM: {"schema": {"$ref": REF.format(model="Problem")}}},
    }
    for path, operations in document["paths"].items():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = problem
            if path not in ("/health", "/ready"):
                operation["security"] = [{"key": []}, {}]
    return document


def _upload_schema() -> dict[str, Any]:
    options = ReadingOptions.model_json_schema(schema_generator=_Plain)["properties"]
    # A form has no null: a field is there or it is not.
    fields = {name: each["anyOf"][0] | {"description": each["description"]} for name, each in options.items()}
    fields["types"] = {
        "type": "string",
        "description": "Column types by name, as a JSON object.",
        "examples": ['{"zip": "category"}'],
    }
    described = "Delimited text (also gzipped), Parquet, xlsx, xls, JSON records, JSON Lines or ARFF."
    return {
        "type": "object",
        "description": "A file, and overrides for what is otherwise detected in it.",
        "required": ["file"],
        "properties": {"file": BINARY | {"description": described}, **fields},
        "additionalProperties": False,
    }
