"""docs/reference/intervals.md pins both ends of each record's intervals."""

import re
import runpy

import pytest

from helpers import ROOT
from opgrid.semantics.operators import RECORDS

FIGURE = re.compile(r"(?<=[-+~])\d[\d.]*(?:e[-+]\d+)?(?=[ ;])")


def agree(line, pinned):
    """CPUs differ in their last bits, so a figure may move by 2%."""
    now, before = ([float(each) for each in FIGURE.findall(text)] for text in (line, pinned))
    same_words = FIGURE.sub("", line) == FIGURE.sub("", pinned)
    return same_words and now == pytest.approx(before, rel=0.02, abs=1e-6)


@pytest.mark.slow
def test_each_record_has_the_room_that_the_page_pins():
    script = runpy.run_path(str(ROOT / "docs/scripts/intervals.py"))
    assert RECORDS.keys() == {row.builtin for row in script["rows"]()}, "a record has no case"
    lines = script["page"]().splitlines()
    pinned = (ROOT / "docs/reference/intervals.md").read_text().splitlines()
    moved = [pair for pair in zip(lines, pinned, strict=False) if not agree(*pair)]
    assert (moved[:5], len(lines)) == ([], len(pinned)), "if that is meant, run `make docs`"


@pytest.mark.parametrize(
    ("room", "is_same"),
    [
        ("-3.03 +2.97 ~1.01e+05 ULP", True),
        ("-3.3 +3 ~1e+05 ULP", False),
        ("-3 +2.7 ~1e+05 ULP", False),
        ("-3 +3 ~1.1e+05 ULP", False),
        ("-3 +3 ULP", False),
        ("exact", False),
    ],
)
def test_a_tenth_more_or_less_at_either_end_shows(room, is_same):
    assert agree(f"| DIV | {room} |", "| DIV | -3 +3 ~1e+05 ULP |") == is_same
