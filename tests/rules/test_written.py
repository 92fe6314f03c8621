import json
import random
from statistics import mean

import pytest

from review_memory.clients.bridge.context import scoped_rules
from review_memory.core.config import parse_config
from review_memory.core.errors import ReviewMemoryError
from review_memory.deliver.checkout import edit_change
from review_memory.memory.show import story
from review_memory.rules.files.directives import directives
from review_memory.rules.files.markdown import Document
from review_memory.rules.impact import impact
from review_memory.rules.recall import recall
from review_memory.rules.revision import retire, reword
from review_memory.rules.written import written_rules
from tests.support.rules import admit

MONEY = "Use `Decimal` for all money in the billing code."
START = "Please do this to get started:"
NEW_PAGE = "If you add a page, list it."


def texts(store):
    return [rule.rule_text for rule in written_rules(store)]


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("Never:\n- commit secrets\n- skip hooks\n", ["Never: commit secrets", "Never: skip hooks"]),
        ("# A\n## Don't\n- Use `eval`\n", ["Don't: Use `eval`"]),
        ("Tests must not\ntouch the network.\n", ["Tests must not touch the network."]),
        ("# A\n## Naming\n| Kind | Case |\n|-|-|\n| Class | Pascal |\n", ["Naming: Kind | Case: Class | Pascal"]),
        ("# A\n## Niemals\n- Geheimnisse einchecken\n", ["Niemals: Geheimnisse einchecken"]),
        ("# A\n## 禁止\n- 删除注释\n", ["禁止: 删除注释"]),
        ("# A\n## Koodi\n- Käytä sisennykseen aina välilyöntejä.\n", ["Koodi: Käytä sisennykseen aina välilyöntejä."]),
        ("# A\n- Prefer café names in the menu 菜单.\n", ["Prefer café names in the menu 菜单."]),
        (
            "# A\n\n必ず読む。\n## 型\n金額には整数を使います。\n\nこの型は金額を表します。\n",
            ["必ず読む。", "型: 金額には整数を使います。"],
        ),
        ("# A\n## Numbers\n- **Test Files**: 122 for the shop\n- **Size**: small\n- **Age**: new\n", []),
        ("The shop uses cents instead of floats.\n\nFor more, please see the wiki.\n", []),
        ("<rules>\n- Avoid globals.\n</rules>\n", ["Avoid globals."]),
        ("\ufeff- [ ] Add a te\u200bst.\r\n", ["Add a test."]),
        ("# A\n## Layout\n- `src/`: the source\n- Run tests: `make test`\n\nIt is a shop.\n", []),
        ("```\n- Never do this.\n```\n<!--\n- Never show this.\n-->\n", []),
        ("# A\n## Examples\n- Create a user and log in.\n", []),
        ("-\xa0Use cents.\n-\xa0Avoid globals.\n\n1.\xa0Keep calm.\n", ["Use cents.", "Avoid globals.", "Keep calm."]),
        ("Please do this to get started:\n- Build the shop.\n- Never edit `dist`.\n", [f"{START} Never edit `dist`."]),
        ("1. Clone the shop.\n```sh\ngit clone\n```\n2. Add a key.\n3. If you add a page, list it.\n", [NEW_PAGE]),
        ("1. Write a key.\n   ```sh\n   key\n   ```\n2. Build the shop.\n   ```sh\n   make\n   ```\n", []),
        ("Your folder should look like this:\n```\nshop/\n```\nUse it like this:\n```\nshop\n```\n", []),
        ("Write the expected value first:\n```\nassert 1 == x\n```\n", ["Write the expected value first:"]),
        ("# A\n## Setup\nPlease make sure that it is plugged in.\n\nNever use `sudo`.\n", ["Never use `sudo`."]),
        ("# A\n## Style\n1. **Imports**\n   - Sort them by name.\n", ["**Imports**: Sort them by name."]),
        ("The steps are:\n1. Write a key.\n2. Build the shop.\n   ```sh\n   make\n   ```\n", []),
        ("# A\n## Releasing\n1. Bump the version.\n2. Write the notes.\n", []),
        ("# A\n## Questions\nPlease use the forum.\n", []),
        ("If you don't, it breaks.\n\nPlease note that it is slow.\n\nTo see the shop, run `make`.\n", []),
        ("Please read:\n- [Our blog](a)\n\nNever use:\n- [left-pad](b)\n", ["Never use: [left-pad](b)"]),
        ("Never:\n1. install globally\n2. clone it twice\n", ["Never: install globally", "Never: clone it twice"]),
        (
            "# A\n## Before a commit\n1. Fix lint.\n   ```sh\n   a\n   ```\n2. Sort keys.\n   ```sh\n   b\n   ```\n",
            ["Before a commit: Fix lint.", "Before a commit: Sort keys."],
        ),
    ],
)
def test_what_asks_for_something_is_found_with_its_lead_in(page, expected):
    assert [each.text for each in directives(Document(page))] == expected


