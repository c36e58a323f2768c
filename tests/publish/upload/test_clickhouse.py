"""Against the real engine, with strict settings, behind a small stand-in for its HTTP interface."""

import base64
import json
import threading
import uuid
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.publish.upload.records import NAMES, VALUES, record

pytestmark = pytest.mark.slow

LENIENCE = ("skip_unknown_fields", "json_ignore_unknown_keys_in_named_tuple", "null_as_default")


@pytest.fixture(scope="module")
def engine():
    with pytest.importorskip("chdb.session").Session() as session:
        for name in LENIENCE:
            session.query(f"SET input_format_{name} = 0")
        yield session


class Server:
    def __init__(self, engine, serve):
        self.engine, self.lock, self.database = engine, threading.Lock(), f"db_{uuid.uuid4().hex}"
        self.fault = lambda query, run: run()
        self.url = f"clickhouse+http://{serve(self.answer).address}/{self.database}/results"

    def answer(self, request):
        if request.headers["Authorization"] != "Basic " + base64.b64encode(b"ci:dummy-password").decode():
            return 403, b"Code: 516. DB::Exception: ci: Authentication failed"
        query = "\n".join([*parse_qs(urlsplit(request.path).query).get("query", []), request.body.decode()])
        return self.fault(query, lambda: self.run(query))

    def run(self, query):
        with self.lock:
            try:
                return 200, self.engine.query(query, "TabSeparated").bytes()
            except RuntimeError as error:
                return 400, str(error).encode()

    def rows(self):
        text = self.engine.query(f"SELECT * FROM {self.database}.results", "JSONEachRow").bytes()
        return [json.loads(line) for line in text.splitlines()]

    def names(self):
        return sorted(row["model"]["name"] for row in self.rows())


@pytest.fixture
def server(engine, serve, monkeypatch, job):
    monkeypatch.setenv("REGRESS_UPLOAD_USER", "ci")
    monkeypatch.setenv("REGRESS_UPLOAD_PASSWORD", "dummy-password")
    return Server(engine, serve)


def test_the_table_is_made_records_read_back_equal_and_a_repeat_adds_nothing(cli, server):
    assert "a new table" in cli("upload", "hud", "--to", server.url).out
    assert cli("upload", "hud", "--to", server.url).out.count("Already stored") == 2
    assert server.names() == sorted(NAMES)
    for row in server.rows():
        assert (row["metric"]["benchmark_values"], row["repo"], int(row["workflow_id"])) == (VALUES, "o/r", 77)


def test_helion_s_shapes_and_pytorch_s_extra_fields_pass_strict_settings(cli, server):
    shapes = ["(1, 2)", "(3, 4)", "(5, 6)"]
    given = record(shape=shapes, runners=[{"name": "cuda", "total_mem_in_gb": 0}], inputs={"x": {"dtype": "bf16"}})
    Path("helion.json").write_text(json.dumps(given))
    assert cli("upload", "helion.json", "--to", server.url).code == 0
    [row] = server.rows()
    assert json.loads(row["metric"]["extra_info"]["shape"]) == shapes
    assert (row["runners"][0]["name"], row["inputs"]["x"]["dtype"]) == ("cuda", "bf16")


def test_a_wrong_password_fails_at_once(cli, server, monkeypatch, pauses):
    monkeypatch.setenv("REGRESS_UPLOAD_PASSWORD", "wrong-password")
    outcome = cli("upload", "hud", "--to", server.url)
    assert (outcome.code, pauses) == (2, [])
    assert "Authentication failed" in outcome.err


def test_after_an_outage_midway_a_second_upload_adds_only_the_rest(cli, server):
    server.fault = lambda query, run: (503, b"") if "gelu" in query else run()
    assert (cli("upload", "hud", "--to", server.url).code, len(server.rows())) == (2, 2)
    server.fault = lambda query, run: run()
    assert cli("upload", "hud", "--to", server.url).code == 0
    assert server.names() == sorted(NAMES)


def test_an_insert_whose_answer_is_lost_is_stored_once(cli, server):
    server.fault = lambda query, run: (run(), None)[query.startswith("INSERT")]
    assert cli("upload", "hud", "--to", server.url).code == 0
    assert server.names() == sorted(NAMES)


def test_two_uploads_that_both_find_nothing_store_once(cli, server):
    server.fault = lambda query, run: (200, b"0\n") if query.startswith("SELECT") else run()
    assert [cli("upload", "hud", "--to", server.url).code for _ in range(2)] == [0, 0]
    assert server.names() == sorted(NAMES)


def test_a_table_with_other_columns_is_left_alone(cli, server):
    server.engine.query(f"CREATE DATABASE {server.database}")
    server.engine.query(f"CREATE TABLE {server.database}.results (x UInt8) ENGINE = Memory")
    outcome = cli("upload", "hud", "--to", server.url)
    assert (outcome.code, server.rows()) == (2, [])
    assert "HUD's v3 columns" in outcome.err
