"""Recognises credentials, and masks them in text.

A credential is the value of a variable that is named like one, or has a well-known shape. No recogniser is complete, so
the commands `setup` and `command` are never printed. Where a program repeats one of their lines, or a word of theirs
that looks random, that is masked too. In their own output, so is each of their arguments.
"""

from __future__ import annotations

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Final
from urllib.parse import quote, unquote

from regress.model.spelling import MASK

#: These match a name in capitals, with an underscore between its words.
_SECRET_NAME: Final = re.compile(
    r"SECRET|PASSW(OR)?D|PASS_?PHRASE|CREDENTIAL|(API|ACCESS|AUTH|PRIVATE|SSH|DEPLOY|LICENSE|SIGNING)_?(KEY|TOKEN)"
    r"|(^|_)(PAT|CREDS|AUTHORIZATION|BEARER|JWT|SSHPASS|WEBHOOK|CONNECTION_STRING)(_|$)|._PWD$|(DB|SQL)_PASS$"
)
#: Words that compilers and language models use too, as in TOKEN_DIM, CACHE_KEY and FUSION_PASS. The value decides.
_AMBIGUOUS_NAME: Final = re.compile(r"TOKEN(?!S|I[SZ])|(^|_)(AUTH|COOKIE)(_|$)|_KEY$|(^|_)PASS$")
#: With these, the name is about a credential's word and does not say that it holds one.
_QUALIFIED_NAME: Final = re.compile(
    r"(TOKEN|AUTH|COOKIE)_|(^|_)(MAX|MIN|NUM|PER|BOS|EOS|PAD|UNK|MASK|ENABLED?|DISABLED?|USE|NO)_"
)
_ORDINARY_NAME: Final = re.compile(
    r"(CACHE|SORT|PUBLIC|PUB|COMMENT|PARTITION|PRIMARY)_KEY$|^OLD_?PWD$"
    r"|(TRITON|TORCH|INDUCTOR|LLVM|MLIR|XLA|TVM|FORWARD|BACKWARD|ENABLE|DISABLE|FUS|COMPIL|OPT|LOWER).*_PASS$"
)
#: The value says where a credential is, and is none itself.
_PLACE_NAME: Final = re.compile(r"_(FILE|PATH|DIR|SOCK|STDIN|HELPER|ENV)$")

_SWITCH: Final = re.compile(r"|[01]|true|false|yes|no|on|off|none|auto", re.IGNORECASE)
#: Small numbers, or a language model's special token such as `<pad>`.
_SETTING: Final = re.compile(r"-?\d{1,5}([-.,ex ]+\d{1,5})*|[<\[].*[>\]]")

_SHAPES: Final = tuple(
    re.compile(pattern)
    for pattern in (
        r"(?<![A-Za-z0-9])(gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}|glpat-[\w-]{16,}|hf_[A-Za-z0-9]{30,}"
        r"|pypi-Ag[\w-]{30,}|npm_[A-Za-z0-9]{30,}|sk-(?=[\w-]*[A-Z0-9])[\w-]{30,}|xox[abeprs]-[\w-]{10,}"
        r"|nvapi-[\w-]{30,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|dckr_pat_[\w-]{16,}"
        r"|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
        r"://([\w.%~+=-]{20,})(?=(?::[^\s/]*)?@)",  # So long a login in a URL must be a token.
        r"://[^\s/:'\"]*:(?![$*])([^\s/'\"]+)(?=@)",  # A password in a URL.
        r"[?&](?i:[\w-]*(?:signature|token)|sig|(?:api_?)?key)=([\w%.~+/=-]{12,})",
    )
)

_SHELL_WORD: Final = re.compile(r"""(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s'";&|()])+|[\n;&|(]""")
#: What a build is told to do, which its errors repeat.
_VERBS: Final = ("install", "build", "test", "bench", "pytest", "python", "clone", "update", "sync", "import", "from")

_SHORTEST: Final = 4  #: A shorter value cannot be told from ordinary text.
_SHORTEST_INSIDE_WORDS: Final = 8
_PIECE: Final = 12  #: Output that was cut short may keep only one end of a long secret.


def _words_of(name: str) -> str:
    return "_".join(re.findall("[A-Z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", name).upper()))


def _random_words(text: str) -> Iterator[str]:
    """The words that no person would type: long ones with a long unbroken part. Sizes, as in 64x64, do not count."""
    for word in re.findall(r"[\w+-]{16,}", text):
        parts = re.findall("[A-Za-z0-9]{10,}", re.sub(r"\d+(x\d+)+", "-", word))
        if any(len(part) >= 2 * _PIECE or sum(map(str.isdigit, part)) >= 3 for part in parts):
            yield word


def _is_named_secret(name: str, value: str) -> bool:
    words = _words_of(name)
    if _SWITCH.fullmatch(value) or _ORDINARY_NAME.search(words):
        return False
    if _SECRET_NAME.search(words):
        return True
    if not _AMBIGUOUS_NAME.search(words) or _SETTING.fullmatch(value):
        return False
    if words == "GPG_KEY":  # Python's own image sets it, to a public fingerprint.
        return not re.fullmatch("[0-9A-F]{40}", value)
    if words.startswith("TOKEN_") and re.fullmatch("[a-z_-]*", value):
        return any(_random_words(value))
    return len(value) >= _PIECE or not _QUALIFIED_NAME.search(words)