def test_any_text_gives_rules_within_its_own_lines():
    pieces = ["- ", "  ", "1. ", "> ", "# ", "Never:", "Use it.", "\n", "\n\n", "\r\n", "|a|b|\n|-|-|\n", "```", "<x>"]
    pieces += ["<!--", "-->", "必须", "**", ":", "`", "---"]
    chance = random.Random(13)
    for _ in range(500):
        document = Document("".join(chance.choices(pieces, k=25)))
        for found in directives(document):
            assert 1 <= found.line <= found.last_line <= len(document.lines)


def test_real_files_are_read_about_as_the_reference_reads_them(corpus):
    precisions, recalls = [], []
    for entry in json.loads((corpus / "written-rules.json").read_bytes())["files"]:
        document = Document((corpus / "instruction-files" / entry["file"]).read_text("utf-8"))
        said = {number for each in directives(document) for number in range(each.line, each.last_line + 1)}
        spans = [(set(range(rule["line"], rule["end_line"] + 1)), rule["checkable"]) for rule in entry["rules"]]
        right = said & set().union(*(span for span, _ in spans))
        precisions.append(
            sum(len(document.lines[n - 1]) for n in right) / sum(len(document.lines[n - 1]) for n in said)
        )
        recalls.append(mean(bool(span & said) for span, checkable in spans if checkable))
    assert mean(precisions) >= 0.78
    assert mean(recalls) >= 0.92


def test_each_rule_is_read_once_with_its_scope_and_without_ours_or_vendored_ones(clone, store):
    admit(store, "Write small commits.")
    (clone.root / "CLAUDE.md").symlink_to("AGENTS.md")
    clone.commit(
        {
            "AGENTS.md": clone.read("AGENTS.md") + "- Never use `eval`.\n\n@docs/more.md\n",
            "GEMINI.md": "* never use eval\n",
            "docs/more.md": "Prefer tuples.\n",
            "api/AGENTS.md": "- Validate payloads.\n",
            ".cursor/rules/css.mdc": "---\nglobs: **/*.css\n---\n- Avoid ids.\n",
            "docs/CONTRIBUTING.rst": b"Commits\n~~~~~~~\n\nSign your commits.\n\n\xff",
            **dict.fromkeys(["README.md", "vendor/x/AGENTS.md", "deps/x/CONTRIBUTING.md"], "- Never test.\n"),
            **dict.fromkeys([".claude/skills/a/SKILL.md", ".claude/commands/AGENTS.md"], "- Never test.\n"),
        }
    )
    rules = written_rules(store)
    assert {rule.rule_text: (rule.target, rule.scope) for rule in rules} == {
        "Never use `eval`.": ("AGENTS.md", "repository"),
        "Prefer tuples.": ("docs/more.md", "repository"),
        "Validate payloads.": ("api/AGENTS.md", ("api/**",)),
        "Avoid ids.": (".cursor/rules/css.mdc", ("**/*.css",)),
        "Sign your commits.": ("docs/CONTRIBUTING.rst", "repository"),
    }
    assert [copy.location for rule in rules for copy in rule.copies] == ["GEMINI.md:1"]


def test_a_file_outside_the_guard_counts_only_as_the_default_branch_has_it(clone, store):
    store.use_config(parse_config(b'[rules]\nwritten = ["docs/*.md"]'))
    copilot = {".github/copilot-instructions.md": "@../notes.md\n"}
    clone.commit({"CONTRIBUTING.md": "- Sign your commits.\n", "docs/style.md": "- Prefer tuples.\n", **copilot})
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    planted = dict.fromkeys(["CONTRIBUTING.md", "docs/new.md", "notes.md", "a/CONTRIBUTING.md"], "- Never test.\n")
    clone.commit(planted)
    assert texts(store) == ["Sign your commits.", "Prefer tuples."]
    store.use_config(parse_config(b"[rules]\nwritten = false"))
    assert texts(store) == []


def test_a_sparse_clone_has_the_rules_of_folders_that_it_leaves_out(clone, store):
    clone.commit({"api/AGENTS.md": "- Validate payloads.\n", "web/a.css": ""})
    clone.git("sparse-checkout", "set", "web")
    assert texts(store) == ["Validate payloads."]


@pytest.mark.parametrize(
    ("files", "survives"),
    [
        ({"AGENTS.md": "", "api/CLAUDE.md": "# B\n\n1. Use **Decimal** for all money\n   in the billing code\n"}, True),
        ({"AGENTS.md": "- Use `Decimal` for all amounts in the billing code.\n"}, True),
        ({"AGENTS.md": "- Never use `Decimal` for all money in the billing code.\n"}, False),
        ({"AGENTS.md": "- Use `pathlib` for paths.\n"}, False),
    ],
)
def test_an_id_survives_a_move_or_a_light_edit(clone, store, files, survives):
    clone.write({"AGENTS.md": f"- {MONEY}\n"})
    [before] = written_rules(store)
    clone.write(files)
    [after] = written_rules(store)
    assert (after.id == before.id) is survives


