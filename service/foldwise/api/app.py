"""The application: its routes, and its errors in one form."""

from functools import cache, partial

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from foldwise import __version__
from foldwise.api.downloads import DownloadLimit
from foldwise.api.guard import Guard
from foldwise.api.openapi import document_of
from foldwise.api.responses import problem_response
from foldwise.api.routes import (
    comparisons,
    datasets,
    evaluations,
    models,
    operations,
    page,
    predictions,
    reference,
    reports,
    splits,
)
from foldwise.errors import FoldwiseError, InvalidRequestError, quoted, suggestion
from foldwise.schemas.problem import problem_of

ROUTERS = (
    evaluations,
    comparisons,
    splits,
    datasets,
    predictions,
    reports,
    models,
    operations,
    page,
    reference,
)
DESCRIPTION = "Cross-validation as a service: scikit-learn's numbers, with a word on how far to trust them."
ROUTING_ERRORS = {
    404: ("not_found", "There is no such path. /docs lists them all."),
    405: ("method_not_allowed", "This path does not take that method. The Allow header lists those it does."),
}


def create_app() -> FastAPI:
    """Builds the application. Before it can serve, it needs `state.service` and `state.access`."""
    app = FastAPI(
        title="Foldwise",
        version=__version__,
        description=DESCRIPTION,
        openapi_url=None,
        dependencies=[Depends(_refuse_unknown_parameters)],
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        # Its spans and logs would carry exception messages, which can quote the data.
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    for module in ROUTERS:
        app.include_router(module.router)
    app.add_middleware(DownloadLimit)
    app.add_middleware(Guard)
    app.exception_handler(HTTPException)(_routing_error)
    app.exception_handler(RequestValidationError)(_bad_parameter)
    app.openapi = cache(partial(document_of, app))  # type: ignore[method-assign]
    return app


async def _refuse_unknown_parameters(request: Request) -> None:
    """A misspelt filter would otherwise list everything."""
    route = request.scope["route"]
    known = [parameter.alias for parameter in route.dependant.query_params]
    for name in request.query_params:
        if name not in known and route.path.startswith("/v1/"):
            hint = suggestion(name, known) or f" Known parameters: {', '.join(known) or 'none'}."
            raise InvalidRequestError(f"Unknown query parameter {quoted(name)}.{hint}")


async def _routing_error(request: Request, refusal: HTTPException) -> Response:
    code, detail = ROUTING_ERRORS.get(refusal.status_code, ("bad_request", "The request cannot be served."))
    error = FoldwiseError(detail, code=code)
    error.status = refusal.status_code
    headers = dict(refusal.headers or {})
    # Each route knows only its own method, and a path may have several routes.
    operations = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None))
    if "Allow" in headers and operations:
        headers["Allow"] = ", ".join(sorted(operations)).upper()
    return problem_response(problem_of(error), headers)


async def _bad_parameter(request: Request, invalid: RequestValidationError) -> Response:
    first = invalid.errors()[0]
    place, name = first["loc"][:2]
    return problem_response(
        problem_of(InvalidRequestError(f"The {place} parameter `{name}`: {first['msg']}."))
    )
