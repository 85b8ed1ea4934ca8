import runpy

from helpers import ROOT
from opgrid.semantics.operators import RECORDS


def test_the_page_of_operators_is_not_stale():
    page = runpy.run_path(str(ROOT / "docs/scripts/operators.py"))["page"]()
    assert (ROOT / "docs/reference/operators.md").read_text() == page, "run `make docs`"


def test_every_record_has_words_for_the_page():
    assert [name for name, record in RECORDS.items() if not record.description] == []
