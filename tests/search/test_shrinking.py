import pytest
from hypothesis import given

from opgrid import dims, grid, op_set, space
from opgrid.generators.declare.expand import case_at
from opgrid.generators.graphs.description import operators, parse, text_of
from opgrid.generators.graphs.plan import is_valid
from opgrid.search.graphs.strategy import graphs
from opgrid.search.graphs.traits import traits_of
from opgrid.search.shrinking.choices import minimal, smaller_size
from opgrid.search.shrinking.graphs import connected_parts, cut_out, simpler_graph
from opgrid.search.shrinking.points import conditions, meets, simpler_point
from opgrid.suite.modes import Mode

CHAIN = parse("input.4x9.real+add.t0.half-full+abs.t1.shown+transpose.t2.swap+tanh.t3")


def settled(start, edit, fails):
    while (smaller := minimal(lambda choose, at=start: edit(at, choose), fails)) != start:
        start = smaller
    return start


@pytest.mark.parametrize("count", [2, 3, 8, 255, 256, 257, 70_000, 2**33])
def test_hypothesis_still_decodes_bytes_of_ones_as_the_last_options(count):
    """If a new Hypothesis fails this, `minimal` starts elsewhere and shrinks nothing."""
    asked = []

    def fails(value):
        asked.append(value)
        return False

    minimal(lambda choose: [choose(range(count)) for _ in range(300)], fails)
    assert asked == [[count - 1] * 300], "see the cap on hypothesis in pyproject.toml"


def test_hypothesis_shrinks_from_the_given_start():
    """This also shows when a new Hypothesis no longer shrinks a failure that fuzzing stored."""
    assert settled(999, smaller_size, lambda size: size > 70) == 71
    assert settled(995, smaller_size, lambda size: size > 70 and size % 8 == 3) == 75
    assert settled(999, smaller_size, lambda size: False) == 999


@given(graphs(Mode.FLOAT, direct=True))
def test_the_last_choices_leave_a_graph_as_it_is(graph):
    assert simpler_graph(graph, lambda options: options[-1]) == graph
    assert [name for part in connected_parts(graph, 1) for name in operators(part)] == operators(
        graph
    )


def test_a_graph_loses_operators_sizes_and_special_constants():
    def fails(graph):
        return is_valid(graph) and ("transpose", "after add") in set().union(*traits_of(graph))

    start = parse("input.4x9.real+abs.t0+add.t1.half-full.shown+transpose.t2.swap+tanh.t3")
    smallest = "input.1x1.real+add.t0.random-scalar+transpose.t1.reversed"
    assert text_of(settled(start, simpler_graph, fails)) == smallest


def test_parts_and_rests_take_inputs_for_what_they_lose():
    assert "input.4x9.real+transpose.t0.swap+tanh.t1" in map(text_of, connected_parts(CHAIN, 2))
    assert len(list(connected_parts(CHAIN, 3))) == 2
    rest = "input.4x9.real+add.t0.half-full+abs.t1.shown+input.9x4.real+tanh.t3"
    assert text_of(cut_out(CHAIN, [3])) == rest


@op_set()
@grid(shape=[(8, 12)], other=[(12,)], where=lambda shape: shape[1] % 4 == 0)
@space(shape=dims(range(1, 9), range(1, 99)), other=[(12,)], where=lambda shape: shape[0] > 2)
def pair(t, shape, other):
    raise NotImplementedError


def test_a_point_keeps_its_where_and_its_equal_sizes():
    def smallest(shape):
        start = case_at(pair, "float", "random", {"shape": shape, "other": shape[1:]})
        wheres = conditions(pair, start)

        def edit(case, choose):
            return case_at(pair, "float", "random", simpler_point(pair, case, choose))

        def fails(case):
            shape, other = case.params["shape"], case.params["other"]
            fits = len(shape) == 2 and shape[1:] == other
            return fits and all(meets(pair, case, where) for where in wheres)

        return settled(start, edit, fails).params["shape"]

    assert smallest((8, 12)) == (1, 4)  # on the grid
    assert smallest((7, 50)) == (3, 1)  # in the space
