"""Time and memory on HD, 4K and hour-long videos. See docs/benchmarks.md.

python benchmarks/large_videos.py DATA_FOLDER
"""

import sys
import tempfile
import time
from pathlib import Path

import av
import cv2
import numpy as np
from measuring import LIPDATA, linked_copies, measure, row

FEW, MANY, TARGET = 2, 14, 1.25


def filmed(sentence, path, height):
    """The sentence, enlarged to fill the height of a wide frame, with grain and its sound."""
    width, chance = height * 16 // 9, np.random.default_rng(0)
    path.parent.mkdir(parents=True)
    with av.open(str(sentence)) as source, av.open(str(path), "w") as output:
        pictures = output.add_stream("libx264", 25, {"crf": "20", "preset": "veryfast"})
        pictures.width, pictures.height = width, height
        sound = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.stream.type == "audio" and packet.size:
                packet.stream = sound
                output.mux(packet)
            elif packet.stream.type == "video":
                for frame in packet.decode():
                    large = cv2.resize(frame.to_ndarray(format="rgb24"), (height * 5 // 4, height))
                    side = (width - large.shape[1]) // 2
                    wide = cv2.copyMakeBorder(large, 0, 0, side, side, cv2.BORDER_REPLICATE)
                    wide = cv2.add(wide, chance.integers(0, 8, wide.shape, np.uint8))
                    output.mux(pictures.encode(av.VideoFrame.from_ndarray(wide, "rgb24")))
        output.mux(pictures.encode())
    return path


def reencoded(video, path, height, megabits):
    """The first three seconds of real footage, at a camera's bit rate, with their sound."""
    path.parent.mkdir(parents=True)
    with av.open(str(video)) as source, av.open(str(path), "w") as output:
        original = source.streams.video[0].codec_context
        pictures = output.add_stream("libx264", round(original.framerate), {"preset": "veryfast"})
        pictures.width, pictures.height = height * original.width // original.height, height
        pictures.bit_rate = megabits * 10**6
        sound = output.add_stream_from_template(source.streams.audio[0])
        for packet in source.demux():
            if packet.stream.type == "video":
                for frame in packet.decode():
                    if frame.time < 3:
                        frame.pict_type = 0  # The encoder chooses its own key frames.
                        output.mux(pictures.encode(frame))
            elif packet.size and packet.pts * packet.time_base < 3:
                packet.stream = sound
                output.mux(packet)
        output.mux(pictures.encode())
    return path


def repeated(video, path, times, kinds):
    """The three-second video over and over, without encoding it again."""
    path.parent.mkdir(parents=True)
    with av.open(str(video)) as source, av.open(str(path), "w") as output:
        copies = {s: output.add_stream_from_template(s) for s in source.streams if s.type in kinds}
        packets = [
            p for p in source.demux(list(copies)) if p.size and 0 <= p.pts * p.time_base < 2.99
        ]
        for repeat in range(times):
            for packet in packets:
                copy, shift = av.Packet(bytes(packet)), int(3 * repeat / packet.time_base)
                copy.pts, copy.time_base = packet.pts + shift, packet.time_base
                copy.dts = None if packet.dts is None else packet.dts + shift
                copy.stream, copy.is_keyframe = copies[packet.stream], packet.is_keyframe
                output.mux(copy)
    return path


def quickest(action, *arguments):
    def timed():
        started = time.process_time()
        action(*arguments)
        return time.process_time() - started

    return min(timed() for _ in range(3))


def decode(path):
    with av.open(str(path)) as container:
        container.streams.video[0].thread_count = 1
        for _ in container.decode(video=0):
            pass


def prepared(folder):
    with tempfile.TemporaryDirectory() as dataset:
        return measure(LIPDATA, "prepare", folder, dataset, "--workers", 1, cores=1)


def each_take(video):
    """CPU seconds for one more take, which leaves start-up out, and the peak memory."""
    folders = [linked_copies([video], video.parent / str(n), n) for n in (FEW, MANY)]
    few, many = map(prepared, folders)
    return (many.cpu_seconds - few.cpu_seconds) / (MANY - FEW), many.megabytes


def against_decoding(what, heard, budget=400):
    """Time the first three seconds of a video, with its sound and without."""
    for name, kinds in (("with sound", {"video", "audio"}), ("silent", {"video"})):
        video = repeated(heard, heard.parent / name / "take.mp4", 1, kinds)
        seconds, peak = each_take(video)
        ratio = seconds / quickest(decode, video)
        figure, met = f"{ratio:.2f}x decoding, {peak:.0f} MB", ratio <= TARGET and peak < budget
        row(f"prepare, {what}, 3 s, {name}", figure, f"{TARGET}x, {budget} MB", met)


def real_footage(folder, scratch):
    for video in sorted(folder.iterdir()):
        for height, megabits in ((720, 5), (1080, 12)):
            take = reencoded(video, scratch / f"{video.stem}-{height}/take.mp4", height, megabits)
            against_decoding(f"{video.stem} at {height}p and {megabits} Mbit/s", take)


def enlarged(grid, scratch):
    sentence = min(grid.glob("video/s2/*.mpg"))
    for height, budget in ((720, 400), (1080, 400), (2160, 800)):
        heard = filmed(sentence, scratch / str(height) / "take.mp4", height)
        against_decoding(f"GRID at {height}p", heard, budget)
        if budget == 400:
            long = repeated(heard, scratch / f"{height}-long/take.mp4", 40, {"video"})
            peak = prepared(long.parent).megabytes
            row(f"prepare, {height}p, 2 minutes, silent", f"{peak:.0f} MB", "400 MB", peak < budget)
    small = filmed(sentence, scratch / "360/take.mp4", 360)
    for name, kinds in (("with sound", {"video", "audio"}), ("silent", {"video"})):
        for minutes in (6, 60):
            long = repeated(small, scratch / f"{minutes} {name}/take.mp4", 20 * minutes, kinds)
            run = prepared(long.parent)
            row(
                f"prepare, 360p, {minutes} minutes, {name}",
                f"{run.seconds:.0f} s, {run.megabytes:.0f} MB",
                "400 MB",
                run.megabytes < 400,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        cv2.setNumThreads(1)
        real_footage(Path(sys.argv[1], "moving"), Path(temporary))
        enlarged(Path(sys.argv[1], "grid"), Path(temporary))
