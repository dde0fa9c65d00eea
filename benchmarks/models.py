"""Training steps, inference and prediction against the plain eager model, in one run.

python benchmarks/models.py DATA_FOLDER
Figures are median CPU time on one core, the kernel's included. Contenders take turns.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import torch
from measuring import LIPDATA, MEDIAPIPE_PYTHON, measure, row
from plain_model import plain

import lipdata
import lipmodels
from lipmodels.deployment import open_engine
from lipmodels.deployment.torch_engine import CropReader
from lipmodels.memory import keep_freed_memory

MODELS = {"effnetv2-t": (88, 1.7), "shufflenet-0.5-cbam": (112, 1.3)}
"""Each one's crop size, and the target for its training step."""
BATCH, FRAMES, CLASSES, VIDEOS = 16, 29, 20, 20
BASELINE_B = """
import statistics, sys, time
sys.path.insert(0, sys.argv[1])
import baselines
baselines.cv2.setNumThreads(1)
landmarker, seconds = baselines.MediaPipe(), []
for video in sys.argv[2:]:
    started = time.process_time()
    baselines.crop(video, landmarker)
    seconds.append(time.process_time() - started)
print(statistics.median(seconds[1:]))
"""


def cpu_time(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def in_turns(contenders, rounds, warm_up=2):
    """Each contender returns the seconds that it took."""
    timed = [{name: run() for name, run in contenders.items()} for _ in range(warm_up + rounds)]
    return {name: median(turn[name] for turn in timed[warm_up:]) for name in contenders}


def against(what, seconds, baseline, target=None):
    ratio = baseline / seconds
    figure = f"{ratio:.2f}x ({seconds * 1e3:.0f} against {baseline * 1e3:.0f} ms)"
    row(what, figure, *([f"{target}x", ratio >= target] if target else []))


@cache
def trainee(name, kind):
    if kind == "as trained":
        keep_freed_memory()
    torch.manual_seed(0)
    model = lipmodels.create(name, CLASSES)
    model = plain(model) if kind == "plain" else model
    return model, torch.optim.AdamW(model.parameters(), fused=kind != "plain")


def training_step(name, kind):
    """Seconds, and the logits. The seed gives every kind the same clips and dropout."""
    model, optimiser = trainee(name, kind)
    torch.manual_seed(1)
    clips = torch.randn(BATCH, 1, FRAMES, MODELS[name][0], MODELS[name][0])
    started = time.process_time()
    optimiser.zero_grad()
    logits = model(clips)
    torch.nn.functional.cross_entropy(logits, torch.arange(BATCH)).backward()
    optimiser.step()
    return time.process_time() - started, logits.detach().numpy()


def time_training(name):
    with ExitStack() as processes:  # one each, since the allocator's settings are a process's

        def stepper(kind):
            pool = processes.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            return lambda: pool.submit(training_step, name, kind).result()

        steps = {kind: stepper(kind) for kind in ("plain", "network alone", "as trained")}
        first = {kind: step()[1] for kind, step in steps.items()}
        cost = in_turns({kind: lambda s=step: s()[0] for kind, step in steps.items()}, 3, 1)
    against(f"CPU training step, {name}", cost["as trained"], cost["plain"], MODELS[name][1])
    against("the same, with the default allocator", cost["network alone"], cost["plain"])
    difference = np.abs(first["as trained"] - first["plain"]).max()
    row("largest difference in its logits", f"{difference:.0e}", "1e-3", difference < 1e-3)


def briefly_trained(name, videos, scratch):
    dataset, run, file = scratch / "dataset", scratch / "run", scratch / "model.onnx"
    for video in videos:
        (folder := scratch / "videos" / video.parts[-3]).mkdir(parents=True, exist_ok=True)
        (folder / video.name).write_bytes(video.read_bytes())
    crop = lipdata.CropSettings(size=MODELS[name][0])
    lipdata.prepare_dataset(
        scratch / "videos", dataset, crop, execution=lipdata.Execution(workers=0)
    )
    measure(LIPDATA, "train", dataset, run, "--model", name, "--epochs", 1, "--device", "cpu")
    row(f"`lipdata export`, {name}", f"{measure(LIPDATA, 'export', run, file).seconds:.1f} s")
    int8 = file.with_stem("int8")
    quantising = measure(LIPDATA, "export", run, int8, "--int8")
    row(f"`lipdata export --int8`, {name}", f"{quantising.seconds:.1f} s")
    return lipdata.open(dataset)[0].frames[None], run, file, int8


@torch.inference_mode()
def time_inference(name, frames, run, file, int8):
    """Returns the plain model's seconds."""
    reader = CropReader(run, torch.device("cpu"))
    reader.network = plain(reader.network)
    work = {"plain": partial(reader, torch.tensor(frames))}
    work["torch"] = partial(open_engine(run, "cpu").outputs, frames)
    work["onnx"] = partial(open_engine(file).outputs, frames)
    work["int8"] = partial(open_engine(int8).outputs, frames)
    for ours in ("torch", "onnx"):
        np.testing.assert_allclose(work[ours]()[0], work["plain"](), atol=1e-3)
    cost = in_turns({kind: partial(cpu_time, call) for kind, call in work.items()}, 30)
    against(f"one clip, {name}, ONNX Runtime", cost["onnx"], cost["plain"], 2)
    against(f"one clip, {name}, ONNX Runtime in int8", cost["int8"], cost["plain"], 4)
    against(f"one clip, {name}, torch", cost["torch"], cost["plain"])
    return cost["plain"]


def time_prediction(name, videos, models, eager):
    for engine, model in models.items():
        predictor = lipmodels.Predictor(model, "cpu")
        seconds = median(cpu_time(partial(predictor, video)) for video in videos * 2)
        what = f"raw video to word, {name}, {engine}"
        if MEDIAPIPE_PYTHON.exists():
            command = MEDIAPIPE_PYTHON, "-c", BASELINE_B, Path(__file__).parent, *videos
            against(what, seconds, float(measure(*command, cores=1).output) + eager, 3)
        else:
            row(what, f"{seconds * 1e3:.0f} ms; baseline B was not run")
        cold = measure(LIPDATA, "predict", model, videos[0], "--device", "cpu").seconds
        row(f"`lipdata predict` of one video, {name}, {engine}", f"{cold:.1f} s")


def main(data):
    videos = sorted(Path(data, "lrw-layout").glob("*/test/*.mp4"))[:VIDEOS]
    for name in MODELS:
        time_training(name)
        with tempfile.TemporaryDirectory() as scratch:
            frames, run, file, int8 = briefly_trained(name, videos, Path(scratch))
            eager = time_inference(name, frames, run, file, int8)
            models = {"ONNX Runtime": file, "torch": run}
            time_prediction(name, videos, models, eager)


if __name__ == "__main__":
    main(sys.argv[1])