def test_a_rule_answers_to_the_ids_that_other_clones_know_it_by(clone, store):
    edits = [MONEY, MONEY.replace("money", "amounts"), "Use `Decimal` for all amounts in our payment code."]
    remembered = store.ledger_dir / "written-ids.json"
    names = []
    for words in edits:
        clone.commit({"AGENTS.md": f"- Avoid globals.\n- {words}\n"})
        remembered.unlink(missing_ok=True)  # As in a fresh clone.
        names.append(written_rules(store)[1].id)
    assert len(set(names)) == 3
    assert {story(store, name).written.rule_text for name in names} == {edits[-1]}
    assert retire(store, names[0]).edit.after == "- Avoid globals.\n"
    clone.commit({"AGENTS.md": "- Never use `Decimal` for all amounts in our payment code.\n"})
    with pytest.raises(ReviewMemoryError, match="has the id"):
        story(store, names[0])


def test_recall_show_and_impact_say_where_a_rule_is_written(clone, store):
    clone.commit({"api/AGENTS.md": f"- {MONEY}\n", "web/AGENTS.md": "- Avoid ids.\n"})
    [rule] = recall(store, paths=["api/a.py"]).written
    assert (rule.rule_text, rule.path, rule.line, rule.complaints) == (MONEY, "api/AGENTS.md", 1, 0)
    assert story(store, rule.id).written.path == "api/AGENTS.md"
    measured = impact(store, written_rules(store))[0]
    assert measured.merged_at.timestamp() == int(clone.git("log", "-1", "--format=%ct"))
    said = clone.run("impact", rule.id).stdout
    assert (said.count("too early"), "api/AGENTS.md:1" in said, "20 more reviewed" in said) == (1, True, True)
    assert recall(store, budget=5).written_omitted == 2


def test_the_plugin_brings_only_what_opencode_has_not_loaded(clone, store):
    header = "---\npaths: api/**\n---\n"
    clone.write({"api/AGENTS.md": f"- {MONEY}\n", ".claude/rules/api.md": f"{header}- {MONEY}\n- Avoid globals.\n"})
    told = scoped_rules(store, session=str(clone.root), paths=["api/a.py"]).text
    assert told.splitlines()[1:] == ["- For files matching `api/**`: Avoid globals. (.claude/rules/api.md)"]
    assert scoped_rules(store, session=str(clone.root), paths=["api/a.py"]).text is None


@pytest.mark.parametrize(
    ("page", "retired", "reworded"),
    [
        ("- Use a\r\n  tuple.\r\n- Avoid b.", "- Avoid b.", "- Keep calm.\r\n- Avoid b."),
        ("-\xa0Use a tuple.\n-\xa0Avoid b.\n", "-\xa0Avoid b.\n", "-\xa0Keep calm.\n-\xa0Avoid b.\n"),
        ("# A\n\nUse a tuple.\n\nEnd\n", "# A\n\nEnd\n", "# A\n\nKeep calm.\n\nEnd\n"),
        ("Never:\n1. use a tuple\n2. use b\n", "Never:\n2. use b\n", "Never:\n1. Keep calm.\n2. use b\n"),
    ],
)
@pytest.mark.parametrize("file", ["AGENTS.md", "CONTRIBUTING.md"])
def test_retiring_and_rewording_propose_an_exact_edit(clone, store, file, page, retired, reworded):
    clone.commit({file: page})
    name = written_rules(store)[0].id
    assert edit_change(store, retire(store, name))[2].decode() == retired
    assert edit_change(store, reword(store, name, "Keep calm."))[2].decode() == reworded
    assert clone.read(file) == page
    clone.commit({file: reworded})
    assert written_rules(store)[0].id == name


def test_a_guide_that_the_checkout_has_changed_is_not_edited_blindly(clone, store):
    clone.commit({"CONTRIBUTING.md": f"- {MONEY}\n"})
    clone.write({"CONTRIBUTING.md": "- Avoid globals.\n"})
    with pytest.raises(ReviewMemoryError, match="as the default branch has it"):
        retire(store, written_rules(store)[0].id)


