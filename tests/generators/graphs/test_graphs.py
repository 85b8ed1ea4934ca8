import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from opgrid.flatmodel.model import read_model
from opgrid.flatmodel.writer import write_model
from opgrid.generators.converter.tensors import Tensors
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.direct.builder import Builder
from opgrid.generators.graphs.description import (
    Constant,
    Leaf,
    Operation,
    operators,
    outputs,
    parse,
    text_of,
)
from opgrid.generators.graphs.plan import is_valid, plan
from opgrid.generators.graphs.table import ENTRIES
from opgrid.generators.graphs.to_builder import to_builder
from opgrid.generators.graphs.to_tensorflow import to_tensorflow
from opgrid.generators.graphs.values import Unfit, Value
from opgrid.search.graphs.strategy import examples, graphs
from opgrid.semantics.evaluation.evaluate import evaluate
from opgrid.suite.modes import Mode

SHAPES = [(4, 2, 2, 4), (2, 2), (2, 1), (4,)]


def alone(entry):
    """Yield a valid graph of this operator for each choice of each of its options."""
    first = [words[0] for words in entry.options.values()]
    variants = {tuple(first)}
    for position, words in enumerate(entry.options.values()):
        variants |= {(*first[:position], word, *first[position + 1 :]) for word in words}
    for options in sorted(variants):
        yield next(filter(is_valid, candidates(entry, options)))


def candidates(entry, options):
    for shape in [*SHAPES, (1, 1, 1, 1)]:
        for kind in ("real", "positive", "count", "bool"):
            for last in (shape, shape[-1:]):
                kinds = ["bool"] * entry.selects + [kind] * (entry.arity - entry.selects)
                shapes = [shape] * (entry.arity - 1) + [last if entry.arity > 1 else shape]
                leaves = [Leaf("input", *each) for each in zip(shapes, kinds, strict=True)]
                yield *leaves, Operation(entry.name, tuple(range(entry.arity)), options)


def drawn_feed(graph, rng):
    def values(x):
        real = rng.uniform(x.low, x.high, [size or 3 for size in x.shape])
        return np.asarray(real if x.dtype == "float32" else np.round(real)).astype(x.dtype)

    steps = enumerate(plan(graph))
    return {f"x{n}": values(step.result) for n, step in steps if step.node.name == "input"}


def by_tensorflow(graph, feed):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        results = to_tensorflow(tf, Tensors(0, "key"), graph)
        return session.run(results, {f"{name}:0": value for name, value in feed.items()})


def by_builder(graph, feed):
    b = Builder(0, "key", Mode.FLOAT)
    (meant,) = evaluate(read_model(write_model(b._model(to_builder(b, graph)))), [feed])
    return [each.ideal for each in meant.values()]


def assert_as_planned(graph, results):
    steps = plan(graph)
    for number, got in zip(outputs(graph), results, strict=True):
        planned, got = steps[number].result, np.asarray(got)
        assert got.shape == tuple(size or 3 for size in planned.shape), text_of(graph)
        assert got.dtype.kind == np.dtype(planned.dtype).kind, text_of(graph)
        room = planned.peak / 16 + 1e-6
        assert planned.low - room <= got.min() <= got.max() <= planned.high + room, text_of(graph)


def test_the_table_is_large_enough():
    assert len(ENTRIES) >= 80


@pytest.mark.slow
def test_both_lowerings_of_each_operator_follow_its_plan_and_agree():
    rng = np.random.default_rng(0)
    for graph in (graph for entry in ENTRIES.values() for graph in alone(entry)):
        feed = drawn_feed(graph, rng)
        ours, theirs = by_builder(graph, feed), by_tensorflow(graph, feed)
        assert_as_planned(graph, ours)
        assert_as_planned(graph, theirs)
        arguments = plan(graph)[-1].arguments
        if not any(isinstance(x, Value) and x.low < x.high for x in arguments):  # random weights
            np.testing.assert_allclose(ours[0], theirs[0], 1e-4, 1e-5, err_msg=text_of(graph))


@given(st.sampled_from(list(Mode)).flatmap(graphs))
def test_a_drawn_graph_is_valid_and_its_text_makes_it_again(graph):
    assert parse(text_of(graph)) == graph
    assert_as_planned(graph, by_builder(graph, drawn_feed(graph, np.random.default_rng(0))))


def test_a_seed_decides_the_examples():
    first, again, other = (examples(graphs(Mode.INT8), np.random.default_rng(s)) for s in (1, 1, 2))
    for _ in range(20):
        graph = next(first)
        assert graph == next(again) != next(other)
        assert 2 <= len(operators(graph)) <= 12


def test_a_constant_takes_its_shape_from_the_tensor_beside_it():
    graph = parse("input.nonex3.real+mul.half-wider.t0.shown+abs.t1")
    assert graph[1].operands == (Constant("half", "wider"), 0)
    assert plan(graph)[1].arguments[0] == Value((2, 1, 3), "float32", 0.5, 0.5)
    assert (plan(graph)[2].result.shape, outputs(graph)) == ((2, None, 3), [1, 2])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "unknown operator"),
        ("input.2x0.real", "must have a shape and a kind"),
        ("input.2.real+ad.t0.t0", "did you mean.* add"),
        ("input.2.real+add.t0", "must have 2 operands"),
        ("input.2.real+abs.t1", "unknown tensor 't1'"),
        ("input.2.real+add.t0.half-huge", "unknown form"),
        ("input.2.real+softmax.t0.up", "unknown axis of softmax"),
        ("+".join(["input.2.real"] * 65), "may have 64 nodes"),
    ],
)
def test_text_that_is_no_graph(text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("input.2.real+log.t0", "operands in its domain"),
        ("input.2.real+exp.t0+div.t0.t1", "operands in its domain"),  # int8 would round it to 0
        ("input.2.real+exp.t0+exp.t1", "smaller values"),
        ("input.2.real+input.3.real+add.t0.t1", "do not broadcast"),
        ("input.none.real+input.3.real+add.t0.t1", "do not broadcast"),
        ("input.2xnone.real+dense.t0.2", "static sizes"),
        ("input.2.bool+abs.t0", "another type"),
        ("input.99x99.real+abs.t0", "at most 8,192 elements"),
        ("constant.2.one+abs.t0", "needs an input"),
    ],
)
def test_a_graph_that_does_not_fit(text, message):
    with pytest.raises(Unfit, match=message):
        plan(parse(text))
