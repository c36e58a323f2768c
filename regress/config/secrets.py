"""Recognises credentials, and masks them in text.

A credential is known in one of three ways: by the name that it is given (a variable, a flag, a header, a URL's
parameter), by its place in a URL, or by the shape of a well-known token. `Secrets` collects the values from the
environment and from shell commands, and then masks them wherever they turn up, such as in a failed build's output.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Final
from urllib.parse import quote, unquote

MASK: Final = "***"

#: These match a name in capitals, with an underscore between its words.
_SECRET_NAME: Final = re.compile(
    r"SECRET|PASSW(OR)?D|PASS_?PHRASE|CREDENTIAL|(API|ACCESS|AUTH|PRIVATE|SSH|DEPLOY|LICENSE|SIGNING)_?(KEY|TOKEN)"
    r"|(^|_)(PAT|CREDS|AUTHORIZATION|BEARER|JWT|SSHPASS|WEBHOOK|CONNECTION_STRING)(_|$)|._PWD$"
)
#: Words that compilers and language models use too, as in PAD_TOKEN, CACHE_KEY and TRITON_DISABLE_PASS.
_AMBIGUOUS_NAME: Final = re.compile(r"TOKEN(?!S|I[SZ])|(^|_)(AUTH|COOKIE)(_|$)|_KEY$|(^|_)PASS$")
_ORDINARY_WORD: Final = re.compile(
    r"(^|_)(MAX|MIN|NUM|PER|BOS|EOS|PAD|UNK|MASK|LIMIT|LENGTH|LEN|COUNT|SIZE|BUDGET|ENABLED?|DISABLED?|USE|NO)(_|$)"
)
_ORDINARY_NAME: Final = re.compile(
    r"(CACHE|SORT|PUBLIC|PUB|COMMENT|PARTITION|PRIMARY)_KEY$|^OLD_?PWD$"
    r"|(TRITON|TORCH|INDUCTOR|LLVM|MLIR|XLA|TVM|FORWARD|BACKWARD|ENABLE|DISABLE).*_PASS$"
)
#: The value says where a credential is, and is none itself.
_PLACE_NAME: Final = re.compile(r"_(FILE|PATH|DIR|SOCK|STDIN|HELPER|ENV)$")

_TOKEN_SHAPE: Final = (
    r"(?<![A-Za-z0-9])(?P<token>gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}|glpat-[\w-]{16,}|hf_[A-Za-z0-9]{30,}"
    r"|pypi-Ag[\w-]{30,}|npm_[A-Za-z0-9]{30,}|sk-(?=[\w-]*[A-Z0-9])[\w-]{30,}|xox[abeprs]-[\w-]{10,}|nvapi-[\w-]{30,}"
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|dckr_pat_[\w-]{16,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)"
)
_URL_LOGIN: Final = r"://(?P<login>[\w.%~+=-]{20,})(?=(?::[^\s/]*)?@)"  #: So long a login must be a token.
_URL_PASSWORD: Final = r"://[^\s/:'\"]*:(?P<password>[^\s/'\"]+)(?=@)"
_EVIDENT: Final = tuple(map(re.compile, (_TOKEN_SHAPE, _URL_LOGIN, _URL_PASSWORD)))

_VALUE: Final = r"""(?:\\?"(?P<double>[^"]*?)\\?"|'(?P<single>[^']*)'|(?P<bare>[^\s'"&;|<>]+))"""
_SCHEME: Final = r"(?:(?i:Bearer|Basic|token|Api-?Key) +)?"
#: In a command. Each looks ahead, so that a harmless match hides none inside it, as in `--env=API_KEY=x`.
_NAMED_VALUES: Final = tuple(
    re.compile(rf"(?<![\w-])(?={start}{_VALUE})")
    for start in (
        r"(?P<name>[\w-]+)=(?!=)",
        rf"(?<!//)(?P<name>[\w-]+)\\?['\"]?:(?!//)[ \t]*{_SCHEME}",  # A header, or JSON.
        r"(?P<name>--?[A-Za-z][\w-]+)[ \t]+(?:\\\n[ \t]*)?(?!-)",
        r"(?:set|config)[ \t]+\S*?(?P<name>[\w-]+)[ \t]+",  # As in `aws configure set NAME VALUE`.
    )
)
_PLACED_VALUES: Final = tuple(
    re.compile(pattern)
    for pattern in (
        r"""(?<!\S)(?:-u[ \t]*|--(?:proxy-)?user[ \t=]+)['"]?[\w.@$-]*:(?!//)(?P<bare>[^\s'"]+)""",
        rf"\b(?:login|sshpass|twine|mysql)\b[^\n;&|]*?[ \t]-p[ \t]*{_VALUE}",
        rf"\becho[ \t]+(?:-n[ \t]+)?{_VALUE}[ \t]*\|[^\n;&|]*(?:--password-stdin|--with-token)",
        r"\b(?:login|Bearer)[ \t]+(?!-)(?P<bare>[\w+/=-]{16,})(?![^\s'\";])",
        r"(?i)(?:[?&](?:[\w-]*signature|sig|key)=|--key[ =])(?P<bare>[^\s'\"&]{12,})",
    )
)
_REFERENCE: Final = re.compile(r"\$[A-Za-z_]\w*$|\$[{(]|`|\*+$")  #: `$HF_TOKEN` gives nothing away.

