import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

from tests.publish.upload.records import record


class Request(NamedTuple):
    method: str
    path: str
    headers: object
    body: bytes


@pytest.fixture
def serve():
    """Starts a server on loopback. `answer(request)` gives (status, body[, headers]), or None to hang up."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                server.requests.append(Request(self.command, self.path, self.headers, body))
                if (reply := answer(server.requests[-1])) is not None:
                    status, content, *headers = reply
                    self.send_response(status)
                    for name, value in {"Content-Length": len(content), **dict(*headers)}.items():
                        self.send_header(name, str(value))
                    self.end_headers()
                    self.wfile.write(content)

            do_PUT = do_POST

            def handle_expect_100(self):
                return True

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.address = [], f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that retries asked to wait."""
    asked = []
    monkeypatch.setattr("regress.publish.upload.delivery.sleep", asked.append)
    return asked


@pytest.fixture(autouse=True)
def job(tmp_path, monkeypatch, sealed_environment):
    """A workflow's job, with two files in `hud/`."""
    monkeypatch.chdir(tmp_path)
    for name in ("TOKEN", "USER", "PASSWORD"):
        monkeypatch.delenv(f"REGRESS_UPLOAD_{name}", raising=False)
    facts = {"REPOSITORY": "o/r", "SHA": "a" * 40, "REF_NAME": "main", "RUN_ID": "77", "WORKFLOW": "Benchmarks"}
    for name, value in facts.items():
        monkeypatch.setenv(f"GITHUB_{name}", value)
    (tmp_path / "hud").mkdir()
    (tmp_path / "hud/a.json").write_text(json.dumps([record("softmax"), record('it\'s <b>\\ "µ"\n')]))
    (tmp_path / "hud/b.json").write_text(json.dumps(record("gelu")))
