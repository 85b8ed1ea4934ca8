"""Jinja, set up once. Every value is escaped, and CSS and scripts are inlined."""

import functools
import html
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from markupsafe import Markup

from opgrid.base.files import whole_file
from opgrid.base.ownership import start_of, starting_with
from opgrid.base.versions import VERSION
from opgrid.diagnosis.latency import duration
from opgrid.diagnosis.proposal import proposed_refusal, proposed_rule
from opgrid.diagnosis.wording import at_fault, listed, title, verdict
from opgrid.runners.figures import INFINITE
from opgrid.runners.tally import percent
from opgrid.suite.known_bugs import Rule

_TEMPLATES = Path(__file__).parent / "templates"
_TITLE = re.compile("<title>(.*?) · opgrid</title>", re.DOTALL)
_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
PAGE = starting_with(rb'.{0,1000}<meta name="generator" content="opgrid', "a page")


class Bug(NamedTuple):
    cause: str
    link: str  # empty unless it is safe to follow


def bugs_of(rules: Iterable[Rule]) -> dict[str, Bug]:
    def link(rule: Rule) -> str:
        return rule.link if rule.link and rule.link.startswith(("https://", "http://")) else ""

    return {rule.name: Bug(rule.cause, link(rule)) for rule in rules}


def render(template: str, **values: Any) -> Iterator[str]:
    return _environment().get_template(template).generate(**values)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_rendered(path, "".join(render(template, **values)).encode(errors="replace"))


def write_rendered(path: Path, page: bytes) -> None:
    PAGE.check_replaceable(path)
    with whole_file(path, durable=False) as file:
        file.write(page)


def remove_pages(folder: Path, keep: Iterable[str] = ()) -> None:
    """Remove the pages of other sets or operators. One that was renamed is the user's copy."""
    for path in set(folder.glob("*.html")) - {folder / page_name(name) for name in keep}:
        named = PAGE.is_at(path) and _TITLE.search(start_of(path).decode(errors="replace"))
        if named and page_name(html.unescape(named[1])) == path.name:
            PAGE.remove(path)


def page_name(set_name: str) -> str:
    """Return a safe file name for a set or an operator, whose name may be any text."""
    return f"{quote(set_name, safe='').replace('%', '-').replace('.', '-2E')[:200]}.html"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"inline": _inline, "version": VERSION}
    environment.filters |= {"n": "{:,}".format, "script_json": script_json}
    environment.filters |= {
        "proposed_rule": proposed_rule,
        "proposed_refusal": proposed_refusal,
        "page_name": page_name,
        "duration": duration,
        "sentence": title,
        "verdict": verdict,
        "at_fault": at_fault,
        "listed": listed,
        "percent": percent,
        "figure": _figure,
    }
    return environment


@functools.cache
def _inline(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


def _figure(value: float) -> str:
    return f"{value:.3g}" if value < INFINITE else "infinite"


def script_json(value: Any) -> str:
    """Return JSON with `<` escaped, so that no text can end the script element."""
    return _ENCODER.encode(value).replace("<", "\\u003c")
