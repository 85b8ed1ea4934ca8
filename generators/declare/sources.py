"""The sources of cases. Each is one record, so no other code asks what a case needs.

A record names its code as `module:function`, and loads it on demand: importing a source's
libraries takes seconds, and they need not be installed.
"""

from dataclasses import dataclass
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

from opgrid.base.errors import unknown
from opgrid.suite.modes import ALL_MODES, Mode

CONVERTER, DIRECT, TORCH, JAX = "converter", "direct", "torch", "jax"


@dataclass(frozen=True, kw_only=True)
class Origin:
    name: str
    needs: tuple[str, ...] = ()  # the modules that must be installed
    libraries: tuple[str, ...] = ()  # whose versions decide its cases, beside LiteRT and NumPy
    modes: tuple[str, ...]
    converts: bool = True  # its models are made from graphs
    takes_flags: bool = False  # such as --flex
    # Its packages cannot share opgrid's environment, so its sets are made only on request.
    apart: bool = False
    package: str  # the catalogue's package that holds its sets
    prefix: str = ""  # of the names of those sets, if they have one
    # Its code:
    loader: str  # (op files, flags, source's name) -> SetLoader
    drafts: str  # a `Source`
    repro: str  # (OpSet, TestedCase, Settings) -> the files of a bug report

    @property
    def is_installed(self) -> bool:
        return all(map(find_spec, self.needs))

    @property
    def all_libraries(self) -> tuple[str, ...]:
        return (*self.libraries, "ai-edge-litert", "numpy")

    @property
    def preload(self) -> str:
        """The module to import before workers are forked."""
        return self.loader.partition(":")[0]

    def load(self, part: str) -> Any:
        return resolve_name(getattr(self, part))


_OF_THE_QUANTIZER = (Mode.FLOAT, Mode.DYNAMIC, Mode.INT4, Mode.INT8, Mode.INT8_IO, Mode.INT16X8)

SOURCES = {
    each.name: each
    for each in (
        Origin(
            name=CONVERTER,
            needs=("tensorflow",),
            libraries=("tensorflow",),
            modes=ALL_MODES,
            takes_flags=True,
            package="opgrid.ops",
            loader="opgrid.compat.adapter:set_loader",
            drafts="opgrid.generators.converter.source:converter_source",
            repro="opgrid.search.repro.converter:converter_repro",
        ),
        Origin(
            name=DIRECT,
            modes=ALL_MODES,
            converts=False,
            package="opgrid.ops.kernels",
            loader="opgrid.ops.kernels.catalogue:set_loader",
            drafts="opgrid.generators.direct.source:direct_source",
            repro="opgrid.search.repro.direct:direct_repro",
        ),
        Origin(
            name=TORCH,
            needs=("torch", "litert_torch", "ai_edge_quantizer"),
            libraries=("torch", "litert-torch", "litert-converter", "ai-edge-quantizer"),
            modes=_OF_THE_QUANTIZER,
            apart=True,
            package="opgrid.ops.pytorch",
            prefix="torch_",
            loader="opgrid.ops.pytorch.catalogue:set_loader",
            drafts="opgrid.generators.frameworks.pytorch:torch_source",
            repro="opgrid.search.repro.pytorch:torch_repro",
        ),
        Origin(
            name=JAX,
            needs=("jax", "litert_converter", "ai_edge_quantizer"),
            libraries=("jax", "litert-converter", "ai-edge-quantizer"),
            modes=_OF_THE_QUANTIZER,
            apart=True,
            package="opgrid.ops.jax",
            prefix="jax_",
            loader="opgrid.ops.jax.catalogue:set_loader",
            drafts="opgrid.generators.frameworks.jax:jax_source",
            repro="opgrid.search.repro.jax:jax_repro",
        ),
    )
}


def origin_named(name: str | None) -> Origin:
    """Without a name it is the converter's, whose loader finds the direct sets too."""
    if (name := name or CONVERTER) not in SOURCES:
        raise unknown("source", str(name), SOURCES)
    return SOURCES[name]
