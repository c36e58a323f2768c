"""`regress upload`."""

from __future__ import annotations

import os
from pathlib import Path

import click

from regress.cli.output import say
from regress.pipeline.origin import current_origin


@click.command("upload")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--to", "url", required=True, metavar="URL", help="The destination.")
@click.option("--dry-run", is_flag=True, help="Print the records and where they would go, and send nothing.")
def command(paths: tuple[str, ...], url: str, dry_run: bool) -> None:
    """Send HUD v3 records to S3, ClickHouse or HTTP.

    PATH is a file, a folder or a glob. Credentials come from the environment:

    \b
    s3://BUCKET[/PREFIX]                          the AWS_* variables, a profile or a role
    clickhouse+https://HOST:PORT/DATABASE/TABLE   REGRESS_UPLOAD_USER, REGRESS_UPLOAD_PASSWORD
    https://HOST/PATH                             REGRESS_UPLOAD_TOKEN; or the user and password,
                                                  for HUD's uploader endpoint
    """
    from regress.publish.upload.upload import upload

    lines = upload(paths, url, os.environ, current_origin(Path.cwd(), os.environ), dry_run=dry_run)
    say("".join(f"{line}\n" for line in lines))