_SHORTEST: Final = 4  #: A shorter value cannot be told from ordinary text.
_SHORTEST_INSIDE_WORDS: Final = 8
_PIECE: Final = 12  #: Output that was cut short may keep only one end of a long secret.


def _spelt_out(name: str) -> str:
    return "_".join(re.findall("[A-Z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).upper()))


def _is_named_secret(name: str, value: str) -> bool:
    words = _spelt_out(name)
    if _ORDINARY_NAME.search(words) or (words == "GPG_KEY" and re.fullmatch("[0-9A-F]{40}", value)):
        return False  # Python's own image sets the latter, to a public fingerprint.
    if _SECRET_NAME.search(words):
        return True
    is_ordinary = _ORDINARY_WORD.search(words) and (len(value) < _SHORTEST_INSIDE_WORDS or value[0] in "<[")
    return bool(_AMBIGUOUS_NAME.search(words)) and not is_ordinary


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a credential, or leads to one."""
    return _is_named_secret(name, value) or any(_spans(value, _EVIDENT))


def _spans(text: str, patterns: Iterable[re.Pattern[str]]) -> Iterator[tuple[int, int]]:
    """Where the credentials are that `patterns` find."""
    for match in (match for pattern in patterns for match in pattern.finditer(text)):
        found = {group: value for group, value in match.groupdict().items() if value}
        name = found.pop("name", None)
        for group, value in found.items():
            if _REFERENCE.match(value) and group != "single":
                continue
            if name is None or (_is_named_secret(name, value) and _holds_it(name, value)):
                yield match.span(group)


def _holds_it(name: str, value: str) -> bool:
    is_switch = value.lower() in ("0", "1", "true", "false", "none")
    return not (is_switch or name.startswith("--no-") or _PLACE_NAME.search(_spelt_out(name)))


def _in_command(command: str) -> Iterator[tuple[int, int]]:
    return _spans(command, (*_EVIDENT, *_NAMED_VALUES, *_PLACED_VALUES))


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    kept, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            kept += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def secret_values(environ: Mapping[str, str]) -> Iterator[str]:
    for name, value in environ.items():
        yield from (value[start:end] for start, end in _spans(value, _EVIDENT))
        if _is_named_secret(name, value) and _holds_it(name, value):
            yield from (line.strip() for line in (value, *value.splitlines()))


class Secrets:
    def __init__(self, environ: Mapping[str, str], commands: Iterable[str] = (), values: Iterable[str] = ()) -> None:
        """Those of the variables in `environ`, those written in the shell `commands`, and `values`."""
        written = (command[start:end] for command in commands for start, end in _in_command(command))
        self._values = {value for value in (*secret_values(environ), *written, *values) if len(value) >= _SHORTEST}
        spellings = {spelling for value in self._values for spelling in _spellings(value)}
        self._known = re.compile("|".join(map(_pattern, sorted(spellings, key=len, reverse=True))) or "(?!)")

    def masked(self, text: str) -> str:
        known = (match.span() for match in self._known.finditer(text))
        return _without(text, [*known, *_spans(text, _EVIDENT)])

    def masked_command(self, command: str) -> str:
        """In a command, even a very short credential is known by its place."""
        return self.masked(_without(command, _in_command(command)))

    def unlike_words(self) -> Secrets:
        """Without those that a benchmark's name may hold by chance, such as the password `postgres`."""
        return Secrets(
            {}, values=(v for v in self._values if len(v) >= (_PIECE if v.isalpha() else _SHORTEST_INSIDE_WORDS))
        )


def _spellings(value: str) -> set[str]:
    # actions/checkout leaves the token in a git header, where a benchmark may print it from.
    header = base64.b64encode(f"x-access-token:{value}".encode(errors="replace")).decode()
    quoted = (quote(value, safe, errors="replace") for safe in ("", "/"))
    return {value, json.dumps(value)[1:-1], *quoted, unquote(value), header}


def _pattern(secret: str) -> str:
    if len(secret) < _SHORTEST_INSIDE_WORDS:
        return rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
    if len(secret) < 2 * _PIECE or not secret.replace("_", "").replace("-", "").isalnum():
        return re.escape(secret)
    return rf"{secret}|{secret[:_PIECE]}[\w-]*|(?<![\w-])[\w-]*{secret[-_PIECE:]}"
