"""Lip reading models, trained straight from lipdata's shards. Needs the `train` extra.

lipmodels.train("dataset", "run", "effnetv2-t")
print(lipmodels.evaluate("run", "dataset").accuracy)
print(lipmodels.Predictor("run")("take.mp4").label)
"""

from lipmodels.evaluation import evaluate
from lipmodels.nets.registry import create
from lipmodels.prediction import Predictor
from lipmodels.training import train

__all__ = ["Predictor", "create", "evaluate", "train"]
