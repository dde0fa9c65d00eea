"""`lipdata`, noting in $CLIP_LOG the clips of each step, and signalling itself at $SIGNAL_AT."""

import json
import os
import signal

from lipcli.main import main

from lipmodels.training.learner import Learner

step = Learner.step


def watched_step(learner, number, passes, *arguments):
    name, _, at = os.environ.get("SIGNAL_AT", "").partition(":")
    if at == str(number):
        os.kill(os.getpid(), signal.Signals[name])
    step(learner, number, passes, *arguments)
    clips = [int(clip) for share in passes for clip in share.positions[: share.counted]]
    with open(os.environ["CLIP_LOG"], "a", encoding="utf-8") as log:
        log.write(json.dumps([number, clips]) + "\n")


if __name__ == "__main__":
    Learner.step = watched_step
    main()
