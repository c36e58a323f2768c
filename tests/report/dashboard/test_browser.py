"""The site in headless Chromium. Every test also fails on a console error or a request that leaves the site."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from regress.model.context import Environment, Origin
from regress.model.notes import Note
from regress.model.settings import Settings
from regress.report.dashboard import site
from tests.report.dashboard.history import jobs, sha
from tests.support import row, run

pytestmark = pytest.mark.slow

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
MARKUP = "</script><img src=x onerror=alert(1)><a href='x'>\"&amp;"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=[f"--disable-{name}" for name in QUIET])


def build(folder, runs, **options):
    pytest.importorskip("plotly")
    site.write(site.build(runs, Settings(), **options), folder)
    return f"{folder.as_uri()}/"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("site")
    build(made, jobs(), subjects={sha(80): "Split the reduction"})
    return made


class Visit:
    def __init__(self, page, root):
        self.page, self.root, self.faults, self.requests = page, root, [], []
        page.set_default_timeout(60_000)
        page.on("console", lambda message: message.type in ("error", "warning") and self.faults.append(message.text))
        page.on("pageerror", self.faults.append)
        page.on("dialog", lambda dialog: (self.faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: self.requests.append(request.url))

    def open(self, view=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.root}index.html#{view}")
        return self.settle()

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        self.page.wait_for_selector("main:not([aria-busy]) > div")
        return self.page

    def rows(self):
        return [" ".join(text.split()) for text in self.settle().locator("tbody tr").all_inner_texts()]

    def text(self):
        return " ".join(self.settle().inner_text("main").split())

    def press(self, *keys):
        for key in keys:
            self.settle().keyboard.press(key)


@pytest.fixture
def visit(browser, folder):
    with browser.new_context() as context:
        made = Visit(context.new_page(), f"{folder.as_uri()}/")
        yield made
    assert made.faults == []
    assert [url for url in made.requests if not url.startswith(made.root)] == []


def test_it_opens_on_what_regressed_without_loading_any_history(visit):
    page = visit.open()
    assert visit.text().startswith("6 regressions lately")
    assert page.inner_text("h3 >> nth=0") == f"{sha(80)[:7]} Split the reduction"
    assert page.get_attribute("h3 a >> nth=0", "href") == f"https://github.com/example/kernels/commit/{sha(80)}"
    assert "matmul[rows=4096]" in visit.text().partition("Creeping")[2].partition("Improved")[0]
    assert len(visit.requests) == 4
    page.select_option("#within", "all")
    assert "gelu[rows=256]" in visit.text().partition("recovered or not gated")[2].partition("Improved")[0]


def test_search_and_filters_narrow_the_table_and_live_in_the_link(visit):
    page = visit.open("view=benchmarks")
    assert len(visit.rows()) == page.locator("svg.spark").count() == 40
    page.type("#q", "NORM layer")
    for label, value in (("Environment", "NVIDIA H100"), ("Metric", "latency"), ("rows", "4096")):
        visit.settle().get_by_label(label, exact=True).select_option(value)
    [shown] = visit.rows()
    assert shown.startswith("layer_norm[rows=4096] NVIDIA H100 latency")
    visit.open(page.url.partition("#")[2])
    assert (visit.rows(), page.input_value("#q")) == ([shown], "NORM layer")
    page.fill("#q", "nothing")
    assert visit.text() == "No benchmark matches the filters."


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
    assert visit.rows()[1].endswith("crashed Segmentation fault")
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
    page.locator(".chart .nsewdrag").first.dblclick()
    page.wait_for_selector(f".chart >> nth=0 >> .xtick:has-text('{sha(0)[:7]}')")


def test_any_two_commits_stand_side_by_side(visit):
    page = visit.open("view=compare")
    for side, number in (("#base", 60), ("#head", 70)):
        visit.settle().fill(side, sha(number)[:8])
        visit.press("Enter")
    rows = visit.rows()
    assert all("crashed" in each for each in rows[:8])
    assert all(each.startswith("attention") and each.endswith(f"at {sha(66)[:7]}") for each in rows[8:10])
    assert f"base={sha(60)[:12]}&head={sha(70)[:12]}" in page.url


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
    def job(number):
        fields = {"metric": MARKUP, "unit": MARKUP, "environment": Environment({"cpu": f"{MARKUP}{number % 2}"})}
        rows = [row(MARKUP, [1 + (number > 15)] * 5, params={MARKUP: f"{MARKUP}{n}"}, **fields) for n in range(2)]
        rows[1] = replace(rows[1], refusal=Note(MARKUP, MARKUP) if number > 27 else None)
        return run(*rows, origin=Origin(f"<b>{number}{MARKUP}", MARKUP, MARKUP, created=MARKUP))

    visit.root = build(tmp_path, map(job, range(30)))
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


def test_it_works_from_a_folder_of_a_web_server(visit, folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            visit.root = f"http://127.0.0.1:{server.server_port}/{folder.name}/"
            visit.open().click(".row")
            assert visit.settle().locator(".chart .scatterlayer").count() >= 2
        finally:
            server.shutdown()
