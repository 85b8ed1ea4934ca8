import ast
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

import opgrid
from helpers import ROOT


def packages():
    tops = [path.parent for path in ROOT.glob("*/__init__.py")]
    return [path.parent for top in tops for path in top.rglob("__init__.py")]


def test_every_export_resolves():
    assert sorted(opgrid.__all__) == sorted(
        name for names in opgrid._HOMES.values() for name in names
    )
    assert all(getattr(opgrid, name) is not None for name in opgrid.__all__)


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = [folder.relative_to(ROOT) for folder in packages()]
    assert set(listed) == {"opgrid", *(".".join(["opgrid", *folder.parts]) for folder in folders)}


def test_the_command_and_the_reader_start_without_tensorflow():
    code = "import sys, opgrid.cli.app; opgrid.read_cases; assert 'tensorflow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_run_only_requirements_are_all_but_tensorflow():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lines = (ROOT / "requirements-run.txt").read_text().splitlines()[1:]
    assert lines == [each for each in needed if not each.startswith("tensorflow")]


def test_tensorflow_is_limited_to_the_tested_minor_version():
    from opgrid.generators.converter import tf_private

    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (allowed,) = [each.specifier for each in map(Requirement, needed) if each.name == "tensorflow"]
    pins = dict(line.split("==") for line in (ROOT / "constraints.txt").read_text().split())
    major, minor, _ = Version(pins["tensorflow"]).release
    assert allowed == SpecifierSet(f">={major}.{minor},<{major}.{minor + 1}")
    assert allowed == tf_private.TESTED_VERSIONS


@pytest.mark.parametrize("version", ["2.21.0", "2.99.0", "2.22.1-dev20261201", "2.22.0-rc0", "own"])
def test_the_symbols_of_an_untested_tensorflow_are_not_called(monkeypatch, version):
    from opgrid.generators.converter import tf_private

    monkeypatch.setattr(tf_private.tf, "__version__", version)
    assert tf_private.version_stamper.__wrapped__() is None


def test_every_package_says_what_it_is_for():
    files = [ROOT / "__init__.py", *(folder / "__init__.py" for folder in packages())]
    assert [file for file in files if not ast.get_docstring(ast.parse(file.read_bytes()))] == []
