#!/bin/sh
# review-memory's hook for Claude Code. `review-memory init --client claude` installs it.
payload=$(cat)
field() {
  printf '%s' "$payload" | grep -Eo "\"$1\" *: *\"[^\"]*\""
}

# Whether this is an edit that review-memory need not be started for. Any doubt means no.
is_ordinary_edit() {
  cd "${CLAUDE_PROJECT_DIR:-/nowhere}" 2>/dev/null || return
  git_dir=.git
  [ -f .git ] && read -r _ git_dir <.git
  suspects=$git_dir/review-memory/guard/suspects
  [ -f "$suspects" ] || return
  for settings in @SETTINGS@; do
    [ ! -e "$settings" ] || [ "$suspects" -nt "$settings" ] || return
  done
  file=$(field file_path) || return
  file=${file#*:*\""$CLAUDE_PROJECT_DIR"/}
  file=${file%\"}
  case /$file/ in *[\"\\]* | *[!\ -~]* | */./* | */../* | *//*) return 1 ;; esac
  part=./$file
  while [ "$part" != . ]; do
    [ ! -L "$part" ] && [ ! -e "$part/.git" ] || return
    part=${part%/*}
  done
  printf '%s\n' "$file" | grep -Eiqf "$suspects" 2>/dev/null
  [ $? = 1 ]
}

(LC_ALL=C && is_ordinary_edit) && exit 0
printf '%s' "$payload" | review-memory bridge --claude-hook 2>/dev/null && exit 0

# review-memory is missing or failed. Edits to harness files stay blocked, and all else runs.
fix='review-memory is not installed or not working. Install it with `uv tool install .` (or `pipx install .`) in a clone of review-memory, then run `review-memory doctor`.'
case $(field hook_event_name) in
  *SessionStart*)
    printf '{"systemMessage": "%s"}\n' "$fix"
    ;;
  *PostToolUse*)
    command -v review-memory >/dev/null &&
      printf '{"systemMessage": "Harness files were not compared after this command. %s"}\n' "$fix"
    ;;
  *PreToolUse*)
    file=$(field '(file|notebook)_path' | cut -d '"' -f 4 | sed 's|\\\\|/|g')
    project=$(printf '%s' "$CLAUDE_PROJECT_DIR" | sed 's|\\|/|g')
    if printf '%s\n' "${file#"$project"/}" | grep -Eiv '^(@EXEMPT@)(/|$)' | grep -Eiq '^(@GUARDED@)(/|$)'; then
      echo "[review-memory] This file steers agents, so a change needs a person's yes. $fix Editing the file by hand works." >&2
      exit 2
    fi
    ;;
esac
exit 0
