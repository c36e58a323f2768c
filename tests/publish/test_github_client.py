import pytest

from regress.publish.github.client import GitHub, Uncertain
from tests.action.fake_github import REPOSITORY, TOKEN, FakeGitHub

COMMENTS = f"/repos/{REPOSITORY}/issues/1/comments"


@pytest.fixture
def github():
    fake = FakeGitHub(None)
    yield fake
    fake.close()


@pytest.fixture
def waits():
    return []


@pytest.fixture
def client(github, waits):
    return GitHub(github.url, TOKEN, REPOSITORY, waits.append)


@pytest.mark.parametrize("status", [503, 0])
def test_an_outage_of_nearly_three_minutes_is_waited_out(github, client, waits, status):
    github.fail("GET", status, times=14)
    assert client.get(COMMENTS) == []
    assert 160 < sum(waits) < 180


def test_an_endless_outage_is_given_up_after_three_minutes_and_a_later_one_is_waited_out_again(github, client, waits):
    github.fail("GET", 503, times=17)
    with pytest.raises(Uncertain, match="answered 503"):
        client.get(COMMENTS)
    assert 165 < sum(waits) <= 180
    assert client.get(COMMENTS) == []


@pytest.mark.parametrize("carried_out", [True, False])
def test_a_create_outlasts_an_outage_and_is_carried_out_once(github, client, carried_out):
    github.fail("POST", 502, times=10, carried_out=carried_out)
    client.create(COMMENTS, {"body": "red"}, lambda: bool(client.get(COMMENTS)))
    assert [comment["body"] for comment in github.comments] == ["red"]
