"""`--pattern`: the user says where in a path the speaker, word and split stand."""

import re
import unicodedata

from lipdata.errors import SourceError
from lipdata.sources.names import split_named, tidy
from lipdata.sources.records import Listing
from lipdata.sources.split_folders import places
from lipdata.sources.tree import Tree

_FIELDS = {"speaker": "speaker", "label": "label", "word": "label", "split": "split"}


class Pattern:
    """A template, `{speaker}-{label}-*`, or a regular expression with groups of those names.

    Without a `/` it is matched against the file name, and otherwise against the path's end.
    """

    def __init__(self, text: str) -> None:
        self._text = text = unicodedata.normalize("NFC", text)
        self._spans_folders = "/" in text.replace("[^/", "")
        try:
            self._regex = re.compile(text if "(?P<" in text else _template_regex(text))
        except re.error as error:
            raise SourceError(f"The pattern {text!r} is malformed: {error}.") from error
        self.fields = {_FIELDS[name] for name in self._regex.groupindex if name in _FIELDS}
        if not self.fields:
            raise SourceError(
                f"The pattern {text!r} names nothing. "
                f"Put {{speaker}}, {{label}} or {{split}} in it, "
                "as in '{speaker}-{label}-*'."
            )

    def list_tree(self, tree: Tree) -> Listing:
        """List the takes by a pattern that gives the label. Folders then name only splits."""
        place_of = places(tree.takes)
        recordings = [
            entry.recording(label, split=place_of[entry.parent].split)
            if (label := self.read(entry.source).get("label"))
            else entry.unlabelled(f"It does not match the pattern {self._text!r}. Rename it.")
            for entry in tree.drain()
        ]
        return Listing(tree.root, f"files named {self._text}", recordings)

    def apply(self, listing: Listing) -> None:
        """Take speakers and splits from the pattern. Where it does not match they are unknown."""
        unmatched = []
        for recording in listing.recordings:
            if not (values := self.read(recording.source)):
                unmatched.append(recording)
            if "speaker" in self.fields:
                recording.speaker = values.get("speaker")
            if "split" in self.fields:
                recording.split = split_named(values.get("split", ""))
        if len(unmatched) == len(listing.recordings):
            example = unmatched[0].source
            raise SourceError(
                f"The pattern {self._text!r} matches no file. It must match paths like {example}."
            )
        if missed := [recording.source for recording in unmatched if recording.label]:
            listing.notes.append(
                f"The pattern {self._text!r} misses {len(missed)} files, such as {missed[0]}."
            )

    def read(self, source: str) -> dict[str, str]:
        """The fields that the pattern finds in a source's path."""
        name = source if self._spans_folders else source.rpartition("/")[2]
        match = self._regex.search(unicodedata.normalize("NFC", name))
        groups = match.groupdict().items() if match else ()
        return {_FIELDS[name]: tidy(text) for name, text in groups if text and name in _FIELDS}


def _template_regex(template: str) -> str:
    def translate(piece: str) -> str:
        if piece.startswith("{") and piece[1:-1] in _FIELDS:
            return f"(?P<{piece[1:-1]}>[^/]+?)"
        return "[^/]*" if piece == "*" or piece.startswith("{") else re.escape(piece)

    pieces = re.split(r"(\{\w*\}|\*)", template)
    return "(?:^|/)" + "".join(map(translate, pieces)) + r"(?:\.\w+)?$"
