"""The manual's commands print what it shows, and its links and options exist."""

import re
import runpy
import shlex
import subprocess
import sys
from urllib.parse import unquote

import pytest

from helpers import ROOT, opgrid, require

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def without_times(text):
    return re.sub(r"[\d.]+ (s|ms|us)\b", "TIME", text).strip()


def transcript(page):
    """Yield each command of a page's console blocks, with the lines that are shown below it."""
    blocks = (text for kind, text in FENCED.findall(page.read_text()) if kind == "console")
    for step in re.split(r"^\$ ", "".join(blocks), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        yield command, [without_times(line) for line in shown if line.strip() not in ("", "...")]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_commands_print_what_is_shown(name, tmp_path):
    from importlib.util import find_spec

    require(find_spec("tflite_micro"), "tflite-micro is not installed")
    steps = list(transcript(ROOT / name))
    assert len(steps) >= 2
    for command, shown in steps:
        program, *words = shlex.split(command)
        if program == "opgrid":
            done = opgrid(*words, cwd=tmp_path)
        else:
            program = sys.executable if program == "python" else program
            done = subprocess.run([program, *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        printed = map(without_times, done.stdout.splitlines())
        missing = next((line for line in shown if line not in printed), None)  # in this order
        assert missing is None, f"{command} printed\n{done.stdout}"


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_link_leads_somewhere():
    anchors, broken, reached = {page: anchors_of(page) for page in PAGES}, [], set()
    for page in PAGES:
        text = re.sub("`[^`\n]*`", "", FENCED.sub("", page.read_text()))
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
            path, _, anchor = unquote(link).partition("#")
            target = (page.parent / path).resolve() if path else page
            reached |= {target} if page == ROOT / "docs/README.md" else set()
            if not target.exists() or (anchor and anchor not in anchors.get(target, ())):
                broken.append(f"{page.relative_to(ROOT)}: {link}")
    assert broken == []
    assert set(PAGES) - reached == {ROOT / "README.md", ROOT / "docs/README.md"}


def test_every_option_of_an_example_exists():
    import typer

    from opgrid.cli.app import app

    commands, unknown = typer.main.get_command(app).commands, []
    for page in set(PAGES) - {ROOT / "CHANGELOG.md"}:
        for name, rest in re.findall(r"opgrid ([a-z]+) ([^`#\n]*)", page.read_text()):
            if name in commands:
                known = {word for each in commands[name].params for word in each.opts}
                used = set(re.findall(r"(?<!\S)--[a-z-]+", re.sub("\"[^\"]*\"|'[^']*'", "", rest)))
                unknown += [f"{page.name}: {name} {each}" for each in used - known - {"--help"}]
    assert unknown == []


def test_the_page_of_commands_is_current():
    script = runpy.run_path(str(ROOT / "docs/scripts/commands.py"))
    assert script["PAGE"].read_text() == script["page"](), "run `make docs`"
