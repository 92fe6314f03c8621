"""Finding a secret by its own shape, or by its place in a link, a header, a call or a command."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from review_memory.core.redaction.secret_values import (
    is_chosen,
    is_code,
    is_generated,
    is_literal,
    is_mixed,
    is_placeholder,
)


class _Shape(NamedTuple):
    hints: str  # One of these is in every match. No two shapes in `_SHAPES` share one.
    pattern: str  # Its group is the secret.
    is_secret: Callable[[str], bool] = bool
    part: str = ""  # A pattern within every match, which is quicker to look for where the hints are common words.


def _is_odd(value: str) -> bool:
    return is_chosen(value) or is_generated(value)


def _is_password(value: str) -> bool:
    return _is_odd(value) and is_mixed(value) and not re.search(r"[.:/]\w|_v?\d$", value)


def _is_drawn(value: str) -> bool:
    """Hexadecimal is left out, since it is nearly always a hash."""
    return is_generated(value) and is_mixed(value) and not (value.islower() or value.isupper() or is_code(value))


def _is_given(value: str) -> bool:
    return not is_placeholder(value) and value.lower() not in ("pass", "password", "pwd", "secret", "token")


def _is_argument(value: str) -> bool:
    return is_literal(value) and not re.fullmatch(r"[\d:.]{1,11}(?::\d+)?|-.*", value)


_ARGUMENT = r"[\"']?((?<=[\"'])[^\"'\n]{4,200}(?=[\"'])|[^\s\"'`;]{4,200})"
_AFTER_USER = r"[\"']?[^\s:]{1,80}:([^\s\"'`]{3,200})"
_SAME_COMMAND = r"\b(?:[^\n|;&`]|(?<=\\)\n){0,160}?"
_PREFIX_HINTS = frozenset(
    """_akia _asia _ghp_ _gho_ _ghu_ _ghs_ _ghr_ _pat_ _glpat_ _glrt_ _gldt_ _glptt_ _sk_ _rk_ _xox _xapp_
    _aiza _hf_ _npm_ _gsk_ _whsec_ _shp _dop_ _doo_ _dor_ _lin_ _glsa_ _sbp_ _ntn_ _pul_ _tskey_ _xai_ _pplx_ _figd_
    _hvs_ _hvb_ _ya_ _sg_ _dp_ _pypi_ _gocspx_ _age_ _atatt_ _sq_ _pmak_ _dapi _key_ _eyj crudjtib""".split()  # noqa: SIM905
)
_PREFIXED = re.compile(
    r"(?<![A-Za-z0-9])(?:A[KS]IA[A-Z0-9]{16}\b|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|gl(?:pat|rt|dt|ptt)-[\w-]{16,}"
    r"|sk-(?=[\w-]{0,200}\d)[\w-]{20,}|[sr]k_(?:live|test)_\w{12,}|x(?:ox[abeprs]|app)-[\w-]{10,}|AIza[\w-]{30,}"
    r"|(?:hf|npm|gsk|whsec|shp(?:at|ss|ca)|do[por]_v1|lin_api|glsa|sbp|ntn|r8|dckr_pat|pul|tskey-auth|xai|pplx|figd)[_-]"
    r"(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{20}[\w-]*|(?:hv[sb]|ya29|SG|dp\.pt)\.(?=[\w.-]{0,40}\d)[\w-]{16,}(?:\.[\w-]{16,})?"
    r"|(?:pypi-Ag|GOCSPX-|AGE-SECRET-KEY-1|ATATT3|sq0(?:atp|csp)-|PMAK-)[\w=-]{20,}|(?:dapi|key-)[0-9a-f]{32}\b"
    r"|\d{8,10}:AA[\w-]{30,}|(?<![_-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|LS0tLS1CRUdJTiB(?:SU0Eg|QUklW|FQyBQ|PUEVO)[\w+/=]+)"
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----BEGIN).){40,12000}?-----END [A-Z ]{0,50}-----|(?:(?:[\s+>-]|\\n){1,20}[A-Za-z0-9+/=]{16,}+)++)",
    re.S,
)
_SHAPES = (
    _Shape(
        "hooks webhook",
        r"(?:hooks\.[\w.]{1,30}/\w{1,12}|://[^\s/]{1,80}(?:/api)?/(?:webhook\w{0,2}|hooks))/([\w/@-]{16,300})",
        is_generated,
    ),
    _Shape("_sig_ _signature_", r"[?&](?:sig|[\w-]{0,9}[Ss]ignature)=([\w%+/=-]{16,})", is_generated),
    _Shape("_curl_", rf"\bcurl{_SAME_COMMAND} (?:-[a-zA-Z]{{0,4}}u|--user)[ =]?{_AFTER_USER}", _is_given),
    _Shape("_mysql _mariadb", rf"\b(?:mysql|mariadb)\w{{0,9}}{_SAME_COMMAND} -p{_ARGUMENT}", is_literal),
    _Shape(
        "sshpass _login_ _mongo",
        rf"\b(?:sshpass|login|mongo(?:sh|dump|restore|export|import)?){_SAME_COMMAND} -p ?{_ARGUMENT}",
        _is_argument,
    ),
    _Shape("_redis_", rf"redis-cli{_SAME_COMMAND} -a {_ARGUMENT}", is_literal),
    _Shape(
        "sqlcmd _bcp_ zip_ mosquitto ipmitool",
        rf"\b(?:sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool){_SAME_COMMAND} -P ?{_ARGUMENT}",
        is_literal,
    ),
    _Shape("_ldap", rf"\bldap[a-z]{{3,8}}{_SAME_COMMAND} -w {_ARGUMENT}", is_literal),
    _Shape("openssl keygen", rf"\b(?:openssl|ssh-keygen){_SAME_COMMAND} (?:-[kKN] |pass:){_ARGUMENT}", is_literal),
    _Shape("smbclient", r" -U ?[\"']?[\w\\/.]{1,60}%([^\s\"'`]{4,200})", is_literal),
    _Shape("htpasswd", rf"htpasswd -[a-zA-Z]{{0,4}}b[a-zA-Z]{{0,4}}(?: \S{{1,80}}){{2}} {_ARGUMENT}", is_literal),
    _Shape("_secret", rf"secret\w{{0,8}}{_SAME_COMMAND} (?:-b|--body|--value)[ =]{_ARGUMENT}", _is_odd),
    _Shape("__u_", rf" -u ?\S{{1,60}} -p ?{_ARGUMENT}", _is_odd),
    _Shape(
        "_sudo_ passwd_ _stdin_",
        rf"\b(?:echo|printf) (?:-n )?(?:[\"']?\w{{1,32}}:)?{_ARGUMENT}[\"']? ?\|"
        r"[^\n|]{0,120}?(?:sudo -S|passwd|password-stdin)",
        is_literal,
    ),
    _Shape(
        "bearer authorization",
        r"(?i)\b(?:bearer|authorization[^\n]{1,8}?(?:basic|token|apikey|bot)) +([\w.~+/=-]{8,})",
        _is_odd,
    ),
    _Shape("_sqlplus_ _expdp_ _impdp_", r"(?:sqlplus|expdp|impdp) (?:-\w )?\w{1,40}/([^\s@]{4,200})", is_literal),
    _Shape("_snmp", rf"\bsnmp[a-z]{{3,8}}{_SAME_COMMAND} -[cAX] {_ARGUMENT}", _is_odd),
    _Shape("_net_user_", rf"net user \S{{1,60}} (?!/){_ARGUMENT}", _is_odd),
    _Shape(
        "jwt hmac fernet crypt cipher _aes _sign_ _vault_ client_",
        r"(?i:jwt|hmac|fernet|crypt|cipher|aes|\bsign|vault login|client)[\w.]{0,20}(?:\([^\n]{0,60}?[\"']| )"
        r"([\w+/.-]{24,400}={0,2})(?![\w(])",
        _is_drawn,
        part=r"[\"' ][\w+/.-]{24}",
    ),
    _Shape("_basic_", r"Basic ([A-Za-z0-9+/]{12,}={0,2})", is_generated),
    _Shape(
        "cookie",
        r"(?i)cookie[\"']?:? [\"']?(?:[\w.-]{1,40}=[^\s;]{0,12}; ){0,9}[\w.-]{1,40}=([^\s\"'`;]{6,})",
        _is_odd,
    ),
    _Shape("sessi", r"(?i)sess(?:ion_?id|id|ion)=([\w%.-]{16,})", is_generated),
    _Shape("identified", r"(?i)identified (?:with \w{1,40} )?by [\"']([^\"'\n]{3,200})", _is_given),
    _Shape("_convertto_", r"(?i)-securestring (?:-string )?[\"']([^\"'\n]{4,200})", is_literal),
    _Shape(
        "auth_ authenticate_ authentication_ login_ credential connect_ connection_",
        r"(?i:auth(?:enticat(?:e|ion))?|login|credentials?|connect(?:ion)?)(?: ?[=:] ?)?[(\[]"
        r"(?:[^,()\n]{1,120}, ?){1,3}?[\"']([^\"'\s]{6,200})[\"'](?=[)\]]|, ?[\"']\w{1,30}[\"']\))",
        _is_password,
        part=r"[\"'][)\],]",
    ),
    _Shape(
        "_log_in_ login _sign_in_ _cred",
        r"(?i)\b(?:log ?in|sign in|cred(?:ential)?s)\b[\w ]{0,30}?:? `?[\w.@-]{2,40}`?(?: / |[:/])"
        r"`?([^\s`/,]{6,60}[^\s`/,.])(?![\w/])",
        _is_password,
    ),
)
# These have no word to go by, so their hint is looked for as it is. The first kind also needs a link in the text.
_IN_A_LINK = (
    _Shape("@", r"://[^\s/:@]{0,100}:([^\s/]{3,300})@(?=[\w\[$<{])", _is_given),
    _Shape("@", r"://[\w.-]{1,100}:(?!\d{1,5}[/?#])([^\s\"'`]{3,100})@(?=[\w.-]{1,80}(?:[:/\s]|$))", is_chosen),
    _Shape("@", r"://([\w-]{16,200}):?@", is_generated),
)
_SIGNED = (
    _Shape("@tcp(", r"\w:([^\s:]{3,200})@tcp\(", _is_given),
    _Shape("$", r"(\$(?:2[aby]|argon2i?d?|[56]|apr1)\$[\w./$=,+]{24,})"),
    _Shape(":5432:", r":5432:[\w*-]{1,60}:[\w*-]{1,60}:(\S{4,200})", is_literal),
)
_BY_HINT = {hint: shape for shape in _SHAPES for hint in shape.hints.split()}
_WORD_HINTS = frozenset(_BY_HINT)
SHAPE_HINTS = (*_BY_HINT, *_PREFIX_HINTS, "_private_")
_ALIKE = re.sub(rb"[A-Za-z0-9]", b"a", bytes(range(256)))  # A table for `translate`.


def shaped_secrets(text: str, hints: set[str]) -> Iterator[tuple[int, int]]:
    if _may_be_prefixed(text, hints):
        yield from (found.span() for found in _PREFIXED.finditer(text))
    if "_private_" in hints:
        yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    for shape in _IN_A_LINK + _SIGNED if "://" in text else _SIGNED:
        if shape.hints in text:
            yield from _places(shape, text)
    if not hints.isdisjoint(_WORD_HINTS):
        for shape in {_BY_HINT[hint] for hint in hints & _WORD_HINTS}:
            yield from _places(shape, text)


def _places(shape: _Shape, text: str) -> Iterator[tuple[int, int]]:
    if re.search(shape.part, text):
        yield from (found.span(1) for found in re.finditer(shape.pattern, text) if shape.is_secret(found[1]))


def _may_be_prefixed(text: str, hints: set[str]) -> bool:
    # A hint has only letters, and those of these two prefixes are in most links and hashes.
    if hints.isdisjoint(_PREFIX_HINTS) and "r8" not in text and ":AA" not in text:
        return False
    return b"a" * 16 in text.encode("ascii", "replace").translate(_ALIKE, b"_-")
