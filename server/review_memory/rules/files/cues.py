"""The grammar of asking, and the titles that documents give their parts. No word here is about a subject."""

import re


class Cues:
    """Whole words or pairs of words, and pieces to look for in scripts that inflect or leave no spaces."""

    def __init__(self, words: str, pieces: str = "") -> None:
        self._words = frozenset(word.replace("_", " ") for word in words.split())
        self._pieces = [piece.replace("_", " ") for piece in pieces.split()]

    def within(self, said: "Said") -> bool:
        if not self._words.isdisjoint(said.terms):
            return True
        return not said.text.isascii() and any(piece in said.text for piece in self._pieces)


class Said:
    """Some text without its code, links and emphasis, in lower case."""

    def __init__(self, text: str) -> None:
        self.text = _MARKUP.sub("", _CODE.sub("§", text)).lower().replace("’", "'")
        self.words = _WORD.findall(self.text)
        self.terms = {*self.words, *map(" ".join, zip(self.words, self.words[1:], strict=False))}


_CODE = re.compile(r"(`+).+?\1|https?://\S+|(?<=\])\([^)]*\)")
_MARKUP = re.compile(r"[*\[\]]|\b_|_\b")
_WORD = re.compile(r"[\w'§-]+")

# Words of duty that ask for nothing: in a condition, a release from duty, a forecast or a courtesy.
_IDLE = re.compile(
    r"\b(?:(?:if|unless|whether) (?:you|we|it|they) (?:do not|don't|prefer|need to|have to)"
    r"|(?:do not|don't|no) (?:need to|need|have to|hesitate|be afraid)|(?:you|we) (?:do not|don't) have"
    r"|should (?:now|see|look|be able)|please (?:note|see|visit|refer|feel free|let us know))\b"
)


def without_idle_words(said: Said) -> Said:
    text, count = _IDLE.subn("it", said.text)
    return Said(text) if count else said


_BANS = (
    "never don't dont do_not avoid forbidden prohibited banned disallowed not_allowed mustn't shouldn't "
    "nunca jamás evita evite evitar prohibido proibido jamais évitez éviter interdit nie niemals vermeide vermeiden "
    "verboten mai vietato nooit vermijd aldrig unikaj nigdy asla jangan hindari"
)
_BAN_PIECES = (
    "禁止 不要 不得 不能 不可 不应 不應 不允许 避免 严禁 切勿 请勿 しない ないで 避け 금지 하지_마 하지_않 말_것 "
    "никогда нельзя запрещ избега ніколи ❌ 🚫 ⛔"
)
BAN = Cues(f"{_BANS} no not anti-patterns anti-pattern antipatterns don'ts mistakes pitfalls bad wrong", _BAN_PIECES)
DUTY = Cues(
    f"{_BANS} must shall should always prefer ensure make_sure be_sure please have_to needs_to need_to are_required "
    "is_required is_preferred are_preferred is_mandatory instead_of rather_than is_discouraged are_expected "
    "we_recommend are_encouraged is_encouraged "
    "siempre debe deben debes sempre deve devem toujours doit doivent devez immer muss müssen soll sollen sollte "
    "sollten bitte darf dürfen devono altijd moet moeten alltid måste zawsze należy musi harus selalu wajib",
    f"{_BAN_PIECES} 必须 必須 务必 应当 应该 應該 优先 優先 始终 确保 一律 ください こと。 べき "
    "てはいけ てはなら なければな なさい 推奨 必ず 常に 반드시 항상 해야 "
    "세요 권장 십시오 всегда долж следует обязат нужно завжди phải luôn يجب",
)
RULES_TITLE = Cues(
    "rule rules convention conventions guideline guidelines style styles standard standards practices principles "
    "policy policies constraints naming formatting etiquette checklist dos do don'ts don't never always must avoid "
    "forbidden prohibited anti-patterns pitfalls gotchas mistakes boundaries expectations preferences "
    "reglas convenciones estilo normas regras convenções règles regeln konventionen richtlinien stil regole zasady",
    "规范 規範 规则 規則 约定 约束 原则 原則 风格 禁止 命名 要求 規約 ルール 方針 "
    "指針 ガイドライン 慣習 注意事項 スタイル 규칙 규약 스타일 지침 "
    "правил соглашен стил",
)
TOUR_TITLE = Cues(
    "overview introduction about architecture structure layout components modules packages directories stack "
    "features api references resources links contents parameters options variables license acknowledgements "
    "status history roadmap key_files environment configuration what_is further_reading see_also "
    "estructura arquitectura estrutura arquitetura visão aperçu présentation überblick übersicht struktur "
    "projektstruktur architektur struttura panoramica",
    "概述 概览 简介 介绍 架构 结构 目录 技术栈 索引 概要 構成 構造 개요 구조 обзор структур архитектур",
)
HOW_TO_TITLE = Cues(
    "commands scripts setup installation install installing prerequisites quickstart quick_start getting_started "
    "usage reference troubleshooting faq support help contact community running building "
    "releasing release_process publish publishing profiling "
    "comandos instalación commandes befehle",
    "命令 安装 コマンド 명령어 команды установк",
)
# Parts about getting ready, or about reaching the team. Little that they ask bears on a change.
ASIDE_TITLE = Cues(
    "setup set_up setting_up installation install installing prerequisites quickstart quick_start getting_started "
    "development_environment dev_environment local_development locally questions getting_help contact "
    "reporting_issues reporting_bugs bug_reports feature_requests suggesting of_conduct license_agreement "
    "get_involved getting_involved ways_to work_on good_first triaging new_issues filing_issues"
)
EXAMPLE_TITLE = Cues(
    "example examples sample samples e.g ejemplo ejemplos exemplo exemplos exemple exemples beispiel beispiele esempio",
    "示例 例子 例如 使用例 예시 예제 пример",
)
INSISTING = Cues(f"{_BANS} must shall always prefer instead_of rather_than", _BAN_PIECES)
ENGLISH = Cues("the and of to is are for with that this use from when not")

# Verbs that are seldom a sentence's first word unless it gives an order.
VERBS = frozenset(
    """accept add adhere adopt aim align allow annotate append apply ask assert assume be break bump call capitalize
    catch configure continue format
    check choose cite clean close combine commit confirm consider consult convert cover create declare define delete
    derive describe disable discuss do document drop emit enable enclose end enforce escape exclude explain export
    expose extend extract fail favor favour fix focus follow give group guard handle hide implement import include
    indent inherit initialize inject isolate justify keep leave let limit link log maintain make mark match mention
    minimize minimise mirror mock move name omit organize pass pin place prefix prepend preserve prevent prioritize
    propagate provide put raise read rebase record reduce refactor register reject rely remember remove rename replace
    report require reserve respect restrict return reuse review rewrite run sanitize separate set show sign skip sort
    specify split squash start stay stick stop store strive structure submit test think throw treat trust try update
    use utilize validate verify wait wrap write""".split()  # noqa: SIM905
)
# These are as often nouns, as in the label "Test files:".
ALSO_NOUNS = frozenset(
    """call check document export format group import link log mock name record report review store structure test
    update""".split()  # noqa: SIM905
)
DETERMINERS = frozenset("the a an all every each any your our them it its".split())  # noqa: SIM905
NOT_VERBS = DETERMINERS | frozenset(
    """about across after against also although among and as at because before behind below between both but by
    currently for from given here how however if in inside into like meanwhile not note now of on once only or
    otherwise over see since so then there though through to today under unless unlike until upon via visit what when
    whenever where whether which while why with within without welcome thank learn find get explore join""".split()  # noqa: SIM905
)
