"""What a person does in a report, with mouse, keyboard and the Back button."""

import re

import pytest
from playwright.sync_api import expect

from helpers import in_process, op_file, opgrid

OPS = """
    @op_set(values="edges")
    @grid(shape=[(67,)])
    def my_activation(t, shape):
        return tf.nn.softplus(t.input("x", shape))
"""


@pytest.fixture(scope="module")
def mixed(made_once):
    """A run on XNNPACK, with a converter error and a set of the user's that hits a known bug."""
    return made_once(report_on_mixed_sets)


def report_on_mixed_sets(folder):
    only = ["--only=bias_add/float/random/*", "--only=my_activation/*", "--only=softplus/float/*"]
    sets = "bias_add", "less", "my_activation", "softplus"
    only.append("--only=less/float/random/shapes=67_67")
    made = in_process(
        "generate", *sets, *only, "--ops", op_file(folder, OPS), "--out", folder / "z"
    )
    (folder / "generate.txt").write_text(made.stdout)
    opgrid("run", "z", "--backend=litert-xnnpack", "--report=report", cwd=folder)


@pytest.fixture
def overview(page, planted):
    page.goto((planted[0] / "report/index.html").as_uri())
    return page


def shows(page, start):
    """Wait until the table of cases says this of its rows."""
    expect(page.locator("#shown")).to_contain_text(re.compile(f"^{start}"), timeout=20_000)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["mouse", "keyboard"])
def test_a_log_opens(page, mixed, how):
    page.goto((mixed / "report/sets/bias_add.html").as_uri())
    page.get_by_label("Outcome").select_option("converter_error")
    page.locator("#table tbody a").first.click()
    log = page.get_by_role("dialog").locator("details")
    log.locator("summary").click() if how == "mouse" else log.locator("summary").press("Enter")
    assert log.locator("pre").is_visible()
    page.mouse.click(2, 200)  # beside the dialog
    page.get_by_role("dialog").wait_for(state="hidden")


@pytest.mark.slow
def test_a_known_bug_shows_its_cause_and_a_users_set_points_to_it(page, mixed):
    page.goto((mixed / "report/index.html").as_uri())
    own = page.locator(".cause > summary", has_text="when generating · in my_activation").first
    assert (
        "It looks like the known bug softplus-overflows. The converter lowers" in own.inner_text()
    )
    assert "At fault: the converter" in own.inner_text()
    assert own.get_by_role("link", name="Bug report").get_attribute("href").endswith("/120300")
    page.locator("#expected > summary").click()
    assert "exp overflows past 88.72" in page.locator("#expected").inner_text()
    printed = (mixed / "generate.txt").read_text()
    assert "Cause 1 of" in printed
    assert "It looks like the known bug softplus-overflows." in printed
    assert "Next: opgrid repro my_activation/float/edges/shape=67 --ops" in printed


@pytest.mark.slow
def test_what_a_back_end_takes_is_apart_from_what_it_gets_right(page, mixed):
    page.goto((mixed / "report/sets/less.html").as_uri())
    assert page.locator("#backends td").all_inner_texts()[1:3] == ["0%", "·"]
    page.goto((mixed / "report/sets/bias_add.html").as_uri())
    assert page.locator("#backends .share").all_inner_texts() == ["100%", "100%"]


def test_the_headline_and_the_sets_count_the_run(overview):
    assert "planted:deep · " in (headline := overview.locator("#headline").inner_text())
    assert " 96 error" in headline
    overview.locator("#sets").get_by_role("link", name="16 unexpected").click()
    shows(overview, "16 of 384")


def test_filters_and_open_causes_outlast_back(overview):
    overview.locator(".cause > summary", has_text="planted:dilated_int8").first.click()
    overview.get_by_label("Filter sets").fill("conv_2d")
    overview.locator("#sets").get_by_role("link", name="window").click()
    shows(overview, "384 of")
    overview.go_back()
    assert overview.get_by_label("Filter sets").input_value() == "conv_2d"
    assert overview.locator("#sets tbody tr:not([hidden]) th").all_text_contents() == ["window"]
    assert overview.locator(".cause[open]", has_text="planted:dilated_int8").count() == 1
    overview.get_by_label("Filter kernels").fill("no such kernel")
    assert overview.locator("#kernels output").text_content() == "Nothing matches."


