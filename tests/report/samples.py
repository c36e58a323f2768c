"""Reports to render, and a reader of what GitHub would make of the Markdown."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

from regress.model.context import Environment, Origin
from regress.model.key import Key
from regress.model.notes import Note
from regress.model.report import Report, Result, SideInfo

CHANGES = {"regressed": 0.136, "accepted": 0.2, "improved": -0.26, "unchanged": 0.001, "inconclusive": 0.03}


def result(name="kernel", verdict="unchanged", metric="latency", suite="suite", params=None, **fields):
    change = fields.get("change", CHANGES.get(verdict))
    if change is not None:
        judged = {"base": 412e-6, "head": 412e-6 * (1 + change), "change": change, "method": "welch"}
        judged |= {"interval": (change - 0.015, change + 0.014), "n_base": 5, "n_head": 5, "evidence": "process"}
        fields = judged | fields
    return Result(Key.of(suite, name, params, metric), verdict, **fields)


def refused(name, code, message="a reason", **fields):
    return result(name, "refused", refusal=Note(code, message), publishable=False, **fields)


def report(*results, outcome=None, gate=None, **fields):
    regressed = any(each.verdict == "regressed" and each.gated for each in results)
    outcome = outcome or ("regressed" if regressed else "passed")
    gate = gate or {"regressed": "fail", "lost": "lost"}.get(outcome, "pass")
    return Report(outcome, gate, **{"base": SideInfo(), "head": SideInfo(), "results": results, **fields})


def typical():
    quiet = tuple(412e-6 * each for each in (1.01, 1.012, 1.0, 1.009, 1.011))
    edited = Note("source_changed", "The benchmark's source was edited, so the sides may not do the same work.")
    why = (Note("kernels", "1 kernel became 2"), Note("graph_break", "A graph break appeared at ops.py:31"))
    hardware = {"cpu": "AMD EPYC 7763", "threads": "2"}
    return report(
        *(result("gelu", params={"rows": rows}, history=quiet, caveats=(edited,)) for rows in range(1, 45)),
        result(
            "softmax", "improved", "compile_time", params={"rows": 256}, base=1.92, head=1.41, history=(1.9, 2, 1.9)
        ),
        result("layer_norm", "regressed", params={"rows": 4096}, history=quiet, diagnostics=why),
        result("matmul", "inconclusive", caveats=(Note("undecided", "Only a change of 9% could have been seen."),)),
        refused("attention", "declined", "no bfloat16 kernel for this size"),
        base=SideInfo(
            Origin("9f8e7d6" + "0" * 33, "main", created="2026-01-28T09:00:00Z"),
            Environment(hardware, {"torch": "2.12.0", "python": "3.11.7"}),
            jobs=5,
        ),
        head=SideInfo(
            Origin("a1b2c3d" + "0" * 33, created="2026-01-31T12:00:00Z"),
            Environment(hardware, {"torch": "2.13.0", "python": "3.11.7"}),
            jobs=1,
        ),
        settings={"alpha": 0.01, "fail_on": ["regressed", "lost"], "rules": []},
        reproduce=("regress", "check", "--base-ref", "9f8e7d6"),
        links={"run": "https://example.com/o/r/actions/runs/1", "dashboard": "https://example.com/r/"},
    )


def full_of(text):
    """A report in which every string is `text`."""
    note, fields = Note(text, text), {text: text}
    side = SideInfo(Origin(text, text, text, created=text), Environment(fields, fields), jobs=2)
    row = {"metric": text, "params": fields, "unit": text, "caveats": (note,), "diagnostics": (note,)}
    return report(
        result(text, "regressed", suite=text, **row),
        result(text, "inconclusive", suite=f"{text}2", **row),
        result(text, "refused", refusal=note, lost=True),
        base=side,
        head=SideInfo(side.origin, Environment(fields, {text: f"{text}2"})),
        settings={text: text, "nested": [fields]},
        problems=(note,),
        caveats=(Note("general", text),),
        reproduce=("regress", text),
        links={"run": text, "dashboard": f"https://example.com/) {text}", text: "https://example.com/"},
    )


def to_html(markdown):
    return cmarkgfm.github_flavored_markdown_to_html(markdown, options=Options.CMARK_OPT_UNSAFE)


class Page(HTMLParser):
    """`text` is all that a reader sees, `prose` the part outside code spans, and `rows` the tables' cells."""

    def __init__(self, markdown):
        super().__init__()
        self.tags, self.open, self.rows, self.text, self.prose = [], [], [], "", ""
        self.feed(to_html(markdown))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.open.append(tag)
        if tag == "tr":
            self.rows.append([])
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_comment(self, data):
        self.tags.append("comment")

    def handle_data(self, data):
        self.text += data
        self.prose += " " if "code" in self.open else data
        if {"td", "th"} & set(self.open):
            self.rows[-1][-1] += data
