"""The requirements on an operator's page, in a real browser."""

from helpers import in_process
from opgrid.report.pages import write_report
from opgrid.suite.ledger import LedgerLine
from opgrid.suite.zips.locations import find_suites


def test_from_a_requirement_to_its_witness(page, own_sums, tmp_path):
    in_process("coverage", own_sums, "--requirements", "--report", tmp_path)
    page.goto((tmp_path / "operators/ADD.html").as_uri())
    kernel = page.locator("#requirements .kernel", has_text="ADD of float32, float32")
    assert f"{kernel.locator('td .bad').count()} holes" in kernel.locator("summary").inner_text()
    kernel.locator("summary").click()
    assert "Hole" in kernel.locator("tr", has_text="lower limit of RELU_N1_TO_1").inner_text()
    link = kernel.locator("tr", has_text="clamps at the upper limit of RELU6").get_by_role("link")
    case_id = link.inner_text()
    assert "activation=RELU6" in case_id
    link.click()
    assert page.get_by_role("dialog").get_by_role("heading").first.text_content() == case_id


def test_a_reason_is_shown_as_text(page, own_sums, tmp_path):
    line = LedgerLine("ADD", "ADD of int64, int64", "rounds", reason="<b>it is exact</b>")
    write_report(find_suites([own_sums]), (), tmp_path, ledger=[line])
    page.goto((tmp_path / "operators/ADD.html").as_uri())
    assert line.reason in page.locator("#requirements td").last.text_content()
    assert not page.locator("#requirements .bad").count()


def test_a_page_without_them_names_the_command(page, own_sums):
    page.goto((own_sums / "operators/ADD.html").as_uri())
    assert "coverage SUITE --requirements --report" in page.locator("#requirements").inner_text()
