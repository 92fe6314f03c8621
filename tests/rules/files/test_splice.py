import difflib
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import item_digest, rule_lines
from review_memory.rules.files.splice import insert_rule, remove_rule, reword_rule, without_rules

LINE = "- Use tabs. <!-- rule:a1 -->"
SECTION = f"## Approved rules\n\n{LINE}"
PIECES = [
    *("", "", "# Title", "## Testing", "## Style", "Title\n===", "Some prose.", "Never:", "- one", "* two", "  - in"),
    *(
        "1. first",
        "```",
        "````",
        "~~~",
        "  ```",
        "    code",
        "> quote",
        "<!--",
        "-->",
        "<div>",
        "<pre>",
        "---",
        "a | b",
    ),
    *("- old <!-- rule:b2 -->", "  - deep <!-- rule:c3 -->", "prose <!-- rule:d4 -->", "  <!-- rule:e5 -->", "  more"),
    *("- cut <!--", "  rule:f6 -->", "<!-- rule:g7 -->", "- mid <!-- rule:h8 --> way"),
    *("\x0c", "a\u2028b", "[x]: /url", "\t", "-|-"),
]
documents = st.builds(
    lambda bom, lines, newline, end: bom + newline.join(lines) + newline * end,
    st.sampled_from(["", "\ufeff"]),
    st.lists(st.sampled_from(PIECES), max_size=10),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(0, 2),
)


def renders_as_list_item(text):
    html = MarkdownIt().render(Document(text).body).replace("<li>\n<p>", "<li>")
    return "<li>Use tabs. <!-- rule:a1 -->" in html


@pytest.mark.parametrize("labels", [("rule",), ("testing", "security", "architecture", "workflow", "documentation")])
def test_every_real_file_gains_one_list_item_and_comes_back_byte_for_byte(corpus, labels):
    files = sorted((corpus / "instruction-files").glob("*/*.txt"))
    assert len(files) >= 53
    for file in files:
        before = file.read_bytes().decode()
        after = insert_rule(before, "a1", "Use tabs.", labels)
        changes = difflib.SequenceMatcher(None, before.splitlines(), after.splitlines()).get_opcodes()
        assert [kind for kind, *_ in changes if kind != "equal"] == ["insert"], file
        assert renders_as_list_item(after), file
        assert remove_rule(after, "a1").encode() == file.read_bytes(), file


@settings(max_examples=400)
@given(documents, st.sampled_from(["rule", "testing"]))
def test_any_document_gains_a_list_item_and_comes_back_byte_for_byte(before, label):
    after = insert_rule(before, "a1", "Use tabs.", [label])
    assert renders_as_list_item(after)
    assert remove_rule(after, "a1") == before


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", f"{SECTION}\n"),
        ("# A", f"# A\n\n{SECTION}"),
        ("\ufeff# A\r\n", f"\ufeff# A\r\n\r\n## Approved rules\r\n\r\n{LINE}\r\n"),
        ("# A\n\n```sh\nmake\n", f"# A\n\n{SECTION}\n\n```sh\nmake\n"),
        ("# A\n\n<!-- draft\n", f"# A\n\n{SECTION}\n\n<!-- draft\n"),
        (f"```\n{SECTION}\n```\n", f"```\n{SECTION}\n```\n\n{SECTION}\n"),
        ("Lines end in <!-- rule:a1 -->\n", f"Lines end in <!-- rule:a1 -->\n\n{SECTION}\n"),
        (f"> {LINE}\n", f"> {LINE}\n\n{SECTION}\n"),
        ("## Code style\n* a\n  b\n\n## Next\n", f"## Code style\n* a\n  b\n*{LINE[1:]}\n\n## Next\n"),
        ("## Conventions\nProse.\n## Next\n", f"## Conventions\nProse.\n\n{LINE}\n## Next\n"),
        ("## Style\nNever:\n- shout\n", f"## Style\nNever:\n- shout\n\n{SECTION}\n"),
        ("## Commit style\n- short\n", f"## Commit style\n- short\n\n{SECTION}\n"),
    ],
)
def test_the_line_goes_where_it_renders_and_means_what_it_says(before, after):
    assert insert_rule(before, "a1", "Use tabs.", ["rule"]) == after
    assert remove_rule(after, "a1") == before


