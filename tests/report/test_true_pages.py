"""A page says nothing that the results deny, and each count leads to just its cases."""

import json
import re
from collections import Counter

import pytest
from playwright.sync_api import expect

from helpers import ROOT, in_process, opgrid, run, write
from opgrid import Builder
from opgrid.diagnosis.columns import generator_causes
from opgrid.diagnosis.wording import title
from opgrid.flatmodel.codec import pack_model, unpack_model
from opgrid.flatmodel.writer import write_model
from opgrid.report.drawings import draw
from opgrid.suite.cases import CaseInfo, Kernel
from opgrid.suite.modes import Mode
from opgrid.suite.outcomes import Outcome

BACKENDS = """
    import opgrid
    from ai_edge_litert.interpreter import Interpreter
    from opgrid.flatmodel.model import read_model

    def refusing(model, inputs):
        raise opgrid.Unsupported("not today")

    def broken(model, inputs):
        names = [op.name for op in read_model(model).operators()]
        if names == ["ABS"]:
            raise RuntimeError("out of tiles")
        outputs = opgrid.wrap_interpreter(Interpreter(model_content=model)).invoke(inputs)
        return {name: y * float("nan") if names == ["EXP"] else y for name, y in outputs.items()}
"""


def shown(page):
    expect(page.locator("#shown")).to_contain_text(" of ")
    return int(page.locator("#shown").text_content().split()[0].replace(",", ""))


def results_of(folder):
    return list(map(json.loads, (folder / "results.jsonl").read_text().splitlines()))


def test_each_count_of_the_overview_leads_to_that_many_cases(page, planted):
    page.goto((planted[0] / "report/index.html").as_uri())
    row = page.locator("#backends tr", has_text="planted:deep")
    links = row.locator("a").or_(page.locator("#headline p", has_text="Generated").locator("a"))
    assert links.count() >= 7
    for number in range(links.count()):
        count = int(links.nth(number).text_content().split()[0])
        links.nth(number).click()
        assert shown(page) == count
        page.go_back()


def test_the_report_and_the_terminal_count_known_bugs_alike(page, planted):
    page.goto((planted[0] / "report/index.html").as_uri())
    said = re.search(r"as the reference, on planted:deep: (\d+)", planted[1])[1]
    heads = page.locator("#backends thead th").all_text_contents()
    cells = page.locator("#backends tr", has_text="planted:deep").locator("th, td")
    assert cells.nth(heads.index("as the reference")).text_content() == said
    causes = page.locator("#expected .cause", has_text="on planted:deep").locator(".count")
    own = [each for each in results_of(planted[0]) if each["backend"] == "planted:deep"]
    assert sum(map(int, causes.all_text_contents())) == sum("excuse" in each for each in own) > 0


def test_a_kernel_with_unexpected_failures_has_their_mark(page, planted):
    page.goto((planted[0] / "report/index.html").as_uri())
    cells = page.locator("#kernels td", has_text="unexpected")
    assert cells.count() > 5
    assert set(cells.evaluate_all("cells => cells.map(cell => cell.className)")) == {"bad"}


def test_a_case_opens_on_its_causes_back_end_and_shows_its_inputs(page, planted):
    page.goto((planted[0] / "report/index.html").as_uri())
    cause = page.locator(".cause", has_text="planted:two_bugs").first
    cause.evaluate("cause => cause.open = true")
    cause.locator("a.id").first.click()
    dialog = page.get_by_role("dialog")
    assert dialog.locator("h3").first.text_content() == "planted:two_bugs: mismatch"
    name, form, values = dialog.locator(".inputs tbody tr").first.locator("td").all_text_contents()
    assert (name, "[1, 7, 7," in form, values.count(",")) == ("x", True, 24)


def test_a_wrong_element_stands_beside_its_input(page, planted):
    path = planted[0] / "report/sets/softplus.html"
    page.goto(f"{path.as_uri()}#case=softplus/float/edges/shape=67&on=generator")
    worst = page.get_by_role("dialog").locator("table").first
    assert worst.locator("th").all_text_contents()[1] == "input x"
    given, got = worst.locator("tbody tr").first.locator("td").all_text_contents()[1:3]
    assert float(given) > 88.72 and float(got) != float(given)


def test_filters_match_whole_words(page, planted):
    page.goto((planted[0] / "report/operators/CONV_2D.html").as_uri())
    counts = {}
    for words in ("16x8", "x8", "*x8", "int8", "overflows"):
        page.get_by_label("Text").fill(words)
        counts[words] = shown(page)
    assert counts == {"16x8": 128, "x8": 0, "*x8": 192, "int8": 128, "overflows": 96}


def test_a_table_keeps_its_place_and_its_links(page, planted):
    page.set_viewport_size({"width": 600, "height": 700})
    page.goto((planted[0] / "report/operators/CONV_2D.html").as_uri())
    box, link = page.locator("#cases .scroll"), page.locator("#table tbody a").nth(150)
    link.scroll_into_view_if_needed()
    box.evaluate("box => box.scrollLeft = 9999")
    before = link.bounding_box()
    assert 0 < before["x"] < 60
    link.click()
    page.get_by_role("button", name="Close").click()
    page.wait_for_url("**/operators/CONV_2D.html*")
    expect(link).to_be_focused()
    assert link.bounding_box() == pytest.approx(before, abs=2)


