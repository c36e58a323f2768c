"""Against a real MinIO, which checks signatures."""

import gzip
import http.client
import json
import os
import shutil
import socket
import subprocess
import time
import uuid

import pytest

from tests.publish.upload.records import NAMES, VALUES

pytestmark = pytest.mark.slow

KEYS = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy-secret"}


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    program = shutil.which("minio") or pytest.skip("minio is not installed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    folder = tmp_path_factory.mktemp("minio")
    environ = {"PATH": os.environ["PATH"], "HOME": str(folder), "MINIO_CI_CD": "on"}
    environ |= {"MINIO_ROOT_USER": "dummy", "MINIO_ROOT_PASSWORD": "dummy-secret"}
    environ |= {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    with subprocess.Popen([program, "server", "--quiet", "--address", address, folder / "data"], env=environ) as server:
        try:
            deadline = time.monotonic() + 60
            while not is_ready(address):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield address
        finally:
            server.kill()


def is_ready(address):
    try:
        return forward(address, "GET", "/minio/health/cluster", {}, None)[0] == 200
    except OSError:
        return False


def forward(address, method, path, headers, body):
    connection = http.client.HTTPConnection(address, timeout=30)
    try:
        connection.request(method, path, body, dict(headers))
        reply = connection.getresponse()
        return reply.status, reply.read()
    finally:
        connection.close()


class Bucket:
    """It keeps versions, so that an object written twice shows twice."""

    def __init__(self, address):
        self.client = pytest.importorskip("boto3").client("s3", endpoint_url=f"http://{address}", **KEYS)
        self.name = uuid.uuid4().hex
        self.client.create_bucket(Bucket=self.name)
        self.client.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": "Enabled"})

    def written(self):
        return [each["Key"] for each in self.client.list_object_versions(Bucket=self.name).get("Versions", [])]

    def records(self):
        bodies = (self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in self.written())
        return [json.loads(line) for body in bodies for line in gzip.decompress(body).splitlines()]


@pytest.fixture
def bucket(minio, monkeypatch, job):
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{minio}")
    return Bucket(minio)


@pytest.mark.parametrize(("path", "prefix"), [("", ""), ("/v3/", ""), ("/team/perf", "team/perf/")])
def test_records_read_back_equal_under_hud_s_keys_and_a_repeat_writes_nothing(cli, bucket, path, prefix):
    assert cli("upload", "hud", "--to", f"s3://{bucket.name}{path}").out.count("Sent") == 2
    assert cli("upload", "hud", "--to", f"s3://{bucket.name}{path}").out.count("Already stored") == 2
    assert [key.rpartition("/")[0] for key in bucket.written()] == [f"{prefix}v3/o/r/77/77"] * 2
    stored = {
        each["model"]["name"]: (each["metric"]["benchmark_values"], each["head_sha"]) for each in bucket.records()
    }
    assert stored == dict.fromkeys(NAMES, (VALUES, "a" * 40))


def test_a_wrong_key_fails_at_once_and_is_not_shown(cli, bucket, monkeypatch, pauses):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    outcome = cli("upload", "hud", "--to", f"s3://{bucket.name}")
    assert (outcome.code, pauses, bucket.written()) == (2, [], [])
    assert "SignatureDoesNotMatch" in outcome.err
    assert "wrong-secret" not in outcome.err


def test_an_absent_bucket_is_named(cli, bucket):
    assert "NoSuchBucket" in cli("upload", "hud", "--to", "s3://absent").err


def test_after_an_outage_midway_a_second_upload_adds_only_the_rest(cli, bucket, minio, serve, monkeypatch):
    def gateway(request):
        return None if 1 < len(server.requests) <= 5 else forward(minio, *request)

    server = serve(gateway)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{server.address}")
    assert (cli("upload", "hud", "--to", f"s3://{bucket.name}").code, len(bucket.written())) == (2, 1)
    assert cli("upload", "hud", "--to", f"s3://{bucket.name}").code == 0
    assert sorted(each["model"]["name"] for each in bucket.records()) == sorted(NAMES)
