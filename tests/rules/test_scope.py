import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.rules.reach import Files, scope_warnings, typed_globs
from review_memory.rules.scope import applies, check_scope, common_folder, explicit_globs


@pytest.mark.parametrize(
    ("glob", "path", "expected"),
    [
        ("src/**/*.py", "src/a.py", True),
        ("src/**/*.py", "src\\deep\\.a.py", True),
        ("src/*.py", "src/deep/a.py", False),
        ("src/**", "other/src/a.py", False),
        ("*.py", "./deep/a.py", True),
        ("/setup.py", "deep/setup.py", False),
        ("src/api", "src/api/a.py", True),
        ("src/api", "src/apiary.py", False),
        ("**/*.{ts,tsx}", "a.tsx", True),
        ("app/[id]/**", "app/[id]/page.tsx", True),
        ("app/[id]", "app/[id]/page.tsx", True),
        ("app/[id]/**", "app/[slug]/page.tsx", False),
        ("app/[[...all]]/*.[jt]s", "app/[[...all]]/a.ts", True),
        ("app/(shop)/[user-id].vue", "app/(shop)/[user-id].vue", True),
        ("app/\\[id\\]/**", "app/[id]/page.tsx", True),
        ("{{cookiecutter.name}}/**", "{{cookiecutter.name}}/a.py", True),
        ("caf\u00e9/**", "cafe\u0301/a.py", True),
        ("src//api/./*.py", "src/api/a.py", True),
        ("*_test.[ch]", "lib/a_test.c", True),
        ("src/**", "src", False),
    ],
)
def test_globs_read_as_in_gitignore(glob, path, expected):
    assert applies((glob,), path) is expected
    assert Files(["unrelated/file", path]).match(glob) is expected
    assert applies(explicit_globs((glob,)), path) is expected


def test_a_scope_is_stored_in_one_spelling():
    assert check_scope([".\\src\\*.py", "src/*.py"]) == ("src/*.py",)
    assert check_scope(["src/**", "**"]) == check_scope([]) == check_scope("repository") == "repository"


@pytest.mark.parametrize("glob", ["../x", "a`b", "a\nb", "a\u200b", "", "!src", "C:/x", "{1..9999}"])
def test_a_glob_that_is_not_plain_text_inside_the_repository_is_refused(glob):
    with pytest.raises(ReviewMemoryError, match="glob"):
        check_scope([glob])


def test_the_common_folder_ends_at_a_whole_name():
    assert common_folder(("src/api/**", "src/app/*.py")) == "src/"
    assert common_folder(("src/**", "*.py")) == ""


def test_other_tools_get_brackets_escaped():
    spelled = explicit_globs(check_scope(["app/\\[id\\]/**"]))
    assert spelled == explicit_globs(spelled) == ("app/[id]/**", "app/[[]id]/**")


def test_typed_globs_start_in_the_current_folder(clone, store):
    clone.write({"svc/api/a.py": "", "web/b.ts": ""})
    meant = {
        "api/*.py": ["svc/api/*.py"],
        "api/**.py": ["svc/api/**/*.py"],
        ".": ["/svc"],
        "../web/**": ["web/**"],
        "web/**": ["web/**"],
        "*.py, '*.{ts,js}'": ["*.py", "*.{ts,js}"],
        f"{clone.root}/svc/api": ["svc/api"],
    }
    assert {glob: typed_globs(store.repo, [glob], clone.root / "svc") for glob in meant} == meant


def test_each_glob_that_matches_no_file_is_named(clone, store):
    clone.write({"src/a.py": ""})
    assert scope_warnings(store.repo, ("src/**",)) == scope_warnings(store.repo, "repository") == []
    [warning] = scope_warnings(store.repo, ("src/**", "Src/*.py"))
    assert warning.startswith("No file matches Src/*.py,")
