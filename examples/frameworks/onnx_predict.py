"""Predicts with ONNX Runtime. Usage: onnx_predict.py MODEL SPEED GAP"""

import sys

import numpy as np
import onnxruntime

onnxruntime.disable_telemetry_events()
session = onnxruntime.InferenceSession(f"{sys.argv[1]}/model.onnx")
(scores,) = session.run(None, {"x": np.array([sys.argv[2:]], np.float32)})
print("brake" if scores[0, 0] > 0 else "drive on")
