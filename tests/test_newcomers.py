"""What a new user meets first, in real processes: help, doctor, consoles and Ctrl-C."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pytest
from lipcli.reference import reference
from manual import page

import lipdata
from lipdata.errors import install_advice

LIPDATA = [sys.executable, "-m", "lipcli"]


def run(*command, **variables):
    return subprocess.run(list(map(str, command)), env=os.environ | variables, capture_output=True)


def test_help_loads_no_heavy_library():
    code = "import sys, lipcli.main; print({'numpy', 'pyarrow', 'av', 'torch'} & set(sys.modules))"
    assert run(sys.executable, "-c", code).stdout.strip() == b"set()"


def test_a_worker_loads_only_what_it_needs():
    code = "import sys, lipdata.prepare.worker; print({'pyarrow', 'pypinyin'} & set(sys.modules))"
    assert run(sys.executable, "-c", code).stdout.strip() == b"set()"


def test_the_command_reference_is_current():
    assert page("commands.md") == reference(), "run `make docs`"


@pytest.mark.parametrize(
    ("typed", "offered"), [("lipdata prep", "prepare"), ("lipdata prepare --format h", "hdf5")]
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    ended = run(*LIPDATA, _LIPDATA_COMPLETE="bash_complete", **words)
    assert ended.stdout.decode().split() == [f"plain,{offered}"]


def test_doctor_says_what_is_missing_and_what_to_do(tmp_path):
    for module in ("torch", "ray", "face_alignment", "onnx"):
        (tmp_path / f"{module}.py").write_text(f"raise ImportError('no {module} here')")
    (tmp_path / "h5py.py").write_text("import os; os._exit(9)")
    ended = run(
        *LIPDATA, "doctor", "--json", PYTHONPATH=str(tmp_path), LIPDATA_MODELS=str(tmp_path)
    )
    parts = {part["name"]: part for part in json.loads(ended.stdout)}
    assert ended.returncode == 1
    assert b"needs: h5py, landmark model." in ended.stderr
    assert parts["av"]["works"]
    assert parts["torch"]["detail"] == "no torch here"
    assert parts["torch"]["remedy"] == install_advice("train")
    assert str(tmp_path) in parts["landmark model"]["remedy"]


def test_a_script_under_spawn_and_a_gbk_console(videos, tmp_path):
    (videos / "ma").rename(videos / "妈妈")
    (videos / "wu").rename(videos / "안녕")  # not in GBK
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, sys, lipdata\n"
        "if __name__ == '__main__':\n"
        "    multiprocessing.set_start_method('spawn')\n"
        "    lipdata.prepare_dataset(*sys.argv[1:], execution=lipdata.Execution(workers=2))\n"
        "    with multiprocessing.Pool(1) as pool:\n"
        "        print(pool.map(len, [lipdata.open(sys.argv[2])]))\n"
    )
    # Windows does not default to UTF-8, so every text file must name its encoding.
    strict = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONIOENCODING": "gbk"}
    ended = run(sys.executable, script, videos, tmp_path / "out", **strict)
    assert ended.stdout.strip() == b"[12]", ended.stderr
    for command in ("info", "split", "validate", "report"):
        ended = run(*LIPDATA, command, tmp_path / "out", **strict)
        assert ended.returncode == 0, ended.stderr
        assert not [
            line
            for line in ended.stderr.splitlines()
            if b"EncodingWarning" in line and b"lipdata" in line
        ]
        assert command != "info" or "妈妈 6" in ended.stdout.decode("gbk")


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
def test_ctrl_c_shows_no_traceback_and_the_same_command_goes_on(videos, prepare, tmp_path):
    for number in range(40):
        shutil.copy(videos / "ma/s1_01.mp4", videos / f"ma/s1_1{number}.mp4")
    process = subprocess.Popen(
        [*LIPDATA, "prepare", videos, tmp_path / "out", "--workers", "2"],
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not list(tmp_path.glob("out/.work/*.progress")):
        assert process.poll() is None
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    prepare(videos, tmp_path / "out")
    assert len(lipdata.open(tmp_path / "out")) == 52


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_ctrl_c_while_a_library_loads_is_not_swallowed(tmp_path):
    (tmp_path / "torch.py").write_text(
        "import os, signal, time\n"
        "try:\n    os.kill(os.getpid(), signal.SIGINT); time.sleep(5)\n"
        "except BaseException:\n    raise ImportError('initialization failed')\n"
    )
    ended = subprocess.run(
        [*LIPDATA, "train", "dataset", "run"],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert (ended.returncode, b"Traceback" in ended.stderr) == (130, False)
