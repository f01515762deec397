"""From a URI and its options to a connection with S3, Google Cloud Storage or Azure, through obstore.

s3fs would hold boto3 to the few versions that aiobotocore allows, which DataHub's own sources exceed.
"""

import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from datahub_joins.errors import JoinsError, MissingExtra, UnreadableTable
from datahub_joins.storage.access import Access
from datahub_joins.storage.refusals import ODD_KEY

if TYPE_CHECKING:
    from datahub_joins.storage.aws import AwsBucket

_SCHEMES = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"} | dict.fromkeys(
    ("az", "abfs", "abfss", "wasb", "wasbs"), "az"
)
_EXTRAS = {"s3": "s3", "gs": "gcs", "az": "azure"}
_WAIT_GROWTH = 4
"""A retry's wait is drawn at random, up to this many times the last. With the library's 2, waits hardly grow."""
_LONGEST_WAIT = timedelta(seconds=3)
_COMMON = {"endpoint_url", "anonymous", "verify", "proxy", "retries"}
_OPTIONS = {
    "s3": {"session", "key", "secret", "token", "region", "requester_pays"},
    "gs": {"key", "secret", "service_account", "service_account_key"},
    "az": {"account_name", "account_key", "sas_token", "client_id", "client_secret", "tenant_id"},
}
_PUBLIC_AZURE = "core.windows.net"
_AZURE_CLOUDS = {
    _PUBLIC_AZURE: {},
    "core.usgovcloudapi.net": {"authority_host": "https://login.microsoftonline.us"},
    "core.chinacloudapi.cn": {"authority_host": "https://login.chinacloudapi.cn"},
    "fabric.microsoft.com": {"use_fabric_endpoint": "true"},
}
"""The domains of Azure's storage accounts and of OneLake, with the settings that each needs."""
_AZURE_HOST = re.compile(rf"(?:([^@]+)@)?([^.@]+)\.(?:blob|dfs)\.({'|'.join(map(re.escape, _AZURE_CLOUDS))})")
_ODD_KEY = re.compile(r"(?:^|/)\.{0,2}(?:/|$)|[\x00-\x1f\x7f]")


@dataclass(frozen=True)
class Location:
    kind: str
    bucket: str
    key: str
    account: str | None = None
    domain: str = _PUBLIC_AZURE

    @property
    def is_odd(self) -> bool:
        """Whether the key is legal in the store, but refused or respelled by obstore and delta-rs."""
        return bool(self.key and _ODD_KEY.search(self.key))


def locate(uri: str) -> Location:
    scheme, _, rest = uri.partition("://")
    host, _, key = rest.partition("/")
    if (azure := _AZURE_HOST.fullmatch(host)) and _SCHEMES.get(scheme, "az") == "az":
        container, account, domain = azure.groups()
        if container is None:
            container, _, key = key.partition("/")
        return Location("az", container, key, account, domain)
    if scheme not in _SCHEMES:
        raise JoinsError(f"{scheme}:// is not a known store; use a folder, s3://, gs:// or an Azure URI")
    if _SCHEMES[scheme] == "az" and "@" in host:
        raise JoinsError(
            f"An Azure host must be ACCOUNT.dfs. or ACCOUNT.blob. and one of {list(_AZURE_CLOUDS)}"
        )
    return Location(_SCHEMES[scheme], host, key)


def duckdb_uri(uri: str) -> str:
    """The spelling that DuckDB's httpfs and azure extensions take."""
    at = locate(uri)
    host = f"{at.account}.blob.{at.domain}/" if at.account else ""
    return f"{at.kind}://{host}{at.bucket}/{at.key}"


@dataclass(frozen=True)
class Bucket:
    protocol: str
    settings: dict[str, Any]
    """The keyword arguments of an obstore store."""
    store: Any
    aws: "AwsBucket | None"
    """boto3's way into the same bucket, if it has an S3 interface."""


_buckets: list[tuple[object, Bucket]] = []
_connecting = threading.Lock()


def bucket_of(at: Location, access: Access) -> Bucket:
    """Connections and credentials are kept for the life of the process."""
    with _connecting:
        return _bucket_of(at, access)


def _bucket_of(at: Location, access: Access) -> Bucket:
    options = access.options.get(at.kind, {})
    # A session maker that was pickled for a worker is a new object each time, but its owner compares equal.
    comparable = {name: getattr(value, "__self__", value) for name, value in options.items()}
    identity = (at.kind, at.account, at.domain, at.bucket, comparable)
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
    given = {name: value for name, value in options.items() if value is not None}
    protocol, settings, aws = _settings(at, {"retries": 8} | given)
    bucket = Bucket(protocol, settings, from_url(f"{protocol}://{at.bucket}", **settings), aws)
    _buckets.append((identity, bucket))
    return bucket


