"""Training on a GPU against a plain eager loop with autocast.

python benchmarks/gpu.py DATA_FOLDER [--compile]

The plain loop gets its batch ready on the GPU. Ours reads, shuffles and augments as well.
Waiting for data is how much longer a step takes from the shards than with a batch that is ready.
"""

import sys
import tempfile
import time
from itertools import count, islice, repeat
from pathlib import Path
from statistics import median

import torch
from measuring import row
from plain_model import plain
from stepping import learner_for

import lipdata
from lipmodels.loading import Loader
from lipmodels.nets.registry import build
from lipmodels.training.augmentation import Augmentation
from lipmodels.training.cuda_graphs import Replayed
from lipmodels.training.sampling import Sampler

GPU = torch.device("cuda")
CASES = (
    ("effnetv2-t", 16),
    ("effnetv2-t", 80),
    ("shufflenet-0.5-cbam", 16),
    ("shufflenet-0.5-cbam", 32),
)
"""The default recipe's batch, and each paper's."""
WARM_UP, STEPS, ROUNDS = 6, 15, 3


def seconds_a_step(step, batches):
    """The median of a few rounds."""
    rounds = []
    for steps in (WARM_UP, *[STEPS] * ROUNDS):
        started = time.perf_counter()
        for batch in islice(batches, steps):
            step(batch)
        torch.cuda.synchronize()
        rounds.append((time.perf_counter() - started) / steps)
    return median(rounds[1:])


def plain_loop(run, batch):
    model = plain(build(run.config, len(run.labels))).to(GPU)
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4)

    def step(clips):
        with torch.autocast(GPU.type, torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(clips), batch.classes)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return seconds_a_step(step, repeat(run.normalisation(batch.frames, None)))


def compare(data, model, size, compiled=False):
    loader, sampler = Loader(data, data.labels, GPU), Sampler(len(data), size, seed=0)
    batches = loader.load(own.positions for epoch in count() for (own,) in sampler.epoch(epoch))
    run, step = learner_for(data, model, "default", GPU, compiled)
    batch = next(batches)
    theirs, ours = plain_loop(run, batch), seconds_a_step(step, batches)
    waiting = max(0, ours - seconds_a_step(step, repeat(batch)))
    augment = Replayed(Augmentation(run.recipe, run.crop, run.normalisation))
    augmenting = seconds_a_step(augment, repeat(batch))
    case = f"`{model}`, batch {size}{', compiled' * compiled}"
    figure = f"{theirs / ours:.1f}x ({size / ours:.0f} against {size / theirs:.0f} clips a second)"
    row(f"{case}: against a plain loop", figure, "2x", theirs / ours >= 2)
    row(f"{case}: waiting for data", f"{waiting / ours:.1%}", "5%", waiting / ours < 0.05)
    row(f"{case}: augmentation", f"{augmenting / ours:.1%}", "10%", augmenting / ours < 0.1)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        row("training on a GPU", "not measured: this machine has none")
        sys.exit()
    with tempfile.TemporaryDirectory() as temporary:
        lipdata.prepare_dataset(Path(sys.argv[1]) / "digits", temporary)
        print(torch.cuda.get_device_name(), "torch", torch.__version__, file=sys.stderr)
        for case in CASES:
            compare(lipdata.open(temporary), *case, compiled="--compile" in sys.argv)
