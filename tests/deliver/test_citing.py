import re

import pytest

from review_memory.forges.quoting import defuse
from tests.support.delivery import deliver
from tests.support.records import item


@pytest.mark.parametrize(
    ("text", "defused"),
    [
        ("cc @sam, _@acme/team_", "cc (at)sam, _(at)acme/team_"),
        ("Fixes #12, closes acme/shop#3, resolves GH-4", "Fixes no. 12, closes acme/shop no. 3, resolves no. 4"),
        ("fixes: https://forge.example/a/b/issues/1", "fixes: the link https://forge.example/a/b/issues/1"),
        ("ok\n\nCo-authored-by: X [skip ci]\x1b", "ok Co-authored-by X (skip ci)"),
        ("Pin react@18 in `#include` fixes", "Pin react@18 in `#include` fixes"),
    ],
)
def test_quoted_text_stays_text(text, defused):
    assert defuse(text) == defused


def test_the_commit_carries_rationale_and_linked_quotes_but_only_our_trailer(store, clone):
    loud = item(1, "Tabs please, @sam. Fixes #7\n\nSigned-off-by: Sam\n---\ndiff --git a/x b/x")
    commit = deliver(store, items=[loud, item(2)], rationale="Asked twice.\n\nReviewed-by: Nobody").commit
    message = clone.git("log", "-1", "--format=%B", commit)
    assert message.startswith("Add rule: Use tabs\n")
    assert all(
        part in message for part in ("Asked twice.", loud.source_reference, "> Tabs please", "Approved by Tester")
    )
    assert not re.search(r"@sam|#7|-by:|^---|^diff", message, re.MULTILINE)
    assert clone.git("log", "-1", "--format=%(trailers:keyonly)", commit) == "Rule-Approval"


def test_private_words_leave_only_when_their_author_saw_them_on_the_card(store, clone):
    shown = item(1, "we indent with tabs", source_type="correction", quotable=False)
    unseen = item(2, "tabs, you donkey", source_type="correction")
    internal = item(3, "the vendor's parser is junk", quotable=False)
    reason = "One said: the vendor's parser is junk."
    shipped = deliver(store, items=[shown, unseen, internal], quoted=(shown.id, internal.id), rationale=reason)
    published = clone.git("show", shipped.commit)
    assert "we indent with tabs" in published
    assert "2 private items, 2026-01-03 to 2026-01-04" in published
    assert not re.search(r"donkey|junk|https://", published)
