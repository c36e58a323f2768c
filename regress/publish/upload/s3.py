"""Uploads to S3, or a server like it, as HUD's own uploader writes: gzipped JSONEachRow."""

from __future__ import annotations

import gzip
import importlib.util
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from regress.model.errors import RegressError
from regress.publish.upload.batches import Batch
from regress.publish.upload.delivery import Rejected, Unavailable, is_passing

_ADVICE = "Check the bucket, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION and AWS_ENDPOINT_URL."


class Bucket:
    def __init__(self, url: str, environ: Mapping[str, str]) -> None:
        if importlib.util.find_spec("boto3") is None:
            raise RegressError("Uploading to S3 needs boto3. Install regress-ci with its extra [s3].")
        parts = urlsplit(url)
        self._bucket, self._environ = parts.netloc, environ
        self._prefix = f"{parts.path.strip('/')}/".lstrip("/")
        if f"/{self._prefix}".endswith("/v3/"):  # Every key starts with it.
            self._prefix = self._prefix.removesuffix("v3/")

    def place(self, batch: Batch) -> str:
        return f"s3://{self._bucket}/{self._prefix}{batch.key}"

    def send(self, batch: Batch) -> bool:
        from botocore import exceptions

        try:
            self._client.put_object(
                Bucket=self._bucket,
                Key=self._prefix + batch.key,
                Body=gzip.compress(batch.lines().encode(), mtime=0),
                ContentEncoding="gzip",
                ContentType="application/json",
                IfNoneMatch="*",  # Replacing the object would tell whatever ingests the bucket a second time.
            )
        except exceptions.ClientError as error:
            return _handle_refusal(error.response)
        except exceptions.SSLError:
            raise Rejected("TLS failed. Check the endpoint, or name the server's authority in AWS_CA_BUNDLE.") from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError):
            raise Unavailable("no connection") from None
        except (exceptions.BotoCoreError, ValueError) as error:
            raise Rejected(f"{str(error).rstrip('.')}. {_ADVICE}") from None
        return True

    @cached_property
    def _client(self) -> Any:
        """What `environ` does not give, boto3 looks for itself: profiles, roles."""
        import boto3
        from botocore.config import Config

        def first(*names: str) -> str | None:
            return next((value for name in names if (value := self._environ.get(name, "").strip())), None)

        return boto3.session.Session().client(
            "s3",
            endpoint_url=first("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"),
            region_name=first("AWS_REGION", "AWS_DEFAULT_REGION"),
            aws_access_key_id=first("AWS_ACCESS_KEY_ID"),
            aws_secret_access_key=first("AWS_SECRET_ACCESS_KEY"),
            aws_session_token=first("AWS_SESSION_TOKEN"),
            config=Config(
                connect_timeout=10,
                read_timeout=60,
                retries={"total_max_attempts": 1},
                request_checksum_calculation="when_required",  # Many servers like S3 lack the newer checksums.
            ),
        )


def _handle_refusal(response: Mapping[str, Any]) -> bool:
    status, error = response["ResponseMetadata"]["HTTPStatusCode"], response.get("Error", {})
    if status == 412:
        return False
    message = f"{error.get('Code', status)}: {error.get('Message', '')}".rstrip(": .")
    if is_passing(status) or error.get("Code") in ("ConditionalRequestConflict", "RequestTimeout"):
        raise Unavailable(message) from None
    raise Rejected(f"{message}. {_ADVICE}") from None
