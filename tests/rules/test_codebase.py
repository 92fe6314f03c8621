import pytest

from review_memory.core.git import Repository
from review_memory.rules import codebase, name_search
from review_memory.rules.codebase import Codebase, Fact
from review_memory.rules.mentions import mentions


def facts(repo, *names, commit="HEAD"):
    return Codebase(repo, commit and repo.commit(commit), 60).facts(set(names))


@pytest.mark.parametrize(
    ("text", "stances"),
    [
        ("Use `new_api()` instead of `old_api` or `older_api`.", ["needed", "forbidden", "forbidden"]),
        ("Never use `SIZE_MAX` in library code; write `max_len`.", ["forbidden", "needed"]),
        ("Use `one` instead of `uno`, and `two` instead of `dos`.", ["needed", "forbidden", "needed", "forbidden"]),
        ("Replace `old_api` with `new_api`.", ["forbidden", "needed"]),
        ("Prefer `new_api` over `old_api`.", ["needed", "forbidden"]),
        ("Use `ARG_CHECK`, not `VERIFY_CHECK`, for a caller's arguments.", ["needed", "limited"]),
        ("Do not call `malloc()` inside `src/core/`.", ["limited", "mentioned"]),
        ("Do not call `load(validate=False)` or `eval(text)`.", ["limited", "forbidden"]),
        ("Rows appear late, so query them with `findRow`, not `getRow`.", ["needed", "limited"]),
        ("This event carries no `event.pull_request`.", ["mentioned"]),
        ("No `console.log`.", ["forbidden"]),
        ("`old_api` was removed.", ["mentioned"]),
        ("Call wait_until from tests/helpers.py, and/or ask.", ["needed", "needed"]),
        ("Run `uv run scripts/gen.py --all`, as [the guide](docs/gen.md#top) says.", ["needed", "needed"]),
        ("Name `max_len` in `snake_case`, not camelCase or `SCREAMING_SNAKE_CASE`.", ["needed"]),
        ("See https://example.com/a_b/c.md and `<name>/x y`.", []),
    ],
)
def test_what_a_sentence_says_of_each_name(text, stances):
    assert [mention.stance for mention in mentions(text)] == stances


@pytest.mark.parametrize("others", [0, 700])
def test_names_are_whole_words_however_many_there_are(clone, store, others):
    clone.commit({"a.py": "db.pool.open(load)\nshut_down()\n"})
    clone.write({"a.py": "db.pool.open(reload)\n"})
    names = ["pool.open", "db.pool", "pool", "load", "shut", "shut_down", *(f"name{n}" for n in range(others))]
    found = facts(store.repo, *names, commit=None)
    assert sorted(name for name, fact in found.items() if fact.is_gone) == ["load", "shut_down"]
    assert sorted(name for name, fact in found.items() if fact.files) == ["db.pool", "pool", "pool.open"]


def test_a_renamed_name_or_moved_file_is_gone_whatever_changelogs_and_vendored_code_say(clone, store):
    clone.commit({"a.c": "lib_fe_verify(x);\n", "b.c": "", "old/util.h": ""})
    clone.git("mv", "old", "new")
    dead = dict.fromkeys(["CHANGELOG.md", "vendor/x.c", "AGENTS.md", ".agent-memory/x.txt"], "lib_fe_verify\n")
    clone.commit({"a.c": "LIB_FE_VERIFY(x);\n", "b.c": "LIB_FE_VERIFY(y);\n", **dead})
    assert facts(store.repo, "lib_fe_verify", "LIB_FE_VERIFY", "old/util.h", "new/", "path/to/file.c") == {
        "lib_fe_verify": Fact(files=0, similar="LIB_FE_VERIFY", existed=True),
        "LIB_FE_VERIFY": Fact(files=2),
        "old/util.h": Fact(files=0, similar="new/util.h", existed=True),
        "new/": Fact(files=1),
        "path/to/file.c": Fact(files=0),
    }


def test_build_output_that_was_once_committed_is_not_gone(clone, store):
    clone.commit({"dist/a.js": ""})
    clone.git("rm", "-rq", "dist")
    clone.commit({".gitignore": "dist/\n"})
    assert not any(fact.is_gone for fact in facts(store.repo, "dist/", "dist/a.js").values())


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_clone_without_old_files_calls_no_name_gone_and_fetches_nothing(clone, tmp_path, option):
    clone.commit({"a.c": "old_name();\n"})
    clone.commit({"a.c": "new_name();\n"})
    clone.git("config", "uploadpack.allowFilter", "true")
    clone.git("clone", "-q", option, clone.root.as_uri(), str(tmp_path / "thin"))
    found = facts(Repository.discover(tmp_path / "thin"), "old_name", "new_name")
    assert found == {"old_name": Fact(files=0), "new_name": Fact(files=1)}
    code, found = gone(Repository.discover(tmp_path / "thin"), "old_name", written_at=["HEAD", "HEAD~"])
    assert (found, code.lacked_history) == ({}, True)


