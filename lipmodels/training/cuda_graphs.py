"""Replaying a pass as a CUDA graph.

These networks are a thousand small kernels, which a GPU runs faster than Python can launch them.
"""

from collections import Counter
from collections.abc import Callable, Hashable

import torch

from lipmodels.loading import Batch

_PLAIN_CALLS = 2
"""The ordinary calls before a shape is recorded, which let the libraries choose their kernels."""
_MOST_SHAPES = 16


class Replayed:
    """Calls or replays `work`, which must write its results into tensors that outlive the call, and
    must never wait for the GPU."""

    def __init__(self, work: Callable[[Batch], None]) -> None:
        self._work = work
        self._stream = torch.cuda.Stream()
        self._memory = torch.cuda.graph_pool_handle()
        self._calls = Counter[Hashable]()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Batch]] = {}

    def __call__(self, batch: Batch) -> None:
        shape = batch.frames.shape, batch.lengths is None
        self._calls[shape] += 1
        if self._calls[shape] == _PLAIN_CALLS + 1 and len(self._graphs) < _MOST_SHAPES:
            self._graphs[shape] = self._record(batch), batch
        if shape not in self._graphs:
            self._call_plainly(batch)
            return
        graph, inputs = self._graphs[shape]
        for lasting, given in zip(inputs, batch, strict=True):
            if lasting is not None and given is not None:
                lasting.copy_(given)
        graph.replay()

    def _call_plainly(self, batch: Batch) -> None:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._work(batch)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _record(self, batch: Batch) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # The capture is local to this thread, since the loader's threads go on pinning memory.
        with torch.cuda.graph(graph, self._memory, self._stream, "thread_local"):
            self._work(batch)
        return graph