def _settings(at: Location, options: Mapping[str, Any]) -> tuple[str, dict[str, Any], "AwsBucket | None"]:
    protocol, aws = at.kind, None
    if at.kind == "gs" and "key" in options:  # HMAC keys work only on Google's S3 interface.
        protocol = "s3"
        options = {"endpoint_url": "https://storage.googleapis.com", "region": "auto", **options}
    settings: dict[str, Any] = {
        "client_options": _client_options(at, options),
        "retry_config": {
            "max_retries": options["retries"],
            "backoff": {"base": _WAIT_GROWTH, "max_backoff": _LONGEST_WAIT},
        },
    }
    if protocol == "s3":
        from datahub_joins.storage.aws import AwsBucket

        aws = AwsBucket(at.bucket, options)
        config = aws.address() | ({"request_payer": "true"} if options.get("requester_pays") else {})
        settings["credential_provider"] = None if options.get("anonymous") else aws.keys
    else:
        config = {name: options[name] for name in _OPTIONS[at.kind] & options.keys()}
        if at.account:
            config |= {"account_name": at.account, **_AZURE_CLOUDS[at.domain]}
        if "endpoint_url" in options:
            config["endpoint" if protocol == "az" else "base_url"] = options["endpoint_url"]
        elif at.domain != _PUBLIC_AZURE:
            config["endpoint"] = f"https://{at.account}.blob.{at.domain}"
    if options.get("anonymous"):
        config["skip_signature"] = "true"
    return protocol, settings | {"config": config}, aws


def _client_options(at: Location, options: Mapping[str, Any]) -> dict[str, Any]:
    client: dict[str, Any] = {"allow_http": True, "timeout": "300s"}
    verify = options.get("verify", True)
    if verify is True and at.kind == "s3":
        from datahub_joins.storage.aws import configured_ca_bundle

        verify = configured_ca_bundle() or True
    if not verify:
        client["allow_invalid_certificates"] = True
    elif verify is not True:
        try:
            client["root_certificate"] = Path(verify).read_bytes()
        except OSError as error:
            raise JoinsError(f"The CA bundle {verify} cannot be read: {error.strerror}") from None
    if "proxy" in options:
        client["proxy_url"] = options["proxy"]
    if at.kind == "gs":
        # Without this, Google decompresses an object that has `Content-Encoding: gzip`, and ignores ranges.
        client["default_headers"] = {"Accept-Encoding": "gzip"}
    return client


def storage_options(uri: str, access: Access) -> tuple[str, dict[str, str]]:
    """A URL and flat options for delta-rs, which is built on the same Rust library as obstore."""
    at = locate(uri)
    if at.is_odd:
        raise UnreadableTable(ODD_KEY)
    bucket = bucket_of(at, access)
    options = bucket.settings["config"] | bucket.settings["client_options"]
    options |= {
        "backoff_config.base": str(_WAIT_GROWTH),
        "backoff_config.max_backoff": f"{_LONGEST_WAIT.seconds}s",
    }
    if sign := bucket.settings.get("credential_provider"):
        options |= {f"aws_{name}": value for name, value in sign().items() if isinstance(value, str)}
    if certificates := options.get("root_certificate"):
        # delta-rs takes a CA bundle only as a proxy's, and then trusts it for every connection.
        options["proxy_ca_certificate"] = certificates.decode(errors="replace")
        options = options if "proxy_url" in options else options | _default_proxy()
    flat = {name: str(value).lower() if isinstance(value, bool) else value for name, value in options.items()}
    # deltalake 0.x does not undo escapes, so only what a URL's path cannot hold is escaped.
    path = quote(at.key, safe="/!$&'()*+,;=:@")
    url = f"{bucket.protocol}://{at.bucket}/{path}"
    return url, {name: value for name, value in flat.items() if isinstance(value, str)}


def _default_proxy() -> dict[str, str]:
    """The environment's proxy, or else one that no host goes through."""
    from urllib.request import getproxies

    proxies = getproxies()
    if proxy := proxies.get("https") or proxies.get("all"):
        return {"proxy_url": proxy, "proxy_excludes": proxies.get("no", "")}
    return {"proxy_url": "http://127.0.0.1:0", "proxy_excludes": "*,0.0.0.0/0,::/0"}