def test_a_selection_is_stated_and_counted_alone(page, sample, tmp_path):
    ran = run(tmp_path, sample, "--backend=litert-builtin", "--operator=ABS")
    assert opgrid("report", sample, "results.jsonl", cwd=tmp_path).returncode == 0
    page.goto((tmp_path / "report/index.html").as_uri())
    assert (
        page.locator("#selection")
        .inner_text()
        .startswith(f"The run chose {len(ran.lines)} of the suite's 12 cases, with --operator ABS.")
    )
    assert page.locator(".tile b").nth(1).text_content() == str(len(ran.lines))
    assert page.locator("#sets tbody th").all_text_contents() == ["abs"]


@pytest.fixture
def layers(tmp_path):
    b = Builder(0, "", Mode.FLOAT)
    model = b._model(b.op("NEG", b.op("EXP", b.op("ABS", b.input("x", (2, 4))))))
    (tmp_path / "m.tflite").write_bytes(write_model(model))
    assert in_process("extract", "m.tflite", "--out=cut", cwd=tmp_path).returncode == 0
    write(tmp_path / "mine.py", BACKENDS)
    return tmp_path


@pytest.mark.slow
def test_a_wrong_layer_leads_one_that_only_fails_to_run(page, layers):
    ran = opgrid("run", "cut", "--backend=mine.py:broken", "--report=pages", cwd=layers)
    assert re.search(r"The first wrong layer on .*layer=1,op=EXP", ran.stdout)
    page.goto((layers / "pages/index.html").as_uri())
    text = page.locator("section", has_text="Layers of m").inner_text()
    assert "wrong by itself: m/float/random/layer=1,op=EXP" in text
    assert "to run: 1. The first is m/float/random/layer=0,op=ABS" in text
    assert re.search(r"1 EXP\s+exp:2\s+mismatch\s+infinite\s+infinite", text), text


@pytest.mark.slow
def test_nothing_is_green_where_nothing_was_judged(page, layers):
    opgrid("run", "cut", "--backend=mine.py:refusing", "--report=pages", cwd=layers)
    opgrid("hunt", "kernel_abs", "--backend=mine.py:refusing", "--trials=4", cwd=layers)
    for name in ("pages/index.html", "pages/sets/m.html", "hunt/index.html"):
        page.goto((layers / name).as_uri())
        assert "othing was judged on" in page.get_by_role("alert").first.inner_text()
        assert page.locator(".good:not(#table *)").count() == 0
    assert re.search(r"declined trials\s+.+ \(4\)", page.inner_text("body"))


def test_a_tensor_without_a_rank_is_no_scalar():
    b = Builder(0, "", Mode.FLOAT)
    root = unpack_model(write_model(b._model(b.op("ABS", b.input("x", ())))))
    root.subgraphs[0].tensors[1].hasRank = False
    drawing = draw(CaseInfo("a/float/random/", Outcome.OK), lambda _: pack_model(root), None)
    assert list(drawing.graph["tensors"].values()) == ["float32 scalar", "float32 of unknown rank"]


def test_a_title_holds_for_each_case_under_one_known_bug():
    def case(number, outcome, *names):
        kernels = tuple(Kernel(name, 1, "int8") for name in names)
        return CaseInfo(f"s/float/random/n={number}", outcome, known_bug="b", operators=kernels)

    infos = [case(n, Outcome.CONVERTER_ERROR) for n in range(3)]
    infos += [case(3, Outcome.CONVERTER_ERROR, "PAD"), case(4, Outcome.REFERENCE_ERROR, "PADV2")]
    titles = Counter({title(cause): len(cause.failures) for cause in generator_causes(infos)})
    assert titles == {
        "A case of s does not convert": 4,
        "PADV2 on unquantized int8 fails to run": 1,
    }


@pytest.mark.slow
def test_a_diff_leads_with_causes_and_names_both_sides(page, planted, tmp_path):
    (tmp_path / "planted.py").write_bytes((ROOT / "tests/data/planted.py").read_bytes())
    for name, backend in (("old", "litert-builtin"), ("new", "planted.py:dilated_int8")):
        opgrid("run", planted[0] / "zips", "--backend", backend, "--results", name, cwd=tmp_path)
    text = opgrid("diff", "old", "new", "--report=pages", cwd=tmp_path).stdout
    assert re.search(r"from litert-builtin in old to \S*dilated_int8 in new", text)
    assert text.index("Cause 1 of") < text.index("Newly failing (")
    page.goto((tmp_path / "pages/diff.html").as_uri())
    cause = page.locator(".cause").first
    assert re.match(r"\s*16\s+CONV_2D on quantized int8 .* is SAME", cause.inner_text())
    cause.locator("a.id").first.click()
    verdicts = page.get_by_role("dialog").locator("h3").all_text_contents()
    assert verdicts[0].endswith("dilated_int8: mismatch")
    assert "litert-builtin (before): pass" in verdicts
