"""From a URI and its options to a connection with S3, Google Cloud Storage or Azure, through obstore.

s3fs would hold boto3 to the few versions that aiobotocore allows, which DataHub's own sources exceed.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.lake.stores import Access

_SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"} | dict.fromkeys(
    ("az", "abfs", "abfss", "wasb", "wasbs"), "az"
)
_EXTRAS = {"s3": "s3", "gs": "gcs", "az": "azure"}
_COMMON = {"endpoint_url", "anonymous", "verify", "proxy", "retries"}
_OPTIONS = {
    "s3": {"session", "key", "secret", "token", "region"},
    "gs": {"key", "secret", "service_account", "service_account_key"},
    "az": {"account_name", "account_key", "sas_token", "client_id", "client_secret", "tenant_id"},
}
_AZURE_HOST = re.compile(r"(?:([^@]+)@)?([^.@]+)\.(?:blob|dfs)\.core\.windows\.net")


@dataclass(frozen=True)
class Location:
    kind: str
    bucket: str
    key: str
    account: str | None = None


def locate(uri: str) -> Location:
    scheme, _, rest = uri.partition("://")
    host, _, key = rest.partition("/")
    if (azure := _AZURE_HOST.fullmatch(host)) and _SCHEMES.get(scheme, "az") == "az":
        container, account = azure.groups()
        if container is None:
            container, _, key = key.partition("/")
        return Location("az", container, key, account)
    if scheme not in _SCHEMES:
        raise JoinsError(f"{scheme}:// is not a known store; use a folder, s3://, gs:// or an Azure URI")
    return Location(_SCHEMES[scheme], host, key)


def duckdb_uri(uri: str) -> str:
    """The spelling that DuckDB's httpfs and azure extensions take."""
    at = locate(uri)
    host = f"{at.account}.blob.core.windows.net/" if at.account else ""
    return f"{at.kind}://{host}{at.bucket}/{at.key}"


@dataclass(frozen=True)
class Bucket:
    protocol: str
    settings: dict[str, Any]
    """The keyword arguments of an obstore store."""
    store: Any


_buckets: list[tuple[object, Bucket]] = []


def bucket_of(at: Location, access: Access) -> Bucket:
    """Connections and credentials are kept for the life of the process."""
    options = access.options.get(at.kind, {})
    # A session maker that was pickled for a worker is a new object each time, but its owner compares equal.
    comparable = {name: getattr(value, "__self__", value) for name, value in options.items()}
    identity = (at.kind, at.account, at.bucket, comparable)
    for known, bucket in _buckets:
        if known == identity:
            return bucket
    try:
        from obstore.store import from_url
    except ImportError:
        raise MissingExtra(f"Reading {at.kind}://", _EXTRAS[at.kind]) from None
    allowed = _COMMON | _OPTIONS[at.kind]
    if unknown := sorted(options.keys() - allowed):
        raise JoinsError(f"Unknown {at.kind} options {unknown}; the options are {sorted(allowed)}")
    protocol, settings = _settings(at, {name: value for name, value in options.items() if value is not None})
    bucket = Bucket(protocol, settings, from_url(f"{protocol}://{at.bucket}", **settings))
    _buckets.append((identity, bucket))
    return bucket


def _settings(at: Location, options: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    protocol = at.kind
    if at.kind == "gs" and "key" in options:  # HMAC keys work only on Google's S3 interface.
        protocol = "s3"
        options = {"endpoint_url": "https://storage.googleapis.com", "region": "auto", **options}
    if protocol == "s3":
        settings = _s3_settings(at.bucket, options)
    else:
        config = {name: options[name] for name in _OPTIONS[at.kind] & options.keys()}
        if at.account:
            config["account_name"] = at.account
        if "endpoint_url" in options:
            config["endpoint" if protocol == "az" else "base_url"] = options["endpoint_url"]
        settings = {"config": config}
    if options.get("anonymous"):
        settings["config"]["skip_signature"] = "true"
    client: dict[str, Any] = {"allow_http": True, "timeout": "300s"}
    verify = options.get("verify", True)
    if isinstance(verify, str):
        client["root_certificate"] = Path(verify).read_bytes()
    elif not verify:
        client["allow_invalid_certificates"] = True
    if "proxy" in options:
        client["proxy_url"] = options["proxy"]
    retries = {"max_retries": options.get("retries", 8)}
    return protocol, settings | {"client_options": client, "retry_config": retries}


def _s3_settings(bucket: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """boto3 finds the credentials, so that profiles, SSO and roles work as they do in DataHub."""
    import boto3
    from botocore import UNSIGNED
    from botocore.config import Config
    from botocore.exceptions import ClientError

    keys = (options.get("key"), options.get("secret"), options.get("token"))
    session = options["session"]() if "session" in options else boto3.Session(*keys)
    anonymous = options.get("anonymous")
    credentials = None if anonymous else session.get_credentials()
    if credentials is None and not anonymous:
        raise JoinsError(f"No AWS credentials were found for the bucket {bucket}")
    endpoint, region = options.get("endpoint_url"), options.get("region")
    if not (endpoint and region):
        # Unlike boto3, obstore does not follow a bucket to its region. S3 names it even when it refuses.
        proxies = {"http": options["proxy"], "https": options["proxy"]} if "proxy" in options else None
        config = Config(signature_version=UNSIGNED if anonymous else None, proxies=proxies)
        client = session.client(
            "s3", region, endpoint_url=endpoint, verify=options.get("verify"), config=config
        )
        try:
            reply = client.head_bucket(Bucket=bucket)
        except ClientError as error:
            reply = error.response
        region = reply["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", client.meta.region_name)
        if not client.meta.endpoint_url.endswith(".amazonaws.com"):
            endpoint = client.meta.endpoint_url

    def sign() -> dict[str, Any]:
        frozen = credentials.get_frozen_credentials()  # type: ignore[union-attr]
        # boto3 renews a role's credentials at least ten minutes before they end.
        expiry = datetime.now(timezone.utc) + timedelta(minutes=9)
        return {
            "access_key_id": frozen.access_key,
            "secret_access_key": frozen.secret_key,
            "token": frozen.token,
            "expires_at": expiry,
        }

    settings = {"region": region} | ({"endpoint": endpoint} if endpoint else {})
    return {"config": settings, "credential_provider": None if anonymous else sign}


def storage_options(uri: str, access: Access) -> tuple[str, dict[str, str]]:
    """A URI and flat options for delta-rs, which is built on the same Rust library as obstore."""
    at = locate(uri)
    bucket = bucket_of(at, access)
    options = bucket.settings["config"] | bucket.settings["client_options"]
    if sign := bucket.settings.get("credential_provider"):
        options |= {f"aws_{name}": value for name, value in sign().items() if isinstance(value, str)}
    flat = {name: str(value).lower() if isinstance(value, bool) else value for name, value in options.items()}
    return f"{bucket.protocol}://{at.bucket}/{at.key}", {n: v for n, v in flat.items() if isinstance(v, str)}
