"""Choose the kind of bug report that shows a case's failure."""

from opgrid.generators.declare.sets import DIRECT, OpSet
from opgrid.search.tester import CaseTester, TestedCase
from .direct import direct_repro
from .runtime import Files, runtime_repro


def repro_files(tester: CaseTester, op_set: OpSet, tested: TestedCase) -> Files:
    result, target, settings = (
        tested.verdict and tested.verdict.result,
        tester.target,
        tester.generation.settings,
    )
    if target and result:
        judge = target.judge
        return runtime_repro(tested.packed.unpacked(), judge.spec, judge.terms, result)
    if op_set.source_of(tested.case) == DIRECT:
        return direct_repro(op_set, tested, settings)

    from .converter import converter_repro  # it imports TensorFlow

    return converter_repro(op_set, tested, settings)
