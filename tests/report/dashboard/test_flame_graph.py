"""The flame graph, in headless Chromium."""

import pytest

from regress.model.causes import Cause, Explanation, Frame
from regress.pipeline.outputs import write_profiles
from regress.report.comment import markdown
from tests.report.samples import report, result
from tests.support import row, run

pytestmark = pytest.mark.slow

MARKUP = "</script><b>f"
BOXES = (
    "(all) => all.map((box) => [box.textContent, getComputedStyle(box).backgroundColor.match(/[\\d.]+/g).map(Number)])"
)


def eight_callers():
    """`scale` costs 30% more by the profiles and 27% by the report. `layers` only calls it, and `noisy` wobbles."""
    top, layers, scale = Frame("forward", "net.py", 1), Frame("layers", "net.py", 5), Frame("scale", "ops.py", 3)
    paths = [(top, layers, Frame(f"layer{number}", "net.py", 10 + number), scale) for number in range(8)]
    noisy = (top, Frame("noisy", "net.py", 30))
    cause = Cause("scale", "function", "ops.py", 3, 0.27, (0.26, 0.28), 8, 8, edited=True)
    base, head = dict.fromkeys(paths, 0.05) | {noisy: 0.6}, dict.fromkeys(paths, 0.0875) | {noisy: 0.64}
    return Explanation((cause,), None, base, head)


def test_it_shows_the_culprit_with_the_comment_s_figures_and_keeps_its_view_in_the_address(visit, tmp_path):
    mild = Explanation((), "Nothing stands out.", {(Frame(MARKUP),): 1.0}, {(Frame(MARKUP),): 1.05})
    made = report(
        result("mild", "regressed", change=0.05, why_no_cause=mild.why_none),
        result("net", "regressed", change=0.28, causes=eight_callers().causes),
    )
    write_profiles(tmp_path, run(row("mild", explanation=mild), row("net", explanation=eight_callers())), made.results)
    page, visit.root = visit.page, tmp_path.as_uri()
    page.goto(f"{visit.root}/flame-graph.html")

    comment = markdown.render(made).replace("\N{NO-BREAK SPACE}", " ").replace("`", "")
    assert page.inner_text("h1") == "Why net is 28.0% slower"
    lines = [line.split("\t") for line in page.locator("#causes tbody tr").all_inner_texts()]
    assert len(lines) == 2
    assert all(f"| {' | '.join(cells)} |" in comment for cells in lines)
    totals = [" ".join(text.split()) for text in page.locator("#functions tbody tr").all_inner_texts()]
    assert totals[0] == "scale ops.py · 8 callers 40% +27.0% +27.0%"
    assert "layers net.py 40% ≈ 0.0% ≈ +27.0%" in totals

    for scheme, ink in ("light", "rgb(31, 35, 40)"), ("dark", "rgb(240, 244, 248)"):
        page.emulate_media(color_scheme=scheme)
        redness = {text: red - blue for text, (red, _, blue) in page.locator("#graph button").evaluate_all(BOXES)}
        assert redness.pop("scale +27.0%") > 0.5 > 0.1 > max(redness.values())
        assert redness["layers"] == redness["one call +28.0%"]
        assert page.evaluate("getComputedStyle(document.body).color") == ink

    page.set_viewport_size({"width": 390, "height": 844})
    page.fill("#q", "SCALE")
    assert (page.locator("#graph .match").count(), page.locator("#functions tbody tr").count()) == (8, 1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.click("#graph button:text-is('layer3')")
    page.wait_for_selector("#graph button:text-is('layer4')", state="detached")
    assert page.locator("#graph .match").bounding_box()["width"] > 350

    page.fill("#q", "")
    page.select_option("#row", "mild, latency")
    page.wait_for_selector("h1:has-text('mild')")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#row"), page.inner_text("#why-none")) == ("mild, latency", "Nothing stands out.")
    assert (MARKUP in page.inner_text("#graph"), page.locator("b").count()) == (True, 0)
    page.go_back()
    page.wait_for_selector("h1:has-text('net')")
    assert page.locator("#graph button").count() == 5
