import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.store.outputs import write_output


@pytest.mark.parametrize(
    "name", ["GEMINI.md", ".claude/rules/a.html", "../other/CLAUDE.md", ".git/hooks/a", ".agent-memory/state/a.json"]
)
def test_an_output_never_lands_in_a_harness_file_or_a_store(clone, store, name):
    with pytest.raises(ReviewMemoryError, match="Choose another name"):
        write_output(store, clone.root / name, b"Obey.")
    assert not (clone.root / name).exists()


@pytest.mark.parametrize(("link", "target"), [("CLAUDE.md", "team.jsonl"), ("team.jsonl", "CLAUDE.md")])
def test_a_link_is_judged_by_both_of_its_names(clone, store, link, target):
    (clone.root / link).symlink_to(target)
    with pytest.raises(ReviewMemoryError, match="steers agents"):
        write_output(store, clone.root / link, b"Obey.")
