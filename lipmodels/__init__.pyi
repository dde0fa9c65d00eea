from .comparison import compare as compare
from .evaluation import evaluate as evaluate
from .experiments import run_experiment as run_experiment
from .export import export_onnx as export_onnx
from .nets.registry import create as create
from .prediction import Predictor as Predictor
from .training import Job as Job
from .training import train as train
