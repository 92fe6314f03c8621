"""Finding an installed program, and never one that a repository brought along."""

import os
import sys
from pathlib import Path


def find_program(name: str) -> str | None:
    """Unlike `shutil.which`, this passes over the working folder, which Windows searches first."""
    endings = [""]
    if sys.platform == "win32":
        endings = [ending for ending in os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().split(";") if ending]
    for folder in filter(Path.is_absolute, map(Path, os.get_exec_path())):
        for ending in endings:
            program = folder / f"{name}{ending}"
            if os.access(program, os.X_OK) and program.is_file():
                return str(program)
    return None
