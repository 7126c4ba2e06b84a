"""Text from users' files is shown as text, and is never interpreted as markup or a formula."""

from playwright.sync_api import expect

import tfexplore as tx
from tests.browser.lab import LOAD
from tests.timing.test_findings import log_of
from tfexplore.protos.messages import GraphDef

TAG = "<img src=x onerror=window.hacked=1>"
NAMES = [TAG, '"quoted"', r"\N", "=1+1", "卷积层", "</script><b>$x$</b>"]


def write_files(folder):
    nodes = [{"name": name, "op": name, "input": NAMES[index - 1 : index]} for index, name in enumerate(NAMES)]
    graph = GraphDef(node=nodes)
    graph.node[0].attr[TAG].s = TAG.encode()
    tx.load_graph(graph).save(folder / "hostile.pb")
    log_of([(name, 9.0 - index, name) for index, name in enumerate(NAMES)]).save(folder / "hostile.json")


def check_nothing_ran(page):
    assert page.evaluate("window.hacked") is None
    assert page.locator("img[src=x]").count() == 0


def test_in_the_viewers_and_their_exports(lab):
    write_files(lab.folder)
    sample = f"tx.Sample(tx.examples.cat, [[0, 0, 1, 1]], [{TAG!r}], name={TAG!r})"
    lab.open(
        f"{LOAD}%tfexplore hostile.pb", "%tfexplore hostile.json", f"tx.view(tx.examples.detector_input, {sample})"
    )
    graph = lab.run(0)
    expect(graph.locator(".box > title")).to_have_text(NAMES)
    graph.locator(".box").first.click()
    expect(graph.locator(".tfx-details .tfx-facts").last).to_have_text(TAG * 2)

    timings = lab.run(1)
    expect(timings.locator(".ytick")).to_have_text(NAMES)
    expect(timings.locator("tbody td:first-child")).to_have_text(NAMES)
    with lab.page.expect_download() as download:
        timings.get_by_role("button", name="Export CSV").click()
    assert "\n'=1+1,'=1+1," in download.value.path().read_text()

    expect(lab.run(2).locator(".tfx-before .tfx-box span")).to_contain_text(TAG)
    check_nothing_ran(lab.page)


def test_in_a_report_that_is_offline(lab):
    write_files(lab.folder)
    report = tx.report(lab.folder / "hostile.pb", lab.folder / "hostile.json", path=lab.folder / "report.html")
    page = lab.browser.new_context(offline=True).new_page()
    page.goto(report.as_uri())
    expect(page.locator("[data-figure]").first.locator(".ytick")).to_have_text(NAMES)
    assert page.locator("img").first.evaluate("image => image.naturalWidth") > 0
    check_nothing_ran(page)
    page.context.close()
