"""What boto3 does for a bucket: it finds the keys and the region, and reaches objects that obstore cannot."""

import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Any

import boto3
import botocore.session
from botocore import UNSIGNED
from botocore.config import Config
from botocore.credentials import RefreshableCredentials
from botocore.exceptions import ClientError

from datahub_joins.errors import JoinsError

_KEY_LIFETIME = timedelta(minutes=9)
"""obstore asks again five minutes before this, so every four minutes. DataHub's keys have five or more left."""
_FIRST_SESSION_SECONDS = 10


def configured_ca_bundle() -> str | None:
    """The file that `AWS_CA_BUNDLE` or the AWS profile's `ca_bundle` names."""
    return botocore.session.Session().get_config_variable("ca_bundle")


class AwsBucket:
    """Credentials come from a boto3 session, so that profiles, SSO and roles work as they do in DataHub."""

    def __init__(self, name: str, options: Mapping[str, Any]) -> None:
        self._name, self._options = name, options
        self._payer = {"RequestPayer": "requester"} if options.get("requester_pays") else {}
        self._lock = threading.RLock()  # A boto3 session is not thread-safe.
        self._client: Any = None
        self._client_until = 0.0
        # Missing credentials are reported here, since obstore would hide the reason.
        self._session = self._new_session()
        self._session_until = time.monotonic() + _FIRST_SESSION_SECONDS

    def _new_session(self) -> boto3.Session:
        options = self._options
        keys = (options.get("key"), options.get("secret"), options.get("token"))
        session = options["session"]() if "session" in options else boto3.Session(*keys)
        if not options.get("anonymous") and session.get_credentials() is None:
            raise JoinsError(f"No AWS credentials were found for the bucket {self._name}")
        return session

    def keys(self) -> dict[str, Any]:
        """obstore's credential provider."""
        with self._lock:
            # For `aws_role`, DataHub's session has fixed keys, and only a new session has later ones.
            renews_itself = isinstance(self._session.get_credentials(), RefreshableCredentials)
            if not renews_itself and time.monotonic() > self._session_until:
                self._session = self._new_session()
            self._session_until = 0
            frozen = self._session.get_credentials().get_frozen_credentials()
        return {
            "access_key_id": frozen.access_key,
            "secret_access_key": frozen.secret_key,
            "token": frozen.token,
            "expires_at": datetime.now(timezone.utc) + _KEY_LIFETIME,
        }

    def _s3(self) -> Any:
        """A client, which is made anew each minute to take up renewed keys."""
        options = self._options
        with self._lock:
            if self._client is None or time.monotonic() > self._client_until:
                if not options.get("anonymous"):
                    self.keys()
                proxy, verify = options.get("proxy"), options.get("verify", True)
                config = Config(
                    signature_version=UNSIGNED if options.get("anonymous") else None,
                    proxies={"http": proxy, "https": proxy} if proxy else None,
                    retries={"mode": "standard", "max_attempts": options["retries"]},
                )
                self._client = self._session.client(
                    "s3",
                    options.get("region"),
                    endpoint_url=options.get("endpoint_url"),
                    verify=None if verify is True else verify and os.fspath(verify),
                    config=config,
                )
                self._client_until = time.monotonic() + 60
            return self._client

    def address(self) -> dict[str, str]:
        """The bucket's region, and its endpoint if that is not Amazon's."""
        endpoint, region = self._options.get("endpoint_url"), self._options.get("region")
        if not (endpoint and region):
            # Unlike boto3, obstore does not follow a bucket to its region. S3 names it even when it refuses.
            client = self._s3()
            try:
                reply = client.head_bucket(Bucket=self._name)
            except ClientError as error:
                reply = error.response
            headers = reply["ResponseMetadata"]["HTTPHeaders"]
            region = headers.get("x-amz-bucket-region", client.meta.region_name)
            if not client.meta.endpoint_url.endswith(".amazonaws.com"):
                endpoint = client.meta.endpoint_url
        return {"region": region} | ({"endpoint": endpoint} if endpoint else {})

    def has_leading_slashes(self) -> bool:
        """Whether any key starts with a slash."""
        with suppress(ClientError):  # The listing itself reports a refusal.
            reply = self._s3().list_objects_v2(Bucket=self._name, Prefix="/", MaxKeys=1, **self._payer)
            return "Contents" in reply
        return False

    def entries(self, prefix: str) -> Iterator[dict[str, Any]]:
        """The objects under a prefix, without folder markers, in the form that obstore gives them."""
        request = {"Bucket": self._name, "Prefix": prefix, **self._payer}
        while True:
            page = self._s3().list_objects_v2(**request)
            objects = page.get("Contents", ())
            yield from (_entry(o["Key"], o["Size"], o) for o in objects if not o["Key"].endswith("/"))
            if not page["IsTruncated"]:
                return
            request["ContinuationToken"] = page["NextContinuationToken"]

    def head(self, key: str) -> dict[str, Any]:
        reply = self._s3().head_object(Bucket=self._name, Key=key, **self._payer)
        return _entry(key, reply["ContentLength"], reply)

    def get(self, key: str, span: tuple[int, int] | None) -> tuple[dict[str, Any], bytes]:
        part = {"Range": f"bytes={span[0]}-{span[1] - 1}"} if span else {}
        reply = self._s3().get_object(Bucket=self._name, Key=key, **part, **self._payer)
        return _entry(key, reply["ContentLength"], reply), reply["Body"].read()


def _entry(key: str, size: int, reply: Mapping[str, Any]) -> dict[str, Any]:
    return {"path": key, "size": size, "e_tag": reply.get("ETag"), "last_modified": reply.get("LastModified")}
