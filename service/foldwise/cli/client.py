"""The calls that the command makes, and the undoing of them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from foldwise.cli.exits import KEY_VARIABLE, REFUSED, UNAVAILABLE, CommandError, uninterrupted
from foldwise.reports.wording import Json

# Reading a large file, or waiting for a worker, takes as long as it takes.
PATIENT, BRIEF = httpx.Timeout(None, connect=10), httpx.Timeout(30)
CALLERS_MISTAKES = (400, 404, 413, 422)
UNDER_WAY = ("queued", "running")


class Client:
    def __init__(self, http: httpx.Client) -> None:
        self._http = http
        self.stored: list[str] = []
        """The paths of what these calls have put on the service."""

    def upload(self, file: Path, reading: dict[str, str]) -> str:
        name = file.name.encode(errors="replace").decode()
        with file.open("rb") as opened:
            # A pipe cannot tell its length beforehand.
            content = opened if opened.seekable() else opened.read()
            response = self._call("POST", "/v1/datasets", files={"file": (name, content)}, data=reading)
        dataset: str = response.json()["id"]
        self.stored.append(f"/v1/datasets/{dataset}")
        return dataset

    def evaluate(self, body: Json, progress: Callable[[int, int], None]) -> Json:
        # Once sent, it runs whether or not we stay. Only the answer says what to delete.
        with uninterrupted():
            headers = {"Prefer": "respond-async", "Content-Type": "application/json"}
            response = self._call("POST", "/v1/evaluations", content=json.dumps(body), headers=headers)
            self.stored.append(path := f"/v1/evaluations/{response.json()['id']}")
        evaluation: Json = response.json()
        while evaluation["status"] in UNDER_WAY:
            progress(evaluation["progress"]["done"], evaluation["progress"]["total"])
            evaluation = self._call("GET", path, headers={"Prefer": "wait=1"}, timeout=BRIEF).json()
        return evaluation

    def report(self, evaluation: str) -> bytes:
        return self._call("GET", f"/v1/evaluations/{evaluation}/report").content

    def delete_stored(self) -> None:
        """What cannot be deleted stays in `stored`."""
        for path in self.stored[::-1]:
            try:
                response = self._http.delete(path, timeout=BRIEF)
            except httpx.HTTPError:
                continue
            if response.is_success or response.status_code == 404:
                self.stored.remove(path)

    def _call(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.HTTPError as error:
            raise CommandError(
                f"The service cannot be reached: {error or 'it timed out'}", UNAVAILABLE
            ) from None
        if not response.is_success or (method == "POST" and "Location" not in response.headers):
            raise _refusal(response)
        return response


def _refusal(response: httpx.Response) -> CommandError:
    status = response.status_code
    if response.headers.get("Content-Type") != "application/problem+json":
        return CommandError(f"The answer, HTTP {status}, is not from Foldwise. Check --url.", UNAVAILABLE)
    if status == 401:
        return CommandError(f"The service needs a valid key in {KEY_VARIABLE}.", UNAVAILABLE)
    problem = response.json()
    others = [f"{each['pointer']}: {each['detail']}" for each in problem["errors"][1:]]
    return CommandError(
        " ".join([problem["detail"], *others]), REFUSED if status in CALLERS_MISTAKES else UNAVAILABLE
    )


@contextmanager
def connect(url: str, key: str, *, direct: bool) -> Iterator[Client]:
    """`direct` goes round any proxy that the environment names."""
    # Checked here, since the library's own message would show the key.
    if not (key.isascii() and key.isprintable()):
        raise CommandError(f"{KEY_VARIABLE} holds characters that a header cannot.")
    if not url.startswith(("http://", "https://")):
        raise CommandError("--url must begin with http:// or https://.")
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        http = httpx.Client(base_url=url, headers=headers, timeout=PATIENT, trust_env=not direct)
    except httpx.InvalidURL as error:
        raise CommandError(f"--url is not valid: {error}") from None
    with http:
        yield Client(http)
