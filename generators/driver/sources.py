"""Find a source by its name. Only the converter's imports TensorFlow."""

from opgrid.base.errors import unknown
from opgrid.generators.declare.sets import DIRECT, SOURCES
from opgrid.generators.direct.source import direct_source
from opgrid.generators.source import Source


def source_named(name: str) -> Source:
    if name not in SOURCES:
        raise unknown("source", str(name), SOURCES)
    if name == DIRECT:
        return direct_source

    from opgrid.generators.converter.source import converter_source

    return converter_source


def libraries(with_tensorflow: bool) -> tuple[str, ...]:
    """Return the libraries whose versions decide what a set's cases are."""
    return (*["tensorflow"] * with_tensorflow, "ai-edge-litert", "numpy")
