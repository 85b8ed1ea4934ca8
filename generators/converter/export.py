"""Write a graph as a SavedModel with the signature `serving_default`."""

from pathlib import Path
from typing import Any

from opgrid.base.errors import InputError
from opgrid.flatmodel.signature import SIGNATURE
from .graph import BuiltGraph, new_session, without_counters
from .tf_import import tf
from .tf_private import SavedModel

_v1 = tf.compat.v1

Ports = tuple[dict[str, Any], dict[str, Any]]  # the TensorInfo of inputs and outputs, by name


def export(built: BuiltGraph, how: str, folder: Path) -> None:
    """Write a SavedModel. `frozen` makes variables constants; `saved_model` checkpoints them.

    The frozen-GraphDef converter writes no signature, so a frozen graph is wrapped too.
    """
    if not built.initializers:
        write_saved_model(built.definition, ports_of(built), folder)
        return
    with built.graph.as_default(), new_session(built.graph) as session:
        session.run(built.initializers)
        if how == "frozen":
            if built.stateful:
                raise InputError("a graph that assigns to a variable cannot be frozen")
            names = [tensor.op.name for tensor in built.outputs.values()]
            names += [spec.tensor.partition(":")[0] for spec in built.inputs.values()]
            frozen = _v1.graph_util.convert_variables_to_constants(session, built.definition, names)
            write_saved_model(frozen, ports_of(built), folder)
        else:
            tables = _v1.get_collection(_v1.GraphKeys.TABLE_INITIALIZERS)
            start = _v1.tables_initializer() if tables else None
            write_from_session(session, ports_of(built), folder, start)


def write_from_session(session: Any, ports: Ports, folder: Path, start: Any = None) -> None:
    """Write a SavedModel with the session's current variables. Loading it runs `start`."""
    with session.graph.as_default():
        builder = _v1.saved_model.Builder(str(folder))
        signatures = {SIGNATURE: _signature(ports)}
        builder.add_meta_graph_and_variables(
            session, [tf.saved_model.SERVING], signatures, main_op=start
        )
        builder.save()
    path = folder / "saved_model.pb"
    saved = SavedModel.FromString(path.read_bytes())
    without_counters(saved.meta_graphs[0].graph_def)
    path.write_bytes(saved.SerializeToString(deterministic=True))


def write_saved_model(definition: Any, ports: Ports, folder: Path) -> None:
    saved = SavedModel(saved_model_schema_version=1)
    meta_graph = saved.meta_graphs.add()
    meta_graph.meta_info_def.tags.append(tf.saved_model.SERVING)
    meta_graph.graph_def.CopyFrom(definition)
    meta_graph.signature_def[SIGNATURE].CopyFrom(_signature(ports))
    folder.mkdir()
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString(deterministic=True))


def ports_of(built: BuiltGraph) -> Ports:
    inputs = {name: built.graph.get_tensor_by_name(s.tensor) for name, s in built.inputs.items()}
    return described(inputs), described(built.outputs)


def described(tensors: dict[str, Any]) -> dict[str, Any]:
    return {
        name: _v1.TensorInfo(
            name=t.name, dtype=t.dtype.as_datatype_enum, tensor_shape=t.shape.as_proto()
        )
        for name, t in tensors.items()
    }


def _signature(ports: Ports) -> Any:
    return _v1.saved_model.build_signature_def(*ports, _v1.saved_model.PREDICT_METHOD_NAME)
