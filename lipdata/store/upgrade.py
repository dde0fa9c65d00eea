"""The roster of a format 1 dataset, which recorded joins and withdrawals only clip by clip."""

from collections import defaultdict
from typing import TYPE_CHECKING

from lipdata.speakers.roster import Person
from lipdata.store import index
from lipdata.store.edits import request_digest
from lipdata.store.shards import intact_samples

if TYPE_CHECKING:
    from lipdata.store.transaction import Transaction


def build_roster(transaction: "Transaction") -> None:
    roster = transaction.roster
    clips = transaction.read(["speaker", "shard"]).filter(index.IS_STORED)
    roster.enrol_all(clips["speaker"].drop_null().unique().to_pylist())
    for name, (code, *others) in _corrections_by_old_name(transaction).items():
        if code and not others and not roster.find(name):
            roster.add_alias(roster.enrol(code), name)
    for name in sorted(transaction.distinct("speaker")):  # An old manifest brought some back.
        if not roster.find(name) and was_removed_by_name(transaction, name):
            ids = transaction.where("speaker", [name], ["id"])[0].to_pylist()
            transaction.erase(ids, withdrawn=True)
            transaction.withdraw(Person(name))
    transaction.follow_roster()


def was_removed_by_name(transaction: "Transaction", name: str) -> bool:
    """Format 1 kept only a digest of each `remove` command."""
    return request_digest([name], [], []) in transaction.edits.requests


def _corrections_by_old_name(transaction: "Transaction") -> dict[str, set[str | None]]:
    """The shards still have the names from before `relabel`."""
    corrected, found = transaction.edits.speakers, defaultdict(set)
    shards = transaction.where("id", corrected, ["shard"])[0].drop_null().unique().to_pylist()
    for shard in sorted(shards):
        for sample, _ in intact_samples(transaction.shard_path(shard)):
            if sample.record["speaker"] and sample.record["id"] in corrected:
                found[sample.record["speaker"]].add(corrected[sample.record["id"]])
    return found
