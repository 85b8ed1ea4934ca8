import pytest

from opgrid import InputError
from opgrid.base.trials import open_study, read_history

HUNT = {"kind": "hunt", "seed": 0}


def test_a_history_refuses_another_subject_a_second_writer_and_damage(tmp_path):
    with open_study(tmp_path, HUNT, ()) as study:
        study.add("a'); DROP TABLE trials; --", {"n": 1}, "pass", 0.5)
        with pytest.raises(InputError, match="locked"), open_study(tmp_path, HUNT, ()):
            pass
    assert read_history(tmp_path, "hunt") == study.trials
    with (
        pytest.raises(InputError, match="another seed"),
        open_study(tmp_path, {"kind": "hunt"}, ()),
    ):
        pass
    with pytest.raises(InputError, match="not a history of `opgrid tune`"):
        read_history(tmp_path, "tune")
    for content, message in [
        (b"SQLite?", "not a database"),
        (b"notes\n", "not valid JSON"),
    ]:
        (tmp_path / "damaged").write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_history(tmp_path / "damaged", "hunt")


def test_a_torn_last_line_is_left_out_and_the_search_goes_on(tmp_path):
    with open_study(tmp_path, HUNT, ()) as study:
        whole, _ = (study.add(key, {}, "pass", 0.5) for key in ("whole", "torn"))
    study.path.write_bytes(study.path.read_bytes()[:-9])
    assert read_history(tmp_path, "hunt") == [whole]
    with open_study(tmp_path, HUNT, ()) as study:
        study.add("next", {}, "pass", 0.5)
    trials = read_history(tmp_path, "hunt")
    assert [(trial.number, trial.key) for trial in trials] == [(1, "whole"), (2, "next")]
