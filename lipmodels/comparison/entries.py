"""Reading runs, choosing the evaluation of each, and telling which are repeats of one another."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lipmodels.intervals import Speaker, pooled_speakers
from lipmodels.results import Epoch, Evaluation, RunError, read_evaluations, read_history
from lipmodels.runs import Run, is_run

DEFAULT_SPLIT = "test"


@dataclass(frozen=True)
class Entry:
    folder: Path
    run: Run
    history: list[Epoch]
    evaluation: Evaluation | None

    @property
    def is_finished(self) -> bool:
        return bool(self.run.imported) or len(self.history) >= self.run.recipe.epochs

    @property
    def split_family(self) -> str | None:
        """The split's name without a fold's number, so all folds of one split share it."""
        return self.run.split_name and self.run.split_name.partition(".")[0]

    @property
    def experiment(self) -> Hashable:
        """A value that is equal for runs that differ only in seed or fold, and so may be
        averaged."""
        run, scored = self.run, self.evaluation
        # Folds, and a run's own hold-out, are meant to score other clips each time.
        clips_vary = run.split_name is None or run.split_name != self.split_family
        clips = scored and (scored.dataset if clips_vary else scored.fingerprint)
        # Two sets of imported weights are never repeats of one experiment.
        arm = run.arm, run.imported and self.folder
        return arm, run.dataset_fingerprint, self.split_family, self.is_finished, clips


def speakers_of(entries: Iterable[Entry]) -> dict[str, Speaker]:
    return pooled_speakers(entry.evaluation.speakers for entry in entries if entry.evaluation)


def read_entries(paths: Iterable[str | Path], split: str | None) -> list[Entry]:
    """Each run with one evaluation of `split`: that of the clips which most runs were scored on."""
    folders = list({folder.resolve(): folder for folder in _run_folders(paths)}.values())
    if not folders:
        raise RunError("None of those is a run. Name folders that `lipdata train` made.")
    side = split or DEFAULT_SPLIT
    stored = [[one for one in read_evaluations(f) if one.split == side] for f in folders]
    if split and not any(stored):
        raise RunError(
            f"No run has an evaluation of {split!r}. "
            f"Make them with `lipdata evaluate RUN DATASET --split {split}`."
        )
    uses = Counter(one.fingerprint for evaluations in stored for one in evaluations)
    preference = {clips: place for place, (clips, _) in enumerate(uses.most_common())}
    return [
        Entry(
            folder,
            Run.read(folder),
            read_history(folder),
            min(evaluations, key=lambda one: preference[one.fingerprint], default=None),
        )
        for folder, evaluations in zip(folders, stored, strict=True)
    ]


def _run_folders(paths: Iterable[str | Path]) -> Iterator[Path]:
    """The run folders among `paths`. Files are skipped, since `FOLDER/*` also matches logs and
    earlier comparisons."""
    for path in map(Path, paths):
        if not path.is_file():
            inner = [] if is_run(path) else sorted(filter(is_run, path.glob("*")))
            yield from inner or [path]


def group(entries: Iterable[Entry]) -> tuple[list[list[Entry]], list[Entry]]:
    """The entries of each row, and the runs left out because they repeat a seed and a fold."""
    rows: defaultdict[Hashable, dict[Hashable, Entry]] = defaultdict(dict)
    repeats = []
    for entry in entries:
        trial = entry.run.recipe.seed, entry.run.split_name
        if rows[entry.experiment].setdefault(trial, entry) is not entry:
            repeats.append(entry)
    return [list(row.values()) for row in rows.values()], repeats
