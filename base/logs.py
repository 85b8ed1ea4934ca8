"""Make error text fit for a zip: short, and the same on every machine and run."""

import re

_LIMIT = 4000
_CHATTER = re.compile(
    r"^([IW]\d{4} \d\d:\d\d:|INFO: |WARNING: All log messages|fully_quantize: ).*\n?", re.MULTILINE
)
_VOLATILE = [
    (re.compile(r"^[EF]\d{4} \d\d:\d\d:[\d.]+ +\d+ ", re.MULTILINE), ""),  # time and thread
    (re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d[\d.]*:? ?"), ""),
    (re.compile(r"(?<![\w:/.>)\]])/(?:[\w.+@-]+/)*opgrid-scratch-[\w./-]+"), "<temporary>"),
    (re.compile(r"(?<![\w:/.>)\]])/(?:[\w.+@-]+/)+(?=[\w.+-]+\.\w)"), ""),  # a file's folders
    (re.compile(r"\b0x[0-9a-f]{6,16}\b"), "<address>"),
    (re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f]"), ""),
]


def scrub(text: str) -> str:
    text = _CHATTER.sub("", text.encode(errors="replace").decode())
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    text = text.strip()
    if len(text) > _LIMIT:
        return f"{text[: _LIMIT // 2]}\n[...]\n{text[-_LIMIT // 2 :]}"
    return text


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0][:300]


def sanitizer_report(printed: str) -> str:
    """Return a sanitizer's finding and its place, if it printed one."""
    *_, summary = "", *re.findall(r"^SUMMARY: (\w+Sanitizer: .*)", printed, re.MULTILINE)
    return scrub(summary)[:300]
