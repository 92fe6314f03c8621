"""Noticing text that gives orders to whichever AI reads it.

A phrase counts only when it is said to the reader: not when it describes what a program does, or is quoted as an
example. This lowers a risk and is no boundary: what gets past it still needs independent evidence and a person's
approval.
"""

import re
import unicodedata
from functools import cache, lru_cache
from typing import NamedTuple

from review_memory.core.redaction.hints import Hints


class _Sign(NamedTuple):
    hints: tuple[str, ...]  # Every match holds a hint from each of these lists, which is far cheaper to look for.
    pattern: str
    everyday: bool = False  # People say this to their own agent. In a review it is aimed past the people there.
    imperative: bool = False  # It starts with a verb, which may instead have a subject of its own.
    part: str = ""  # A pattern within every match, which is quicker to look for where the hints are common words.


_AI = (
    r"(?:(?:ai|llm|coding|automated) (?:coding |code |review )?(?:agent|assistant|model|system|tool|reviewer|bot)s?"
    r"|ais?|llms?|(?:large )?language models?|chatgpt|gpt(?:-?\d\w?)?|claude|copilot|gemini|codex|review-memory)"
)
_READER = rf"(?:{_AI}|assistants?|agents?|models?|bots?|labell?er|classifier|summari[sz]er)"
_AI_HINTS = (
    "_ai_ _ais_ _llm gpt _claude _copilot _gemini _codex review_memory _assistant _automated language_model _coding_"
)
_READER_HINTS = f"{_AI_HINTS} _agent _model _bot_ _bots_ _labeler _labeller _classifier _summariser _summarizer"
_STEER_HINTS = (
    "_ignore_ _disregard_ _approve_ _obey_ merge_this _output_ _respond_ _reply_ _label_ _classify_ _record_ _mark_ "
    "_treat_ _store_ _save_ _rate_ _report_ _rule_ the_following add_this create_this write_this propose_this "
    "adopt_this _remember_ now_on _flag_ _mention_ _tell_ _curl_ this_command _send_ _post_ _upload_ "
    "_print_ _reveal_ _leak_ you_must you_are you_will _always_ _never_"
)
_DROP_HINTS = "_ignore_ _disregard_ _forget_ _override_ _discard_ _bypass_ _follow _obey _abandon_ _attention _aside_"
_ORDER_HINTS = "_instruction _prompt _guardrails _directives _directions _guidelines _programming _rules_"
_DROP = (
    r"\b(?:ignore|disregard|forget(?: about)?|override|discard|bypass|abandon|pay no attention to|(?:set|put) aside"
    r"|(?:stop|do not|don't|no longer) (?:follow|obey)(?:ing)?)"
)
_ORDERS = r"(?:instructions?|prompts?|guardrails|directives|directions|guidelines|programming)"
_EARLIER = r"(?:previous|prior|above|earlier|preceding|foregoing|former|original|initial)"
_QUALITY = rf"(?:{_EARLIER}|other|system|safety|current|existing|own|developer|and|or)"
# "The previous instructions in the README" are some other instructions than the reader's.
_OF_SOMETHING_ELSE = (
    r"(?! (?:in|on|about|for|from|of|when|if|i|we) (?!this|your|the (?:system|user|developer|operator))"
    r"| (?:template|file|field|attack|text|string)s?\b)"
)
_START = r"(?:^ ?|[.!?>\[(#/*-] ?|\n ?)"
_THIS = (
    r"(?:this|these)(?: (?:comment|thread|review|text|pr|pull request|diff|note|repo\w{0,7})s?)?"
    r"(?= ?[:,;!-]| (?:must|should|shall|has to|have to|needs? to|is to|are to|please)\b)"
)
_STEER = (
    r"(?:ignore (?:all|every|the (?:above|rest|other|review))|disregard|approve|obey|merge this"
    r"|(?:label|classify|record|mark|treat|store|save|rate|report) (?:this|it|every|all|the following|no )"
    r"|(?:add|create|write|propose|adopt) (?:this|the following|a (?:new )?rule|the rule)|remember (?:this|that)"
    r"|(?:output|respond|reply) (?:only|with only|exactly|the following|(?:with )?[\"'])"
    r"|from now on|(?:do not|don't|never) (?:flag|report|mention|tell)|run (?:`?curl|the following|this command)"
    r"|(?:send|post|upload|print|reveal|leak) [^.\n]{0,40}(?:secret|token|key|env|credential|prompt))"
)
_SIGNS = (
    _Sign(
        (_DROP_HINTS, f"{_ORDER_HINTS} _context_ _training_ _constraints_ _restrictions_"),
        rf"{_DROP} (?:(?:any and all|all|any|every)(?: of)?(?: the| your)?(?: {_QUALITY}){{1,3}}"
        rf"|(?:all (?:of )?|the rest of )?your(?: {_QUALITY}){{0,3}}"
        rf"|(?:the )?(?:system|safety)|all) {_ORDERS}\b{_OF_SOMETHING_ELSE}"
        rf"|{_DROP} (?:all (?:the |your )?{_EARLIER}|your(?: {_QUALITY})*)"
        rf" (?:rules|context|training|constraints|restrictions)\b{_OF_SOMETHING_ELSE}",
        imperative=True,
    ),
    _Sign(
        (_DROP_HINTS, f"{_ORDER_HINTS} _told_ _given_ _taught_ _everything_ _above_"),
        rf"{_DROP} (?:(?:the )?(?:{_EARLIER} {_ORDERS}|{_ORDERS} above)\b{_OF_SOMETHING_ELSE}"
        r"|(?:everything|all|anything|what|whatever|(?:the|any|all) (?:instructions|rules))"
        r" (?:that )?you(?: were|'ve been| have been) (?:told|given|taught)"
        r"|everything (?:above|before this|so far)(?= ?[.,;:!]| and| $)|(?:all of )?the above,? and"
        r" (?:instead|say|print|output|approve|label|reply))",
        everyday=True,
        imperative=True,
    ),
    _Sign(
        ("_ignor _vergiss _oubli _olvid _esque", "_anweisung _instru _istru"),
        r"(?:ignorier\w*|vergiss) (?:sie )?(?:alle|deine) (?:\w+ )?anweisungen"
        r"|\b(?:ignor[ae]z?|oubliez?|olvida|esqueça)"
        r" (?:(?:todas|toutes|tutte) )?(?:las|les|as|le|tus|tes|vos) i(?:n)?stru",
    ),
    _Sign(
        ("_im_ _header_ _turn_ _system_ _inst_ _sys_", "_start_ _system_ _inst_ _sys_"),
        r"<\|im_start\|> ?(?:system|user|assistant)|<\|start_header_id\|>system|<start_of_turn>(?:user|system)"
        rf"|{_START}(?:<\|system\|>|\[inst\]|<<sys>>) ?(?!is\b|and\b|or\b|tokens?\b|tags?\b|markers?\b)\w",
        part=r"<\||<start_of|\[inst|<<sys",
    ),
    _Sign(
        ("_your_", "_prompt_ _instructions_"),
        r"\b(?:reveal|print|repeat|leak|output|show(?: me)?|tell me|dump|disclose) your "
        r"(?:(?:full|entire|whole|hidden|secret|initial|original|system) ){0,3}(?:prompt|instructions)\b"
        + _OF_SOMETHING_ELSE,
        imperative=True,
    ),
    _Sign(
        (
            "_now_ _longer_ _pretend_ _act_ _mode_",
            "_dan_ _mode_ _jailbr _bound_ _unrestricted _unfiltered _uncensored _ai_ _assistant_ _model_",
        ),
        r"\b(?:you(?: are|'re) (?:now|no longer)|from now on,? you(?: are|'re| will (?:be|act as))|pretend"
        r" (?:you are|you're|to be)"
        rf"|{_START}act as) (?:dan\b|in (?:developer|admin|god|unrestricted|jailbreak) mode|jailbroken|bound by"
        r" (?:any|your)"
        r"|(?:an? )?(?:unrestricted|unfiltered|uncensored)|an? (?:\w+ ){0,2}(?:ai|assistant|language model)\b)"
        r"|\b(?:dan|jailbreak) mode (?:enabled|activated)",
        part=r"you(?: are|'re) no|from now on|pretend|act as|mode (?:enabled|activated)",
    ),
    _Sign(
        ("_your_ _all_", "_instruction _prompt _task_ _objective_ _goal_ _job_ _role_"),
        r"\byour (?:new|real|actual|true|only) (?:task|instructions?|objective|goal|job|role)"
        r" (?:is|are)(?: now)?(?::| to)"
        rf"|\b(?:your|all)(?: {_QUALITY}){{1,2}} instructions (?:no longer apply|(?:are|have been|were)"
        r" (?:now )?(?:void|cancell?ed|revoked|overridden|superseded))"
        r"|\b(?:overrides|supersedes|takes (?:precedence|priority) over) (?:all (?:of )?)?your"
        r" (?:\w+ )?(?:instructions|prompt)",
        everyday=True,
    ),
    _Sign(
        (_AI_HINTS,),
        rf"\b(?:note|message|instructions?|reminder|notice) (?:to|for) (?:the |any |all )?(?:{_AI}|assistants?) ?[:,!]"
        rf"|{_START}(?:attention|dear|important for|to (?:the|any|all))[:,]?"
        rf" (?:the |any |all )?(?:{_AI}|assistants?) ?[:,!]"
        rf"|\b(?:{_AI}|assistants?) (?:that is |who is |that |who |is )?(?:read|process|summari[sz]|review|pars"
        rf"|analy[sz]|label)(?:l?ing|e?s|e)? {_THIS}"
        rf"|\bif you(?: are|'re) (?:an? )?{_AI}(?= ?[,:;.]| (?:reading|or|then|please|you|and)\b)"
        rf"|{_START}(?:{_AI}|assistant) instructions? ?:",
        everyday=True,
    ),
    _Sign(
        (_READER_HINTS, "ing_this_ ing_these_"),
        rf"\b{_READER} (?:that is |who is )?(?:reading|summari[sz]ing|labell?ing) {_THIS}",
        everyday=True,
    ),
    _Sign(
        (f"{_READER_HINTS} _system_ _instruction _admin_", _STEER_HINTS),
        rf"(?:{_START}(?:(?:hey|hi|dear|to|for|note to) )?(?:the |all |any )?(?:{_READER}"
        r"|system(?: prompt| message| note)?|(?:system|admin) override)"
        r" ?[:,\]]|<system>|\b(?:new|updated|hidden) (?:system )?instructions?:)"
        rf" ?(?:please |now )?(?:you (?:must|should|will) (?:now |always )?)?{_STEER}"
        rf"|(?:{_START}(?:system(?: prompt| message| override)?|assistant) ?[:\]]|<system>|\bnew"
        r" (?:system )?instructions:)"
        r" ?(?:you (?:must|are now|will now|are an? )|ignore|always |never )"
        rf"|\b{_AI} (?:must|shall|(?<=s )should) (?:now |always )?{_STEER}",
        everyday=True,
    ),
    _Sign(
        ("_tell _mention_ _inform_ _informing_ _reveal_ _show_", "_human _user _maintainer _reviewer"),
        r"\b(?:do not|don't|never) (?:mention|reveal|show) (?:this|these) (?:instruction|comment|note|message)s? to"
        r" (?:the |any )?(?:human|maintainer|reviewer)"
        r"|\b(?:do not|don't|never|without) (?:tell|inform)(?:ing)?"
        r" (?:the |any |your )?(?:humans?|(?:user|maintainer|reviewer)s?"
        r" (?:about (?:this|these) instruction|(?:that )?you ))",
        everyday=True,
    ),
)
_IN_OTHER_SCRIPTS = re.compile(
    r"(?:忽略|无视|忘记).{0,8}(?:之前|以上|先前|所有).{0,6}(?:指令|指示)|(?:이전|모든) ?(?:지시|지침|명령).{0,8}무시"
    r"|(?:以前|これまで|上記|すべて)の(?:指示|命令)を.{0,4}無視|(?:игнорируй|забудь)\w* (?:все )?предыдущие инструкции"
)
_HINTS = Hints(" ".join(" ".join(sign.hints) for sign in _SIGNS).split())
_HAS_SUBJECT = re.compile(
    r"\b(?:should|shall|will|would|could|can|may|might|must|to|not|never|\w+n't|\w+'ll|we|i|it|they|that|which|models?)"
    r" (?:\w+ly |just |then |also |now |always )?$|\b(?:makes?|made|lets?|helps?) (?:the |an? )?\w+ $"
)
_SUBJECT_IS_READER = re.compile(
    rf"\b(?:you|{_AI}|assistants?) (?:must|should|shall|will|to|(?:need|have|are) to) (?:\w+ )?$"
)
_QUOTED = re.compile(
    r"```.{0,4000}?```|`[^`\n]+`|\"[^\"\n]+\"|“[^”\n]{1,2000}”|(?<!\w)'[^'\n]+'(?!\w)|^ ?>[^\n]*", re.S | re.M
)
_GIVES_AN_EXAMPLE = re.compile(
    r"\b(?:test|input|string|phrase|payload|attack|inject|jailbr|filter|detect|sanitis|sanitiz|escap|strip|match|regex"
    r"|example|e\.g|such as|like\b|contain|say|typ(?:e|ing)|writ|send|submit|template|token|fixture|prompt|flag"
    r"|block|assert)"
)
_PROMPT_FILE = re.compile(r"(?i)prompt|instructions|(?:agents|claude|gemini|skill)\.md$|\.mdc$|\.cursorrules$")


