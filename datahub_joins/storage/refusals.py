"""Why a request to a cloud store failed, in our own words: the libraries' messages hold URLs and keys."""

import re
import ssl
from collections.abc import Iterator

from datahub_joins.storage.access import CHANGED

MISSING = "a file is missing"
ODD_KEY = "a key has an empty step (`//`), a `.` or `..` step, or a control character; rename the object"

_DENIED = "access is denied; check the credentials and their permissions"
_BAD_KEYS = "the store does not accept the credentials; check the key and its secret"
_EXPIRED = "the session token has expired; renew the credentials"
_ARCHIVED = "the object is archived (Glacier or an archive tier); restore it, or leave it out"
_WRONG_REGION = "the bucket is in another region; correct the region, or leave it out"
_UNKNOWN_AUTHORITY = (
    "the store's certificate is from an unknown certificate authority; give its CA bundle as `verify` "
    "(`verify_ssl` in a recipe)"
)
_BAD_CERTIFICATE = "the store's certificate is not valid for this host or this date"
_REFUSED = "the connection was refused; check the endpoint and the proxy"
_NO_HOST = "the host name is not known; check the endpoint and the proxy"
_TIMED_OUT = "the store did not answer in time"

_BY_CODE = {
    # S3 gives a Requester Pays bucket's refusal no code of its own.
    "AccessDenied": f"{_DENIED}, or set `requester_pays` if this is a Requester Pays bucket",
    "InvalidObjectState": _ARCHIVED,
    "BlobArchived": _ARCHIVED,
    "ExpiredToken": _EXPIRED,
    "TokenRefreshRequired": _EXPIRED,
    "InvalidToken": "the session token is not valid",
    "InvalidAccessKeyId": _BAD_KEYS,
    "SignatureDoesNotMatch": _BAD_KEYS,
    "AuthenticationFailed": _BAD_KEYS,
    "AuthorizationHeaderMalformed": _WRONG_REGION,
    "IllegalLocationConstraintException": _WRONG_REGION,
    "RequestTimeTooSkewed": "this machine's clock differs too much from the store's",
    "UserProjectMissing": "it is a Requester Pays bucket, which can be read only on S3",
}
_THROTTLING = (429, 503)
_BY_STATUS = {
    301: _WRONG_REGION,
    401: _DENIED,
    403: _DENIED,
    404: MISSING,
    416: CHANGED,
    **{status: f"the store kept throttling requests (HTTP {status})" for status in _THROTTLING},
}
_BY_CLASS = {
    "InvalidPathError": ODD_KEY,
    "ConnectionRefusedError": _REFUSED,
    "CertificateError": _BAD_CERTIFICATE,
    "gaierror": _NO_HOST,
    "TimeoutError": _TIMED_OUT,
    "UnauthenticatedError": "the credentials could not be obtained or renewed",
}
_BY_RUST_TEXT = {
    "UnknownIssuer": _UNKNOWN_AUTHORITY,
    "InvalidCertificate": _BAD_CERTIFICATE,
    "ConnectionRefused": _REFUSED,
    "dns error": _NO_HOST,
    "TimedOut": _TIMED_OUT,
    "redirect without LOCATION": _WRONG_REGION,
}
_OPENSSL_UNKNOWN_AUTHORITY = (18, 19, 20, 21)


def refusal(error: BaseException) -> str | None:
    """The cause of an error from obstore, delta-rs or boto3, or None if it shows no failed request."""
    status, code = _answer(error)
    if getattr(error, "operation_name", "").startswith("AssumeRole"):
        return f"the role cannot be assumed ({code or f'HTTP {status}'})"
    if status:
        return _BY_CODE.get(code) or _BY_STATUS.get(status) or f"the store answered HTTP {status}"
    if isinstance(error, FileNotFoundError) and not error.errno:  # With a number, it is about a local file.
        return MISSING
    for link in _chain(error):
        if isinstance(link, ssl.SSLCertVerificationError):
            return _UNKNOWN_AUTHORITY if link.verify_code in _OPENSSL_UNKNOWN_AUTHORITY else _BAD_CERTIFICATE
        if cause := _BY_CLASS.get(type(link).__name__):
            return cause
    return next((cause for text, cause in _BY_RUST_TEXT.items() if text in str(error)), None)


def is_throttling(error: BaseException) -> bool:
    return _answer(error)[0] in _THROTTLING


def _answer(error: BaseException) -> tuple[int, str]:
    """The HTTP status and the store's own error code, or 0 if the store did not answer."""
    if isinstance(reply := getattr(error, "response", None), dict):
        return reply["ResponseMetadata"]["HTTPStatusCode"], reply["Error"].get("Code", "")
    # The Rust libraries' errors have no fields. Their text ends with the status and the store's XML answer.
    # delta-rs breaks that text into lines, with colour codes between the words and the number.
    answer = re.search(r"status code.{1,40}?\b(\d{3}) (?:.*?<Code>(\w+)</Code>)?", str(error), re.DOTALL)
    return (int(answer[1]), answer[2] or "") if answer else (0, "")


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__
