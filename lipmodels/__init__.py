"""Lip reading models, trained straight from lipdata's shards. Needs the `train` extra.

    lipmodels.train("dataset", "run", "effnetv2-t")
    print(lipmodels.evaluate("run", "dataset").accuracy)
    print(lipmodels.Predictor("run")("take.mp4").label)

`__init__.pyi` lists the names. Each loads at first use, so an ONNX file predicts without torch.
"""

import os

import lazy_loader

# ONNX Runtime reports to Microsoft unless this is set before anything loads it.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
