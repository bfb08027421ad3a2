import json
import random

import pytest

from hashrope_client import Record
from hashrope_client.cache import Cache
from hashrope_client.pool import Target, parse_address
from hashrope_client.record import decode, encode

ROOT = Record.new("root", None, {"run": "r"})


def note(text: str) -> Record:
    return Record.new("note", ROOT.id, {"text": text})


@pytest.mark.parametrize("seed", range(50))
def test_a_delta_rebuilds_the_payload_and_splits_no_character(seed: int) -> None:
    rng = random.Random(seed)
    letters = 'aéè©🤔🤕"\\'  # several share their first or last bytes
    old = "".join(rng.choices(letters, k=400))
    start = rng.randrange(400)
    new = old[:start] + "".join(rng.choices(letters, k=rng.randrange(3))) + old[start + rng.randrange(3) :]
    sent = json.loads(json.dumps([encode(note(old)), encode(note(new), [note(old)])]))
    assert len(sent[1]["payload"]) < 8
    assert list(decode(sent)) == [note(old), note(new)]


def test_the_cache_keeps_what_was_used_last_within_its_budget() -> None:
    cache, notes = Cache(35_000), [note(letter * 10_000) for letter in "abcd"]
    for record in notes[:3]:
        cache.add(record)
    assert cache.complete({"id": notes[0].id}) == notes[0]
    cache.add(notes[3])
    cache.add(note("x" * 40_000))
    assert [record.id in cache for record in notes] == [True, False, True, True]


def test_addresses() -> None:
    assert parse_address("unix:/run/rope.sock") == Target("unix", "/run/rope.sock")
    assert parse_address("http://[::1]:7070") == Target("http", "::1", 7070, "[::1]:7070")
    assert parse_address("https://store.invalid/rope/") == Target(
        "https", "store.invalid", 443, "store.invalid", "/rope"
    )
    for address, reason in [
        ("", "is unix:SOCKET"),
        ("unix:", "is unix:SOCKET"),
        ("postgres://me:secret@store.invalid", "ropectl serve"),
        ("https://me:secret@store.invalid", "no user"),
        ("http://store.invalid", "in the clear"),
    ]:
        with pytest.raises(ValueError, match=reason) as refusal:
            parse_address(address)
        assert "secret" not in str(refusal.value)
