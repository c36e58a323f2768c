"""GitHub's REST API for one repository, on loopback, with faults on demand."""

import itertools
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

REPOSITORY = "acme/kernels"
TOKEN = "dummy-token-0123456789"
BOT = "github-actions[bot]"
PREFIX = "/api/v3"  # As on GitHub Enterprise Server.

COMMENTS = "/repos/{owner}/{repo}/issues/{issue_number}/comments"
COMMENT = "/repos/{owner}/{repo}/issues/comments/{comment_id}"
PULLS = "/repos/{owner}/{repo}/pulls"
PULL = "/repos/{owner}/{repo}/pulls/{pull_number}"
COMMIT_PULLS = "/repos/{owner}/{repo}/commits/{commit_sha}/pulls"
TIMELINE = "/repos/{owner}/{repo}/issues/{issue_number}/timeline"
ACTIVITY = "/repos/{owner}/{repo}/activity"
ISSUES = "/repos/{owner}/{repo}/issues"
ISSUE = "/repos/{owner}/{repo}/issues/{issue_number}"
USER = "/user"


class Fault(NamedTuple):
    verb: str
    status: int  # 0 closes the connection without a reply.
    headers: dict
    message: str
    carried_out: bool


class FakeGitHub:
    def __init__(self, description=None):
        self.description = description
        self.comments, self.pulls, self.requests, self.faults, self.violations = [], {}, [], [], []
        self.login, self.read_only, self._last_id = BOT, False, 0
        self.timeline, self._pushed, self._seconds = [], None, itertools.count()
        self.issues, self.may_write_issues = [], True
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.server_url = f"http://127.0.0.1:{self._server.server_port}"
        self.url = self.server_url + PREFIX
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def fail(self, verb, status, headers=None, message="Server Error", carried_out=False, times=1):
        self.faults += [Fault(verb, status, headers or {}, message, carried_out)] * times

    def add_comment(self, body, login=BOT, number=1):
        self._last_id += 1
        self.comments.append({"id": self._last_id, "body": body, "user": login and {"login": login}, "number": number})
        return self.comments[-1]

    def open_pull(self, head, base, number=1, source=REPOSITORY, labels=(), body=None):
        self.pulls[number] = {
            "number": number,
            "state": "open",
            "body": body,
            "labels": [{"name": name} for name in labels],
            "head": {"sha": head, "ref": "topic", "repo": {"full_name": source}},
            "base": {"sha": base, "ref": "main"},
            "merged_at": None,
            "merge_commit_sha": None,
        }
        self.push(head, number)
        return self.pulls[number]

    def push(self, head, number=1):
        self.pulls[number]["head"]["sha"] = head
        self._pushed = {"after": head, "timestamp": self._now()}

    def _now(self):
        return "2026-01-31T12:{:02}:{:02}Z".format(*divmod(next(self._seconds), 60))

    def label(self, name, action="labeled"):
        """Add or remove a label of pull request 1."""
        others = [label for label in self.pulls[1]["labels"] if label["name"] != name]
        self.pulls[1]["labels"] = [*others, {"name": name}] if action == "labeled" else others
        event = {"id": len(self.timeline) + 1, "event": action, "label": {"name": name}, "created_at": self._now()}
        self.timeline.append(event)

    def sent(self, verb):
        return sum(request[0] == verb for request in self.requests)

    def handle(self, verb, target, headers, body):
        with self._lock:
            self.requests.append((verb, target, headers.get_all("Authorization") or []))
            fault = next((fault for fault in self.faults if fault.verb == verb), None)
            if fault is None:
                return self._serve(verb, target, headers, body)
            self.faults.remove(fault)
            if fault.carried_out:
                self._serve(verb, target, headers, body)
            return fault.status, self._described(verb, None, fault.status, {"message": fault.message}), fault.headers

    def _serve(self, verb, target, headers, body):
        parts = urlsplit(target)
        query = dict(parse_qsl(parts.query))
        route, name = _route(parts.path)
        if headers.get("Authorization") != f"token {TOKEN}":
            status, data = 401, {"message": "Bad credentials"}
        elif (verb != "GET" and self.read_only) or (route == USER and self.login.endswith("[bot]")):
            status, data = 403, {"message": "Resource not accessible by integration"}
        elif body and len(body["body"]) > 65536:
            status, data = 422, {"message": "Validation Failed", "documentation_url": ""}
        else:
            status, data = self._answer(verb, route, name, query, body)
        data, links = _page(data, query) if isinstance(data, list) else (data, {})
        if self.description and route:
            self.violations += self.description.request_errors(verb, route, query, body)
        return status, self._described(verb, route, status, data), links

    def _described(self, verb, route, status, data):
        if self.description is None or data is None:
            return data
        data, errors = self.description.reply(verb, route, status, data)
        self.violations += errors
        return data

    def _answer(self, verb, route, name, query, body):
        comment = next((comment for comment in self.comments if str(comment["id"]) == name), None)
        if (verb, route) == ("GET", COMMENTS):
            return 200, [comment for comment in self.comments if comment["number"] == int(name)]
        if (verb, route) == ("POST", COMMENTS):
            return 201, self.add_comment(body["body"], self.login, int(name))
        if (verb, route) == ("PATCH", COMMENT) and comment:
            comment["body"] = body["body"]
            return 200, comment
        if (verb, route) == ("DELETE", COMMENT) and comment:
            self.comments.remove(comment)
            return 204, None
        if route in (ISSUES, ISSUE):
            return self._answer_issues(verb, name, query, body)
        if route == PULL and int(name) in self.pulls:
            return 200, self.pulls[int(name)]
        if route in (TIMELINE, ACTIVITY):
            return 200, self.timeline if route == TIMELINE else [self._pushed]
        if route == PULLS:
            return 200, [pull for pull in self.pulls.values() if (pull["state"], _head(pull)) == _wanted(query)]
        if route == COMMIT_PULLS:
            return 200, [pull for pull in self.pulls.values() if pull["merge_commit_sha"] == name]
        return (
            (200, {"login": self.login, "user_view_type": "private"})
            if route == USER
            else (404, {"message": "Not Found"})
        )

    def _answer_issues(self, verb, name, query, body):
        if verb == "GET":
            wanted = query["state"], query["creator"]
            return 200, [each for each in self.issues[::-1] if (each["state"], each["user"]["login"]) == wanted]
        if not self.may_write_issues:
            return 403, {"message": "Resource not accessible by integration"}
        if verb == "POST":
            self.issues.append(
                {"number": 100 + len(self.issues), "state": "open", "user": {"login": self.login}, **body}
            )
            return 201, self.issues[-1]
        self.issues[int(name) - 100].update(body)
        return 200, self.issues[int(name) - 100]


def _head(pull):
    return f"{pull['head']['repo']['full_name'].split('/')[0]}:{pull['head']['ref']}"


def _wanted(query):
    return query.get("state", "open"), query.get("head")


def _route(path):
    for route in (COMMENTS, COMMENT, PULLS, PULL, COMMIT_PULLS, TIMELINE, ACTIVITY, ISSUES, ISSUE, USER):
        pattern = re.sub(r"\{\w+\}", "([0-9a-f]+)", route.replace("{owner}/{repo}", REPOSITORY))
        if found := re.fullmatch(PREFIX + pattern, path):
            return route, next(iter(found.groups()), None)
    return None, None


def _page(items, query):
    size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
    # Behind a proxy, links name another port. This one is closed.
    links = {"Link": f'<http://127.0.0.1:9/next?page={page + 1}>; rel="next"'} if len(items) > size * page else {}
    return items[size * (page - 1) : size * page], links


class _Handler(BaseHTTPRequestHandler):
    def _respond(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, data, headers = self.server.fake.handle(
            self.command, self.path, self.headers, json.loads(sent or "null")
        )
        if status:
            body = b"" if data is None else json.dumps(data).encode()
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_DELETE = _respond

    def log_message(self, *args):
        pass
