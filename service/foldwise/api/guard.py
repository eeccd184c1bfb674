"""What happens round every request: its id, access checks, errors as problems, the log line and metrics."""

import asyncio
import re
import secrets
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from structlog.contextvars import bound_contextvars

from foldwise.api.access import Access
from foldwise.api.responses import problem_response
from foldwise.runtime.jobs.job import shutting_down
from foldwise.runtime.telemetry import Metrics, as_problem, log
from foldwise.schemas.problem import problem_of

KEYED = ("/v1", "/metrics")
REQUEST_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
PROBES = ("/health", "/ready")
HUNG_UP = 499


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, started, status = Headers(scope=scope), time.perf_counter(), 0
        access: Access = scope["app"].state.access
        offered = headers.get("x-request-id", "")
        request_id = offered if REQUEST_ID.fullmatch(offered) else secrets.token_hex(8)

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message["headers"], *added]
            await send(message)

        with bound_contextvars(request_id=request_id):
            try:
                access.check_source(headers)
                if scope["path"].startswith(KEYED):
                    scope["user"] = access.owner(headers)
                await self._app(scope, receive, send_marked)
            except ClientDisconnect:
                pass
            except (Exception, asyncio.CancelledError) as fault:
                # uvicorn cancels the requests that outlast a shutdown.
                problem = problem_of(as_problem(fault) if isinstance(fault, Exception) else shutting_down())
                if not status:
                    await problem_response(problem)(scope, receive, send_marked)
            self._record(scope, status or HUNG_UP, time.perf_counter() - started)

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        metrics: Metrics = scope["app"].state.service.metrics
        # The route's pattern stands for the path, since a caller can put anything in a path.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in METHODS else "other"
        metrics.requests.labels(method, route, status).inc()
        metrics.seconds.labels(route).observe(seconds)
        if route not in PROBES:
            log.info(
                "request",
                method=method,
                route=route,
                status=status,
                seconds=round(seconds, 4),
                owner=scope.get("user"),
            )