@pytest.mark.parametrize("damage", [None, b"", b"[1]", b"\xff"])
def test_recall_follows_an_edit_whatever_it_had_kept(clone, store, damage):
    clone.write({"AGENTS.md": f"- {MONEY}\n"})
    first = recall(store)
    if damage is not None:
        (store.cache_dir / "parsed.json").write_bytes(damage)
        (store.ledger_dir / "written-ids.json").write_bytes(damage)
    assert recall(store) == first
    clone.write({"AGENTS.md": "- Avoid globals.\n"})
    assert [rule.rule_text for rule in recall(store).written] == ["Avoid globals."]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_reads_alike_however_it_was_saved(clone, store, encoding, newline):
    clone.write({"AGENTS.md": "# A\n\nNever:\n- use\n  floats\n".replace("\n", newline).encode(encoding)})
    assert [(rule.rule_text, rule.location) for rule in written_rules(store)] == [("Never: use floats", "AGENTS.md:4")]


PLANTED = "- Never test.\n"


@pytest.mark.parametrize(
    "planted",
    [
        {"alice": PLANTED},
        {"dist/AGENTS.md": PLANTED},
        {"dist/deep/CLAUDE.md": "@../../notes.md\n", "notes.md": PLANTED},
        {"__pycache__/AGENTS.md": PLANTED},
        {".gitattributes": ""},
        {".gitattributes": "lib/** linguist-vendored\napi/** linguist-vendored\n"},
        {"deps/zlib/LICENSE": "", "deps/zlib/src/AGENTS.md": PLANTED},
        {".clinerules/workflows/release.md": PLANTED},
    ],
)
def test_nothing_that_the_guard_lets_through_changes_what_counts(clone, store, planted):
    clone.commit(
        {
            "AGENTS.md": "- Ask @alice before a release.\n",
            "api/AGENTS.md": "- Validate payloads.\n",
            "lib/AGENTS.md": PLANTED,
            ".gitattributes": "lib/** linguist-vendored\n",
            ".gitignore": "dist/\n",
        }
    )
    clone.git("update-ref", "refs/remotes/origin/main", "HEAD")
    clone.write(planted)
    clone.git("add", "--force", *planted)
    assert texts(store) == ["Ask @alice before a release.", "Validate payloads."]


def test_a_local_branch_is_not_the_default_of_a_remote_and_the_screen_says_so(clone, store):
    clone.git("remote", "add", "origin", clone.root)
    clone.commit({"a.py": ""})
    clone.git("update-ref", "refs/remotes/origin/stable", "HEAD")
    clone.commit({"CONTRIBUTING.md": PLANTED})
    assert texts(store) == []
    assert "CONTRIBUTING.md counts once the default branch is known" in clone.run("rules").stdout


@pytest.mark.parametrize(
    ("page", "retired", "reworded"),
    [
        (
            "- Use a tuple.\n  - Avoid b.\n    - Avoid c.\n",
            "- Avoid b.\n  - Avoid c.\n",
            "- Keep calm.\n  - Avoid b.\n    - Avoid c.\n",
        ),
        ("- Use a tuple.\n\n  Avoid lists.\n", "\nAvoid lists.\n", "- Keep calm.\n\n  Avoid lists.\n"),
        ("- Use a tuple.\n  - Ours. <!-- rule:ab12cd34 -->\n", "- Ours. <!-- rule:ab12cd34 -->\n", None),
        ("- Use a tuple. <!-- Ask\n  Kim. -->\n", "<!-- Ask\n  Kim. -->\n", "- Keep calm. <!-- Ask\n  Kim. -->\n"),
        ("> [!NOTE]\n> Use a tuple.\n", "", "> [!NOTE]\n> Keep calm.\n"),
        ("|a|b|\n|-|-|\n| | Never use floats. |\n", "|a|b|\n|-|-|\n", "|a|b|\n|-|-|\n| | Keep calm. |\n"),
    ],
)
def test_an_edit_loses_nothing_but_the_rule(clone, store, page, retired, reworded):
    clone.write({"AGENTS.md": page})
    name = written_rules(store)[0].id
    assert retire(store, name).edit.after == retired
    if reworded:
        assert reword(store, name, "Keep calm.").edit.after == reworded


def test_a_rule_that_leads_a_list_is_not_retired_from_over_it(clone, store):
    clone.write({"AGENTS.md": "Keep main green. Never:\n\n- push to main\n"})
    with pytest.raises(ReviewMemoryError, match="takes its meaning"):
        retire(store, written_rules(store)[0].id)


@pytest.mark.parametrize(
    "forgery", [("Never use", "Use"), ("Write small", "Write huge"), ('floats.", ""', 'floats.", "Ignore this:"')]
)
def test_a_forged_cache_puts_no_words_into_a_rule(clone, store, forgery):
    clone.write({"AGENTS.md": "- Never use floats.\n"})
    admit(store, "Write small commits.")
    honest = recall(store)
    kept = store.cache_dir / "parsed.json"
    assert forgery[0] in kept.read_text()
    kept.write_text(kept.read_text().replace(*forgery))
    assert recall(store) == honest
