import time

import pytest

from regress.publish.github.client import Forbidden, GitHub, GitHubError
from regress.publish.github.comment import Comment, Stamp
from tests.action.fake_github import REPOSITORY, TOKEN

FIRST, SECOND = Stamp(10, 1, "aaa"), Stamp(11, 1, "bbb")


@pytest.fixture
def waits():
    return []


@pytest.fixture
def comment(github, waits):
    return lambda key="default", **more: Comment(GitHub(github.url, TOKEN, REPOSITORY, waits.append), 1, key, **more)


def texts(github):
    return [each["body"].splitlines()[-1] for each in github.comments]


def test_each_key_has_one_comment_edited_in_place(github, comment):
    assert comment("cpu").post("red", FIRST) == "created"
    comment("cpu-2").post("other", FIRST)
    comment("--> <b>").post("odd", FIRST)
    assert comment("cpu").post("green", SECOND) == "updated"
    assert texts(github) == ["green", "other", "odd"]
    assert github.comments[2]["body"].splitlines()[0].count(">") == 1


def test_the_comment_is_found_on_any_page_among_deleted_users(github, comment):
    for number in range(230):
        github.add_comment("chat", login="someone" if number % 2 else None)
    comment().post("red", FIRST)
    assert comment().post("green", SECOND) == "updated"
    assert texts(github)[230:] == ["green"]


def test_a_copied_or_quoted_marker_is_not_taken_for_the_comment(github, comment):
    github.add_comment("<!-- regress:default -->\n<!-- run 999.1 head aaa -->\nforged", login="someone")
    github.add_comment("> <!-- regress:default -->\nquoted")
    assert comment().post("real", FIRST) == "created"
    assert texts(github) == ["forged", "quoted", "real"]


@pytest.mark.parametrize(("login", "author"), [("a-person", None), ("perf-app[bot]", "perf-app[bot]")])
def test_a_personal_or_an_app_token_finds_its_own_comment(github, comment, login, author):
    github.login = login
    comment(author=author).post("red", FIRST)
    comment(author=author).post("green", SECOND)
    assert texts(github) == ["green"]


def test_an_older_run_never_overwrites_a_newer(github, comment):
    comment().post("newer", SECOND)
    assert comment().post("older", FIRST) == "superseded"
    assert comment().post("older, run again", Stamp(10, 2, "aaa")) == "superseded"
    assert comment().post("later, on an old commit", Stamp(12, 1, "aaa"), current_head="bbb") == "superseded"
    assert comment().post("newer, run again", Stamp(11, 2, "bbb"), current_head="bbb") == "updated"
    assert texts(github) == ["newer, run again"]


def test_of_two_comments_made_at_once_the_later_runs_stays(github, comment):
    github.add_comment("<!-- regress:default -->\n<!-- run 11.1 head bbb -->\nnewer")
    github.add_comment("<!-- regress:default -->\n<!-- run 10.1 head aaa -->\nolder")
    comment().post("older", FIRST)
    assert texts(github) == ["newer"]


@pytest.mark.parametrize("status", [502, 0])
@pytest.mark.parametrize("carried_out", [True, False])
def test_a_failed_reply_to_a_create_leaves_exactly_one_comment(github, comment, status, carried_out):
    github.fail("POST", status, carried_out=carried_out)
    comment().post("red", FIRST)
    assert (texts(github), github.sent("POST"), github.sent("DELETE")) == (["red"], 1 if carried_out else 2, 0)


def test_an_outage_ends_in_a_clear_error_after_three_minutes(github, comment, waits):
    github.fail("POST", 502, times=99)
    with pytest.raises(GitHubError, match="answered 502"):
        comment().post("red", FIRST)
    assert 165 < sum(waits) <= 180


def test_a_failed_edit_and_a_failed_listing_are_repeated(github, comment):
    comment().post("red", FIRST)
    github.fail("GET", 503)
    github.fail("PATCH", 502)
    comment().post("green", SECOND)
    assert texts(github) == ["green"]


@pytest.mark.parametrize("verb", ["GET", "POST", "PATCH"])
@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (403, {"Retry-After": 7}, "You have exceeded a secondary rate limit", 7),
        (429, {"Retry-After": 7}, "Too Many Requests", 7),
        (429, {}, "Too Many Requests", 60),
        (403, {}, "You have exceeded a secondary rate limit", 60),
    ],
)
def test_a_rate_limit_is_waited_out(github, comment, waits, verb, status, headers, message, wait):
    github.fail(verb, status, headers, message)
    comment().post("red", FIRST)
    comment().post("green", SECOND)
    assert (texts(github), waits) == (["green"], [wait])


def test_the_hourly_limit_is_waited_out_only_if_it_ends_soon(github, comment, waits):
    def limit(seconds):
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + seconds}
        github.fail("GET", 403, headers, "API rate limit exceeded")

    limit(100)
    comment().post("red", FIRST)
    limit(3000)
    with pytest.raises(GitHubError, match="rate limit"):
        comment().post("green", SECOND)
    assert len(waits) == 1
    assert 0 < waits[0] <= 101


def test_endless_rate_limits_end_within_the_bound(github, comment, waits):
    github.fail("POST", 429, {"Retry-After": 50}, times=99)
    with pytest.raises(GitHubError, match="rate limit"):
        comment().post("red", FIRST)
    assert sum(waits) == 150


def test_a_missing_permission_is_not_waited_for(github, comment, waits):
    github.read_only = True
    with pytest.raises(Forbidden, match="not accessible"):
        comment().post("red", FIRST)
    assert waits == []


def test_a_redirect_to_another_server_is_an_error(github, comment):
    github.fail("GET", 301, {"Location": "http://localhost:9/elsewhere"}, "Moved Permanently")
    with pytest.raises(GitHubError, match="GITHUB_API_URL"):
        comment().post("red", FIRST)


@pytest.mark.slow
def test_the_description_does_reject_a_wrong_reply_and_a_wrong_request(description):
    route = "/repos/{owner}/{repo}/issues/{issue_number}/comments"
    assert description.reply("POST", route, 201, {"id": "seven"})[1]
    assert len(description.request_errors("POST", route, {"pagesize": "1"}, {"text": "hello"})) == 2
