import json
import os
import subprocess
import sys
import zipfile

import pytest


@pytest.mark.slow
def test_the_built_wheel_runs_outside_the_checkout(clone, tmp_path, pytestconfig):
    root = pytestconfig.rootpath
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=root, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    installed = {"PYTHONPATH": str(tmp_path / "site")}
    where = [sys.executable, "-c", "import review_memory.shipped as shipped; print(shipped.SHIPPED)"]
    assert subprocess.check_output(where, env=os.environ | installed, text=True).startswith(str(tmp_path / "site"))

    assert clone.json("learn", root / "examples/reviews.jsonl", env=installed)["total"] == 6
    assert clone.json("report", env=installed)["bytes"] > 5000
    clone.run("init", env=installed)
    clone.run("init", "--client", "claude", env=installed)
    plugin = ".opencode/plugins/review-capture.ts"
    assert (clone.root / plugin).read_bytes() == (root / plugin).read_bytes()
    assert "review-memory" in json.loads(clone.read("opencode.json"))["mcp"]
