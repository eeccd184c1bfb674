"""Runs the application under uvicorn, from the first check of the settings to the drain."""

import signal
import socket

import uvicorn

from foldwise.api.access import Access
from foldwise.api.app import create_app
from foldwise.api.connections import connection_type
from foldwise.errors import StartupError
from foldwise.runtime.pool.processes import ForkServer
from foldwise.runtime.service import Service
from foldwise.runtime.telemetry import configure_logging, log
from foldwise.settings import Settings

# After the drain, only responses that are already being sent are left.
LAST_WORDS_SECONDS = 3
# Longer than the idle time of common clients and proxies, so that they close first.
KEEP_ALIVE_SECONDS = 75
HEAD_BYTES = 64 << 10


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._service.drain(hurry=lambda: self.force_exit)
        await super().shutdown(sockets)


async def run_server(settings: Settings, fork_server: ForkServer, host: str, port: int) -> None:
    access = Access(settings)
    access.check_address(host)
    configure_logging()
    with _listen(host, port) as listener:
        await _serve(settings, access, listener, Service(settings, fork_server))


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise StartupError(
            f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port."
        ) from None


async def _serve(settings: Settings, access: Access, listener: socket.socket, service: Service) -> None:
    await service.start()
    try:
        app = create_app()
        app.state.service, app.state.access = service, access
        config = uvicorn.Config(
            app,
            http=connection_type(settings.stall_seconds),
            h11_max_incomplete_event_size=HEAD_BYTES,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=LAST_WORDS_SECONDS,
        )
        # When it has stopped, uvicorn raises the signal again, which would end the process before it closes.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: None)
        host, port = listener.getsockname()[:2]
        log.info("listening", url=f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        await _Server(config, service).serve([listener])
    finally:
        await service.close()
