"""Run `learn` on the made-up reviews beside this file, in a scratch repository, with no key or network."""

import subprocess
import sys
import tempfile
from pathlib import Path

AGENTS = "# Shop\n\n## Conventions\n\n- Keep modules small.\n\n## Testing\n\n- Run `pytest` before you push.\n"


def main() -> int:
    shop = Path(tempfile.mkdtemp(prefix="review-memory-demo-"))
    (shop / "AGENTS.md").write_text(AGENTS, encoding="utf-8")
    for command in (
        "init -q -b main",
        "config user.name Demo",
        "config user.email demo@example.com",
        "config commit.gpgsign false",
        "add AGENTS.md",
        "commit -q -m Start",
    ):
        subprocess.run(["git", *command.split()], cwd=shop, check=True)
    reviews = Path(__file__).resolve().with_name("reviews.jsonl")
    done = subprocess.run([sys.executable, "-m", "review_memory", "learn", reviews, "--engine", "offline"], cwd=shop)
    program = Path(sys.executable).with_name("review-memory")
    print(f"\nThat ran in a scratch repository. To decide on its proposals:\n  cd {shop}\n  {program} review")
    return done.returncode


if __name__ == "__main__":
    sys.exit(main())
