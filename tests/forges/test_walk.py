"""However runs are limited and interrupted while people go on talking, a last full run has missed nothing."""

from contextlib import suppress
from datetime import timedelta
from functools import partial

from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.records.item import Comment
from review_memory.forges.failures import Unanswered
from review_memory.forges.feeds import FeedRow, Sighting
from review_memory.forges.payload import Place, thread_at
from review_memory.forges.threads import merge_threads
from review_memory.forges.walk import Cursor, Walk
from tests.support.records import PROJECT, START

PAGE = 3


class Talk:
    """A history of two feeds that lists single comments, as GitHub does, and the inbox that is filled from it."""

    def __init__(self):
        self.now, self.comments, self.roots = START, {}, {}
        self.inbox, self.cursor, self.allowance = {}, Cursor(id="c"), 0

    def say(self, minutes, verb, pick):
        self.now += timedelta(minutes=minutes)
        name = str(len(self.comments))
        if verb == "edit" and self.comments:
            old = self.comments[str(pick % len(self.comments))]
            self.now += timedelta(seconds=1)
            self.comments[old.id] = old.model_copy(update={"text": f"{old.text}!", "updated_at": self.now})
        else:
            self.roots[name] = self.roots[str(pick % len(self.roots))] if verb == "reply" and self.roots else name
            self.comments[name] = Comment(id=name, text=name, created_at=self.now, updated_at=self.now)

    def collect(self, limit=None, minutes_ago=None, allowance=10_000):
        since = None if minutes_ago is None else self.now - timedelta(minutes=minutes_ago)
        self.allowance, cursor = allowance, self.cursor.model_copy(update={"limit": limit, "since": since})
        with suppress(Unanswered):
            Walk(self, cursor, lambda thread, pull: thread, self._keep).run()

    def feeds(self):
        return {str(pull): partial(self._feed, pull) for pull in (0, 1)}

    def threads(self, number, kind):
        self._spend()
        return self.whole()

    def whole(self):
        parts = {}
        for comment in self.comments.values():
            parts.setdefault(self.roots[comment.id], []).append(self._sighting(comment)[0].thread)
        return [merge_threads(*each) for each in parts.values()]

    def _feed(self, pull, start):
        rows = [each for each in self.comments.values() if int(self.roots[each.id]) % 2 == pull]
        rows.sort(key=lambda each: each.updated_at, reverse=True)
        for offset in range(int(start or 0), len(rows), PAGE):
            self._spend()
            for row in rows[offset : offset + PAGE]:
                yield FeedRow(f"{row.id}@{row.updated_at}", row.updated_at, str(offset), partial(self._sighting, row))

    def _sighting(self, comment):
        thread = thread_at(Place(PROJECT, 1), [comment], root=self.roots[comment.id], kind="review_thread")
        return [Sighting(thread, 1, whole=False)]

    def _spend(self):
        self.allowance -= 1
        if self.allowance < 0:
            raise Unanswered

    def _keep(self, batch, cursor):
        for thread in batch.found:
            self.inbox[thread.id] = merge_threads(self.inbox.get(thread.id, thread), thread)
            assert any(self.roots[each.id] == each.id for each in self.inbox[thread.id].comments)
        self.cursor = Cursor.model_validate_json(cursor.model_dump_json())


remarks = st.tuples(st.sampled_from([0, 1, 7, 30]), st.sampled_from(["open", "reply", "edit"]), st.integers(0, 40))
runs = st.tuples(st.none() | st.integers(1, 8), st.none() | st.integers(0, 100), st.integers(2, 9))


def texts(threads):
    return {thread.id: sorted(comment.text for comment in thread.comments) for thread in threads}


@given(st.lists(st.tuples(st.lists(remarks, max_size=14), runs), min_size=1, max_size=6))
def test_no_order_of_limits_dates_and_interruptions_loses_a_comment(rounds):
    talk = Talk()
    for said, run in rounds:
        for remark in said:
            talk.say(*remark)
        talk.collect(*run)

    talk.collect()

    assert texts(talk.inbox.values()) == texts(talk.whole())
    assert not talk.cursor.has_older
