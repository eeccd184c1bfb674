"""Logs as JSON lines, and Prometheus metrics. Neither ever holds a caller's data."""

import logging
import sys
from contextlib import suppress

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from foldwise.errors import DamagedError, FoldwiseError, UnexpectedError

log = structlog.get_logger()
SECONDS = (0.005, 0.02, 0.1, 0.5, 2, 10, 60, 600)


class _LineWriter:
    """Writes to standard error. A line that a full disk refuses is lost, and fails no request."""

    def info(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")

    warning = error = info


def configure_logging() -> None:
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
    ]
    render = structlog.processors.JSONRenderer()
    structlog.configure(
        processors=[*shared, render],
        logger_factory=_LineWriter,
        cache_logger_on_first_use=True,
    )
    # Libraries are heard from warnings up. Below that, httpx would log each imported URL.
    handler = logging.StreamHandler()
    tidy = structlog.stdlib.ProcessorFormatter.remove_processors_meta
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared, processors=[tidy, _without_messages, render]
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)


def _without_messages(_: object, __: str, event: structlog.typing.EventDict) -> structlog.typing.EventDict:
    if (raised := event.pop("exc_info", None)) and raised[1]:
        event["trace"] = UnexpectedError.of(raised[1]).trace
    return event


def as_problem(fault: BaseException) -> FoldwiseError:
    """Any exception as an error that a caller may see. Faults of ours are logged on the way."""
    error = fault if isinstance(fault, FoldwiseError) else UnexpectedError.of(fault)
    if isinstance(error, UnexpectedError) and error.trace:
        log.error("fault", trace=error.trace)
    elif isinstance(error, DamagedError):
        log.error("storage_damaged", detail=error.detail)
    return error


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "foldwise_requests", "Requests", ["method", "route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "foldwise_request_seconds", "Latency", ["route"], buckets=SECONDS, registry=registry
        )
        self.admitted = Gauge(
            "foldwise_queue_length", "Requests and evaluations under way", registry=registry
        )
        self.waiting = Gauge(
            "foldwise_queue_waiting_tasks", "Tasks that wait for a worker", registry=registry
        )
        self.evaluations = Counter("foldwise_evaluations", "Ended evaluations", ["status"], registry=registry)
        self.fits = Counter("foldwise_fits", "Outer fits and final models", registry=registry)
        self.restarts = Counter("foldwise_worker_restarts", "Replaced workers", ["reason"], registry=registry)
        for reason in ("died", "memory", "crowded", "stopped", "recycled"):
            self.restarts.labels(reason)
