"""Sends HUD records to S3, ClickHouse or HTTP."""
