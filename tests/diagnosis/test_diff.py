import json

import pytest

from helpers import ABS, ABS_EDGES, ABS_INT, ABS_NAN, RESIZED, index, members, opgrid, rezip


def results(path, **outcomes):
    lines = [
        {"format": 1, "id": f"s/float/random/n={name}", "backend": "b", "outcome": outcome}
        | {
            "digest": "d",
            "profile": "strict",
            "message": "<i>|[a](b)",
            "versions": {"b": path.stem},
        }
        for name, outcome in outcomes.items()
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


@pytest.fixture
def pair(tmp_path):
    old = results(
        tmp_path / "1.jsonl", a="pass", b="mismatch", c="pass", d="crash", e="pass", f="pass"
    )
    new = results(
        tmp_path / "2.jsonl",
        a="crash",
        b="pass",
        c="unsupported",
        d="unsupported",
        f="pass",
        g="pass",
    )
    return old, new


def test_results(pair):
    found = opgrid("diff", *pair)
    assert found.returncode == 1
    headline = "5 compared: 2 newly failing, 1 fixed, 1 another outcome, 1 added, 1 gone"
    assert found.stdout.splitlines()[:2] == [headline, f"  from b in {pair[0]} to b in {pair[1]}"]
    assert "  b 1 to 2\nThe suite of the new results was not found" in found.stdout
    same = opgrid("diff", pair[0], pair[0])
    assert (same.returncode, same.stdout.splitlines()[0]) == (0, "6 compared: no difference")


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_messages_stay_text(pair, format):
    text = opgrid("diff", *pair, "--format", format).stdout
    assert "s/float/random/n=a" in text
    assert "<i>" not in text
    assert format == "html" or "|[a]" not in text


def test_a_known_bug_is_marked(pair):
    pair[1].write_text(pair[1].read_text().replace('"crash"', '"crash", "known_bug": "old-one"'))
    assert "pass -> crash: (known bug old-one)" in opgrid("diff", *pair).stdout
    assert '<td class="known">crash</td>' in opgrid("diff", *pair, "--format=html").stdout


def test_suites(sample, tmp_path):
    lines = index(sample / "abs.zip")
    lines[ABS]["operators"][0]["version"] = 9
    lines[ABS_EDGES] = {"id": ABS_EDGES, "outcome": "unconvertible"}
    del lines[ABS_INT]
    assert {ABS_NAN, RESIZED} < lines.keys()
    text = "\n".join(map(json.dumps, lines.values()))
    new = rezip(tmp_path / "abs.zip", members(sample / "abs.zip") | {"cases.jsonl": text})
    found = opgrid("diff", sample / "abs.zip", new)
    assert found.returncode == 1
    assert found.stdout.startswith("4 compared: 1 newly failing, 1 changed operators, 1 gone")
    assert "ABS v1 float32 -> ABS v9 float32" in found.stdout


def test_wrong_usage(pair, sample):
    for other, message in ((sample, "not one of each"), (sample / "no.jsonl", "cannot read")):
        found = opgrid("diff", pair[0], other)
        assert (found.returncode, message in found.stderr) == (2, True)
