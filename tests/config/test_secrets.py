import pytest

from regress.config.secrets import Secrets
from regress.measure.processes.secrets import withheld, without_secrets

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
    "command",
    [
        "pip install git+https://x-access-token:%s@127.0.0.1/a.git",
        "curl -H 'Authorization: Bearer %s' x",
        'curl --header "X-Api-Key: %s" x',
        "curl -u me:%s x",
        "curl 'https://127.0.0.1/a?b=1&access_token=%s&c=2'",
        "fetch --token %s --out x",
        "fetch --api-key='%s'",
        "export HF_TOKEN=%s; make",
        "docker run --env=MYAPIKEY=%s x",
        "docker login -u me -p %s",
        "echo %s | docker login --password-stdin",
        "npm config set //127.0.0.1/:_authToken %s",
        "wandb login %s",
        """curl -d '{"password": "%s"}' x""",
    ],
)
def test_a_credential_in_a_command_is_masked_there_and_in_its_output(command):
    secrets = Secrets({}, [command % VALUE])
    assert secrets.masked_command(command % VALUE) == command % "***"
    assert secrets.masked(f"refused {VALUE}!") == "refused ***!"


@pytest.mark.parametrize(
    "command",
    [
        'fetch --token "$HF_TOKEN" https://me:${PASSWORD}@127.0.0.1/a',
        "mkdir -p build && pytest -p no:cacheprovider --max-tokens 4096 --tokenizer gpt2 --token-file my.txt",
        "TOKENIZERS_PARALLELISM=false pip install --no-auth scikit-learn git+ssh://git@127.0.0.1/a.git@main",
    ],
)
def test_a_command_without_a_credential_stays_whole(command):
    assert Secrets({}, [command]).masked_command(command) == command


def test_a_token_is_known_by_its_shape_when_encoded_and_when_cut_short():
    long = "dummy0123456789abcdefghijklmnopq"
    secrets = Secrets({"A_TOKEN": long, "A_PASSWORD": "dummy p@ss/word"})
    assert secrets.masked(f"ghp_{'dummy' * 5} dummy%20p%40ss%2Fword {long[:20]}… …{long[9:]}") == "*** *** ***… …***"