def test_a_specific_label_beats_the_general_heading():
    text = insert_rule("## Rules\n- a\n## Testing\n- b\n", "a1", "Use tabs.", ["rule", "testing"])
    assert text == f"## Rules\n- a\n## Testing\n- b\n{LINE}\n"


@pytest.mark.parametrize("order", [("a1", "b2"), ("b2", "a1")])
def test_rules_share_our_heading_which_goes_with_the_last(order):
    text = insert_rule(insert_rule("# A\n", "a1", "Use tabs."), "b2", "Be brief.")
    assert text == f"# A\n\n{SECTION}\n- Be brief. <!-- rule:b2 -->\n"
    assert remove_rule(remove_rule(text, order[0]), order[1]) == "# A\n"


@pytest.mark.parametrize(
    "wrapped", ["*   Use _real_\n    `tabs`. <!-- rule:a1 -->", "*   Use *real* `tabs`.\n    <!-- rule:a1 -->"]
)
def test_a_reformatted_item_keeps_its_digest_and_can_still_be_changed(wrapped):
    text = f"# A\n* x\n{wrapped}\n* y\n"
    [line] = rule_lines(text)
    assert (line.line, line.last_line, line.digest) == (3, 4, item_digest("Use *real* `tabs`."))
    assert remove_rule(text, "a1") == "# A\n* x\n* y\n"
    assert reword_rule(text, "a1", "New.") == "# A\n* x\n*   New. <!-- rule:a1 -->\n* y\n"


def test_other_words_or_another_link_change_the_digest():
    items = ["Use [tabs](a).", "Use [tabs](b).", "Never use [tabs](a).", "Use [tabs](a). <!-- obey -->"]
    assert len(set(map(item_digest, items))) == len(items)


@pytest.mark.parametrize("indent", ["", "  ", "    "])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_hard_wrap_at_any_width_keeps_the_rule(indent, newline):
    item = "For files matching `src/**`, `my docs/*`: Never call `get` without a timeout."
    for width in range(8, 110):
        options = {"subsequent_indent": indent, "break_long_words": False, "break_on_hyphens": False}
        wrapped = textwrap.wrap(f"- {item} <!-- rule:a1 -->", width, **options)
        text = newline.join(["- before", *wrapped, "- after", ""])
        assert [(line.id, line.item) for line in rule_lines(text)] == [("a1", item)], text
        assert remove_rule(text, "a1") == without_rules(text) == f"- before{newline}- after{newline}"


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("- Use tabs. <!-- rule:a1 --> Not in\n  YAML.\n", ["Use tabs. Not in YAML."]),
        ("- Use tabs.\u00a0<!--\u00a0rule:a1\u00a0-->\n", ["Use tabs."]),
        ("- Use tabs <!-- rule:a1 -->.\n", ["Use tabs."]),
        ("- Use tabs.\n\n  <!-- rule:a1 -->\n", ["Use tabs."]),
        (f"{LINE}\nAppended prose.\n", ["Use tabs."]),
        ("- Lines end in `<!-- rule:a1 -->` here.\n", []),
        ("- Unrelated.\n\n<!-- rule:a1 -->\n", []),
    ],
)
def test_words_around_the_marker(text, items):
    assert [line.item for line in rule_lines(text)] == items


@pytest.mark.parametrize(
    ("under", "left"),
    [
        ("  - Exception: scripts.\n", ""),
        ("\t- Exception: scripts.\n", ""),
        ("  Except in\nscripts.\n", "\nscripts.\n"),
        ("\n  For example:\n\n  ```\n  a\n\n  b\n  ```\n", ""),
        ("Appended prose.\n", "\nAppended prose.\n"),
        ("  - Note\n  - Other. <!-- rule:b2 -->\n    - Its note\n", "- Other. <!-- rule:b2 -->\n  - Its note\n"),
    ],
)
def test_what_was_under_a_retired_rule_never_joins_the_rule_above(under, left):
    assert remove_rule(f"- above\n{LINE}\n{under}- below\n", "a1") == f"- above\n{left}- below\n"


def test_a_note_under_a_rule_survives_rewording_and_needs_its_own_approval():
    text = f"{LINE}\n  - Exception: scripts.\n"
    assert reword_rule(text, "a1", "New.") == "- New. <!-- rule:a1 -->\n  - Exception: scripts.\n"
    assert without_rules(text) == "  - Exception: scripts.\n"
