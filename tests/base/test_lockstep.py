from hypothesis import given
from hypothesis import strategies as st
from workloads import in_steps

from opgrid.base.workers.lockstep import at_once, in_lockstep
from opgrid.base.workers.pool import Workers


def counting(item, steps, trace):
    for step in range(steps):
        trace.append((item, step))
        yield "stage"
    return item


@given(st.lists(st.integers(0, 4), max_size=150))
def test_results_keep_their_order_however_many_steps_each_takes(lengths):
    trace = []
    items = ((item, counting(item, steps, trace)) for item, steps in enumerate(lengths))
    assert list(in_lockstep(items)) == list(range(len(lengths)))
    assert sorted(trace) == [(item, s) for item, steps in enumerate(lengths) for s in range(steps)]


def test_each_item_takes_a_step_before_any_takes_the_next():
    trace = []
    list(in_lockstep((item, counting(item, 2, trace)) for item in range(3)))
    assert [step for _, step in trace] == [0, 0, 0, 1, 1, 1]
    assert at_once(counting(7, 3, [])) == 7


def test_a_death_in_a_later_step_is_laid_to_its_own_item_and_stage():
    with Workers(in_steps, lambda item, death: (death.outcome, death.stage), 1, 1) as workers:
        found = list(workers.map([[1, "hang", 2, "abort", 3]]))
    assert found == [1, ("timeout", "second"), 2, ("crash", "second"), 3]
