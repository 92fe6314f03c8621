"""Rules at the right moment, and capture, in the real binaries."""

from review_memory.journal.capture import waiting_conversations
from review_memory.journal.events import journal_dir
from tests.support.delivery import deliver
from tests.support.model import Reply
from tests.support.opencode import both_generations

PRICES, HEADINGS = "Keep prices in whole cents.", "Write headings in sentence case."


@both_generations
def test_a_scoped_rule_comes_once_and_outlasts_compaction_and_the_run_is_captured(
    opencode, project, store, cast, tools
):
    for text, folder in ((PRICES, "shop"), (HEADINGS, "docs")):
        deliver(store, text, scope=(f"{folder}/**",), suggested_target="CLAUDE.md", delivery="working-tree")
    project.commit({"shop/cart.txt": "cart\n", "shop/till.txt": "till\n", "other.txt": "other\n"})
    # The same plugin installed globally as well must not say anything twice.
    (opencode.config_dir / "plugins").mkdir()
    for file in (project.root / ".opencode/plugins").iterdir():
        (opencode.config_dir / "plugins" / file.name).write_bytes(file.read_bytes())

    def agent():
        assert "review-memory" not in (yield tools.read("other.txt"))
        assert (yield tools.read("shop/cart.txt")).count(PRICES) == 1
        assert PRICES not in (yield tools.read("shop/till.txt"))
        yield tools.subagent("general", "Look around.")
        assert PRICES not in cast.request.system
        yield Reply(calls=[tools.read("other.txt")], reasoning_tokens=199_000)  # This fills the context.
        assert cast.request.system.count(PRICES) == 1
        assert HEADINGS not in cast.request.system
        assert len(cast.request.texts("system")) == 1
        assert HEADINGS in (yield tools.write("docs/new.txt", "new\n"))

    def subagent():
        assert PRICES in (yield tools.read("shop/till.txt"))

    cast.add("A private thought", agent())
    cast.add("Look around", subagent())
    opencode.run(project.root, "A private thought.", "--auto")

    cast.assert_finished()
    assert len(waiting_conversations(store)) == 1
    events = "".join(log.read_text("utf-8") for log in (journal_dir(store) / "RAW").iterdir())
    assert events.count('"captured"') == 1
    assert "private thought" not in events
