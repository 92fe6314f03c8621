#!/bin/sh
# review-memory's hook for Claude Code. `review-memory init --client claude` installs it.
payload=$(cat)
printf '%s' "$payload" | review-memory bridge --claude-hook 2>/dev/null && exit 0

# review-memory is missing or failed. Edits to harness files stay blocked, and all else runs.
fix='review-memory is not installed or not working. Install it with `pip install .` in a clone of review-memory, then run `review-memory doctor`.'
field() {
  printf '%s' "$payload" | grep -Eo "\"$1\" *: *\"[^\"]*\"" | head -n 1 | cut -d '"' -f 4 | sed 's|\\\\|/|g'
}
case $(field hook_event_name) in
  SessionStart)
    printf '{"systemMessage": "%s"}\n' "$fix"
    ;;
  PreToolUse)
    file=$(field '(file|notebook)_path')
    project=$(printf '%s' "$CLAUDE_PROJECT_DIR" | sed 's|\\|/|g')
    if printf '%s\n' "${file#"$project"/}" | grep -Eiv '^(@EXEMPT@)(/|$)' | grep -Eiq '^(@GUARDED@)(/|$)'; then
      echo "[review-memory] This file steers agents, so a change needs a person's yes. $fix Editing the file by hand works." >&2
      exit 2
    fi
    ;;
esac
exit 0
