import json

from opgrid.diagnosis.columns import Column
from opgrid.report.set_data import SetData
from opgrid.semantics.comparison.profiles import Profile
from opgrid.suite.blame import Blame
from opgrid.suite.cases import CaseInfo
from opgrid.suite.outcomes import Outcome, RunOutcome
from opgrid.suite.results import Result
from opgrid.suite.zips.packing import Header


def test_a_page_holds_the_blame_and_the_checked_share():
    info = CaseInfo("abs/float/random/", Outcome.CRASH, blame=Blame.CONVERTER, checked=0.25)
    failed = Result(info.id, "mine", RunOutcome.ERROR, "", Profile.STRICT, blame=Blame.BACKEND)
    data = SetData([Column("mine", failed, {info.id: failed})])
    data.add(info, {}.__getitem__)
    (case,) = json.loads("".join(data.content(Header(2), {})))["cases"]
    assert (case["blame"], case["checked"]) == ("converter", "25.0%")
    assert case["results"][0]["blame"] == "backend"
