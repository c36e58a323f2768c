"""Each view once in headless Firefox. Playwright drives only its own build of Firefox, so Marionette drives this."""

import shutil
import socket

import pytest

from tests.report.dashboard.history import sha

pytestmark = pytest.mark.slow

#: Whatever Firefox would ask of other hosts goes to a proxy that is not there.
OFFLINE = {
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
}


@pytest.fixture
def firefox(tmp_path, monkeypatch):
    program = shutil.which("firefox-esr") or pytest.skip("firefox-esr is not installed")
    marionette = pytest.importorskip("marionette_driver.marionette")
    monkeypatch.setenv("HOME", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {"headless": True, "prefs": OFFLINE, "gecko_log": str(tmp_path / "gecko.log"), "workspace": str(tmp_path)}
    driver = marionette.Marionette(port=port, bin=program, app="fxdesktop", **options)
    try:
        driver.start_session()
        driver.timeout.implicit = 60
        yield driver
    finally:
        driver.cleanup()


def test_every_view_opens_from_a_file(firefox, folder):
    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.navigate((folder / "index.html").as_uri())
    assert find("#headline").text == "6 regressions, 1 series creeping"
    find(".row").click()
    assert find(".chart .scatterlayer .point").get_attribute("transform").startswith("translate(")
    assert find(".picked").text.startswith(sha(89)[:7])
    find("#tab-compare").click()
    assert find("#tally").text == "40 on both sides"
    find("#tab-refusals").click()
    assert find("td[data-title=Reason]").text == "No kernel for this size."
    find("#tab-benchmarks").click()
    assert len(firefox.find_elements("css selector", "svg.spark")) == 40
