"""OpenCV's importer of .tflite models as a back end.

pip install opencv-python-headless
opgrid run SUITE --backend examples/opencv.py:OpenCV
"""

from typing import Any

import cv2
import numpy as np

import opgrid


class OpenCV:
    def __init__(self, options: dict[str, str]) -> None:
        self.versions = {"opencv": cv2.__version__}
        cv2.setNumThreads(1)

    def load(self, model: bytes) -> "Session":
        return Session(model)


class Session:
    """OpenCV takes images with their channels first, and gives them so too."""

    def __init__(self, model: bytes) -> None:
        self.inputs, self.outputs = opgrid.read_ports(model)
        self.net = cv2.dnn.readNetFromTFLite(np.frombuffer(model, np.uint8))

    def invoke(self, inputs: dict[str, Any]) -> dict[str, Any]:
        for name, port in self.inputs.items():
            x = inputs[name]
            if x.dtype.kind not in "fiub" or x.shape != port.shape:
                raise opgrid.Unsupported("OpenCV takes real numbers, in the model's own shape")
            x = x.transpose(0, 3, 1, 2) if x.ndim == 4 else x
            self.net.setInput(x.copy(), port.tensor_name)
        results = self.net.forward([port.tensor_name for port in self.outputs.values()])
        return {
            name: y.transpose(0, 2, 3, 1) if y.ndim == 4 == len(port.shape) else y
            for (name, port), y in zip(self.outputs.items(), results, strict=True)
        }
