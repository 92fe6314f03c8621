#!/bin/sh
# review-memory's hook, run in the repository's root. `review-memory init --client @CLIENT@` installs it.
payload=$(cat)
field() {
  printf '%s' "$payload" | grep -Eo "\"$1\" *: *\"[^\"]*\""
}

# Whether this is an edit that review-memory need not be started for. Any doubt means no.
is_ordinary_edit() {
  git_dir=.git
  [ -f .git ] && read -r _ git_dir <.git
  suspects=$git_dir/review-memory/guard/suspects
  [ -f "$suspects" ] || return
  for settings in @SETTINGS@; do
    [ ! -e "$settings" ] || [ "$suspects" -nt "$settings" ] || return
  done
  case $(field tool_name) in *\"mcp_* | *\"apply_patch*) return 1 ;; esac
  file=$(field file_path) || return
  file=${file#*:*\""$PWD"/}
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

edited_files() {
  root=$(pwd -W 2>/dev/null || pwd) # Git Bash spells it as Windows does.
  case $(field tool_name) in
    *apply_patch*) printf '%s' "$payload" | grep -Eo '\*\*\* ((Add|Update|Delete) File|Move to): [^\\"]*' | sed 's/[^:]*: //' ;;
    *) field '(file|notebook)_path' | cut -d '"' -f 4 | sed 's|\\\\|/|g' ;;
  esac | while IFS= read -r file; do printf '%s\n' "${file#"$root"/}"; done
}

(LC_ALL=C && is_ordinary_edit) && exit 0
printf '%s' "$payload" | review-memory bridge @FLAGS@ 2>/dev/null && exit 0

# review-memory is missing or failed. Edits to harness files stay blocked, and all else runs.
fix='review-memory is not installed or not working. Install it with `uv tool install .` (or `pipx install .`) in a clone of review-memory, then run `review-memory doctor`.'
case $(field hook_event_name) in
  *SessionStart*)
    printf '{"systemMessage": "%s"}\n' "$fix"
    ;;
  *PostToolUse* | *AfterTool*)
    command -v review-memory >/dev/null &&
      printf '{"systemMessage": "Harness files were not compared after this command. %s"}\n' "$fix"
    ;;
  *PreToolUse* | *BeforeTool*)
    if edited_files | grep -Eiv '^(@EXEMPT@)(/|$)' | grep -Eiq '^(@GUARDED@)(/|$)'; then
      echo "[review-memory] This file steers agents, so a change needs a person's yes. $fix Editing the file by hand works." >&2
      exit 2
    fi
    ;;
esac
exit 0
