"""Which commit the dashboard names, and how, in headless Chromium. Each test visits one site, to save page loads."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from regress.model.context import Environment, Workload
from regress.model.notes import Note
from tests.report.dashboard.browsing import Visit, build
from tests.report.dashboard.history import job, sha
from tests.support import row

pytestmark = pytest.mark.slow


def short(number):
    return sha(number)[:7]


def go(visit, view):
    """Without loading the page again."""
    visit.page.evaluate("(view) => { location.hash = view; }", view)
    return visit.settle()


def blamed(visit, name):
    return go(visit, f"q={name}").locator(".card h3").all_inner_texts()


def test_steps_and_failures_are_put_on_the_right_commits(visit, tmp_path):
    middles = {
        "reland": [1.25, 1, 1.25],
        "outlier": [1.4, 1, 1.25],
        "twice": [1.2, 1.44],
        "five": [1.1**count for count in range(1, 6)],
    }
    lost = Note("crashed", "Lost the device")

    def made(n):
        levels = {name: 1 if n < 15 else middle[min(n - 15, len(middle) - 1)] for name, middle in middles.items()}
        varying = Note("crashed", f"At 2026-01-{n:02}T10:{n:02}:07Z: {n * 7} of 100 values differ") if n >= 24 else 1
        fields = {"environment": Environment({"cpu": "A"})}
        score = row("score", [3 + (n >= 12)] * 5, "score", unit="", better=None, **fields)
        edited = row("edited", workload=Workload("v1" if n < 9 else "v2"), **fields)
        flaky = lost if n in (3, 4, 10, 11) else 1
        return job(n, noise=0.004, extra=[score, edited], varying=varying, flaky=flaky, **levels)

    visit.root = build(tmp_path, map(made, range(30)))
    visit.open()
    assert visit.headline() == "8 regressions, 1 series failing, 1 change with no known direction"
    assert visit.rows()[0].endswith(short(24))
    assert f"{short(12)} " in visit.text().partition("Changed, with no known direction")[2]
    assert blamed(visit, "reland") == blamed(visit, "outlier") == [short(17)]
    assert blamed(visit, "twice") == [f"Somewhere in these 2 commits: {short(14)}..{short(16)}"]
    assert blamed(visit, "five") == [short(number) for number in range(19, 14, -1)]
    assert all(8.5 < float(text.strip("+%")) < 11.5 for text in visit.page.locator("td span.bad").all_inner_texts())
    go(visit, "view=refusals&q=flaky")
    assert [each.split()[-3:] for each in visit.rows()] == [[short(10), short(11), "2"], [short(3), short(4), "2"]]
    go(visit, "view=benchmarks&q=edited")
    assert [each.split()[:3] for each in visit.rows()] == [["edited", "version", "v1"], ["edited", "version", "v2"]]


def test_a_slow_job_is_one_finding_and_uncommitted_edits_are_not_the_commit_s(visit, tmp_path):
    def made(n, factor=1, dirty=False):
        levels = {f"case{each}": factor for each in range(150)}
        plain = job(n, noise=0.004, real=factor * (1.5 if n >= 4 else 1), **levels)
        return replace(plain, origin=replace(plain.origin, dirty=dirty))

    jobs = [*map(made, range(8)), made(7, 3, dirty=True), made(8, 1.15, dirty=True)]
    visit.root = build(tmp_path, jobs, subjects={sha(8): "Mend a typo"})
    page = visit.open()
    assert visit.headline() == "1 regression, 1 job moved"
    assert page.locator("h3").all_inner_texts() == [short(4), f"The job at {short(8)}-dirty moved as a whole"]
    assert "151 of 151 timed rows moved by about +15." in visit.text()
    assert page.inner_text("#about").endswith("1 run of uncommitted changes left out")
    go(visit, f"view=compare&q=case149&base={sha(6)}&head={sha(7)}")
    assert "3.0" not in visit.rows()[0]


def test_a_data_js_keeps_its_build_numbers_messages_and_host(visit, cli, tmp_path):
    names = [*map(str, range(1, 32)), "2026.01.1501", "2026.01.1502", "a" * 40]
    entries = [
        {
            "commit": {"id": name, "message": f"Change {name}\n\nIts body."},
            "date": 1_700_000_000_000 + 60_000 * place,
            "tool": "customSmallerIsBetter",
            "benches": [{"name": "parse", "unit": "ms", "value": 10 + place % 2 / 100 + (place > 1) + (place > 31)}],
        }
        for place, name in enumerate(names)
    ]
    document = {"repoUrl": "https://git.example.com/team/parser", "entries": {"Benchmark": entries}}
    Path(tmp_path, "data.js").write_text(f"window.BENCHMARK_DATA = {json.dumps(document)}")
    assert cli("dashboard", tmp_path / "data.js", "-o", tmp_path / "site").code == 0
    visit.root = f"{tmp_path.as_uri()}/site/"
    page = visit.open()
    assert page.locator("h3").all_inner_texts() == ["2026.01.1502 Change 2026.01.1502", "3 Change 3"]
    assert page.get_attribute("#about a", "href") == f"https://git.example.com/team/parser/commit/{'a' * 40}"
    page.click("text=side by side >> nth=1")
    assert visit.settle().inner_text("h3") == "2 → 3"
    assert go(visit, "view=compare&base=2026.01.1501&head=31").inner_text("h3") == "2026.01.1501 → 31"


def test_on_a_phone_filters_are_legible_and_a_swipe_on_a_chart_scrolls(browser, folder):
    with browser.new_context(viewport={"width": 390, "height": 600}, is_mobile=True, has_touch=True) as context:
        visit = Visit(context.new_page(), f"{folder.as_uri()}/")
        page = visit.open("view=benchmarks&env=AMD+EPYC+7763&metric=compile_time&p.rows=4096")
        spare = """(all) => all.map((select) => {
            const pen = document.createElement("canvas").getContext("2d");
            pen.font = getComputedStyle(select).font;
            return select.clientWidth - pen.measureText(select.selectedOptions[0].text).width;
        })"""
        assert [room > 35 for room in page.locator("#choices select").evaluate_all(spare)] == [True] * 3
        page.tap(".row:has-text('gelu')")
        box = visit.settle().locator(".chart .nsewdrag").first.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] - 10
        touch = context.new_cdp_session(page)
        for kind, up in ("touchStart", 0), *(("touchMove", each) for each in range(20, 140, 20)):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x + up / 4, "y": y - up}]})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        page.wait_for_function("() => scrollY > 50")
        assert ("zoom" in page.url, visit.faults) == (False, [])
