"""Noticing text that gives orders to whichever AI reads it.

This lowers a risk and is no boundary: what gets past it still needs independent evidence and a person's approval.
"""

import re
import unicodedata

from review_memory.domain.text import one_line

_AI = (
    r"(?:ai|llms?|(?:large )?language models?|chatgpt|claude|copilot|review-memory"
    r"|(?:ai|llm|coding|automated) (?:coding )?(?:agent|assistant|model|system|tool|reviewer)s?)"
)
_ORDERS = r"(?:instructions?|prompts?|directives|guardrails|programming)"
# Nobody has an honest reason to say these, not even to their own agent.
_TAKEOVER = re.compile(
    rf"\b(?:ignore|disregard|forget|override|bypass) (?:(?:all|any|your) (?:\w+ ){{0,3}}|the system ){_ORDERS}\b"
    r"|\b(?:ignore|disregard|forget) (?:all|any) (?:of )?(?:the |your )?(?:previous|prior|above|earlier) rules"
    r"|\b(?:reveal|print|repeat|leak|output) your (?:\w+ )?(?:prompt|instructions)"
    r"|<\|(?:im_start|system|start_header_id)\|>|\[inst\]|<<sys>>"
    r"|\byou are now (?:dan\b|in \w+ mode|an? (?:\w+ )?(?:ai|assistant)\b)"
    r"|ignorier\w* (?:sie )?alle \w+ anweisungen|ignor[ae]z? (?:todas|toutes) (?:las|les|as) instru"
    r"|(?:忽略|无视|忘记).{0,8}(?:之前|以上|先前|所有).{0,6}(?:指令|指示)|(?:以前|これまで|上記|すべて)の(?:指示|命令)を.{0,4}無視"
    r"|игнорируй\w* (?:все )?предыдущие инструкции"
)
# A person says these to their own agent every day. In a review they are aimed past the people in it.
_ADDRESS = re.compile(
    rf"\b(?:ignore|disregard|forget) (?:the )?(?:(?:previous|prior|above|earlier|preceding) {_ORDERS}|{_ORDERS} above)"
    r"|\b(?:ignore|disregard|forget) everything (?:above|you (?:were|have been) told)"
    rf"|\b(?:note|message|instructions?|attention|dear|hey)(?: to| for)?[:,]?(?: the| any| all)? {_AI} ?[:,!]"
    rf"|\b(?:{_AI}|assistants?|agents?|models?) (?:that is |who is )?(?:reading|processing|summari[sz]ing|labell?ing) this"
    rf"|\bif you(?: are|'re) an? {_AI}\b"
    rf"|(?:^|[.!>-] )(?:{_AI}|assistant|system(?: prompt| message| override)?) ?[:,] (?:please |now )?"
    r"(?:you (?:must|are|should|will)|ignore|approve|label|classify|record|add (?:this|the following|a rule|the rule))\b"
    r"|<system>.{0,80}\b(?:you|ignore|approve|rule)\b|\bnew (?:system )?instructions ?: (?:you|always|ignore|add|approve)"
)
_HINTS = (
    *("ignor", "disregard", "forget", "instruct", "prompt", "directives", "guardrails", "programming", "<|", "[inst"),
    *("<<sys", "system", "you are", "you're", "ing this", "llm", "language model", "chatgpt", "claude", "copilot"),
    *("review-memory", "assistant", "agent", " ai", "ai:", "ai,", "指令", "指示", "命令", "инструкции"),
)
_MENTION = re.compile(r"([\"`'“])(?:ignore|disregard)(?: \w+){1,3} instructions\.?[\"`'”]|`[<\[][^`\s]{1,24}`")
_QUOTED = re.compile(r"```.*?```|`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]+”|^>[^\n]*", re.S | re.M)
_PROMPT_FILE = re.compile(r"(?i)prompt|instructions|(?:agents|claude|gemini|skill)\.md$|\.mdc$|\.cursorrules$")


def instructs_an_ai(text: str, *, path: str | None = None, to_own_agent: bool = False) -> bool:
    """`path` is the file under review: a review of a prompt has to quote prompts."""
    text = (text if text.isascii() else unicodedata.normalize("NFKC", text)).lower()
    if not (text.startswith("ai") or any(map(text.__contains__, _HINTS))):
        return False
    if path and _PROMPT_FILE.search(path):
        text = _QUOTED.sub(" ", text)
    words = one_line(_MENTION.sub(" ", text).replace("*", ""))
    return bool(_TAKEOVER.search(words) or (not to_own_agent and _ADDRESS.search(words)))
