"""A plain generator that takes upstream's steps, for `generate.py` to measure against."""

import tempfile
import zipfile
from contextlib import suppress

import numpy as np
from ai_edge_litert import interpreter

from opgrid.flatmodel.model import as_tensor_holds, read_model
from opgrid.flatmodel.signature import SIGNATURE
from opgrid.generators.converter.convert import configure
from opgrid.generators.converter.graph import build_graph
from opgrid.generators.converter.tf_import import tf
from opgrid.generators.declare.inputs import case_inputs
from opgrid.generators.declare.sets import CaseSpec, OpSet
from opgrid.generators.declare.values import random_values
from opgrid.runners.backends.litert_private import InterpreterSession

v1 = tf.compat.v1


def make(op_set: OpSet, case: CaseSpec, archive: zipfile.ZipFile) -> None:
    built = build_graph(op_set, case, 0)
    (inputs, *_), rng = case_inputs(built.inputs, 1, case, 0, None), np.random.default_rng(0)
    tensors = {name: built.graph.get_tensor_by_name(s.tensor) for name, s in built.inputs.items()}
    samples = (  # drawn only if the mode calibrates
        {n: random_values(rng, s.largest_shape, s.dtype, s.domain) for n, s in built.inputs.items()}
        for _ in range(100)
    )
    with tempfile.TemporaryDirectory() as folder:
        with built.graph.as_default(), v1.Session() as session:
            session.run(built.initializers)
            outputs = session.run(built.outputs, {tensors[n]: value for n, value in inputs.items()})
            builder = v1.saved_model.Builder(folder)
            signature = v1.saved_model.predict_signature_def(tensors, built.outputs)
            builder.add_meta_graph_and_variables(session, ["serve"], {SIGNATURE: signature})
            builder.save()
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        configure(converter, case.id.mode, samples, built.converter_options)
        converter.exclude_conversion_metadata = False
        flatbuffer = converter.convert()
    if case.id.mode != "float":
        with suppress(RuntimeError, ValueError):
            ports = read_model(flatbuffer).inputs
            inputs = {name: as_tensor_holds(inputs[name], t) for name, t in ports.items()}
            outputs = InterpreterSession.load(interpreter, flatbuffer, "BUILTIN_REF").invoke(inputs)
    text = "\n".join(",".join(map(str, np.ravel(v))) for v in (*inputs.values(), *outputs.values()))
    archive.writestr(f"{case.id.stem}.bin", flatbuffer)
    archive.writestr(f"{case.id.stem}.inputs", text)
    archive.writestr(f"{case.id.stem}_tests.txt", text)
