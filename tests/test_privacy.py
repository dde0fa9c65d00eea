"""Neither lipdata nor its libraries contact anyone unasked."""

import os
import subprocess
import sys

import pytest

# Stands in for ONNX Runtime, so that the real one never starts with its telemetry on.
STAND_IN = """
import os
with open(os.environ["SEEN"], "a") as file:
    print(os.environ.get("ORT_DISABLE_TELEMETRY"), file=file)
os._exit(0)
"""


@pytest.mark.parametrize(
    "code",
    [
        "import lipmodels.deployment.onnx_engine",
        "import lipmodels.export",
        "import lipdata.doctor; lipdata.doctor.examine()",
    ],
)
def test_onnx_runtime_loads_with_its_telemetry_off(code, tmp_path):
    (tmp_path / "onnxruntime.py").write_text(STAND_IN)
    environment = os.environ | {"SEEN": str(tmp_path / "seen")}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    del environment["ORT_DISABLE_TELEMETRY"]
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
    assert set((tmp_path / "seen").read_text().split()) == {"1"}
