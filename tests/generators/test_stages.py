from workloads import in_stages

from opgrid.base.workers.pool import Workers
from opgrid.generators.failure import CaseFailure
from opgrid.generators.stages import for_each, in_groups
from opgrid.suite.outcomes import Stage


def test_a_failure_takes_its_items_place_and_skips_later_stages():
    failure, seen = CaseFailure(Stage.GRAPH, "odd"), []

    def halve(number):
        seen.append(number)
        if number % 2:
            raise failure
        return number // 2

    assert for_each(halve, for_each(halve, {5: 4, 6: 3, 7: 2})) == {5: 1, 6: failure, 7: failure}
    assert seen == [4, 3, 2, 2, 1]


def test_groups_keep_every_item_in_order():
    groups = list(in_groups(range(150)))
    assert [len(group) for group in groups] == [64, 64, 22]
    assert [item for group in groups for item in group] == list(range(150))


def test_a_death_in_a_later_stage_is_laid_to_its_own_item_and_stage():
    with Workers(in_stages, lambda item, death: (death.outcome, death.stage), 1, 1) as workers:
        found = list(workers.map([["a", "hang", "b", "abort", "c"]]))
    assert found == ["a", ("timeout", "second"), "b", ("crash", "second"), "c"]
