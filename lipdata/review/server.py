"""`review`: the page's server.

with ReviewServer("dataset") as server:
    print(server.address)
    server.wait()
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import flask

from lipdata.curate.decisions import (
    ChangedMeanwhileError,
    ClipGoneError,
    Decision,
    NoDecisionError,
    Reviewer,
)
from lipdata.curate.recutting import RECUT_COLUMNS, FrozenClipError, SourceGoneError, open_source
from lipdata.curate.selection import Selection
from lipdata.errors import ClipError
from lipdata.pages.phrases import read_phrases
from lipdata.pages.server import PageError, PageServer
from lipdata.pages.writing import render_page
from lipdata.report.source_frames import existing_folders
from lipdata.review import details, excerpts, lists
from lipdata.review.copies import CopySearch
from lipdata.review.settling import Settler
from lipdata.review.snapshot import Snapshots
from lipdata.review.suspects import read_suspects

_PAGE = Path(__file__).with_name("page")
_PHRASES = {
    ChangedMeanwhileError: "refusal.changed",
    ClipGoneError: "refusal.clip_gone",
    FrozenClipError: "refusal.frozen",
    NoDecisionError: "refusal.no_decision",
    SourceGoneError: "refusal.source_gone",
}
_Json = dict[str, Any]


class ReviewServer(PageServer):
    """Closing it writes the last decisions into the shards."""

    def __init__(
        self,
        dataset: str | Path,
        *,
        selection: Selection | None = None,
        suspects: str | Path | None = None,
        copies: bool = False,
        sources: Sequence[str | Path] = (),
        port: int = 0,
    ) -> None:
        """The page begins with the `copies`, `suspects`, `selection` or flagged clips.

        `sources` are folders to look in for the videos, if those have moved.
        """
        self._folder, self._sources = Path(dataset).absolute(), existing_folders(sources)
        self._snapshots = Snapshots(self._folder)
        snapshot = self._snapshots.latest()
        chosen = selection.rows(snapshot.table, snapshot.data.roster) if selection else None
        self._lists = lists.Lists(
            None if chosen is None else chosen["id"].to_pylist(),
            read_suspects(Path(suspects), snapshot.table) if suspects else {},
            CopySearch(self._folder),
        )
        asked = {"copies": copies, "suspects": suspects, "all": selection, "flagged": True}
        self._first_list = next(filter(asked.get, asked))
        self._list_names = [name for name in lists.NAMES if suspects or name != "suspects"]
        self._reviewer = Reviewer(self._folder, self._sources)
        self._settler = Settler(self._reviewer)
        super().__init__(self._routes(), port)

    def close(self) -> None:
        super().close()
        self._settler.close()

    def _routes(self) -> flask.Blueprint:
        routes = flask.Blueprint("review", __name__)
        for method, rule, view in (
            ("GET", "/", self._page),
            ("GET", "/choices", self._choices),
            ("GET", f"/lists/<any({', '.join(lists.NAMES)}):name>", self._list),
            ("GET", "/clips/<clip_id>", self._clip),
            ("GET", "/clips/<clip_id>/excerpt", self._excerpt),
            ("POST", "/clips/<clip_id>/preview", self._preview),
            ("POST", "/clips/<clip_id>/decide", self._decide),
            ("POST", "/clips/<clip_id>/undo", self._undo),
        ):
            routes.add_url_rule(rule, view_func=_in_phrases()(view), methods=[method])
        return routes

    def _page(self) -> bytes:
        return render_page(
            _PAGE / "review.html",
            title=self._folder.resolve().name,
            phrases=read_phrases(_PAGE / "phrases.toml"),
            lists=self._list_names,
            first_list=self._first_list,
            is_narrowed=self._lists.chosen is not None,
        )

    def _choices(self) -> _Json:
        return details.choices(self._snapshots.latest())

    def _list(self, name: str) -> _Json:
        return self._lists.get(name, self._snapshots.latest()) or {"clips": None}

    def _clip(self, clip_id: str) -> _Json:
        suspect, copies = self._lists.suspects.get(clip_id), self._lists.copies.known(clip_id)
        return details.describe(self._snapshots.latest(), clip_id, suspect, copies)

    def _excerpt(self, clip_id: str) -> _Json:
        snapshot = self._snapshots.latest()
        data = snapshot.data.take([snapshot.position(clip_id)])
        clip, [row] = data[0], data.table(*RECUT_COLUMNS).to_pylist()
        with open_source(data.metadata, row, self._sources) as video:
            window = video.frames_of(clip)
            made = excerpts.excerpt(video, window, flask.request.args.get("around", type=int))
        return vars(made) | excerpts.placement(clip, window)

    def _preview(self, clip_id: str) -> _Json:
        snapshot = self._snapshots.latest()
        span = _span() or flask.abort(400, "Give a span.")
        crop = self._reviewer.preview(snapshot.data, snapshot.position(clip_id), span)
        window = range(crop.first_frame, crop.first_frame + crop.length)
        shown = {"sprite": details.fine_sprite(crop.frames), "flags": crop.flags}
        return shown | excerpts.placement(crop, window)

    def _decide(self, clip_id: str) -> _Json:
        decision = Decision(_text("verdict"), _text("label"), _text("speaker"), _span())
        if decision == Decision():
            flask.abort(400, "Give a verdict, label, speaker or span.")
        with self._settler.deciding():
            return {"version": self._reviewer.decide(clip_id, decision, _version())}

    def _undo(self, clip_id: str) -> _Json:
        with self._settler.deciding():
            return {"version": self._reviewer.undo(clip_id, _version())}


@contextmanager
def _in_phrases() -> Iterator[None]:
    """Turns the errors that a reviewer is likely to meet into ones that the page can translate."""
    try:
        yield
    except ClipError as error:
        raise PageError(f"reason.{error.reason}") from error
    except tuple(_PHRASES) as error:
        raise PageError(_PHRASES[type(error)]) from error


def _field(name: str) -> Any:
    body = flask.request.get_json()
    return body.get(name) if isinstance(body, dict) else None


def _text(name: str) -> str | None:
    if not isinstance(value := _field(name), str | None):
        flask.abort(400, f"The {name} must be text.")
    return value


def _version() -> str:
    return _text("version") or flask.abort(400, "Name the version of the clip that was shown.")


def _span() -> tuple[float, float] | None:
    match _field("span"):
        case [int() | float() as start, int() | float() as end] if 0 <= start < end < math.inf:
            return start, end
        case given if given is not None:
            flask.abort(400, "A span is a start and a later end, in seconds.")
    return None
