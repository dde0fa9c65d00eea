"""A trained model behind one interface, whether torch or ONNX Runtime computes it."""

from pathlib import Path

from lipdata.errors import LipdataError
from lipmodels.deployment.card import SUFFIX, Engine


def open_engine(path: Path, device: str | None = None, model: str | None = None) -> Engine:
    """Open a run's folder or an exported file. Only a run's folder imports torch."""
    if path.is_dir():
        from lipmodels.deployment.torch_engine import TorchEngine

        return TorchEngine(path, device, model)
    if not (path.is_file() and path.suffix.lower() == SUFFIX):
        raise LipdataError(
            f"{path} is neither a run's folder nor an {SUFFIX} file. Name one before the videos."
        )
    from lipmodels.deployment.onnx_engine import OnnxEngine

    return OnnxEngine(path, device)
