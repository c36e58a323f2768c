import pytest

from regress.action.acceptance import parse_acceptances
from regress.model.notes import Note
from tests.action.forge import results
from tests.support import row, run

pytestmark = pytest.mark.slow

LABEL = ["regress-accept"]


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("regress-accept: softmax* it now handles NaN", [("softmax*", "it now handles NaN")]),
        ("Hi\r\n- Regress-Accept: `a b[n=1]`: safer\r\nregress-accept: c", [("a b[n=1]", "safer"), ("c", "")]),
        ("<!--\nregress-accept: * example\n-->\n```\nregress-accept: * example\n```", []),
        ("Should we use regress-accept: * here?", []),
    ],
)
def test_patterns_and_reasons_are_read_from_the_description(description, expected):
    assert parse_acceptances(description) == expected


def test_a_description_alone_accepts_nothing(action, main, propose):
    job = action(propose(body="regress-accept: * trust me"), results(kernel=1.2))
    assert (job.code, "takes the label" in job.summary) == (1, True)


def test_a_description_narrows_the_label_and_gives_the_reason(github, action, main, propose, label):
    action(propose(body="regress-accept: kernel handles NaN now"), results(kernel=1.2, other=1.2))
    job = action(label(), results(kernel=1.2, other=1.2))
    assert (job.code, job.verdicts) == (1, {"kernel": "accepted", "other": "regressed"})
    assert "handles NaN now" in github.comments[0]["body"]


def test_a_rerun_sees_a_label_that_was_added_since(github, action, main, propose):
    job = action(propose(), results(kernel=1.2))
    github.label("slower-ok")
    job.environ["GITHUB_RUN_ATTEMPT"] = "2"
    assert action(job, results(kernel=1.2), accept_label="slower-ok").code == 0


def test_without_the_api_the_events_labels_count(action, main, propose):
    assert action(propose(labels=LABEL), results(kernel=1.2), github_token="").verdicts["kernel"] == "accepted"


def test_after_the_merge_the_new_level_is_the_baseline(forge, github, action, main, propose, label):
    for level in (1.001, 0.999, 1.002, 0.998):
        action(forge.job("schedule", main), results(kernel=level, other=level))
    assert [action(job(), results(kernel=1.2, other=1)).code for job in (propose, label)] == [1, 0]

    queue = f"refs/heads/gh-readonly-queue/main/pr-1-{main}"
    group = forge.job("merge_group", forge.merged(queue), {"merge_group": {"base_sha": main, "head_ref": queue}}, queue)
    assert action(group, results(kernel=1.2, other=1)).code == 0
    assert action(group, results(kernel=2, other=1.2)).verdicts == {"kernel": "regressed", "other": "regressed"}

    merge = forge.merged("refs/heads/main")
    github.pulls[1].update(state="closed", merged_at="2026-01-31T12:00:00Z", merge_commit_sha=merge)
    assert action(forge.push(merge, main), results(kernel=1.2, other=1)).code == 0

    quiet = action(propose(branch="next", number=2), results(kernel=1.2, other=1))
    assert (quiet.outputs["outcome"], set(quiet.verdicts.values())) == ("passed", {"unchanged"})
    assert {each["id"]: each["steps"] for each in quiet.report["results"]} == {"kernel": [5], "other": []}
    assert action(propose(branch="next", number=2), results(kernel=1.32, other=1)).verdicts["kernel"] == "regressed"


