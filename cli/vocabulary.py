"""`vocab`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from . import shared
from .shared import PATH, show

if TYPE_CHECKING:
    from lipdata.store.words import Word
    from lipdata.vocabulary.lookalikes import Pair

VOCABULARY = "NAME|FILE|DATASET"


@click.group(invoke_without_command=True)
@shared.json_option
@click.pass_context
def vocab(context: click.Context, as_json: bool) -> None:
    """List words, add them, and check them for look-alikes.

    Without a subcommand, it lists databox20.
    """
    if context.invoked_subcommand is None:
        context.invoke(list_words, as_json=as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@vocab.command("list")
@click.argument("vocabulary", default="databox20", metavar=f"[{VOCABULARY}]")
@shared.json_option
def list_words(vocabulary: str, as_json: bool) -> None:
    """Show each word with its class number, pinyin and English."""
    from lipdata.vocabulary import read_vocabulary

    _show_words(read_vocabulary(vocabulary), vocabulary, as_json)


@vocab.command()
@click.argument("file", type=PATH)
@click.argument("words", nargs=-1, required=True, metavar="WORD[=PINYIN[=ENGLISH]]...")
@click.option("--from", "start_from", metavar=VOCABULARY, help="What a new FILE starts with.")
@shared.json_option
def add(file: Path, words: tuple[str, ...], start_from: str | None, as_json: bool) -> None:
    """Append words to a .csv FILE, or correct their pinyin or English. Class numbers stay."""
    from lipdata.vocabulary import read_vocabulary
    from lipdata.vocabulary.editing import add_words
    from lipdata.vocabulary.lookalikes import rank_pairs

    added = add_words(file, words, start_from)
    _show_words(added, file, as_json)
    for pair in rank_pairs(added, read_vocabulary(file)):
        click.echo(f"On the lips, {pair.first} and {pair.second} are {pair.verdict}.", err=True)


def _show_words(words: list["Word"], vocabulary: str | Path, as_json: bool) -> None:
    from lipdata.vocabulary.lists import class_numbers

    numbers = class_numbers(vocabulary)
    lines = (
        f"{numbers.get(word.label, '-'):>4}  "
        + "  ".join(filter(None, [word.label, word.pinyin, word.english]))
        + "  (optional)" * word.optional
        for word in words
    )
    show([{"class_number": numbers.get(w.label), **asdict(w)} for w in words], as_json, *lines)


@vocab.command()
@click.argument("words", nargs=-1, metavar="[WORD[=PINYIN]]...")
@click.option("--vocab", "vocabulary", default="databox20", show_default=True, metavar=VOCABULARY)
@click.option(
    "--top",
    type=click.IntRange(0, 1000),
    default=5,
    show_default=True,
    help="Show at least this many pairs.",
)
@shared.json_option
def check(words: tuple[str, ...], vocabulary: str, top: int, as_json: bool) -> None:
    """Rank pairs by how alike they look on the lips. Exits 1 if two look identical.

    WORDS are compared with each other and with the vocabulary; without WORDS, the vocabulary's
    own words are compared.
    """
    from lipdata.vocabulary.lookalikes import check_words

    pairs = check_words(words, vocabulary, top)
    show(pairs, as_json, *map(_pair_line, pairs), "" if pairs else "No words look alike.")
    if any(pair.verdict == "identical" for pair in pairs):
        raise click.ClickException("Lips cannot tell identical words apart. Keep one of each pair.")


def _pair_line(pair: "Pair") -> str:
    reasons = pair.reason.replace("; ", "\n      ")
    return f"{pair.distance:.2f}  {pair.first} {pair.second}  {pair.verdict}\n      {reasons}"
