"""Training a model on a dataset, on one process or many."""

from lipmodels.training.job import Interrupted, Job
from lipmodels.training.run import TrainingResult, train

__all__ = ["Interrupted", "Job", "TrainingResult", "train"]
