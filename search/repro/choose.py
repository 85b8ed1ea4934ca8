"""Choose the kind of bug report that shows a case's failure."""

from opgrid.generators.declare.sets import OpSet
from opgrid.search.tester import CaseTester, TestedCase
from .runtime import Files, runtime_repro


def repro_files(tester: CaseTester, op_set: OpSet, tested: TestedCase) -> Files:
    result, target = tested.verdict and tested.verdict.result, tester.target
    if target and result:
        judge = target.judge
        return runtime_repro(tested.packed.unpacked(), judge.spec, judge.terms, result)
    of_its_source = op_set.origin_of(tested.case).load("repro")
    return of_its_source(op_set, tested, tester.generation.settings)
