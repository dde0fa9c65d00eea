"""The `record` page, and the requests that it makes."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import flask

from lipdata.errors import quoted
from lipdata.pages.phrases import read_phrases
from lipdata.pages.server import PageError, PageServer
from lipdata.pages.writing import render_page
from lipdata.recording.judging import finished_video
from lipdata.recording.sitting import CameraSitting, LoggedSitting
from lipdata.recording.studio import Studio
from lipdata.recording.volunteers import consent_of
from lipdata.settings import FPS
from lipdata.sittings.prompt_log import OUTCOMES
from lipdata.store.dataset import Dataset
from lipdata.vocabulary.pinyin import is_hanzi

MAX_TAKE_BYTES = 64 * 2**20
_PAGE = Path(__file__).with_name("page")
_RECENT_ATTEMPTS = 6
_Answer = dict[str, Any]


class RecordingServer(PageServer):
    def __init__(self, studio: Studio, port: int) -> None:
        self.studio = studio
        super().__init__(_routes(studio), port, MAX_TAKE_BYTES)

    def close(self) -> None:
        """Also brings the last takes into the dataset."""
        super().close()
        self.studio.intake.close()


def record(
    dataset: str | Path,
    vocabulary: str | Path | None = None,
    takes: int = 10,
    *,
    recordings: str | Path | None = None,
    port: int = 0,
    workers: int | None = None,
    audio: bool | None = None,
) -> RecordingServer:
    """Start serving the page. `takes` are wanted of each word from each volunteer.

    The videos go to `recordings`, by default `DATASET-recordings`. They always have their sound.
    `audio` stores it in the dataset too, which by default goes on as it began.
    """
    dataset = Path(dataset).resolve()
    folder = Path(recordings or f"{dataset}-recordings").absolute()
    server = RecordingServer(Studio(dataset, folder, vocabulary, takes, workers, audio), port)
    server.studio.intake.start()
    return server


def _routes(studio: Studio) -> flask.Blueprint:
    routes, request = flask.Blueprint("record", __name__), flask.request

    @routes.get("/")
    def page() -> bytes:
        return render_page(
            _PAGE / "record.html",
            title=studio.dataset.name,
            phrases=read_phrases(_PAGE / "phrases.toml"),
            window_seconds=(studio.crop.frames or 0) / FPS,
        )

    @routes.get("/level.js")
    def worklet() -> flask.Response:
        return flask.send_file(_PAGE / "level.js", "text/javascript")

    @routes.get("/roster")
    def roster() -> _Answer:
        return _roster(studio)

    @routes.post("/advice")
    def advice() -> list[str]:
        return studio.judge.advice(finished_video(request.data))

    @routes.post("/begin")
    def begin() -> _Answer:
        if not _field("consent", bool):
            raise PageError("refused.no_consent")
        with studio.lock:
            studio.begin(_field("speaker", str), _field("is_new", bool), _field("camera", bool))
            return _state(studio)

    @routes.post("/<turn>/<action>")
    def change(turn: str, action: str) -> _Answer:
        with studio.lock:
            if action == "end":
                studio.end(turn)
            else:
                with studio.changing(turn) as sitting:
                    match action, sitting:
                        case "take", CameraSitting() as filming:
                            filming.add_take(finished_video(request.data), studio.judge.verdict)
                        case "check", CameraSitting() as filming:
                            filming.check_words()
                        case "keep", CameraSitting() as filming:
                            filming.tolerate(_field("attempt", int))
                        case "shown", LoggedSitting() as logged:
                            logged.add_showing(*_showing())
                        case "redo", _:
                            sitting.redo(_field("attempt", int))
                        case "skip", _:
                            sitting.skip()
                        case _:
                            flask.abort(404)
            return _state(studio)

    return routes


def _field(name: str, kind: Any) -> Any:
    body = flask.request.json
    if not (isinstance(body, dict) and isinstance(body.get(name), kind)):
        flask.abort(400, f"The request has no usable {name}.")
    return body[name]


def _showing() -> tuple[float, float, str]:
    shown, hidden = (_field(name, int | float) for name in ("shown", "hidden"))
    if (outcome := _field("outcome", str)) not in OUTCOMES or not 0 < shown <= hidden < math.inf:
        flask.abort(400, "The request has no usable outcome or times.")
    return shown, hidden, outcome


def _roster(studio: Studio) -> _Answer:
    people = list(Dataset(studio.dataset, warn=False).roster)
    codes, unfinished = [person.code for person in people], studio.unfinished
    owed = Counter[str]()
    for gap in studio.plan(codes).gaps if codes else ():
        owed[gap.speaker] += gap.missing
    resumable = None
    if unfinished and unfinished.speaker in codes:
        owed[unfinished.speaker] = len(unfinished.queue)
        resumable = {"speaker": unfinished.speaker, "camera": unfinished.log is None}
        resumable |= {"done": unfinished.done, "total": unfinished.done + len(unfinished.queue)}
    return {
        "volunteers": [
            {"code": person.code, "consent": consent_of(person), "owed": owed[person.code]}
            for person in people
        ],
        "unfinished": resumable,
    }


def _state(studio: Studio) -> _Answer:
    if (sitting := studio.sitting) is None:
        raise PageError("refused.stale")
    progress, prompt = sitting.progress, None
    if progress.queue:
        word = studio.words[sitting.word]
        prompt = {"word": word.label, "pinyin": word.pinyin * is_hanzi(word.label)}
    command = None
    if isinstance(sitting, LoggedSitting):
        command = (
            f"lipdata segment VIDEO --prompts {quoted(sitting.log)}\n"
            f"lipdata prepare VIDEO.takes.csv {quoted(studio.dataset)} --same-speakers"
        ) + " --audio" * bool(studio.stores_audio)
    return {
        "turn": studio.turn,
        "speaker": progress.speaker,
        "prompt": prompt,
        "done": progress.done,
        "total": progress.done + len(progress.queue),
        "skipped": len(progress.skipped),
        "commands": command,
        "attempts": [
            {"number": number, "word": one.word, "outcome": one.outcome, "verdict": one.verdict}
            for number, one in list(enumerate(sitting.attempts))[-_RECENT_ATTEMPTS:]
        ],
    }
