"""Scoring a run on a dataset."""

from lipmodels.evaluation.run import evaluate

__all__ = ["evaluate"]
