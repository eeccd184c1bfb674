"""The first steps of a start. The fork server takes longest, so it begins before the application is imported."""

import resource
from contextlib import suppress

import uvloop

from foldwise.errors import StartupError
from foldwise.runtime.imports import lasting_objects
from foldwise.runtime.pool import kernel_cache
from foldwise.runtime.pool.processes import ForkServer
from foldwise.settings import Settings


def serve(settings: Settings, host: str, port: int) -> None:
    kernel_cache.choose_folder(settings.data_dir)
    _allow_many_files()
    uvloop.run(_serve(settings, host, port))


async def _serve(settings: Settings, host: str, port: int) -> None:
    fork_server = ForkServer(preload=settings.preload)
    with lasting_objects():
        from foldwise.api.server import run_server

    try:
        await run_server(settings, fork_server, host, port)
    except StartupError:
        fork_server.close()
        raise


def _allow_many_files() -> None:
    """Each connection and each worker takes a file descriptor, and many systems begin with 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
