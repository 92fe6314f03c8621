"""Where GitLab's API differs from what one would guess."""

from contextlib import closing

import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.forges.connect import connect
from tests.support.fake_forge import Reply

FILES = {f"{number}.py": "@@ -0,0 +1 @@\n+import os" for number in range(75)}


@pytest.fixture
def pulls(gitlab, store):
    gitlab.add_pull(files=FILES, author="updater")
    with closing(connect(store.repo)) as client:
        yield client.pulls


@pytest.mark.parametrize("refuses_long_pages", [False, True])
def test_every_file_of_a_long_diff_is_listed(gitlab, pulls, refuses_long_pages):
    gitlab.refuses_long_diff_pages = refuses_long_pages

    assert [change.path for change in pulls.changes(1)] == list(FILES)
    assert len(gitlab.sent("diffs")) == 3


@pytest.mark.parametrize("old_server", [False, True])
def test_a_diff_that_gitlab_cut_short_does_not_pass_for_the_whole(gitlab, pulls, old_server):
    gitlab.most_files = 50
    gitlab.fail(Reply(404, {"error": "404 Not Found"}), "diffs", times=old_server)

    with pytest.raises(ReviewMemoryError, match="lists only 50 files"):
        pulls.changes(1)


@pytest.mark.parametrize(("may_ask", "bot"), [(True, True), (False, False)])
def test_a_bots_merge_request_is_known_by_its_account(gitlab, pulls, may_ask, bot):
    gitlab.bots = {"updater"}
    gitlab.fail(Reply(403, {"message": "403 Forbidden"}), "users/", times=not may_ask)

    assert (pulls.open()[0].bot, pulls.get(1).bot, len(gitlab.sent("users/"))) == (bot, bot, 1)
