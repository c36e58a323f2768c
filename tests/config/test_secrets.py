import json
import shlex

import pytest

from regress.config.secrets import Secrets, arguments
from regress.config.variables import withheld, without_secrets

VALUE = "dummy-0123456789"


@pytest.mark.parametrize(
    "name",
    [
        "HF_TOKEN",
        "HF_TOKEN_READ",
        "HFTOKEN",
        "MYAPIKEY",
        "npm_config__authToken",
        "WANDB_KEY",
        "DB_PASS",
        "MYSQL_PWD",
        "PGPASSWORD",
        "GH_PAT_2",
        "clientSecret",
        "AWS_ACCESS_KEY_ID",
        "DOCKER_AUTH_CONFIG",
        "API_TOKENS",
        "MAX_API_TOKEN",
    ],
)
def test_a_secret_is_known_however_its_name_is_composed(name):
    assert withheld({name: VALUE, "COPY": f"x{VALUE}", "HOME": "/home/me"}) == sorted([name, "COPY"])
    assert Secrets({name: VALUE}).masked(f"bad {VALUE}.") == "bad ***."


def test_ordinary_variables_pass():
    names = "TOKENIZERS_PARALLELISM MAX_TOKENS PAD_TOKEN_ID HF_HUB_DISABLE_IMPLICIT_TOKEN PATH PWD OLDPWD CACHE_KEY"
    environ = dict.fromkeys(f"{names} GIT_AUTHOR_NAME TRITON_DISABLE_PASS INPUT_SIZE KEYRING_BACKEND".split(), "1")
    environ |= {"PIP_INDEX_URL": "https://127.0.0.1:9/simple", "REMOTE": "ssh://git@127.0.0.1:9/a.git"}
    assert without_secrets(environ) == environ


def test_pass_env_lets_a_secret_through_but_no_pattern_opens_the_runners_own():
    own = {"PIP_INDEX_URL": f"https://me:{VALUE}@127.0.0.1:9/simple", "HF_TOKEN": "dummy-other-token"}
    environ = {**own, "GITHUB_ACTIONS": "true", "INPUT_GITHUB-TOKEN": "dummy-job-token", "GITHUB_ENV": "/file"}
    assert withheld(environ) == ["HF_TOKEN", "PIP_INDEX_URL"]
    assert without_secrets(environ, ["HF_TOKEN"]).keys() == {"HF_TOKEN", "GITHUB_ACTIONS"}
    assert without_secrets(environ, ["*"]).keys() == {*own, "GITHUB_ACTIONS"}


@pytest.mark.parametrize(
    "assignment",
    [
        "FUSION_PASS=1",
        "FUSION_PASS=aggressive",
        "SECOND_PASS=true",
        "TOKEN_DIM=64",
        "TOKEN_BUDGET=1000000",
        "TOKEN_DROP_RATE=0.1",
        "TOKEN_MIXER=linear_attention",
        "TOKEN_SIZES=64,128,256,512",
        "START_TOKEN=<s>",
        "PAD_TOKEN=pad",
        "RNG_KEY=1234",
    ],
)
def test_a_setting_that_is_named_with_a_credentials_word_is_neither_withheld_nor_masked(assignment):
    environ = dict([assignment.split("=")])
    assert (withheld(environ), Secrets(environ).masked(assignment)) == ([], assignment)


@pytest.mark.parametrize(
    "assignment",
    [
        "DB_PASS=1234",
        "NEXUS_PASS=dummy",
        "HF_TOKEN=dummy",
        "TOKEN_FOR_HUB=dummy0123456789",
        f"FUSION_PASS=hf_{'x' * 30}",
    ],
)
def test_a_short_or_oddly_named_credential_is_withheld(assignment):
    assert without_secrets(dict([assignment.split("=")])) == {}


@pytest.mark.parametrize(
    ("script", "said", "shown"),
    [
        (
            "python fetch.py --password hunter",
            "fetch.py: unknown: --password hunter",
            "fetch.py: unknown: --password ***",
        ),
        (
            "X=hunter cmak --key=dummy && mysql -pswordfish",
            "cmak mysql hunter dummy swordfish",
            "cmak mysql *** *** ***",
        ),
        ("curl \\\n 'me:p@ss word' -H \"Key: dummy\"", "me:p@ss word, dummy", "***, ***"),
        ("pip install -e .", "install failed: a.c:3: error", "install failed: a.c:3: error"),
    ],
)
def test_a_commands_own_output_does_not_repeat_its_arguments(tmp_path, script, said, shown):
    (tmp_path / "fetch.py").touch()
    assert Secrets({}, values=arguments(script, tmp_path)).masked(said) == shown


def test_what_a_program_repeats_of_a_command_is_masked_but_not_its_ordinary_words():
    secrets = Secrets({}, [f"fetch {VALUE} matmul_4096x4096x4096\nlogin --password abc )\nmake"])
    said = f"refused {VALUE}; line 2: `login --password abc )'; make: no matmul_4096x4096x4096"
    assert secrets.masked(said) == "refused ***; line 2: `***'; make: no matmul_4096x4096x4096"


@pytest.mark.parametrize("change", [repr, json.dumps, shlex.quote, lambda text: " ".join(text.split())])
def test_a_secret_is_masked_after_a_program_quoted_or_respaced_it(change):
    secret = "ab  c'd\t\"e\\f"
    assert Secrets({"A_PASSWORD": secret}).masked(change(secret)).strip("'\"") == "***"


def test_a_token_is_known_by_its_shape_when_encoded_and_when_cut_short():
    long = "dummy0123456789abcdefghijklmnopq"
    secrets = Secrets({"A_TOKEN": long, "A_PASSWORD": "dummy p@ss/word"})
    assert secrets.masked(f"ghp_{'dummy' * 5} dummy%20p%40ss%2Fword {long[:20]}… …{long[9:]}") == "*** *** ***… …***"
