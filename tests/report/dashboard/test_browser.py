"""The views, their filters and the keyboard, in headless Chromium."""

import re
from dataclasses import replace

import pytest

from regress.model.context import Environment, Origin
from regress.model.notes import Note
from tests.report.dashboard.browsing import build
from tests.report.dashboard.history import job, sha
from tests.support import row, run

pytestmark = pytest.mark.slow

MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>\"&amp;"


def test_it_opens_on_what_regressed_without_loading_any_history(visit):
    page = visit.open()
    assert visit.headline() == "6 regressions, 1 series creeping"
    assert page.inner_text("h3 >> nth=0") == f"{sha(80)[:7]} Split the reduction"
    assert page.get_attribute("h3 a >> nth=0", "href") == f"https://github.com/example/kernels/commit/{sha(80)}"
    assert "matmul[rows=4096]" in visit.text().partition("Creeping")[2].partition("Improved")[0]
    assert len(visit.requests) == 4
    page.select_option("#within", "all")
    assert "gelu[rows=256]" in visit.text().partition("or not gated")[2].partition("Improved")[0]


def test_search_and_filters_narrow_the_table_and_live_in_the_link(visit):
    page = visit.open("view=benchmarks")
    assert len(visit.rows()) == page.locator("svg.spark").count() == 40
    page.type("#q", "NORM layer")
    for label, value in (("Environment", "NVIDIA H100"), ("Metric", "latency"), ("rows", "rows = 4096")):
        visit.settle().get_by_label(label, exact=True).select_option(label=value)
    [shown] = visit.rows()
    assert shown.startswith("layer_norm[rows=4096] NVIDIA H100 latency")
    visit.open(page.url.partition("#")[2])
    assert (visit.rows(), page.input_value("#q")) == ([shown], "NORM layer")


def test_a_case_charts_each_metric_with_intervals_steps_and_refusals(visit):
    page = visit.open("view=benchmarks&q=softmax+4096+h100+latency")
    page.click(".row")
    assert visit.settle().locator("h3").all_inner_texts() == ["latency", "compile time"]
    low, high, values, refused = page.evaluate("document.querySelector('.chart').data")
    assert (len(values["y"]), refused["x"]) == (89, [70])
    assert all(a < b < c for a, b, c in zip(low["y"], values["y"], high["y"], strict=True))
    assert values["y"][0] == pytest.approx(13 * 4096 * 6e-3, rel=0.02)
    assert page.evaluate("document.querySelector('.chart').layout.shapes[1].x0") == 54.5
    assert visit.rows()[0].startswith(sha(55)[:7])
    assert visit.rows()[1].startswith(f"crashed Segmentation fault {sha(70)[:7]}")
    box = page.locator(".chart .nsewdrag").first.bounding_box()
    middle = (box["x"] + box["width"] / 2 + 2, box["y"] + box["height"] / 2)
    page.mouse.move(*middle, steps=3)
    # Plotly throttles hovering, and a click takes the point last hovered, which may be one on the way.
    page.wait_for_selector(f".hovertext:has-text('{sha(45)[:7]}')")
    page.mouse.click(*middle)
    page.wait_for_selector(f".picked:has-text('{sha(45)[:7]}')")


