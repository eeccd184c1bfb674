"""Fetches a file for import, from the origins that the operator lists and no others.

A URL's query may be a signature, so no URL appears in any message or log.
"""

import asyncio
import ssl
from pathlib import Path
from typing import BinaryIO

import httpx

from foldwise.errors import ForbiddenError, InvalidRequestError, StartupError, UpstreamError, upload_too_large
from foldwise.settings import Settings

Origin = tuple[str, str, int]
PORTS = {"http": 80, "https": 443}
MOST_REDIRECTS = 5


def origin_of(url: httpx.URL) -> Origin:
    return url.scheme, url.host, url.port or PORTS.get(url.scheme, 0)


class Fetcher:
    def __init__(self, settings: Settings) -> None:
        listed = (each.strip() for each in settings.import_origins.split(","))
        self._origins = {_listed_origin(each) for each in listed if each}
        self._seconds, self._most_bytes = settings.import_timeout_seconds, settings.max_upload_bytes
        self._tls = _trusting(settings.import_ca_file) if settings.import_ca_file else None

    async def fetch(self, address: str, file: BinaryIO) -> str:
        """Saves the file, and returns its name."""
        if not self._origins:
            raise ForbiddenError(
                "Import by URL is off. Upload the file, or have the operator set FOLDWISE_IMPORT_ORIGINS.",
                code="import_not_allowed",
            )
        try:
            url = httpx.URL(address)
            # Proxies and credentials from the environment are the operator's, not the caller's.
            async with (
                asyncio.timeout(self._seconds),
                httpx.AsyncClient(verify=self._tls or True, trust_env=False, timeout=None) as client,
            ):
                await self._follow(client, url, file)
        except (httpx.InvalidURL, UnicodeError):
            raise InvalidRequestError(
                "`url`, or a redirect from it, is not a valid URL.", pointer="/url"
            ) from None
        except TimeoutError:
            raise UpstreamError(f"The file did not arrive within {self._seconds:g} seconds.") from None
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise UpstreamError(
                    "The origin's certificate is expired, is for another host, or is from an unknown authority. "
                    "The operator can add an authority with FOLDWISE_IMPORT_CA_FILE."
                ) from None
            raise UpstreamError(f"The file could not be fetched ({type(error).__name__}).") from None
        return url.path.rpartition("/")[2]

    async def _follow(self, client: httpx.AsyncClient, url: httpx.URL, file: BinaryIO) -> None:
        for hop in range(MOST_REDIRECTS + 1):
            if origin_of(url) not in self._origins:
                what = "The URL redirects to an origin that" if hop else "The URL's origin"
                raise ForbiddenError(
                    f"{what} is not in FOLDWISE_IMPORT_ORIGINS.", pointer="/url", code="import_not_allowed"
                )
            async with client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response:
                if response.next_request is None:
                    return await self._save(response, file)
                url = response.next_request.url
        raise UpstreamError(f"The URL redirects more than {MOST_REDIRECTS} times.")

    async def _save(self, response: httpx.Response, file: BinaryIO) -> None:
        if response.status_code != httpx.codes.OK:
            raise UpstreamError(
                f"The URL answered with status {response.status_code}. Check it, and its expiry."
            )
        declared = response.headers.get("Content-Length", "")
        if declared.isdecimal() and int(declared) > self._most_bytes:
            raise upload_too_large(self._most_bytes)
        # Raw, since httpx would decompress without a bound. The reader unpacks gzip, within the limit.
        async for chunk in response.aiter_raw():
            if file.tell() + len(chunk) > self._most_bytes:
                raise upload_too_large(self._most_bytes)
            file.write(chunk)


def _trusting(authorities: Path) -> ssl.SSLContext:
    """A context that trusts these authorities as well as the public ones."""
    context = httpx.create_ssl_context(trust_env=False)
    try:
        context.load_verify_locations(authorities)
    except OSError:
        raise StartupError(
            f"FOLDWISE_IMPORT_CA_FILE: {authorities} is not a readable PEM file of certificates."
        ) from None
    return context


def _listed_origin(text: str) -> Origin:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in PORTS or not url.host or url.raw_path != b"/" or url.userinfo or "*" in text:
        raise StartupError("FOLDWISE_IMPORT_ORIGINS takes exact origins, such as https://files.example.com.")
    return origin_of(url)
