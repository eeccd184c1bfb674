"""The OpenAPI document, and the browser for it at `/docs`. Its links are relative, so it works behind a proxy."""

from importlib.resources import files

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html

from foldwise.api.calls import public_path
from foldwise.api.responses import blob_response, json_response

router = APIRouter(include_in_schema=False)
SCRIPT, STYLE = "swagger-ui-bundle.js", "swagger-ui.css"
MEDIA_TYPES = {SCRIPT: "text/javascript", STYLE: "text/css"}


@router.get("/openapi.json")
async def openapi_document(request: Request) -> Response:
    prefix = public_path(request, "")
    return json_response(request.app.openapi() | ({"servers": [{"url": prefix}]} if prefix else {}))


@router.get("/docs")
async def reference() -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="Foldwise API reference",
        swagger_js_url=f"swagger/{SCRIPT}",
        swagger_css_url=f"swagger/{STYLE}",
        swagger_favicon_url="static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/swagger/{name}")
async def reference_file(name: str) -> Response:
    if name not in MEDIA_TYPES:
        raise HTTPException(404)
    return blob_response(files("fastapi_swagger.resources").joinpath(name).read_bytes(), MEDIA_TYPES[name])
