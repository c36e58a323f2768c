"""Uploads by HTTP POST: plain JSON, or the form of HUD's uploader endpoint."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, NamedTuple
from urllib.parse import urlsplit

import requests

from regress.formats.io.json_text import compact
from regress.model.errors import RegressError
from regress.publish.upload.batches import Batch
from regress.publish.upload.delivery import Rejected, Unavailable, is_passing

TOKEN: Final = "REGRESS_UPLOAD_TOKEN"
USER: Final = "REGRESS_UPLOAD_USER"
PASSWORD: Final = "REGRESS_UPLOAD_PASSWORD"

_TIMEOUTS_S: Final = (10, 60)
_REPLY_BYTES: Final = 2**16


class Reply(NamedTuple):
    status: int
    text: str

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.text}".rstrip(": .")


@dataclass(frozen=True)
class Credentials:
    token: str = field(repr=False)
    user: str
    password: str = field(repr=False)

    @classmethod
    def of(cls, environ: Mapping[str, str]) -> Credentials:
        return cls(*(environ.get(name, "").strip("\r\n") for name in (TOKEN, USER, PASSWORD)))

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.user or 'default'}:{self.password}".encode(errors="surrogateescape")).decode()


def post(url: str, body: str, headers: Mapping[str, str]) -> Reply:
    """One request. It goes to this host alone: no redirect is followed, and no proxy sees it in the clear."""
    try:
        with requests.Session() as session:
            session.trust_env = url.startswith("https:")
            session.auth = lambda request: request  # Else a .netrc would replace the Authorization header.
            reply = session.post(
                url, body.encode(), headers=headers, timeout=_TIMEOUTS_S, allow_redirects=False, stream=True
            )
            text = next(reply.iter_content(_REPLY_BYTES), b"").decode(errors="replace").strip()
    except requests.exceptions.SSLError:
        raise Rejected("TLS failed. Check the scheme, or name the server's authority in REQUESTS_CA_BUNDLE.") from None
    except requests.RequestException as error:  # Its own text has the whole URL, whose query may be a secret.
        raise Unavailable("no answer in time" if isinstance(error, requests.Timeout) else "no connection") from None
    answer = Reply(reply.status_code, text)
    if is_passing(answer.status):
        wait = reply.headers.get("Retry-After", "")
        raise Unavailable(str(answer), float(wait) if wait.isdecimal() else 0.0)
    if 300 <= answer.status < 400:
        raise Rejected(f"HTTP {answer.status}, a redirect, which credentials do not follow. Give the final address.")
    return answer


class Endpoint:
    def __init__(self, url: str, credentials: Credentials) -> None:
        if credentials.token and (credentials.user or credentials.password):
            raise RegressError(f"Set {TOKEN} for a plain POST, or {USER} and {PASSWORD} for HUD's form, not both.")
        if bool(credentials.user) != bool(credentials.password):
            raise RegressError(f"HUD's uploader endpoint needs both {USER} and {PASSWORD}. Set the other too.")
        if not all("!" <= char <= "~" for char in credentials.token):
            raise RegressError(f"{TOKEN} holds a space or a character that no header can carry. Copy it again.")
        self._url, self._credentials = url, credentials

    def place(self, batch: Batch) -> str:
        shown = urlsplit(self._url)._replace(query="", fragment="").geturl()
        return f"{shown} as {batch.key}" if self._credentials.user else shown

    def send(self, batch: Batch) -> bool:
        credentials = self._credentials
        headers = {"Content-Type": "application/json", "Idempotency-Key": f'"{batch.key}"'}
        body: object = batch.records
        if credentials.token:
            headers["Authorization"] = f"Bearer {credentials.token}"
        elif credentials.user:
            login = {"username": credentials.user, "password": credentials.password}
            body = {**login, "s3_path": batch.key, "content": batch.lines()}
        reply = post(self._url, compact(body), headers)
        if reply.status in (401, 403):
            raise Rejected(f"{reply}. Check {f'{USER} and {PASSWORD}' if credentials.user else TOKEN}.")
        if reply.status >= 400 and reply.status != 409:
            raise Rejected(f"{reply}. Check the address.")
        return reply.status != 409
