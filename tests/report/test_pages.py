"""The pages in a real browser, opened from disk."""

import json
import re

from helpers import DISPUTED, in_process, members, opgrid, rezip
from opgrid.report.drawings import drawings_in

MARKUP = "</script><img src=x onerror=alert(1)>"


def visit(page, path, fragment=""):
    page.goto(path.as_uri() + fragment)


def ids(page):
    return page.eval_on_selector_all("#table tbody tr", "rows => rows.map(r => r.dataset.id)")


def test_from_a_cause_to_its_smallest_case(page, planted):
    visit(page, planted[0] / "report/index.html")
    cause = page.locator(".cause", has_text="planted:dilated_int8").first
    assert (
        "padding = SAME; and perhaps int8: 16 of 16 fail, 0 of 368 others" in cause.text_content()
    )
    if not cause.get_by_role("link").first.is_visible():
        cause.locator("summary").first.click()
    link = cause.get_by_role("link").first
    case_id = link.text_content()
    link.click()
    dialog = page.get_by_role("dialog")
    assert dialog.get_by_role("heading").first.text_content() == case_id
    assert "CONV_2D v3" in dialog.locator("svg").first.text_content()
    assert "scale" in dialog.locator("svg").first.text_content()
    assert dialog.locator("table tbody tr").count() >= 5
    assert dialog.locator("svg.plot .beyond").count() > 0
    repeat = "--backend planted:dilated_int8 --known-bugs inherited.yaml"
    assert re.search(rf"{repeat} .*--only {case_id}", dialog.text_content())
    assert "--accuracy litert-reference" in dialog.text_content()


def test_the_overview_counts_and_filters(page, planted):
    visit(page, planted[0] / "report/index.html")
    row = page.locator("#backends tr", has_text="planted:dilated_int8").locator("td")
    assert row.first.text_content() == "16"
    page.get_by_label("Filter kernels").fill("conv_2d int16")
    shown = page.locator("#kernels tbody tr:not([hidden])")
    assert shown.count() == 1
    assert "64 pass, 64 unexpected" in shown.text_content()


def test_filters_and_order_live_in_the_url(page, planted):
    visit(page, planted[0] / "report/sets/window.html")
    assert len(ids(page)) == 200
    page.get_by_role("button", name="Show more").click()
    assert len(ids(page)) == 384
    page.get_by_label("Back end").select_option("planted:strided")
    page.get_by_label("Outcome").select_option("mismatch")
    page.get_by_label("Mode").select_option("16x8")
    page.get_by_label("Text").fill("valid relu6")
    for _ in range(2):
        page.get_by_role("button", name="shape").click()
    shown = ids(page)
    assert len(shown) == 16
    assert all("/16x8/" in each and "stride=1x1" not in each for each in shown)
    assert ("x17," in shown[0], "x7x2," in shown[-1]) == (True, True)  # by number, not by text
    url = page.url
    page.goto("about:blank")
    page.goto(url)
    assert ids(page) == shown
    assert page.get_by_label("Mode").input_value() == "16x8"


def test_a_case_opens_and_closes_by_keyboard(page, planted):
    visit(page, planted[0] / "report/sets/window.html")
    link = page.locator("#table tbody a").first
    link.focus()
    page.keyboard.press("Enter")
    page.get_by_role("dialog").wait_for()
    assert "case=" in page.url
    page.keyboard.press("Escape")
    page.wait_for_function("!location.hash.includes('case=')")
    assert link.evaluate("link => link === document.activeElement")


def test_a_zips_page_stands_alone(page, planted, tmp_path):
    (tmp_path / "report.html").write_bytes(members(planted[0] / "zips/softplus.zip")["report.html"])
    visit(page, tmp_path / "report.html", f"#case={DISPUTED}")
    text = page.get_by_role("dialog").text_content()
    assert all(word in text for word in ("softplus-overflows", "88.72", "TensorFlow", "LOG v1"))
    assert not page.get_by_role("link", name="Overview").is_visible()