def test_a_zoomed_chart_names_the_commits_in_view_and_zooms_out_again(visit):
    page = visit.open()
    page.click(".row")
    box = visit.settle().locator(".chart .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.86, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.92, box["y"] + 50, steps=4)
    page.mouse.up()
    page.wait_for_selector(f".xtick:has-text('{sha(79)[:7]}')")
    page.reload()  # The zoom is in the link.
    low, high = visit.settle().evaluate("document.querySelector('.chart').layout.xaxis.range")
    assert 75 < low < 79 < high < 85
    page.locator(".chart .nsewdrag").first.dblclick()
    page.wait_for_selector(f".chart >> nth=0 >> .xtick:has-text('{sha(0)[:7]}')")
    assert "zoom" not in page.url


def test_any_two_commits_stand_side_by_side(visit):
    page = visit.open("view=compare")
    for side, number in (("#base", 60), ("#head", 70)):
        visit.settle().fill(side, sha(number)[:8])
        visit.press("Enter")
    rows = visit.rows()
    assert all("crashed" in each for each in rows[:8])
    assert all(each.startswith("attention") and each.endswith(f"at {sha(66)[:7]}") for each in rows[8:10])
    assert f"base={sha(60)[:8]}&head={sha(70)[:8]}" in page.url


def test_refusals_give_their_reasons(visit):
    visit.open("view=refusals")
    now, _, earlier = visit.text().partition("Refused earlier")
    assert (now.count("No kernel for this size."), earlier.count("Segmentation fault")) == (2, 8)


def test_the_keyboard_alone_reaches_a_commit_on_a_chart_and_comes_back(visit):
    page = visit.open()
    visit.press("/", *"attention", "Enter", "j", "k", "Enter", "j", "Home", "Shift+ArrowRight", "ArrowRight")
    assert page.inner_text(".picked >> nth=0").startswith(sha(11)[:7])
    page.reload()
    assert visit.settle().inner_text(".picked >> nth=0").startswith(sha(11)[:7])
    visit.press("Escape")
    assert len(visit.rows()) == 8


def test_dark_mode_follows_the_system_until_it_is_chosen(visit):
    visit.page.emulate_media(color_scheme="dark")
    page = visit.open()
    page.click(".row")
    colours = "[getComputedStyle(document.body).backgroundColor, document.querySelector('.chart').layout.plot_bgcolor]"
    assert visit.settle().evaluate(colours) == ["rgb(13, 17, 23)", "#151b23"]
    page.click("#theme")
    page.reload()
    assert visit.settle().evaluate(colours) == ["rgb(246, 248, 250)", "#fff"]


@pytest.mark.parametrize(
    ("view", "text"),
    [
        ("view=series&id=gone", "not in the store"),
        ("view=compare&base=zz", "No job"),
        ("view=constructor&within=x", "6"),
    ],
)
def test_a_stale_link_says_so(visit, view, text):
    visit.open(view)
    assert text in visit.text()


def test_markup_in_any_string_stays_text(visit, tmp_path):
    def made(number):
        fields = {"metric": MARKUP, "unit": MARKUP, "environment": Environment({"cpu": f"{MARKUP}{number % 2}"})}
        rows = [row(MARKUP, [1 + (number > 15)] * 5, params={MARKUP: f"{MARKUP}{n}"}, **fields) for n in range(2)]
        rows[1] = replace(rows[1], refusal=Note(MARKUP, MARKUP) if number > 27 else None)
        return run(
            *rows,
            origin=Origin(f"<b>{number}{MARKUP}", MARKUP, MARKUP, created=MARKUP),
            problems=(Note(MARKUP, MARKUP),),
        )

    visit.root = build(tmp_path, map(made, range(30)), tags={MARKUP: "0" * 40})
    for view in ("", "view=benchmarks", "view=compare", "view=refusals"):
        page = visit.open(view)
        assert MARKUP in visit.text()
        assert page.locator("img, b, a[href=x]").count() == 0
    page.click(".row")
    visit.settle().hover(".chart .nsewdrag")
    assert MARKUP in page.locator(".ytick").first.text_content()
    assert page.locator("img, b, a[href=x], svg a").count() == 0


def test_one_job_without_a_commit_shows_in_every_view(visit, tmp_path):
    visit.root = build(tmp_path, [run(row(), row("none", [0] * 5, "kernel_count", unit="count"))])
    visit.open()
    assert visit.text().startswith("Too few jobs to tell")
    assert len(visit.rows()) == 2
    for place in range(2):
        visit.open("view=compare").click(f".row >> nth={place}")
        assert "run 1" in visit.text()


@pytest.mark.parametrize("view", ["", "view=benchmarks", "view=compare", "view=refusals"])
def test_a_search_with_no_match_says_so(visit, view):
    page = visit.open(f"{view}&q=nothing")
    assert visit.text() == "No benchmark matches the search and filters. Clear them"
    page.click("text=Clear them")
    assert visit.rows()


def test_a_parameter_is_searched_for_whole(visit, tmp_path):
    params = [{"rows": 256}, {"rows": 2560}, {"narrows": 256}, {"rows": 256, "width": 1}]
    visit.root = build(tmp_path, [run(*(row(params=each) for each in params))])
    page = visit.open("view=benchmarks&q=rows%3D256")
    assert page.locator(".row").all_inner_texts() == ["kernel[rows=256,width=1]", "kernel[rows=256]"]
    page.fill("#q", "[rows=")
    assert len(visit.rows()) == 3


def test_a_large_count_has_its_real_digits_and_memory_its_binary_unit(visit, tmp_path):
    def made(number):
        count = row(values=[3_086_359_081 + 10**9 * (number < 4)] * 5, metric="instructions", unit="count")
        return run(count, row(values=[2**20 * (64 if number < 4 else 576)] * 5, metric="peak_memory", unit="B"))

    visit.root = build(tmp_path, map(made, range(8)))
    visit.open()
    assert "peak memory 64.0 MiB 576 MiB +800%" in visit.rows()[0]
    assert "4,086,359,081 3,086,359,081" in visit.rows()[1]
    for view in ("view=benchmarks", "view=compare"):
        visit.open(view)
        assert "3,086,359,081" in visit.text()
    visit.page.click("tr:has-text('instructions') .row")
    assert "3,086,359,081" in visit.settle().inner_text(".picked >> nth=0")
    ticks = [tick.strip() for tick in visit.page.locator(".ytick").all_text_contents()]
    assert {"4,000,000,000", "400 MiB"} <= set(ticks)


def test_at_390_px_the_name_the_change_and_unconfirmed_need_no_scrolling_sideways(visit, tmp_path):
    name, crash = "benchmarks.ModifiedBesselK0Backward.time_modified_bessel_k0_backward_cpu", Note("crashed", "x" * 90)
    levels = [{name: 1.5 if n == 11 else 1, "old": 1 + (n > 5), "broken": crash if n > 8 else 1} for n in range(12)]
    visit.root = build(tmp_path, [job(number, **each) for number, each in enumerate(levels) if number != 5])
    visit.page.set_viewport_size({"width": 390, "height": 844})
    outside = """[...document.querySelectorAll("main :is(td, td *, h2, h3, p)")]
        .filter((node) => node.getBoundingClientRect().right > 390 || node.scrollWidth > node.clientWidth + 1)
        .map((node) => node.outerHTML)"""
    for view in ("view=refusals", "view=benchmarks", "view=compare", ""):
        page = visit.open(view)
        assert (page.evaluate(outside), page.evaluate("document.documentElement.scrollWidth")) == ([], 390)
        if view != "view=refusals":
            assert re.search(rf"{name} latency .*\+[45]\d\.\d% unconfirmed", visit.text())
    page.click(f".row:has-text('{name}')")
    assert (visit.settle().evaluate(outside), "% unconfirmed" in visit.text()) == ([], True)
