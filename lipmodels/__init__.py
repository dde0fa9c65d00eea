"""Lip reading models, trained straight from lipdata's shards. Needs the `train` extra.

    lipmodels.train("dataset", "run", "effnetv2-t")
    print(lipmodels.evaluate("run", "dataset").accuracy)
    print(lipmodels.Predictor("run")("take.mp4").label)

`__init__.pyi` lists the names. Each loads at first use, so an ONNX file predicts without torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
