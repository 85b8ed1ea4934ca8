"""A graph as data, and as the text that stands in a case id.

    input.2x3.real+add.t0.half-scalar+transpose.t1.reversed

Nodes are joined by `+`. Each has an operator's name, its operands, and its options. `t1` is the
result of the second node, and `half-scalar` a constant of that kind and form.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from opgrid.base.errors import unknown
from opgrid.suite.ids import spell
from .table import ENTRIES
from .values import CONSTANTS, FORMS, INPUTS

INPUT, CONSTANT = "input", "constant"
# A result that no node reads is an output. These marks make an exception either way.
SHOWN, UNUSED = "shown", "unused"
MOST_NODES = 64
_SHAPE = re.compile(r"scalar|(none|[1-9]\d{0,3})(x(none|[1-9]\d{0,3})){0,7}")


@dataclass(frozen=True)
class Constant:
    kind: str
    form: str

    def __str__(self) -> str:
        return f"{self.kind}-{self.form}"


@dataclass(frozen=True)
class Leaf:
    name: str  # INPUT or CONSTANT
    shape: tuple[int | None, ...]
    kind: str
    mark: str = ""
    operands: tuple[()] = ()

    def __str__(self) -> str:
        return ".".join(filter(None, (self.name, spell(self.shape), self.kind, self.mark)))


@dataclass(frozen=True)
class Operation:
    name: str
    operands: tuple[int | Constant, ...]
    options: tuple[str, ...] = ()
    mark: str = ""

    def __str__(self) -> str:
        operands = (f"t{each}" if isinstance(each, int) else str(each) for each in self.operands)
        return ".".join(filter(None, (self.name, *operands, *self.options, self.mark)))


Node = Leaf | Operation
Graph = tuple[Node, ...]


def text_of(graph: Graph) -> str:
    return "+".join(map(str, graph))


def parse(text: str) -> Graph:
    """Raise ValueError for text that is no graph. Whether its shapes fit is left to `plan`."""
    pieces = text.split("+")
    if len(pieces) > MOST_NODES:
        raise ValueError(f"a graph may have {MOST_NODES} nodes")
    return tuple(_node(piece, position) for position, piece in enumerate(pieces))


def sources(node: Node) -> list[int]:
    return [each for each in node.operands if isinstance(each, int)]


def outputs(graph: Graph) -> list[int]:
    read = {source for node in graph for source in sources(node)}
    return [i for i, n in enumerate(graph) if n.mark == SHOWN or not (i in read or n.mark)]


def operators(graph: Graph) -> list[str]:
    return [node.name for node in graph if isinstance(node, Operation)]


def _node(text: str, position: int) -> Node:
    name, *words = text.split(".")
    mark = words.pop() if words and words[-1] in (SHOWN, UNUSED) else ""
    if name in (INPUT, CONSTANT):
        if len(words) != 2 or not _SHAPE.fullmatch(words[0]):
            raise ValueError(f"{text!r} must have a shape and a kind, as in input.2x3.real")
        sizes = words[0].split("x") if words[0] != "scalar" else []
        kind = _among(f"kind of {name}", words[1], INPUTS if name == INPUT else CONSTANTS)
        return Leaf(name, tuple(None if n == "none" else int(n) for n in sizes), kind, mark)
    entry = ENTRIES[_among("operator", name, ENTRIES)]
    if len(words) != entry.arity + len(entry.options):
        options = "".join(f", {option}" for option in entry.options)
        raise ValueError(f"{text!r} must have {entry.arity} operands{options}")
    chosen = zip(entry.options.items(), words[entry.arity :], strict=True)
    return Operation(
        name,
        tuple(_operand(word, position) for word in words[: entry.arity]),
        tuple(_among(f"{option} of {name}", word, choices) for (option, choices), word in chosen),
        mark,
    )


def _operand(word: str, position: int) -> int | Constant:
    kind, dash, form = word.partition("-")
    if dash:
        return Constant(_among("constant", kind, CONSTANTS), _among("form", form, FORMS))
    return int(_among("tensor", word, [f"t{earlier}" for earlier in range(position)])[1:])


def _among(what: str, word: str, known: Collection[str]) -> str:
    if word not in known:
        raise ValueError(str(unknown(what, word, known)))
    return word
