"""Collecting from a live forge: what changed since the last run, then older threads up to the limit."""

from collections.abc import Collection, Sequence
from contextlib import closing
from datetime import datetime

from review_memory.collect.ingest import Collected, CollectStopped, Progress, held_comments, ingest
from review_memory.collect.open_rules import mark_open_rules_stale, refresh_open_rules
from review_memory.core.errors import UsageError
from review_memory.core.records.item import FROM_PULLS, Pull, Thread, author_key
from review_memory.core.store.queries import items_of_project
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.forges.authority import Authorities
from review_memory.forges.connect import connect
from review_memory.forges.credentials import how_to_sign_in
from review_memory.forges.failures import RateLimited, Unanswered
from review_memory.forges.forge import CatchingUp, Forge
from review_memory.forges.walk import Batch, Cursor, Walk

FIRST_RUN_THREADS = 2000
_REQUESTS_TO_SPARE = 10  # Of the sixty an hour that GitHub allows without a token.


def collect_forge(
    store: Store,
    source: str,
    *,
    since: datetime | None = None,
    prs: Sequence[int] = (),
    limit: int | None = None,
    progress: Progress | None = None,
    scrubbed: Collection[str] = (),
) -> Collected:
    """`source` is `github`, `gitlab`, `gitea` or a URL. `limit` and `since` say how far back the inbox reaches."""
    if limit is not None and limit < 1:
        raise UsageError("--limit must be 1 or more.")
    with closing(connect(store.repo, source)) as forge:
        run = _Run(store, forge, progress, scrubbed)
        try:
            numbers = [forge.site.pull, *prs] if forge.site.pull else prs
            if numbers:
                run.read_pulls(numbers, since, limit)
            else:
                run.walk(source, since, limit)
            run.update_promoted()
        except (RateLimited, Unanswered) as error:
            if isinstance(error, Unanswered) and not (run.collected.new or run.collected.updated):
                raise
            raise CollectStopped(str(error), run.collected) from None
        if isinstance(forge.history, CatchingUp) and forge.history.failure:
            raise CollectStopped(" ".join([forge.history.failure, *run.gaps()]), run.collected)
        return run.collected + Collected(notes=run.gaps())


