"""From raw videos or a dataset's clips to words, and whether to believe them."""

from lipmodels.prediction.answers import Doubt, Guess, Prediction, Utterance
from lipmodels.prediction.predictor import Predictor

__all__ = ["Doubt", "Guess", "Prediction", "Predictor", "Utterance"]
