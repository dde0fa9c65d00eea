"""What a reader of the table must know before quoting it."""

from collections.abc import Iterator, Sequence

from lipmodels.comparison.entries import Entry


def caveats(groups: Sequence[list[Entry]]) -> list[list[str]]:
    """The caveats of each row."""
    clips = [{e.evaluation.fingerprint for e in group if e.evaluation} for group in groups]
    usual = max(filter(None, clips), key=clips.count, default=set())
    return [
        [*dict.fromkeys(note for entry in group for note in _of_run(entry)), *_of_clips(own, usual)]
        for group, own in zip(groups, clips, strict=True)
    ]


def _of_clips(own: set[str], usual: set[str]) -> Iterator[str]:
    if not own:
        yield "Not evaluated on test clips; a validation score that chose the epoch is too high"
    elif own != usual:
        yield "Scored on other clips than the other rows, so not comparable with them"
    if len(own) > 1:
        yield "The runs were scored on different clips, which adds to the spread"


def _of_run(entry: Entry) -> Iterator[str]:
    run, scored = entry.run, entry.evaluation
    if not entry.is_finished:
        yield "Training has not finished"
    if run.word_boundaries:
        yield "Given the word boundaries, which makes the task easier"
    if run.imported:
        yield "Imported weights, whose training clips are unknown"
    if run.leaks:
        yield f"Trained on a split that leaks ({', '.join(run.leaks)})"
    if (scored or run).speaker_dependent:
        yield "Speaker-dependent, so it does not show the accuracy on new people"
    if scored:
        unnamed = scored.speaker_dependent is None
        facts = {
            "Speakers are unknown, so they may have been trained on": unnamed,
            "Scored on clips that were trained on": scored.trained_on,
            "Scored on validation clips, which may have chosen the epoch": scored.validated_on,
            "Rejected inputs and unknown words were not scored": scored.rejected
            + scored.unknown_words,
            "Clips without word boundaries were not scored": scored.unknown_boundaries,
        }
        yield from (fact for fact, holds in facts.items() if holds)


def summarised(by_row: Sequence[Sequence[str]]) -> list[str]:
    """List each caveat once, with the numbers of the rows that it applies to, counted from 1."""
    notes = []
    for caveat in dict.fromkeys(caveat for row in by_row for caveat in row):
        numbers = [str(number) for number, row in enumerate(by_row, 1) if caveat in row]
        which = f"row{'s' * (len(numbers) > 1)} {', '.join(numbers)}"
        notes.append(f"{caveat}." if len(numbers) == len(by_row) else f"{caveat}: {which}.")
    return notes
