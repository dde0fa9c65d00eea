"""Runs that take a second to train."""

import lipdata
import lipmodels

SMALL = "shufflenet-0.5-cbam"
NARROW = {"tcn_width": 16, "epochs": 1, "batch_size": 4}
QUICK = ("--model", SMALL, "--set", "tcn_width=16", "--epochs", 1, "--batch-size", 4)
SHORT = lipdata.CropSettings(frames=6)


def small_run(dataset, run, **changes):
    return lipmodels.train(dataset, run, SMALL, **NARROW | changes)
