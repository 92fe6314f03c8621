import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.rules.code_search import CodeSearch, Search
from review_memory.rules.codebase import Codebase


def searcher(store, redact=()):
    commit = store.repo.commit("HEAD")
    return CodeSearch(Codebase(store.repo, commit, 30), commit, redact)


def find(store, pattern, room=2000, **fields):
    return searcher(store).run(Search(pattern=pattern, **fields), room)


def test_it_counts_lines_and_shows_their_surroundings(clone, store):
    clone.commit({"src/a b.c": "one\r\nload(x);\r\ncheck();\r\n", "src/é.c": "none\n", "docs/a.md": "load(x)\n"})
    assert find(store, r"load\(", files="src/**", before=1, after=1) == {
        "pattern": r"load\(",
        "files": "src/**",
        "before": 1,
        "after": 1,
        "files_searched": 2,
        "lines": 1,
        "in_files": 1,
        "by_file": {"src/a b.c": 1},
        "samples": ["src/a b.c:1\none\nload(x);\ncheck();"],
        "pattern_is_nowhere_in": ["src/é.c"],
    }


def test_unless_leaves_exactly_the_matches_that_lack_it_nearby(clone, store):
    rows = ["load" if number % 5 == 0 else "check" if number % 7 == 0 else "" for number in range(60)]
    clone.commit({"a.c": "\n".join(rows)})
    search = searcher(store)

    @given(st.integers(0, 6), st.integers(0, 6))
    def holds(before, after):
        loads = [place for place, row in enumerate(rows) if row == "load"]
        lacking = [place for place in loads if "check" not in rows[max(place - before, 0) : place + after + 1]]
        found = search.run(Search(pattern="load", unless="check", before=before, after=after), 0)
        assert (found["lines_before_unless"], found["lines"]) == (len(loads), len(lacking))

    holds()


def test_samples_come_from_all_over_and_keep_to_their_room(clone, store):
    clone.commit({"a/busy.c": "use();\n" * 500} | {f"{folder}/one.c": "use();" + "x" * 9000 for folder in "bcd"})
    found = find(store, "use", room=700)
    assert {sample[0] for sample in found["samples"]} == set("abcd")
    assert sum(map(len, found["samples"])) <= 700
    assert found["lines"] == 503


def test_matches_whose_surroundings_do_not_fit_are_shown_bare(clone, store):
    clone.commit({f"{name}.c": f"use({name});\n" + "a long line of filler, as code has\n" * 20 for name in "abcd"})
    samples = find(store, "use", after=20, room=1200)["samples"]
    assert [sample.count("\n") for sample in samples] == [21, 1, 1, 1]
    assert {sample[0] for sample in samples} == set("abcd")


def test_it_names_the_parts_that_never_use_a_name(clone, store):
    files = {f"packages/{part}/src/{number}.ts": "" for part in ("core", "vue", "lit") for number in range(6)}
    clone.commit(files | {"packages/core/src/0.ts": "isServer()\n"})
    assert find(store, "isServer", files="packages/**")["pattern_is_nowhere_in"] == ["packages/lit/", "packages/vue/"]


def test_it_counts_each_spelling_outside_the_skipped_files(clone, store):
    clone.commit({"a.c": "add_var(); add_var();\nbits_var();\nold_var(); // legacy\n", "tests/b.c": "fake_var();\n"})
    found = find(store, r"\w+_var", skip="tests", unless="legacy")
    assert (found["matched"], found["files_searched"]) == ({"add_var": 2, "bits_var": 1}, 2)


def test_a_spelling_that_is_part_of_a_secret_is_left_out(clone, store):
    clone.commit({"a.py": "one = 'ACME-4217'\ntwo = 1001\nthree = 1002\n"})
    found = searcher(store, [re.compile(r"ACME-\d+")]).run(Search(pattern=r"\d+"), 2000)
    assert found["matched"] == {"1001": 1, "1002": 1}


def test_only_the_committed_project_is_searched(clone, store):
    clone.commit({"a.c": "word\n", "vendor/b.c": "word\n", ".env": "word\n", "c.bin": "word\0\n"})
    clone.commit({".gitignore": ".env\n"})
    clone.write({"untracked.c": "word\n", "a.c": "word word\n"})
    assert find(store, "word")["samples"] == ["a.c:1\nword"]


def test_a_secret_is_redacted_even_where_only_its_middle_is_shown(clone, store):
    body = "\n".join(["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"] * 3)
    fence = "-----{} PRIVATE KEY-----"
    clone.commit({"key.py": f"{fence.format('BEGIN')}\n{body}\n{fence.format('END')}\nowner = 'ACME-42'\n"})
    found = searcher(store, [re.compile(r"ACME-\d+")]).run(Search(pattern="MIIE|owner"), 2000)
    assert "key.py:6\nowner = '[redacted:custom]'" in found["samples"]
    assert "MIIE" not in "".join(found["samples"])


@pytest.mark.parametrize("fields", [{"pattern": "(unclosed"}, {"pattern": "word", "unless": "[z-a]"}])
def test_a_failed_search_is_not_taken_for_no_match(clone, store, fields):
    clone.commit({"a.c": "word\n"})
    found = find(store, **fields)
    assert "proves nothing" in found["problem"]
    assert "lines" not in found


@pytest.mark.parametrize("text", ["--open-files-in-pager=false", "../*", ":(top)a.c", "$(false)"])
def test_a_pattern_or_a_glob_is_only_text(clone, store, text):
    clone.commit({"a.c": f"{text}\n"})
    assert find(store, re.escape(text).replace("\\-", "-"))["lines"] == 1
    assert find(store, ".", files=text)["files_searched"] == 0


def test_it_says_when_not_every_file_was_counted(clone, store):
    clone.commit({f"f{number}.c": "word\n" for number in range(210)})
    found = find(store, "word")
    assert (found["lines"], found["problem"]) == (200, "210 files match. Only 200 of them were counted.")


def test_a_path_is_redacted_like_the_code(clone, store):
    clone.commit({"ACME-42/a.c": "word\n", "ACME-43/b.c": "other\n"})
    found = searcher(store, [re.compile(r"ACME-\d+")]).run(Search(pattern="word"), 2000)
    assert found["by_file"] == {"[redacted:custom]/a.c": 1}
    assert "ACME" not in str(found)


def test_many_files_of_one_folder_are_all_searched(clone, store):
    clone.commit({f"lib/f{number}.c": "" for number in range(210)} | {"lib/in/a.c": "word\n", "b.c": "word\n"})
    assert find(store, "word", files="lib/**")["by_file"] == {"lib/in/a.c": 1}