def is_secret(name: str, value: str) -> bool:
    """Whether a variable holds a credential, or leads to one."""
    return _is_named_secret(name, value) or any(_shapes_in(value))


def _shapes_in(text: str) -> Iterator[re.Match[str]]:
    """Group 1 of each match is a credential."""
    return (match for shape in _SHAPES for match in shape.finditer(text))


def secret_values(environ: Mapping[str, str]) -> dict[str, str]:
    """Each secret of the environment, with its variable's name. One that its shape gives away needs no name."""
    found: dict[str, str] = {}
    for name, value in sorted(environ.items()):
        if _is_named_secret(name, value) and not _PLACE_NAME.search(_words_of(name)):
            for line in (value, *value.splitlines()):
                found.setdefault(line.strip(), name)
        found.update((match[1], "") for match in _shapes_in(value))
    return found


def arguments(script: str, cwd: Path) -> Iterator[str]:
    """The words of a shell script and their parts, but for programs, the names of flags, and paths that exist."""
    is_program = True
    for word in _SHELL_WORD.findall(script.replace("\\\n", "")):
        if word in "\n;&|(" or (is_program and "=" not in word):
            is_program = word in "\n;&|("
            continue
        value = re.sub(r"^(--[\w-]+=?|-?\w+=|-\w)", "", re.sub(r"""\\(.)|(['"])(.*?)\2""", r"\1\3", word, flags=re.S))
        parts = (value, *re.split(r"""[\s'"=:@,;&()]+""", value))
        yield from (part for part in parts if part not in _VERBS and not os.access(cwd / part, os.F_OK))


class Secrets:
    def __init__(self, environ: Mapping[str, str], commands: Iterable[str] = (), values: Iterable[str] = ()) -> None:
        """Those of the variables in `environ`, those that the shell `commands` may hold, and `values`."""
        script = "\n".join(commands)
        written = (*values, *_random_words(script), *(match[1] for match in _shapes_in(script)))
        known = {**dict.fromkeys(written, ""), **secret_values(environ)}
        lines = [line for line in map(str.strip, re.split(r"\n|\{out\}", script)) if " " in line and line[_PIECE:]]
        self._in_text = [(_pattern(value), MASK) for value in (*known, *lines) if len(value) >= _SHORTEST]
        self._in_names = [
            (_pattern(value), f"{MASK}{{{name}}}" if name else MASK)
            for value, name in known.items()
            if len(value) >= (_PIECE if value.isalpha() else _SHORTEST_INSIDE_WORDS)
        ]

    def masked(self, text: str) -> str:
        return _replace(text, self._in_text)

    def masked_name(self, name: str) -> str:
        """A benchmark's name, in which a variable's secret becomes `***{VARIABLE}`.

        That tells two benchmarks apart, outlasts a change of the secret, and gives nothing of it away. Secrets that a
        name may hold by chance, such as the password `postgres`, are left.
        """
        return _replace(name, self._in_names)


def _replace(text: str, masks: Iterable[tuple[re.Pattern[str], str]]) -> str:
    found = [(*match.span(1), MASK) for match in _shapes_in(text)]
    found += [(*match.span(), mask) for pattern, mask in masks for match in pattern.finditer(text)]
    kept, done = [], 0
    for start, end, mask in sorted(found, key=lambda each: (each[0], -each[1], each[2])):
        if start >= done:
            kept += [text[done:start], mask]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def _pattern(secret: str) -> re.Pattern[str]:
    """Finds a secret also where a program encoded, quoted, respaced or cut it before regress saw the text."""
    # actions/checkout leaves the token in a git header, where a benchmark may print it from.
    header = base64.b64encode(f"x-access-token:{secret}".encode(errors="replace")).decode()
    in_urls = (quote(secret, safe, errors="replace") for safe in ("", "/"))
    spellings = {json.dumps(secret)[1:-1], secret.replace("'", "'\"'\"'"), *in_urls, unquote(secret), header}
    loose = r"(?:\s|\\[nrt]|/ )+".join(re.sub(r"""\\\\|['"]""", r"\\\\*\g<0>", re.escape(w)) for w in secret.split())
    pattern = "|".join([loose or "(?!)", *map(re.escape, sorted(spellings, key=len, reverse=True))])
    if len(secret) < _SHORTEST_INSIDE_WORDS:
        return re.compile(rf"(?<![A-Za-z0-9])(?:{pattern})(?![A-Za-z0-9])")
    if len(secret) >= 2 * _PIECE and re.fullmatch(r"[\w+/=-]+", secret) and secret[0] != "/":
        # The longest start of the secret, or the longest end of it.
        start, end = secret[:_PIECE], secret[-_PIECE:]
        pattern += rf"|{re.escape(start)}[\w+/=-]*|(?<![\w+/-])[\w+/-]*{re.escape(end)}"
    return re.compile(pattern)