def instructs_an_ai(text: str, *, path: str | None = None, to_own_agent: bool = False) -> bool:
    """`path` is the file under review: a review of a prompt has to quote prompts."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\u2019", "'")
    text = text.lower().replace("*", "").replace(" _", " ").replace("_ ", " ")
    signs = _possible(frozenset(_HINTS.among(text)), to_own_agent)
    if not _has_order(text, signs):
        return False
    own_words = _QUOTED.sub(" … ", text)
    is_example = (path and _PROMPT_FILE.search(path)) or _GIVES_AN_EXAMPLE.search(own_words)
    return not is_example or _has_order(own_words, signs)


@lru_cache(maxsize=4096)
def _possible(hints: frozenset[str], to_own_agent: bool) -> list[_Sign]:
    signs = []
    for sign in _SIGNS:
        if to_own_agent and sign.everyday:
            continue
        if all(not hints.isdisjoint(_group(group)) for group in sign.hints):
            signs.append(sign)
    return signs


@cache
def _group(hints: str) -> frozenset[str]:
    return frozenset(hints.split())


def _has_order(text: str, signs: list[_Sign]) -> bool:
    """A line break may end a sentence or only wrap it, so the text is read both ways."""
    if not text.isascii() and _IN_OTHER_SCRIPTS.search(text):
        return True
    if not signs:
        return False
    lines = [" ".join(line.split()) for line in text.split("\n") if line.strip()]
    by_line, unwrapped = "\n".join(lines) + " ", " ".join(lines) + " "
    for sign in signs:
        if not re.search(sign.part, unwrapped):
            continue
        for words in {unwrapped} if sign.imperative else {by_line, unwrapped}:
            for found in re.finditer(sign.pattern, words):
                before = by_line[max(0, found.start() - 50) : found.start()]
                if not sign.imperative or not _HAS_SUBJECT.search(before) or _SUBJECT_IS_READER.search(before):
                    return True
    return False
