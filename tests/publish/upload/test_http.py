import json
from pathlib import Path

import pytest

from tests.publish.upload.records import NAMES

SECRET = "dummy-s3cr3t"


def test_records_are_posted_as_json_with_the_token(cli, serve, monkeypatch):
    monkeypatch.setenv("REGRESS_UPLOAD_TOKEN", SECRET + "\n")
    Path("netrc").write_text("machine 127.0.0.1 login other password other")
    monkeypatch.setenv("NETRC", "netrc")
    server = serve(lambda request: (201, b"{}"))
    outcome = cli("upload", "hud", "--to", f"http://{server.address}/in?key={SECRET}")
    assert outcome.code == 0
    assert [each["model"]["name"] for request in server.requests for each in json.loads(request.body)] == NAMES
    assert {(each.path, each.headers["Authorization"]) for each in server.requests} == {
        (f"/in?key={SECRET}", f"Bearer {SECRET}")
    }
    assert SECRET not in outcome.out + outcome.err


def test_hud_s_endpoint_stores_once_through_a_lost_answer_and_a_repeat(cli, serve, monkeypatch):
    stored = {}

    def endpoint(request):
        form = json.loads(request.body)
        if (form["username"], form["password"]) != ("ci", SECRET):
            return 403, b'{"message": "Invalid authentication credentials"}'
        if form["s3_path"] in stored:
            return 409, b""
        stored[form["s3_path"]] = form["content"]
        return (200, b"") if len(stored) == 1 else None

    url = f"http://{serve(endpoint).address}/"
    monkeypatch.setenv("REGRESS_UPLOAD_USER", "ci")
    monkeypatch.setenv("REGRESS_UPLOAD_PASSWORD", "wrong")
    refused = cli("upload", "hud", "--to", url)
    assert (refused.code, stored) == (2, {})
    assert "REGRESS_UPLOAD_PASSWORD" in refused.err
    monkeypatch.setenv("REGRESS_UPLOAD_PASSWORD", SECRET)
    assert cli("upload", "hud", "--to", url).code == 0
    assert cli("upload", "hud", "--to", url).out.count("Already stored") == 2
    assert all(path.startswith("v3/o/r/77/77/") for path in stored)
    assert [json.loads(line)["model"]["name"] for text in stored.values() for line in text.splitlines()] == NAMES


def test_retries_are_bounded_keep_their_key_and_leave_the_files(cli, serve, pauses):
    server = serve(lambda request: (200, b"") if len(server.requests) == 1 else (429, b"", {"Retry-After": 9999}))
    before = {path: path.read_bytes() for path in Path("hud").iterdir()}
    outcome = cli("upload", "hud", "--to", f"http://{server.address}")
    assert (outcome.code, len(server.requests), pauses) == (2, 5, [30, 30, 30])
    assert "1 of 2 batches are stored" in outcome.err
    assert len({request.headers["Idempotency-Key"] for request in server.requests}) == 2
    assert {path: path.read_bytes() for path in Path("hud").iterdir()} == before


@pytest.mark.parametrize("scheme", ["http", "clickhouse+http"])
def test_credentials_reach_neither_a_redirect_s_target_nor_a_proxy(cli, serve, monkeypatch, scheme):
    other = serve(lambda request: (200, b""))
    server = serve(lambda request: (307, b"", {"Location": f"http://{other.address}/"}))
    for name, value in {"REGRESS_UPLOAD_PASSWORD": SECRET, "REGRESS_UPLOAD_USER": "ci", "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("http_proxy", f"http://{other.address}")
    outcome = cli("upload", "hud", "--to", f"{scheme}://{server.address}")
    assert (outcome.code, len(server.requests), other.requests) == (2, 1, [])
    assert "redirect" in outcome.err


@pytest.mark.parametrize("scheme", ["http", "clickhouse+http"])
def test_an_answer_that_quotes_the_request_shows_no_secret_and_no_command(cli, serve, monkeypatch, scheme):
    monkeypatch.setenv("REGRESS_UPLOAD_USER", "ci")
    monkeypatch.setenv("REGRESS_UPLOAD_PASSWORD", f'{SECRET}"é')
    server = serve(lambda it: (400, f"\n::error::x ##[error]x {it.headers['Authorization']} ".encode() + it.body))
    error = cli("upload", "hud", "--to", f"{scheme}://{server.address}").err
    assert "***" in error
    assert not any(text in error for text in (SECRET, "Y2k6", "##[", "\n::"))


def test_a_web_server_is_not_taken_for_clickhouse(cli, serve):
    outcome = cli("upload", "hud", "--to", f"clickhouse+http://{serve(lambda it: (200, b'Ok.')).address}")
    assert outcome.code == 2
    assert "not ClickHouse's" in outcome.err


@pytest.mark.parametrize(
    ("url", "variables", "cause"),
    [
        ("bucket", {}, "s3://BUCKET"),
        ("ftp://127.0.0.1:9", {}, "cannot upload to ftp://"),
        ("http://127.0.0.1:port", {}, "not a URL"),
        (f"http://ci:{SECRET}@127.0.0.1:9", {}, "holds a login"),
        (f"clickhouse+http://127.0.0.1:9/?password={SECRET}", {}, "no query"),
        ("clickhouse+http://127.0.0.1:9/db/t`x", {}, "names of letters"),
        ("http://127.0.0.1:9", {"TOKEN": f"{SECRET}\nx"}, "no header can carry"),
        ("http://127.0.0.1:9", {"TOKEN": SECRET, "USER": "ci"}, "not both"),
        ("http://127.0.0.1:9", {"PASSWORD": SECRET}, "needs both"),
    ],
)
def test_an_address_or_a_credential_that_cannot_work_is_refused_unquoted(cli, monkeypatch, url, variables, cause):
    for name, value in variables.items():
        monkeypatch.setenv(f"REGRESS_UPLOAD_{name}", value)
    outcome = cli("upload", "hud", "--to", url, "--dry-run")
    assert outcome.code == 2
    assert cause in outcome.err
    assert SECRET not in outcome.err
