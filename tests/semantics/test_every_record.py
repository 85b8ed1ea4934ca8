"""Every record against the reference kernels, against TensorFlow, and under perturbed operands."""

import functools
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from helpers import made_cases
from opgrid.base.versions import tool_versions
from opgrid.compat.adapter import set_loader
from opgrid.flatmodel.arrays import dtype_name
from opgrid.flatmodel.model import read_model
from opgrid.generators.declare.expand import GridFilter, expand
from opgrid.generators.driver.loading import load_sets
from opgrid.semantics.arithmetic.interval import Interval, NoMeaning
from opgrid.semantics.comparison.accepted import accepted, outside
from opgrid.semantics.evaluation.evaluate import Evaluator
from opgrid.semantics.operators import RECORDS
from opgrid.suite.cases import Kernel
from opgrid.suite.known_bugs import GENERATOR, load_rules

NEARLY_EMPTY = re.compile(r"shapes?=(scalar|(\w*[x_])?0(x|_|,|$))")
SEEDS = st.integers(0, 2**31)
# These have no output or a random one, or need operands that are certain.
NOT_PERTURBED = {
    *("ASSIGN_VARIABLE", "CALL_ONCE", "HASHTABLE_IMPORT"),
    *("MULTINOMIAL", "RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM"),
    *("LSH_PROJECTION", "RANGE", "UNIQUE"),
}
# LiteRT cannot run these, so they are held against NumPy in test_fused_and_custom.py.
NO_KERNEL = {"STABLEHLO_COMPARE", "STABLEHLO_SORT"}

pytestmark = pytest.mark.slow


@functools.cache
def case_of_each_builtin():
    """The plainest float case that emits it, and that no known bug is likely to spoil."""
    versions = tool_versions("tensorflow", "ai-edge-litert")
    rules = [rule for rule in load_rules().bugs if rule.applies_to(GENERATOR, versions)]
    candidates = defaultdict(list)
    for op_set in load_sets(set_loader(())).values():
        cases = [] if op_set.large else expand(op_set, GridFilter([f"{op_set.name}/float/*"]))
        for case in cases:
            for builtin in RECORDS.keys() & op_set.emitted_by(case):
                candidates[builtin].append((op_set, case))

    def plainest(builtin):
        def drawbacks(candidate):
            op_set, case = candidate
            record = replace(case.as_info(), operators=(Kernel(builtin, 1, "float32"),))
            return (
                "/nonfinite/" in record.id,
                sum(rule.covers(record) for rule in rules),
                bool(NEARLY_EMPTY.search(record.id)),
                not op_set.origin_of(case).converts,  # TensorFlow has no opinion on those
                len(op_set.emitted_by(case)),
                "/random/" not in record.id,
                record.id.count("="),
            )

        return str(min(candidates[builtin], key=drawbacks)[1].id)

    return {builtin: plainest(builtin) for builtin in sorted(candidates.keys() - NO_KERNEL)}


@functools.cache
def generated(seed):
    made = made_cases(sorted(set(case_of_each_builtin().values())), seed=seed)
    return {each.packed.info.id: each.packed for each in made}


def test_some_set_emits_each_builtin_that_has_a_record():
    assert RECORDS.keys() - case_of_each_builtin().keys() == {"STABLEHLO_WHILE", *NO_KERNEL}


@settings(max_examples=2, phases=[Phase.generate])
@given(SEEDS)
def test_the_kernels_and_tensorflow_give_what_each_record_accepts(seed):
    made = generated(seed)
    for builtin, case_id in case_of_each_builtin().items():
        record = made[case_id].info
        assert builtin in {kernel.name for kernel in record.operators}
        assert record.outcome == "ok", (
            case_id,
            record.message,
        )
        assert record.checked, f"{case_id} was not judged by its meaning"


@settings(max_examples=3, phases=[Phase.generate])
@given(SEEDS, st.sampled_from([1e-6, 1e-3, 0.1]))
def test_each_records_intervals_hold_the_results_of_perturbed_operands(seed, radius):
    rng, compared, unsound = np.random.default_rng(seed), set(), set()
    for case_id in sorted(set(case_of_each_builtin().values())):
        case = generated(0)[case_id].unpacked()
        machine = Evaluator(read_model(case.model))
        with np.errstate(all="ignore"):
            values = next(machine.invoke([case.invocations[0].inputs]))
            for operator in machine.model.main.operators:
                with suppress(NoMeaning):  # a shape or a loop is no longer certain
                    for got, right in perturbed_results(machine, operator, values, rng, radius):
                        compared.add(operator.name)
                        if outside(got, right).any():
                            unsound.add((operator.name, case_id))
    assert not unsound
    assert case_of_each_builtin().keys() - compared <= NOT_PERTURBED


def perturbed_results(machine, operator, values, rng, radius):
    """Pair each result for points within some intervals with what those intervals accept."""

    def widened(x):
        return Interval.exact(x.ideal).widened(radius / x.precision.eps) if x.is_real else x

    def point(x):
        if not x.is_real:
            return Interval.exact(x.ideal)
        return Interval.exact(np.choose(rng.integers(3, size=x.shape), [x.low, x.ideal, x.high]))

    def results(operands):
        fresh = replace(machine, resources=dict(machine.resources))
        return fresh._results(RECORDS[operator.name], operator, operands)

    intervals = [tensor and widened(machine.read(tensor, values)) for tensor in operator.inputs]
    pairs = zip(results([x and point(x) for x in intervals]), results(intervals), strict=True)
    for got, wide in pairs:
        if not wide.random:
            yield got.ideal, accepted(wide, dtype_name(wide.ideal))
