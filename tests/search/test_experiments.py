"""An experiment starts from just the case that failed, and no case can make it raise."""

from contextlib import suppress

import numpy as np
import pytest

from opgrid.generators.editions.building import built
from opgrid.generators.editions.frozen import read_edition
from opgrid.search.experiments.changes import Switch, changes_for
from opgrid.search.experiments.specimens import as_case, specimen_of
from opgrid.search.requirements.candidates import ILLEGAL


@pytest.mark.slow
def test_a_specimen_means_what_its_case_means_and_takes_every_change():
    compared = 0
    for frozen in read_edition("mobile-1").cases[::23]:
        case = built(frozen, on_reference=False).unpacked()
        if len(case.info.operators) > 1:
            continue
        if not (found := specimen_of(case, case.info.operators[0].name, 0)):
            continue
        if raw := as_case(found[0]):
            ours, theirs = (
                next(iter(c.invocations[0].outputs.values())) for c in (raw.parse(), case)
            )
            assert np.array_equal(ours.right, theirs.right, equal_nan=True), case.id
            compared += 1
        for change in changes_for(found[0], "edges", lambda axis: 0):
            with suppress(*ILLEGAL):
                for step in change(found[0]):
                    assert isinstance(step, Switch) or step.now < 2 or step.cut_to(1) != found[0]
    assert compared > 100
