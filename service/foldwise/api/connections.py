"""HTTP connections, closed when their client stops sending headers or reading answers."""

import asyncio

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol


class Connection(H11Protocol):
    """Parses with h11, since uvicorn's other parser loses the body of a request that offers `Upgrade: h2c`."""

    stall_seconds: float
    _receiving: asyncio.TimerHandle | None = None
    _sending: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # Any byte that cannot be sent then counts as a stall, even the last few of an answer.
        transport.set_write_buffer_limits(0)
        self._receiving = self._abort_later()

    def handle_events(self) -> None:
        super().handle_events()
        unanswered = self.conn.our_state in (h11.SEND_RESPONSE, h11.SEND_BODY)
        if unanswered or self.timeout_keep_alive_task:
            _cancel(self._receiving)
            self._receiving = None
        elif not self._receiving:
            # What arrives is half a head, or the rest of a body that was refused.
            self._receiving = self._abort_later()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._sending = self._abort_later()

    def resume_writing(self) -> None:
        super().resume_writing()
        _cancel(self._sending)

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        _cancel(self._receiving)
        _cancel(self._sending)

    def _unsupported_upgrade_warning(self) -> None:
        """Logs nothing, since a server is free to decline an upgrade."""

    def _abort_later(self) -> asyncio.TimerHandle:
        return self.loop.call_later(self.stall_seconds, self.transport.abort)


def connection_type(seconds: float) -> type[Connection]:
    """The class for uvicorn to make connections of, which bear a stall for this long."""
    return type("Connection", (Connection,), {"stall_seconds": seconds})


def _cancel(timer: asyncio.TimerHandle | None) -> None:
    if timer:
        timer.cancel()
