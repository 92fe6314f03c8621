import pytest

from review_memory.core.markdown import split_frontmatter, without_frontmatter
from review_memory.rules.files.formatting import only_reformats


@pytest.mark.parametrize(
    ("page", "header", "body"),
    [
        ("---\na: 1\n---\nText\n---\n", "a: 1\n", "Text\n---\n"),
        ("--- \r\na: 1\r\n---\t\r\nText", "a: 1\r\n", "Text"),
        ("---\ra: 1\r---\rText", "a: 1\r", "Text"),
        ("---\n---\nText\n---\n", "", "Text\n---\n"),
        ("---\na: b ---\n----\n---", "a: b ---\n----\n", ""),
    ],
)
def test_frontmatter_ends_at_the_next_line_of_three_dashes(page, header, body):
    parts = split_frontmatter(page)
    assert (parts.header, parts.body) == (header, body)
    assert "".join(parts) == page


@pytest.mark.parametrize("page", ["", "---", "---\na: 1\n", "\n---\na: 1\n---\n", "----\na: 1\n---\n"])
def test_a_page_without_frontmatter_stays_whole(page):
    assert without_frontmatter(page) == page


@pytest.mark.parametrize("opening", ["---\xa0\n", "---\r"])
def test_a_fence_that_a_tool_may_not_read_is_more_than_formatting(opening):
    rest = "paths: src\n---\nText\n"
    assert not only_reformats("a.md", f"---\n{rest}".encode(), f"{opening}{rest}".encode())
