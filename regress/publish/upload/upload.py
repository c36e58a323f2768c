"""Sends HUD v3 files to S3, ClickHouse or an HTTP endpoint."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Final
from urllib.parse import parse_qsl, urlsplit

from regress.config.secrets import Secrets
from regress.model.context import Origin
from regress.model.errors import RegressError
from regress.model.words import counted
from regress.publish.upload.batches import NO_REPOSITORY, Batch, read_batches
from regress.publish.upload.clickhouse import Table
from regress.publish.upload.delivery import Destination, Rejected, with_retries
from regress.publish.upload.http import PASSWORD, USER, Credentials, Endpoint
from regress.publish.upload.s3 import Bucket

_FORMS: Final = "s3://BUCKET, clickhouse+https://HOST:PORT/DATABASE/TABLE or https://HOST/PATH"


def upload(
    paths: Sequence[str], url: str, environ: Mapping[str, str], origin: Origin, *, dry_run: bool = False
) -> list[str]:
    """Send every record, or with `dry_run` none. Returns the lines to print. Local files are only read."""
    destination = _destination(url, environ)
    batches = read_batches(paths, origin)
    lines = list(_gaps(batches))
    for done, batch in enumerate(batches):
        what = f"{counted(len(batch.records), 'record')} of {batch.source}"
        if dry_run:
            lines += [_line(f"Would send {what} to {destination.place(batch)}:"), *batch.lines().splitlines()]
            continue
        try:
            is_new = with_retries(partial(destination.send, batch))
        except Rejected as fault:
            cause = _shorten(_without_secrets(str(fault), url, environ))
            state = f"{done} of {len(batches)} batches are stored; a second upload adds only the rest."
            message = f"{batch.source} could not be uploaded to {destination.place(batch)}: {cause} {state}"
            raise RegressError(_line(message)) from None
        place = destination.place(batch)
        lines.append(_line(f"Sent {what} to {place}." if is_new else f"Already stored: {what}, in {place}."))
    return [line.replace("##[", "#\\u0023[") for line in lines]  # A job's log obeys the former; JSON reads both alike.


def check_destination(url: str, environ: Mapping[str, str]) -> None:
    """Raise for an address or credentials that cannot work, before time is spent. Sends nothing."""
    _destination(url, environ)


def _destination(url: str, environ: Mapping[str, str]) -> Destination:
    """No message repeats `url`, which may hold a secret."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or not url.isprintable():
        raise RegressError(f"The upload address is not a URL with a host. Give {_FORMS}.")
    if "@" in parts.netloc:
        raise RegressError(f"The upload address holds a login, which logs would show. Set {USER} and {PASSWORD}.")
    if parts.scheme == "s3":
        return Bucket(url, environ)
    if parts.scheme in ("clickhouse+http", "clickhouse+https"):
        return Table(url, Credentials.of(environ))
    if parts.scheme in ("http", "https"):
        return Endpoint(parts.geturl(), Credentials.of(environ))
    raise RegressError(f"regress cannot upload to {parts.scheme}://. Give {_FORMS}.")


def _gaps(batches: Sequence[Batch]) -> Iterator[str]:
    records = [record for batch in batches for record in batch.records]
    if any(record["repo"] == NO_REPOSITORY for record in records):
        yield f"Warning: the repository is not known, and is sent as {NO_REPOSITORY}. Set GITHUB_REPOSITORY."
    if any(not record["head_sha"] for record in records):
        yield "Warning: the commit is not known. Upload from the checkout, or set GITHUB_SHA."


def _without_secrets(text: str, url: str, environ: Mapping[str, str]) -> str:
    """A server may quote the request in its answer."""
    query = urlsplit(url).query
    values = [Credentials.of(environ).basic, query, *(value for _, value in parse_qsl(query) if len(value) >= 8)]
    return Secrets(environ, values=values).masked(text)


def _shorten(text: str) -> str:
    return text if len(text) <= 600 else f"{text[:400]} … {text[-200:]}"


def _line(text: str) -> str:
    return " ".join("".join(char if char.isprintable() else " " for char in text).replace("##[", "## [").split())
