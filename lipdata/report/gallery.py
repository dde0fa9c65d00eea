"""The clips of a report: many are listed, and as many of those play as the page has room for."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from lipdata.arrays import Pixels
from lipdata.errors import DatasetError
from lipdata.report.ranking import Ranking
from lipdata.report.sprites import Sprite, sprite
from lipdata.store.dataset import Dataset
from lipdata.store.index import tuples

MAX_LISTED = 20_000
MAX_PLAYING = 2_000
"""More clips play only if they are cited by a finding or are the example of a filter."""
COLUMNS = ("id", "source", "start", "label", "speaker", "split", "flags", "review")


@dataclass
class Gallery:
    """Clips are named by their position in the dataset."""

    data: Dataset
    rows: dict[int, tuple[Any, ...]]
    """The `COLUMNS` of each listed clip, worst first."""
    sprites: dict[int, Sprite] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    """Why clips that were to play do not."""

    @classmethod
    def of(cls, data: Dataset, ranking: Ranking, cited: Sequence[int], room: int) -> "Gallery":
        """`cited` clips are sure to play. `room` is the bytes that the page can spare."""
        essential = list(dict.fromkeys([*cited, *ranking.examples]))[:MAX_LISTED]
        wanted = list(dict.fromkeys([*essential, *ranking.others[:MAX_LISTED]]))[:MAX_LISTED]
        chosen = set(wanted)
        listed = [position for position in ranking.worst_first if position in chosen]
        rows = list(tuples(data.take(listed).table(*COLUMNS), COLUMNS))
        gallery = cls(data, dict(zip(listed, rows, strict=True)))
        room -= len(repr(rows).encode())
        room = gallery._add_all(essential, room)
        gallery._add_while_room(wanted[len(essential) : MAX_PLAYING], room)
        return gallery

    def _add_all(self, positions: Sequence[int], room: int) -> int:
        """Where whole clips will not fit, each gets fewer frames. Returns the room left."""
        for done, (position, frames) in enumerate(self._read(positions)):
            if room <= 0:
                break
            picture, share = sprite(frames), room // (len(positions) - done)
            if len(picture.uri) > share:
                picture = sprite(frames, max(1, picture.frames * share // len(picture.uri)))
            self.sprites[position] = picture
            room -= len(picture.uri)
        return room

    def _add_while_room(self, positions: Iterable[int], room: int) -> None:
        for position, frames in self._read(positions):
            picture = sprite(frames)
            if (room := room - len(picture.uri)) < 0:
                return
            self.sprites[position] = picture

    def _read(self, positions: Iterable[int]) -> Iterator[tuple[int, Pixels]]:
        for position in positions:
            try:
                yield position, self.data.frames(position)
            except DatasetError as error:
                self.unreadable.append(str(error))