class _Run:
    def __init__(self, store: Store, forge: Forge, progress: Progress | None, scrubbed: Collection[str]) -> None:
        self._scrubbed = scrubbed
        self._store, self._forge, self._progress = store, forge, progress
        self._authorities = Authorities(store, forge)
        self._cursors = store.state("cursors", Cursor)
        self._saved: Cursor | None = None
        self._done = 0
        self._total: int | None = None
        self.collected = Collected()

    def read_pulls(self, numbers: Sequence[int], since: datetime | None, limit: int | None) -> None:
        history = self._forge.history
        for number in dict.fromkeys(numbers):
            header = history.header(number)
            threads: list[Thread] = []
            for kind in FROM_PULLS:
                threads += history.threads(number, kind)
            if since:
                threads = [each for each in threads if _last_said(each) >= since.timestamp()]
            wanted = sorted(threads, key=_last_said)[::-1]
            if limit is not None:
                wanted = wanted[: limit - self._done]
            self._store_batch(Batch([header, *(self._finish(thread, number) for thread in wanted)]))

    def walk(self, source: str, since: datetime | None, limit: int | None) -> None:
        cursor = self._cursor()
        if since or limit:
            cursor = cursor.model_copy(update={"since": since, "limit": limit})
        if cursor.limit and cursor.limit > cursor.taken and (cursor.has_older or not cursor.stretches):
            self._total = cursor.limit - cursor.taken
        asked = bool(since or limit)
        Walk(self._forge.history, cursor, self._finish, self._keep, lambda: not asked and self._is_running_out()).run()
        refresh_open_rules(self._store, self._forge, self._authorities)
        if self._saved and self._saved.has_older and not since:
            self.collected += Collected(notes=(self._how_to_get_more(source, self._saved),))

    def update_promoted(self) -> None:
        """No feed lists again what a person said before they gained push access."""
        promoted = self._authorities.promoted
        if not promoted:
            return
        project = self._forge.site.project
        updated = []
        for thread in (*items_of_project(self._store, project), *held_comments(self._store).all()):
            theirs = [each for each in thread.comments if author_key(each.author or "") in promoted]
            if thread.repository == project and any(each.authority == "outsider" for each in theirs):
                updated.append(thread.model_copy(update={"comments": tuple(map(self._authorities.applied, theirs))}))
        self.collected += ingest(self._store, updated)
        promoted.clear()
        self._authorities.save()

    def gaps(self) -> tuple[str, ...]:
        gaps = self._forge.history.gaps()
        if self._authorities.refused:
            fix = "use a token with push access" if self._forge.api.token else how_to_sign_in(self._forge.site)
            gaps.append(f"Permissions were not looked up, so outsiders count like anybody else. To change that, {fix}.")
        elif self._authorities.only_outsiders:
            gaps.append(
                "Nobody who commented can push, so no rule can come of it. "
                "If that is wrong, use a token that can see the project's members."
            )
        return tuple(gaps)

    def _is_running_out(self) -> bool:
        api = self._forge.api
        return not api.token and api.requests_left is not None and api.requests_left <= _REQUESTS_TO_SPARE

    def _how_to_get_more(self, source: str, cursor: Cursor) -> str:
        remain = f"Older threads remain beyond the newest {cursor.taken:,}."
        if cursor.limit and cursor.taken < cursor.limit and self._is_running_out():
            return f"{remain} For more, run this again in an hour, or {how_to_sign_in(self._forge.site)}."
        name = source if source.isalpha() else "URL"
        more = max(cursor.taken * 2, FIRST_RUN_THREADS)
        return f"{remain} For more, run `review-memory collect {name} --limit {more}`, or give `--since DATE`."

    def _cursor(self) -> Cursor:
        site = self._forge.site
        # Admitting another bot makes comments count that were passed over.
        key = digest(site.api, site.project, *sorted(self._store.config.collect.bots))[:16]
        saved = self._saved = self._cursors.readable(key)
        anonymous = self._forge.api.token is None
        if saved is None:
            return Cursor(id=key, limit=FIRST_RUN_THREADS, anonymous=anonymous)
        inbox_deleted = saved.taken and not self._store.items.path.exists()
        if inbox_deleted or (saved.anonymous and not anonymous):
            return Cursor(id=key, limit=saved.limit, since=saved.since, anonymous=anonymous)
        if "unread" not in saved.model_fields_set and not saved.anonymous:
            # The first release moved past summaries that it had failed to read, so its stretches are read once more.
            self._saved = None  # So that the new cursor is written even if it ends up equal.
            limit = saved.limit and max(saved.limit, saved.taken)
            return Cursor(id=key, limit=limit, since=saved.since, anonymous=anonymous)
        return saved

    def _finish(self, thread: Thread, pull: int) -> Thread:
        comments = tuple(map(self._authorities.applied, thread.comments))
        resolved = self._forge.history.resolutions(pull).get(thread.id, thread.resolved)
        self._done += 1
        if self._progress:
            self._progress(self._done, self._total and max(self._total, self._done))
        return thread.model_copy(update={"comments": comments, "resolved": resolved})

    def _keep(self, batch: Batch, cursor: Cursor) -> None:
        self._store_batch(batch)
        if cursor != self._saved:  # Last, so that a crash costs a batch's requests and loses nothing.
            self._cursors.put(cursor)
            self._saved = cursor.model_copy(deep=True)

    def _store_batch(self, batch: Batch) -> None:
        self._authorities.save()
        if any(isinstance(found, Pull) and found.ours for found in batch.found):
            mark_open_rules_stale(self._store, self._forge)
        found = [*self._resolved_since(batch), *batch.found]
        if found:
            self.collected += ingest(self._store, found, scrubbed=self._scrubbed)

    def _resolved_since(self, batch: Batch) -> list[Thread]:
        """Resolving a thread changes none of its comments, so no feed lists it."""
        unlisted = batch.resolutions.keys() - {found.id for found in batch.found if isinstance(found, Thread)}
        return [
            Thread(**vars(item)).model_copy(update={"resolved": batch.resolutions[item.id]})
            for item in self._store.items.many(unlisted)
            if item.resolved != batch.resolutions[item.id]
        ]


def _last_said(thread: Thread) -> float:
    times = [each.updated_at or each.created_at for each in thread.comments]
    return max((at.timestamp() for at in times if at), default=0)
