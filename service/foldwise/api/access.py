"""Who may call: API keys, or else callers on this machine alone."""

import hmac
from hashlib import sha256
from ipaddress import ip_address

from starlette.datastructures import Headers

from foldwise.errors import ForbiddenError, StartupError, UnauthorizedError
from foldwise.settings import Settings

DEFAULT_OWNER = "default"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    def __init__(self, settings: Settings) -> None:
        self._owners = _parse_keys(settings.api_keys.get_secret_value())
        self._loopback_only = not self._owners and not settings.allow_unauthenticated

    def check_address(self, host: str) -> None:
        if self._loopback_only and not is_loopback(host):
            raise StartupError(
                f"Listening on {host} would let anyone in. Set FOLDWISE_API_KEYS=owner:key, or set "
                "FOLDWISE_ALLOW_UNAUTHENTICATED=true if something in front of the service checks callers."
            )

    def check_source(self, headers: Headers) -> None:
        """Refuses foreign pages and hosts. Without keys, any page in a local browser could call in."""
        if self._owners:
            return
        host, origin = headers.get("host", ""), headers.get("origin")
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if self._loopback_only and not is_loopback(name):
            raise ForbiddenError(
                "Without FOLDWISE_API_KEYS, the Host header must be localhost or a loopback address.",
                code="foreign_host",
            )
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise ForbiddenError(
                "Without FOLDWISE_API_KEYS, pages from other origins may not call the service.",
                code="foreign_origin",
            )

    def owner(self, headers: Headers) -> str:
        if not self._owners:
            return DEFAULT_OWNER
        scheme, _, key = headers.get("authorization", "").partition(" ")
        offered = sha256(key.strip().encode("latin-1")).digest()
        # Digests are all one length, and every one is compared, so the time taken tells nothing.
        owners = [owner for digest, owner in self._owners.items() if hmac.compare_digest(digest, offered)]
        if scheme.lower() != "bearer" or not owners:
            raise UnauthorizedError("Send a valid API key, as `Authorization: Bearer <key>`.")
        return owners[0]


def _parse_keys(setting: str) -> dict[bytes, str]:
    owners: dict[bytes, str] = {}
    for position, entry in enumerate(setting.split(",") if setting else [], start=1):
        owner, _, key = (part.strip() for part in entry.partition(":"))
        if not owner or not key:
            raise StartupError(f"Entry {position} of FOLDWISE_API_KEYS is not of the form owner:key.")
        if owners.setdefault(sha256(key.encode()).digest(), owner) != owner:
            raise StartupError(f"Entry {position} of FOLDWISE_API_KEYS gives a second owner the same key.")
    return owners
