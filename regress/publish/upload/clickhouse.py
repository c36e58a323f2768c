"""Uploads into a ClickHouse table with HUD's v3 columns, over its HTTP interface."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Final
from urllib.parse import urlencode, urlsplit

from regress.formats.io.json_text import compact
from regress.model.errors import RegressError
from regress.publish.upload.batches import Batch, Record
from regress.publish.upload.delivery import Rejected
from regress.publish.upload.http import PASSWORD, USER, Credentials, post
from regress.publish.upload.hud_columns import COLUMNS, sql_type

_PATH: Final = re.compile(r"(?:/([\w-]+)(?:[./]([\w-]+))?)?/?", re.ASCII)


class Table:
    """Each row names its batch in `_meta`, as HUD's own rows name their file. That tells a repeat."""

    def __init__(self, url: str, credentials: Credentials) -> None:
        parts = urlsplit(url)
        path = _PATH.fullmatch(parts.path)
        if path is None or parts.query:
            raise RegressError(
                "A ClickHouse address is clickhouse+https://HOST:PORT/DATABASE/TABLE, with no query, "
                "and names of letters, digits, _ and -. Correct it."
            )
        database, table = path[1] or "benchmark", path[2] or "oss_ci_benchmark_v3"
        self._server = f"{parts.scheme.removeprefix('clickhouse+')}://{parts.netloc}/"
        self._shown = f"{database}.{table} at {parts.netloc}"
        self._database, self._table = f"`{database}`", f"`{database}`.`{table}`"
        self._headers = {"Authorization": f"Basic {credentials.basic}"}
        self._exists = False

    def place(self, batch: Batch) -> str:
        return self._shown

    def send(self, batch: Batch) -> bool:
        self._create()
        # A key has no character that ends a literal.
        if self._number(f"SELECT count() FROM {self._table} WHERE tupleElement(_meta, 'key') = '{batch.key}'"):
            return False
        # The token settles a race of two uploads, or a retry while the first insert is still running.
        settings = f"insert_deduplication_token = '{batch.key}', async_insert = 0"
        rows = replace(batch, records=tuple(_row(record, batch.key) for record in batch.records))
        self._run(f"INSERT INTO {self._table} SETTINGS {settings} FORMAT JSONEachRow", rows.lines())
        return True

    def _create(self) -> None:
        """Asks first, so that a user without the right to create can still insert."""
        if not self._exists and not self._number(f"EXISTS TABLE {self._table}"):
            if not self._number(f"EXISTS DATABASE {self._database}"):
                self._run(f"CREATE DATABASE IF NOT EXISTS {self._database}")
            columns = ", ".join(f"`{name}` {sql_type(kind)}" for name, kind in COLUMNS.items())
            self._run(
                f"CREATE TABLE IF NOT EXISTS {self._table} ({columns}) ENGINE = MergeTree "
                "ORDER BY (timestamp, head_branch, head_sha, workflow_id, job_id) "
                "SETTINGS non_replicated_deduplication_window = 1000"
            )
            self._shown += " (a new table)"
        self._exists = True

    def _number(self, query: str) -> int:
        text = self._query(f"{query} FORMAT TabSeparated", "")
        if not text.isdecimal():
            raise Rejected("the answer is not ClickHouse's. Give the port of its HTTP interface, often 8123 or 8443.")
        return int(text)

    def _run(self, statement: str, data: str = "") -> None:
        if text := self._query(statement, data):  # An error that comes after the status line.
            raise Rejected(f"{text.rstrip('.')}. Check the server's log.")

    def _query(self, query: str, data: str) -> str:
        address = f"{self._server}?{urlencode({'query': query})}" if data else self._server
        reply = post(address, data or query, self._headers)
        if reply.status in (401, 403):
            raise Rejected(f"{reply}. Check {USER}, {PASSWORD} and that user's grants.")
        if reply.status >= 400:
            raise Rejected(f"{reply}. Check that the table has HUD's v3 columns, or name a new one.")
        return reply.text


def _row(record: Record, key: str) -> Record:
    row = {**record, "_meta": {"bucket": "regress", "key": key}}
    if (shape := row.pop("shape", None)) is not None:
        row["metric"] = {
            **row["metric"],
            "extra_info": {**row["metric"].get("extra_info", {}), "shape": compact(shape)},
        }
    return row
