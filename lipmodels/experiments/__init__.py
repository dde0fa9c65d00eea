"""The papers' tables as files, beside this one, and the runner that trains their rows."""

from lipmodels.experiments.files import EXPERIMENTS
from lipmodels.experiments.run import Trial, run_experiment

__all__ = ["EXPERIMENTS", "Trial", "run_experiment"]