@pytest.mark.parametrize(
    ("old", "similar"),
    [
        ("lib_memclear", "lib_memclear_explicit"),
        ("lib_testrand256", "testrand256"),
        ("lib_num", None),
        ("calling_mode", None),
        ("lib_overrides", None),
        ("VG_CHECK", None),
    ],
)
def test_a_shared_prefix_or_a_common_word_is_no_new_name(clone, store, old, similar):
    clone.commit({"a.c": "lib_memclear_explicit lib_ge_clear testrand256 LIB_N_C check overrides CallingConfigMode\n"})
    assert facts(store.repo, old)[old].similar == similar


def test_a_suffix_stands_for_the_files_that_end_in_it(clone, store):
    clone.commit({"a.test-d.tsx": "", "b/c.test-d.tsx": "", "d.tsx": "", ".env": "", "b/prod.env": ""})
    names = [mention.name for mention in mentions("Put type tests in `.test-d.tsx` files, and keys in `.env`.")]
    assert facts(store.repo, *names) == {".test-d.tsx": Fact(files=2), ".env": Fact(files=2)}


def test_thousands_of_names_are_each_found_on_their_own_lines(clone, store):
    names = [f"{start}_{number}" for start in ("load", "save") for number in range(700)]
    clone.commit({"cart.py": "save_699(load_0, load_699.save_0)\nload_0()\nunload_1()\n"})
    lines = Codebase(store.repo, None, 30).lines(names)
    found = {name: files["cart.py"] for name, files in lines.items()}
    assert found == {"load_0": 2, "load_699": 1, "save_0": 1, "save_699": 1}


def gone(repo, *names, written_at=("HEAD",), seconds=60):
    code = Codebase(repo, None, seconds)
    return code, {name: fact.similar for name, fact in code.gone(names, written_at).items()}


@pytest.mark.parametrize(
    "limits",
    [
        {},
        {"_TOO_MANY_TO_OPEN": 0},
        {"_PATHSPEC_CHARACTERS": 1},
        {"_MOST_COMMANDS": 0},
        {"_SAMPLE": 2, "_SAMPLED_FROM": 2, "_MANY_NAMES": 0},
    ],
    ids=str,
)
def test_each_way_of_searching_sees_commits_edits_and_new_files(clone, store, monkeypatch, limits):
    for name, value in limits.items():
        monkeypatch.setattr(name_search, name, value)
    clone.commit({"[a] é.c": "lib_first();\n", "b.c": "lib_second();\n", "c.c": "lib_third();\n", "d.c": "lib_kept\n"})
    clone.commit({"Cart.c": "", **{f"{number}.h": "char c;\n" for number in range(9)}})
    written = store.repo.commit("HEAD")
    clone.commit({"[a] é.c": "LIB_FIRST();\n"})
    clone.git("rm", "-q", "Cart.c")
    (clone.root / "c.c").unlink()
    clone.write({"b.c": "\n", "new.c": "lib_second_try(); lib_third();\n"})
    names = ["lib_first", "lib_second", "lib_third", "lib_kept", "lib_never", "c.c", "Cart.c"]
    code, found = gone(store.repo, *names, written_at=[written])
    assert found == {"lib_first": "LIB_FIRST", "lib_second": "lib_second_try", "c.c": None, "Cart.c": None}
    assert not code.ran_out_of_time
    assert not code.lacked_history


def test_striding_through_history_stops_where_a_rule_was_written(clone, store, monkeypatch):
    monkeypatch.setattr(codebase, "_MOST_STRIDES", 1)
    clone.commit({"brief/a.c": ""})
    written = store.repo.commit("HEAD")
    clone.git("rm", "-rq", "brief")
    clone.commit({"b.c": ""})
    assert gone(store.repo, "brief/a.c", written_at=[written])[1] == {"brief/a.c": None}


def test_a_search_that_is_cut_short_calls_nothing_gone_and_says_so(clone, store):
    clone.commit({"a.c": "old_name();\n"})
    clone.write({"a.c": "\n"})
    code, found = gone(store.repo, "old_name", seconds=0)
    assert (found, code.ran_out_of_time) == ({}, True)


def test_the_start_or_end_of_living_names_is_not_missing(clone, store):
    clone.commit({"a.c": "LIB_ _load _dropped\n"})
    clone.commit({"a.c": "LIB_API key_load(); // a _load helper\n", "key_impl.h": "sig_load();\n"})
    names = ("_load", "LIB_", "_impl.h", "_dropped")
    found = facts(store.repo, *names)
    assert [found[name].files for name in names] == [2, 1, 1, 0]
    assert list(Codebase(store.repo, None, 60).gone(names, ["HEAD~"])) == ["_dropped"]


def test_a_search_that_fails_is_never_a_clean_screen(clone):
    clone.commit({"AGENTS.md": "- Always call `open_cart()` first.\n"})
    clone.git("config", "grep.threads", "-1")
    assert clone.json("rules")["cut_short"]
    assert "could not search the code" in clone.run("rules").stderr
