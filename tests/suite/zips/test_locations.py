"""Suites as users really have them: unpacked, repacked, in upstream's format, or damaged."""

import io
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import numpy as np
import pytest

import helpers as h
from helpers import SHARED, members, needs_shared, rezip, run
from opgrid import InputError, read_cases
from opgrid.suite.selection import CaseFilter, SelectedCases
from opgrid.suite.zips import archives
from opgrid.suite.zips.locations import find_suites


def digests(path):
    return {case.id: case.info.digest for case in read_cases(path)}


def crlf(files):
    text = (".txt", ".json", ".jsonl")
    return {n: d.replace(b"\n", b"\r\n") if n.endswith(text) else d for n, d in files.items()}


def tar_of(path, files):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as tar:
        for name, data in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            tar.addfile(info, io.BytesIO(data))
    return path


def unzipped(tmp_path, files):
    shutil.unpack_archive(rezip(tmp_path / "packed.zip", files), tmp_path / "all" / "abs")
    return tmp_path / "all"


def on_macos(tmp_path, files):
    litter = {f"__MACOSX/abs/._{name}": b"\0\5" for name in files} | {"abs/.DS_Store": b""}
    return rezip(tmp_path / "a copy.zip", {f"abs/{n}": d for n, d in files.items()} | litter)


def on_windows(tmp_path, files):
    return rezip(tmp_path / "ABS.ZIP", {f"abs\\{n}": d for n, d in crlf(files).items()})


def in_a_tar(tmp_path, files):
    return tar_of(tmp_path / "abs.tar.gz", {f"./{n}": d for n, d in files.items()})


def zip_in_a_tar(tmp_path, files):
    return tar_of(tmp_path / "all.tar", {"zips/abs.zip": rezip(tmp_path / "z", files).read_bytes()})


def zip_in_a_zip(tmp_path, files):
    return rezip(tmp_path / "all.zip", {"zips/abs.zip": rezip(tmp_path / "z", files).read_bytes()})


@pytest.mark.parametrize(
    "repack", [unzipped, on_macos, on_windows, in_a_tar, zip_in_a_tar, zip_in_a_zip]
)
@pytest.mark.parametrize(
    "leave_out", [(), ("cases.jsonl", "suite.json")], ids=["ours", "upstreams"]
)
def test_repacked_suites_hold_the_same_cases(sample, tmp_path, repack, leave_out):
    files = {n: d for n, d in members(sample / "abs.zip").items() if n not in leave_out}
    (tmp_path / "plain").mkdir()
    wanted = digests(rezip(tmp_path / "plain" / "abs.zip", files))
    assert len(wanted) >= 4
    assert digests(repack(tmp_path, files)) == wanted


@pytest.mark.parametrize("name", ["conv", "reshape", "topk"])
def test_upstreams_files_hold_the_same_tensors_as_ours(sample, tmp_path, name):
    files = members(sample / f"{name}.zip")
    del files["cases.jsonl"], files["suite.json"]
    theirs = read_cases(rezip(tmp_path / "theirs.zip", files))
    cases = read_cases(sample / f"{name}.zip")
    listed = [case for case in cases if f"{case.info.case_id.stem}_tests.txt" in files]
    assert listed
    for ours, other in zip(listed, theirs, strict=True):
        for a, b in zip(ours.invocations, other.invocations, strict=True):
            np.testing.assert_equal(a.inputs, b.inputs)
            np.testing.assert_equal(*({n: e.value for n, e in x.outputs.items()} for x in (a, b)))


@pytest.mark.slow
@needs_shared
def test_verdicts_on_upstreams_zips_equal_an_independent_drivers(tmp_path):
    zips = SHARED / "upstream/zips"
    command = [sys.executable, SHARED / "tools/check_zip.py", zips]
    *failed, counts = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    result = run(tmp_path, zips, "--backend", "litert-builtin", "--profile", "upstream")
    labels = {case.id: case.info.tensors.removesuffix("_tests.txt") for case in read_cases(zips)}
    ours = [
        f"{o} {labels[case]}".replace(" ./", " ")
        for case, o in result.outcomes.items()
        if o != "pass"
    ]
    assert sorted(ours) == sorted(line.replace(" ./", " ") for line in failed)
    assert len(result.outcomes) == sum(map(int, re.findall(r"\d+", counts)))


def test_truncated_archives_are_refused(sample, tmp_path):
    whole = tar_of(tmp_path / "whole.tar", {"abs.zip": (sample / "abs.zip").read_bytes(), "b": b""})
    with tarfile.open(whole) as tar:
        between_members = tar.getmember("b").offset
    for name, data in [
        ("cut.zip", (sample / "abs.zip").read_bytes()[:-99]),
        ("cut.tar", whole.read_bytes()[:2000]),
        ("between.tar", whole.read_bytes()[:between_members]),
    ]:
        (tmp_path / name).write_bytes(data)
        with pytest.raises(InputError, match="truncated"):
            digests(tmp_path / name)


def test_members_that_point_outside_are_refused(sample, tmp_path):
    files = members(sample / "abs.zip")
    redirected = files | {
        "cases.jsonl": files["cases.jsonl"].replace(b'"model":"', b'"model":"../')
    }
    linked = unzipped(tmp_path, files)
    model = next(linked.rglob("*.bin"))
    model.symlink_to(model.rename(tmp_path / "elsewhere"))
    for path in [
        rezip(tmp_path / "a.zip", files | {"../escaped": b""}),
        tar_of(tmp_path / "b.tar", files | {str(tmp_path / "escaped"): b""}),
        rezip(tmp_path / "c.zip", redirected),
        linked,
    ]:
        with pytest.raises(InputError, match="points outside"):
            digests(path)
    assert not (tmp_path / "escaped").exists()


def test_sizes_past_the_limit_are_refused(sample, tmp_path, monkeypatch):
    nested = members(zip_in_a_zip(tmp_path, members(zip_in_a_zip(tmp_path, {"manifest.txt": b""}))))
    with pytest.raises(InputError, match="nested deeper"):
        digests(rezip(tmp_path / "deep.zip", nested))
    monkeypatch.setattr(archives, "MAX_MEMBER_BYTES", 500)
    with pytest.raises(InputError, match="the limit is 1 GiB"):
        digests(sample / "abs.zip")


def test_a_damaged_suite_is_refused_before_anything_runs(sample, tmp_path):
    files = members(sample / "topk.zip")
    bad = rezip(tmp_path / "topk.zip", {n: d for n, d in files.items() if not n.endswith(".bin")})
    result = run(tmp_path, sample / "abs.zip", bad, "--backend", "litert-builtin")
    assert (result.returncode, result.lines) == (2, {})
    assert ".bin is missing" in result.stderr


def test_a_case_cannot_be_in_two_suites(sample, tmp_path):
    assert SelectedCases.of(find_suites([sample, sample / "abs.zip"]), CaseFilter()).count == len(
        h.SAMPLE
    )
    copy = shutil.copy(sample / "abs.zip", tmp_path / "copy.zip")
    with pytest.raises(InputError, match="is in both"):
        SelectedCases.of(find_suites([sample, copy]), CaseFilter())


def test_a_zip_that_is_no_suite_is_refused(tmp_path):
    zipfile.ZipFile(tmp_path / "photos.zip", "w").close()
    with pytest.raises(InputError, match="not a suite"):
        digests(tmp_path)
