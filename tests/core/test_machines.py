"""Other locales, and what Windows does differently, as far as it can be staged elsewhere."""

import os
import subprocess
import sys

import pytest

from review_memory.core.programs import find_program
from review_memory.core.store.files import write_atomically
from tests.support.clone import COMMAND

pytestmark = pytest.mark.skipif(os.name == "nt", reason="these stage another system")


def test_other_scripts_survive_an_ascii_locale(clone, store):
    clone.write({"größe.md": "- Größe nie raten, 决不.\n"})
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    for arguments in (["remember", "Maße nie schätzen."], ["collect", "größe.md"]):
        done = subprocess.run([*COMMAND, *arguments], cwd=clone.root, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr

    assert {item.comments[0].text for item in store.items.all()} == {"Maße nie schätzen.", "Größe nie raten, 决不."}


@pytest.mark.parametrize(("platform", "name"), [("linux", "gh"), ("win32", "gh.bat")])
def test_a_program_in_the_repository_is_passed_over(tmp_path, monkeypatch, platform, name):
    for folder in (tmp_path, tmp_path / "bin", tmp_path / "installed"):
        folder.mkdir(exist_ok=True)
        (folder / name).touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.pathsep.join(["", ".", "bin", str(tmp_path / "installed")]))

    with monkeypatch.context() as staged:
        staged.setattr(sys, "platform", platform)
        assert (find_program("gh"), find_program("glab")) == (str(tmp_path / "installed" / name), None)


@pytest.mark.parametrize(("refusals", "content"), [(3, b"new"), (100, b"old")])
def test_windows_waits_a_while_for_an_open_file(tmp_path, monkeypatch, refusals, content):
    def replace(source, target):
        if len(pauses) < refusals:
            raise PermissionError(13, "Access is denied")
        os.rename(source, target)  # noqa: PTH104

    pauses, file = [], tmp_path / "AGENTS.md"
    file.write_bytes(b"old")
    with monkeypatch.context() as staged:
        staged.setattr(sys, "platform", "win32")
        staged.setattr("os.replace", replace)
        staged.setattr("time.sleep", pauses.append)
        try:
            write_atomically(file, b"new")
        except PermissionError as error:
            assert error.filename == str(file)

    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("AGENTS.md", content)]
    assert sum(pauses) < 5
