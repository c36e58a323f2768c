import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from regress.action.deliver import dashboard
from regress.action.runtime.inputs import Inputs
from regress.action.runtime.step import Step
from regress.model.notes import Note
from tests.action.forge import results
from tests.support import row, run


@pytest.fixture
def endpoint():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            server.received.append((self.headers["Authorization"], json.loads(body)))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/ingest"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_records_are_uploaded_with_the_runs_metadata(forge, action, endpoint):
    job = forge.push(forge.commit())
    job.environ["REGRESS_UPLOAD_TOKEN"] = "dummy-upload-token"
    assert action(job, results(kernel=1), upload=endpoint.url).code == 0
    ((authorization, (record,)),) = endpoint.received
    assert (authorization, record["head_sha"]) == ("Bearer dummy-upload-token", job.environ["GITHUB_SHA"])
    assert record["workflow_id"] == int(job.environ["GITHUB_RUN_ID"])


def test_a_failed_upload_is_exit_2_and_leaves_the_comment_and_the_files(github, action, main, propose, endpoint):
    endpoint.status = 401
    job = action(propose(), results(kernel=1, other=1), upload=endpoint.url)
    assert (job.code, job.report["outcome"], "### 🟢" in github.comments[0]["body"]) == (2, "passed", True)
    assert list((job.workspace / job.outputs["hud-dir"]).iterdir())


def test_a_fork_uploads_nothing_and_does_not_fail_for_it(action, main, propose, endpoint):
    job = action(propose(source="stranger/kernels"), results(kernel=1), upload=endpoint.url)
    assert (job.code, endpoint.received) == (0, [])


def test_dependabot_uploads_nothing_and_is_told_why(action, main, propose, endpoint):
    job = propose()
    job.environ["GITHUB_ACTOR"] = "dependabot[bot]"
    action(job, results(kernel=1, other=1), upload=endpoint.url)
    assert (job.code, endpoint.received, "Dependabot" in job.summary) == (0, [], True)


@pytest.mark.parametrize("full", ["INPUT_JSON", "INPUT_MARKDOWN", "INPUT_HUD", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY"])
def test_an_output_that_cannot_be_written_hides_no_verdict(github, action, main, propose, full):
    crashed = run(row("kernel", [], refusal=Note("crashed", "It crashed.")))
    for measured, code, mark in (
        (results(kernel=1.2), 1, "🔴"),
        (crashed, 3, "🟠"),
        (results(kernel=1, other=1), 2, "🟢"),
    ):
        job = propose()
        job.environ[full] = "/dev/full"
        assert (action(job, measured).code, "cannot be written" in job.log) == (code, True)
        assert f"### {mark}" in github.comments[0]["body"] and "No verdict" not in github.comments[0]["body"]


def test_main_publishes_the_dashboard_and_the_comment_links_to_it(forge, github, action, main, propose):
    pytest.importorskip("plotly")
    forge.commit({"index.html": "the project's own site", "regress/guide.html": "its own too"}, "gh-pages")
    action(propose(), results(kernel=1), dashboard="git:gh-pages")
    assert f"[Dashboard]({github.server_url}/pages/acme/kernels/regress/)" in github.comments[0]["body"]
    assert forge.stored("gh-pages", "regress") == ["regress/guide.html"]
    assert action(forge.job("schedule", main), results(kernel=1.2), dashboard="git:gh-pages").code == 1
    assert {"index.html", "regress/guide.html", "regress/index.html"} <= set(forge.stored("gh-pages", "."))


def test_the_dashboard_names_commits_that_the_checkout_lacks(forge, action, main):
    pytest.importorskip("plotly")
    job = action(forge.push(forge.commit(), main), results(kernel=1, other=1), dashboard="site")
    (index,) = job.workspace.glob("site/assets/index-*.js")
    assert index.read_text().count('"subject":"change on main"') == 2


def test_the_dashboard_replaces_no_page_of_the_projects_own(forge, action, main):
    pytest.importorskip("plotly")
    forge.commit({"regress/index.html": "the project's own"}, "gh-pages")
    job = action(forge.job("schedule", main), results(kernel=1, other=1), dashboard="git:gh-pages")
    assert (job.code, "would be lost" in job.summary, len(forge.stored())) == (2, True, 2)
    assert forge.stored("gh-pages", "regress") == ["regress/index.html"]


@pytest.mark.parametrize(
    ("repository", "inputs", "expected"),
    [
        ("Acme/kernels", {"dashboard": "git:gh-pages"}, "https://acme.github.io/kernels/regress/"),
        ("Acme/acme.github.io", {"dashboard": "site"}, "https://acme.github.io/"),
        ("Acme/kernels", {"dashboard_url": "https://example.invalid/"}, "https://example.invalid/"),
        ("Acme/kernels", {}, None),
    ],
)
def test_the_address_is_where_pages_serves_the_site(repository, inputs, expected):
    assert dashboard.address(Step(None, {"GITHUB_REPOSITORY": repository}, Inputs(**inputs), None, None)) == expected