def test_markup_stays_text(page, planted, tmp_path):
    files = members(planted[0] / "zips/softplus.zip")
    line = {"id": "..<b>/float/random/<i>", "outcome": "crash", "params": {MARKUP: MARKUP}}
    line |= {"message": MARKUP, "log": MARKUP, "stage": "converter", "signal": "SIGABRT"}
    rezip(tmp_path / "odd.zip", files | {"cases.jsonl": json.dumps(line)})
    assert opgrid("report", tmp_path / "odd.zip", "--out", tmp_path / "report").returncode == 0
    visit(page, tmp_path / "report/index.html")
    assert MARKUP in page.locator(".cause").text_content()
    page.locator(".cause a.id").click()
    assert page.get_by_role("dialog").text_content().count(MARKUP) == 4
    assert page.locator("img, i, main b b").count() == 0
    visit(page, planted[0] / "report/sets/window.html")
    assert "</b> overflows </script>" in page.locator("#causes").text_content()


def test_dark_and_narrow(page, planted):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.set_viewport_size({"width": 380, "height": 700})
    for name in ("index.html", "sets/window.html"):
        page.emulate_media(color_scheme="light")
        visit(page, planted[0] / "report" / name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        light = background()
        page.emulate_media(color_scheme="dark")
        assert background() != light
        page.get_by_role("button", name="Light / dark").click()
        assert background() == light
        page.evaluate("localStorage.clear()")


def test_report_gives_the_pages_of_run_and_refuses_bad_input(planted, sample, tmp_path):
    folder, results = planted[0], planted[0] / "results.jsonl"
    rules = ["--known-bugs", folder / "inherited.yaml"]
    assert opgrid("report", folder / "zips", results, *rules, "--out", tmp_path).returncode == 0
    for name in ("index.html", "sets/window.html"):
        assert (tmp_path / name).read_bytes() == (folder / "report" / name).read_bytes()
    assert (
        "for none of this suite's cases"
        in opgrid("report", sample / "abs.zip", results, "--out", tmp_path).stderr
    )
    (tmp_path / "index.html").write_text("my site")
    assert "not a page that opgrid wrote" in opgrid("report", sample, "--out", tmp_path).stderr
    assert (tmp_path / "index.html").read_text() == "my site"


def test_a_report_has_an_overview_and_a_page_for_each_set(sample, tmp_path):
    assert opgrid("report", sample, "--out", tmp_path).returncode == 0
    names = {path.stem for path in sample.glob("*.zip")}
    assert {path.stem for path in (tmp_path / "sets").iterdir()} == names
    assert all(f"sets/{name}.html" in (tmp_path / "index.html").read_text() for name in names)


def test_a_report_is_the_same_with_and_without_the_zips_own_drawings(planted, tmp_path):
    files = members(planted[0] / "zips/softplus.zip")
    assert len(drawings_in(files["report.html"])) > 10
    for name, page in (("kept", files["report.html"]), ("anew", b"<p>An older page")):
        rezip(tmp_path / f"{name}.zip", files | {"report.html": page})
        assert opgrid("report", tmp_path / f"{name}.zip", "--out", tmp_path / name).returncode == 0
    kept, anew = (tmp_path / name / "sets/softplus.html" for name in ("kept", "anew"))
    assert kept.read_bytes() == anew.read_bytes()


def test_pages_that_are_written_side_by_side_are_the_same(sample, tmp_path, monkeypatch):
    assert in_process("report", sample, "--out", tmp_path / "plain").returncode == 0
    monkeypatch.setattr("opgrid.report.pages._MANY_CASES", 0)
    monkeypatch.setattr("opgrid.base.workers.forked.default_jobs", lambda: 2)
    assert in_process("report", sample, "--out", tmp_path / "forked").returncode == 0
    plain, forked = (
        {path.relative_to(out): path.read_bytes() for path in out.rglob("*.html")}
        for out in (tmp_path / "plain", tmp_path / "forked")
    )
    assert plain == forked and len(plain) > 10
    (tmp_path / "forked/operators/ABS.html").write_text("mine")
    refused = in_process("report", sample, "--out", tmp_path / "forked")
    assert (refused.returncode, "not a page that opgrid wrote" in refused.stderr) == (2, True)
