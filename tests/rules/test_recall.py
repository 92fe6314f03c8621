import subprocess
import sys

import pytest

from review_memory.rules.recall import recall, uses
from tests.support import records
from tests.support.clone import Clone
from tests.support.rules import admit

EVERYWHERE, PYTHON, API, WEB = "Write small commits.", "Annotate functions.", "Validate payloads.", "Name CSS by role."


@pytest.fixture
def rules(clone, store):
    clone.write({"shop/api/cart.py": "", "web/site.css": ""})
    admit(store, EVERYWHERE, labels=("workflow",))
    admit(store, PYTHON, scope=("*.py",))
    admit(store, API, scope=("shop/api/**",), labels=("security",))
    admit(store, WEB, scope=("web/**/*.{css,scss}",))


def texts(store, **filters):
    return [rule.rule_text for rule in recall(store, **filters).rules]


def test_filters_pick_rules_and_the_most_specific_comes_first(store, rules):
    assert texts(store, paths=["shop/api/cart.py"]) == [API, PYTHON, EVERYWHERE]
    assert texts(store, paths=["shop\\api\\cart.py"]) == [API, PYTHON, EVERYWHERE]
    assert texts(store, paths=["shop"]) == [API, PYTHON, EVERYWHERE]
    assert texts(store, paths=["README.md", "../elsewhere/a.py"]) == [EVERYWHERE]
    assert texts(store, language="Python") == [API, PYTHON, EVERYWHERE]
    assert texts(store, language="scss") == [API, WEB, EVERYWHERE]
    assert texts(store, label="security") == [API]
    assert texts(store, words="validating a payload") == [API]
    assert texts(store, words="the") == []


def test_any_word_or_symbol_that_a_rule_holds_finds_it(store):
    asked = {
        "C++ code can't throw.": ["C++", "c++", "can't", "can\u2019t", "throwing"],
        "Lint C# and R scripts.": ["C#", "R"],
        "Never type a value as `any`.": ["any", "never"],
        "Compare with `===`.": ["==="],
        "New modules follow our style guide.": ["style guide", "the new"],
        "Hide internal helpers.": ["internal"],
        "Test internationalization.": ["internationalization"],
        "Mark `parseHttpDate` deprecated.": ["http", "parsehttpdate"],
        "金額は円で持つ。": ["円", "金額"],
        "로그를 남기세요.": ["로그"],
        "हमेशा जाँच करें।": ["जाँच", "करें"],
    }
    for text in asked:
        admit(store, text)
    for text, queries in asked.items():
        assert {query: texts(store, words=query) for query in queries} == {query: [text] for query in queries}


def test_the_budget_holds_and_what_it_left_out_is_counted(store, rules):
    found = recall(store, paths=["shop/api/cart.py"], budget=16)
    assert ([rule.rule_text for rule in found.rules], found.omitted) == ([API], 2)
    assert found.tokens <= 16


def test_only_a_line_with_its_record_is_recalled(clone, store):
    store.proposals.put_many([records.proposal("Pending."), records.decided(records.proposal("Rejected."), "reject")])
    admit(store, "Deleted by hand.")
    clone.write({"AGENTS.md": "- Forged. <!-- rule:abcd1234 -->\n"})
    assert texts(store) == []


def test_a_fresh_clone_recalls_from_a_subfolder_and_stays_clean(clone, rules, tmp_path):
    clone.commit({})
    clone.git("clone", "-q", clone.root, tmp_path / "fresh")
    fresh = Clone(tmp_path / "fresh")
    assert [rule["rule_text"] for rule in fresh.json("recall", "site.css", cwd="web")["rules"]] == [WEB, EVERYWHERE]
    assert fresh.git("status", "--porcelain", "--ignored") == ""


def test_each_recall_counts_as_a_use(clone, store):
    name = admit(store, EVERYWHERE)
    clone.run("recall")
    assert uses(store) == {name: 1}
    assert clone.json("show", name)["rule"]["uses"] == 1


def test_a_folder_does_not_bring_its_neighbours_rules(clone, store):
    clone.write({"shop/api/cart.py": "", "shop/web/site.css": ""})
    admit(store, API, scope=("shop/api",))
    assert [texts(store, paths=[folder]) for folder in ("shop/web", "shop/api", "shop", ".")] == [[], *[[API]] * 3]


def test_recall_loads_nothing_slow_for_a_file_with_html_and_fences(clone, store):
    clone.write({"AGENTS.md": "<p>Logo</p>\n\n<!--\n    old -->\n1. Build:\n   ```sh\n   make\n   ```\n"})
    name = admit(store, "**Never** push to main.")
    admit(store, PYTHON, scope=("**/*_test.py",))
    clone.write({"CLAUDE.md": "Never:\n\n1. [ ] use\n   floats\n\n|a|b|\n|-|-|\n|Avoid ids.|`x`|\n"})
    recall(store)  # Only the first one after an edit parses.
    script = (
        "import sys; from review_memory.cli.recall import command; "
        "command(['a.py'], 'recall', standalone_mode=False);"
        "print({'git', 'yaml', 'wcmatch', 'rich', 'markdown_it'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=clone.root, text=True)
    assert printed.startswith(f"- **Never** push to main. <!-- rule:{name} -->\n")
    assert printed.endswith("\nset()\n")
