"""How soon `record` gives its verdict on a take. See docs/benchmarks.md.

python benchmarks/recording.py DATA_FOLDER

Each take is a real sentence's first 2.4 s, enlarged, with grain, at the bit rate of the page.
"""

import io
import statistics
import sys
import tempfile
import time
from pathlib import Path

import av
from grid_sittings import RATE, decoded
from large_videos import filmed
from measuring import row

from lipdata.recording.folder import RecordingsFolder
from lipdata.recording.judging import Judge, finished_video
from lipdata.recording.progress import Progress
from lipdata.recording.sitting import CameraSitting
from lipdata.settings import CropSettings

FRAMES, TAKES, BITS_PER_PIXEL = 60, 7, 0.3


def as_from_a_browser(path):
    frames, sound = decoded(path)
    stream = io.BytesIO()
    with av.open(stream, "w", "webm", container_options={"live": "1"}) as output:
        video = output.add_stream("libvpx", 25, {"deadline": "realtime", "cpu-used": "8"})
        video.height, video.width = frames[0].shape[:2]
        video.bit_rate = round(max(4e6, BITS_PER_PIXEL * video.width * video.height * 30))
        audio = output.add_stream("libopus", RATE, layout="mono")
        whole = av.AudioFrame.from_ndarray(sound[None, : FRAMES * RATE // 25], "flt", "mono")
        whole.sample_rate, whole.pts = RATE, 0
        output.mux([*audio.encode(whole), *audio.encode()])
        for frame in frames[:FRAMES]:
            output.mux(video.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        output.mux(video.encode())
    return stream.getvalue()


def main(data, scratch):
    sentence, judge = min(data.glob("grid/video/s2/*.mpg")), Judge(CropSettings())
    for height in (360, 720, 1080):
        take = as_from_a_browser(filmed(sentence, scratch / f"{height}/take.mp4", height))
        judge.advice(take)  # The live view has loaded the models by the first take.
        sitting = CameraSitting(Progress("s", ["bin"] * TAKES), RecordingsFolder(scratch))
        walls, cpus = [], []
        for _ in range(TAKES):
            wall, cpu = time.perf_counter(), time.process_time()
            sitting.add_take(finished_video(take), judge.verdict)
            walls.append(time.perf_counter() - wall)
            cpus.append(time.process_time() - cpu)
        assert all(attempt.verdict.crop for attempt in sitting.attempts)
        wall, cpu = map(statistics.median, (walls, cpus))
        row(
            f"record, saving and judging {len(take) / 1e6:.1f} MB of {height}p",
            f"{cpu:.2f} s of CPU, {wall:.2f} s on the clock",
            "1 s",
            wall <= 1,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
