"""Convert a SavedModel, a frozen GraphDef or a Keras file to a float `.tflite` model."""

import shlex
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError, unknown
from opgrid.flatmodel.signature import SIGNATURE
from opgrid.generators.converter.export import described, write_saved_model
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.converter.tf_private import QuickConverter, SavedModel, parse_text_proto
from .model_file import ModelFile


def convert(file: ModelFile) -> bytes:
    path = file.path.parent if file.path.name == "saved_model.pb" else file.path
    if path.is_dir():
        return _saved_model(path, file.signature)
    if path.suffix in (".keras", ".h5", ".hdf5"):
        # Safe mode refuses layers that hold serialized Python.
        model = tf.keras.models.load_model(path, compile=False, safe_mode=True)
        return tf.lite.TFLiteConverter.from_keras_model(model).convert()
    if path.suffix in (".pb", ".pbtxt"):
        return _graph_def(file)
    kinds = "a .tflite, .pb, .pbtxt, .keras or .h5 file, or a SavedModel's folder"
    raise InputError(f"{path} is no model that opgrid knows; give {kinds}")


def _saved_model(folder: Path, signature: str | None) -> bytes:
    """Convert without loading it in Python, so that one which Keras cannot restore works too."""
    if not (folder / "saved_model.pb").is_file():
        raise InputError(f"{folder} is no SavedModel: it holds no saved_model.pb")
    graphs = SavedModel.FromString((folder / "saved_model.pb").read_bytes()).meta_graphs
    graph = next((g for g in graphs if tf.saved_model.SERVING in g.meta_info_def.tags), graphs[0])
    known = sorted(name for name in graph.signature_def if not name.startswith("__"))
    if signature and signature not in known:
        raise unknown("signature", signature, known)
    if not (signature or SIGNATURE in known or len(known) == 1):
        raise InputError(f"{folder}: choose with --signature from {', '.join(known) or 'nothing'}")
    chosen = signature or (SIGNATURE if SIGNATURE in known else known[0])
    return QuickConverter(folder, set(graph.meta_info_def.tags), chosen).convert()


def _graph_def(file: ModelFile) -> bytes:
    definition = tf.compat.v1.GraphDef()
    if file.path.suffix == ".pbtxt":
        parse_text_proto(file.path.read_text(), definition)
    else:
        definition.ParseFromString(file.path.read_bytes())
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(definition, name="")
    if not (file.inputs and file.outputs):
        operations = graph.get_operations()
        firsts = [op.name for op in operations if op.type == "Placeholder"]
        lasts = [op.name for op in operations if op.outputs and not op.outputs[0].consumers()]
        hint = shlex.join(["--input", ",".join(firsts[:5]), "--output", ",".join(lasts[-5:])])
        raise InputError(f"a GraphDef needs the names of its nodes; perhaps {hint}")
    inputs, outputs = _tensors(graph, file.inputs), _tensors(graph, file.outputs)
    nodes = {node.name: node for node in definition.node}
    for name, tensor in inputs.items():  # what comes before an input is cut off
        if tensor.shape.rank is None:
            raise InputError(f"the input {name} has no known rank; give its placeholder a shape")
        with tf.Graph().as_default():
            fed = tf.compat.v1.placeholder(tensor.dtype, tensor.shape, tensor.op.name)
        nodes[tensor.op.name].CopyFrom(fed.op.node_def)
    with tempfile.TemporaryDirectory() as name:
        write_saved_model(definition, (described(inputs), described(outputs)), Path(name, "model"))
        return QuickConverter(Path(name, "model")).convert()


def _tensors(graph: Any, names: Sequence[str]) -> dict[str, Any]:
    known = {t.name.removesuffix(":0"): t for op in graph.get_operations() for t in op.outputs}
    wanted = [name.strip().removesuffix(":0") for each in names for name in each.split(",")]
    for name in wanted:
        if name not in known:
            raise unknown("node", name, known)
    return {name: known[name] for name in wanted}
