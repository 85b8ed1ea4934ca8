import inspect
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import op_file
from opgrid import ALL_MODES, InputError, grid, op_set
from opgrid.compat.adapter import set_loader
from opgrid.generators.declare.expand import GridFilter, expand
from opgrid.generators.driver.loading import choose_sets, load_sets

RANDOM = GridFilter(["*/random/*"])


def ids(declared, selection=RANDOM):
    return [str(case.id) for case in expand(declared, selection)]


def declare(*grids, build=lambda t, **params: None, **options):
    for each in reversed(grids):
        build = each(build)
    return op_set(name="toy", **options)(build)


@given(st.lists(st.sets(st.integers(), min_size=1, max_size=3).map(list), max_size=3))
def test_a_grid_is_a_cartesian_product(axes):
    twice = [grid(**{f"a{i}": axis for i, axis in enumerate(axes)})] * 2
    found = ids(declare(*twice))
    assert len(found) == len(set(found)) == math.prod(map(len, axes))


def test_where_sees_parameters_and_the_mode():
    points = grid(n=[1, 2], where=lambda n, mode: (n == 1) == (mode == "float"))
    declared = declare(points, modes=["float", "int8"])
    assert ids(declared) == ["toy/float/random/n=1", "toy/int8/random/n=2"]


def test_a_new_axis_with_a_default_keeps_the_old_ids():
    old = declare(grid(n=[1]), build=lambda t, n: None)
    new = declare(grid(n=[1], k=[0, 5]), build=lambda t, n, k=0: None)
    assert ids(new) == [*ids(old), "toy/float/random/k=5,n=1"]


def test_modes_and_values_are_crossed_in_where_they_mean_something():
    declared = declare(
        grid(dtype=["float32", "int32"], calibration=["ordinary", "tiny"]), modes=ALL_MODES
    )
    cases = [case.id for case in expand(declared, GridFilter())]
    assert {c.mode for c in cases if "int32" in c.params} == {"float"}
    assert {c.mode for c in cases if "tiny" in c.params} == set(ALL_MODES[3:])
    assert {(c.mode, c.params) for c in cases if c.values == "nonfinite"} == {
        ("float", "dtype=float32"),
        ("fp16", "dtype=float32"),
    }


def test_two_points_cannot_share_an_id():
    with pytest.raises(InputError, match="two different points"):
        ids(declare(grid(axis=[1, (1,)])))


def test_a_huge_grid_is_refused_before_it_is_expanded():
    with pytest.raises(ValueError, match="the limit is 100,000"):
        declare(grid(a=range(10**9), b=range(10**9)))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def broken(:\n", "my_ops.py, line 3: SyntaxError"),
        ("x = 1\nundefined\n", "my_ops.py, line 4: NameError"),
        ("import sys; sys.exit(3)\n", "my_ops.py, line 3: SystemExit"),
        ("@op_set(modes='int9')\ndef f(t): pass\n", "line 3: unknown mode 'int9'.*int8"),
        ("@op_set(emits='CONV2D')\ndef f(t): pass\n", "did you mean CONV_2D"),
        ("@op_set()\n@grid(n=[1])\ndef f(t): pass\n", "f takes no parameter n"),
        ("@op_set()\ndef f(t, n): pass\n", "no axis for n"),
        ("@op_set()\n@grid(n='abc')\ndef f(t, n): pass\n", "line 4: .*must be a list"),
        ("@op_set(name='../f')\ndef f(t): pass\n", "set name"),
        ("a, b = (op_set(name=n)(lambda t: 1) for n in 'fF')\n", "declared twice"),
        ("x = 1\n", "declares no op set"),
    ],
)
def test_errors_in_an_op_file_name_their_place(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        choose_sets(None, set_loader((op_file(tmp_path, body),)))


def test_a_users_set_replaces_the_built_in_one(tmp_path):
    op_file(tmp_path, "@op_set()\ndef abs_(t): pass\n")
    assert ids(load_sets(set_loader((tmp_path,)))["abs"]) == ["abs/float/random/"]


@pytest.mark.parametrize(("name", "limit"), [("abs", 10), ("conv", 40)])
def test_declarations_stay_short(name, limit):
    lines, _ = inspect.getsourcelines(load_sets(set_loader())[name].build)
    assert lines[0].startswith("@op_set")
    assert len(lines) < limit