def test_closed_cases_leave_no_step_behind(overview):
    start = overview.url
    overview.locator("#sets").get_by_role("link", name="window").click()
    for number in range(3):
        overview.locator("#table tbody a").nth(number).click()
        overview.get_by_role("button", name="Close").click()
        overview.wait_for_function("!location.hash.includes('case=')")
    overview.go_back()
    assert overview.url == start


def test_the_length_and_the_theme_outlast_a_reload(overview):
    overview.locator("#sets").get_by_role("link", name="window").click()
    overview.get_by_role("button", name="Show more").click()
    overview.get_by_role("button", name="Light / dark").click()
    overview.reload()
    shows(overview, "384 of 384 cases$")
    assert overview.evaluate("document.documentElement.style.colorScheme") == "dark"


def test_a_case_that_is_gone_and_an_empty_table_say_so(page, planted):
    page.goto((planted[0] / "report/sets/window.html").as_uri() + "#case=window/float/x/y")
    assert "has no case window/float/x/y" in page.get_by_role("alert").inner_text()
    page.get_by_label("Text").fill("no such words")
    assert page.get_by_text("No case matches").is_visible()


def test_copy_works_without_the_clipboard_api(page, planted):
    page.add_init_script("delete Navigator.prototype.clipboard")
    page.goto((planted[0] / "report/sets/window.html").as_uri())
    page.locator("#table tbody a").first.click()
    command = page.locator("pre.command").first
    command.get_by_role("button").click()
    command.get_by_role("button", name="Copied").wait_for()
    text = command.locator("span").text_content()
    page.keyboard.press("Escape")
    page.wait_for_function("!location.hash.includes('case=')")
    page.get_by_label("Text").press("Control+V")
    assert page.get_by_label("Text").input_value() == text


def test_each_count_of_a_kernel_leads_to_that_many_cases(overview):
    overview.get_by_label("Filter kernels").fill("conv_2d int16")
    links = overview.locator("#kernels tbody tr:not([hidden]) td a")
    assert links.count() > 10
    for number in range(links.count()):
        count = int(links.nth(number).text_content().split()[0])
        links.nth(number).click()
        shows(overview, f"{count} of ")
        overview.go_back()
    overview.locator("#kernels tbody tr:not([hidden]) th a").click()
    shows(overview, "384 of")
    assert overview.locator("#sets").inner_text() == "In 1 set: window (384)"
    overview.locator("#table tbody a").first.click()
    assert "CONV_2D" in overview.get_by_role("dialog").inner_text()
    overview.keyboard.press("Escape")
    overview.wait_for_url("**/operators/CONV_2D.html*")


def test_on_a_phone_labels_keep_their_size_and_a_kernel_its_name(overview):
    overview.set_viewport_size({"width": 380, "height": 700})
    name = overview.locator("#kernels tbody th").first
    overview.locator("#kernels tbody td").last.scroll_into_view_if_needed()
    overview.locator("#kernels .scroll").evaluate("box => box.scrollLeft = 9999")
    assert 0 <= name.bounding_box()["x"] < 40
    overview.locator(".cause[open] a.id").first.click()
    label = overview.locator("svg.plot text", has_text="bound").first.bounding_box()
    assert (label["height"] >= 12, label["x"] > 0) == (True, True)


def test_a_cause_leads_to_just_its_own_cases(overview):
    for number in range(2):
        cause = overview.locator(".cause", has_text="planted:two_bugs").nth(number)
        count = int(cause.locator(".count").text_content())
        cause.locator("summary").first.click()
        cause.get_by_role("link", name=f"{count} in window").click()
        shows(overview, f"{count} of 384")
        overview.get_by_role("button", name="show all").click()
        shows(overview, "384 of 384")
        overview.go_back()
