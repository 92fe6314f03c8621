import pytest

from review_memory.core.tree import WorkingTree
from review_memory.rules.files.loading import tools_missing

GEMINI = ".gemini/settings.json"


@pytest.mark.parametrize(
    ("files", "path", "missing"),
    [
        ({"AGENTS.override.md": "x"}, "AGENTS.md", ["Codex"]),
        ({".codex/config.toml": "broken ["}, ".codex/skills/a/SKILL.md", []),
        ({".codex/config.toml": 'project_doc_fallback_filenames = ["GEMINI.md"]'}, "GEMINI.md", []),
        ({GEMINI: "{"}, ".gemini/skills/a/SKILL.md", []),
        ({GEMINI: "[]"}, ".agents/skills/a/SKILL.md", []),
        ({GEMINI: '{"context": {"fileName": ["AGENTS.md"]}}'}, "src/AGENTS.md", []),
        ({GEMINI: '{"context": {"fileName": "CLAUDE.md"}}'}, "GEMINI.md", ["Gemini CLI"]),
        ({GEMINI: '{} // "AGENTS.md"'}, "AGENTS.md", ["Gemini CLI"]),
        ({".cursorrules": ""}, ".claude/skills/a/SKILL.md", []),
        ({"CLAUDE.md": ""}, ".claude/skills-old/a/SKILL.md", ["Claude Code"]),
        ({"opencode.json": "{}"}, "CLAUDE.md", ["OpenCode 2"]),
        ({"opencode.json": "{}"}, ".claude/rules/a.md", ["OpenCode"]),
        ({"opencode.json": "{}"}, ".opencode/skill/a/SKILL.md", []),
        ({"opencode.jsonc": '{"instructions": ["./.claude/rules/*.md",]}'}, ".claude/rules/a.md", []),
        ({"opencode.json": '{"skills": {"paths": ["extra"]}}'}, "extra/a/SKILL.md", []),
    ],
)
def test_each_tool_loads_what_its_documents_and_settings_say(store, clone, files, path, missing):
    (clone.root / "AGENTS.md").unlink()
    clone.write(files | {path: "x"})
    assert tools_missing(WorkingTree(store.repo), path) == missing