def test_the_label_accepts_the_cases_and_sizes_that_were_shown(github, action, main, propose, push_again, label):
    assert "accept it with the label" in action(propose(), results(kernel=1.1, other=1)).summary
    assert action(label(), results(kernel=1.1, other=1)).code == 0
    assert action(push_again(), results(kernel=1.11, other=1)).code == 0
    assert action(push_again(), results(kernel=1.1, other=10)).verdicts == {"kernel": "accepted", "other": "regressed"}
    assert action(push_again(), results(kernel=1.3, other=1)).code == 1
    assert "clearly larger" in github.comments[0]["body"]
    assert "remove the label and add it again" in github.comments[0]["body"]
    assert action(label("docs"), results(kernel=1.3, other=1)).code == 1

    github.label("regress-accept", "unlabeled")  # Both runs are cancelled before they start.
    github.label("regress-accept")
    assert action(label("docs", "unlabeled"), results(kernel=1.3, other=1)).code == 0
    assert action(label(action="unlabeled"), results(kernel=1.3, other=1)).code == 1


def test_a_label_given_during_a_run_does_not_accept_what_that_run_finds(action, main, propose, push_again, label):
    action(propose(), results(kernel=1.1, other=1))
    running, waiting = push_again(), label()
    assert action(running, results(kernel=1.1, other=2)).verdicts == {"kernel": "accepted", "other": "regressed"}
    assert action(waiting, results(kernel=1.1, other=2)).code == 1


@pytest.mark.parametrize("at_opening", [True, False])
def test_a_label_given_before_the_first_verdict_must_be_given_again(github, action, main, propose, label, at_opening):
    for job in (propose(labels=LABEL if at_opening else ()), label()):
        assert action(job, results(kernel=1.2, other=1)).code == 1
        assert "was given before this was shown" in github.comments[0]["body"]
    github.label("regress-accept", "unlabeled")
    assert action(label(), results(kernel=1.2, other=1)).code == 0


def test_with_a_token_that_cannot_comment_the_label_counts_for_its_commit(github, action, main, propose, push_again):
    github.read_only = True
    assert action(propose(labels=LABEL), results(kernel=1.2, other=1)).code == 0
    assert action(push_again(), results(kernel=1.2, other=1)).code == 1


def test_neither_a_failed_run_nor_an_edited_description_changes_what_is_accepted(
    github, action, main, propose, push_again, label
):
    action(propose(body="regress-accept: kernel"), results(kernel=1.2, other=1.2))
    action(label(), results(kernel=1.2, other=1.2))
    github.pulls[1]["body"] = ""
    assert action(push_again(), results="absent.json").code == 2
    assert action(push_again(), results(kernel=1.2, other=1.2)).verdicts == {"kernel": "accepted", "other": "regressed"}


def test_without_a_comment_the_label_counts_for_its_own_commit(forge, github, action, main, propose, push_again, label):
    propose()
    jobs = (label, lambda: label("gpu"), push_again, lambda: label("docs"))
    assert [action(job(), results(kernel=1.2, other=1), comment=False).code for job in jobs] == [0, 0, 1, 1]
    queue = f"refs/heads/gh-readonly-queue/main/pr-1-{main}"
    group = forge.job("merge_group", forge.merged(queue), {"merge_group": {"base_sha": main, "head_ref": queue}}, queue)
    assert action(group, results(kernel=1.2, other=1), comment=False).code == 0


def test_an_accept_entry_excuses_one_change(forge, action, main, propose):
    entry = forge.commit({"regress.toml": 'accept = ["kernel"]'})
    unrelated = forge.commit({"other.py": "code"})
    assert action(forge.push(unrelated, entry), results(kernel=1, other=1)).code == 0
    assert action(propose(), results(kernel=1.2, other=1)).code == 0
    assert action(forge.push(forge.merged("refs/heads/main"), unrelated), results(kernel=1.2, other=1)).code == 0
    later = action(propose(branch="next", number=2), results(kernel=12, other=1))
    assert (later.code, "has lapsed" in later.summary) == (1, True)


def test_the_label_accepts_a_loss_but_no_later_regression_of_that_case(action, main, propose, push_again, label):
    declined = run(row("kernel", (), refusal=Note("declined", "No GPU.")), row("other"))
    assert [action(job(), declined).code for job in (propose, label, push_again)] == [3, 0, 0]
    assert action(push_again(), results(kernel=1.2, other=1)).code == 1
