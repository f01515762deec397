"""What client and server agree on, beyond the API of text-embeddings-inference."""

from datahub_joins.errors import JoinsError

BINARY_TYPE = "application/x-float16"
"""Asked for in `Accept`: the vectors row after row, as little-endian half floats."""
BINARY_DTYPE = "<f2"
VERSION_HEADER = "x-model-version"
TOKEN_VARIABLE = "DATAHUB_JOINS_SIDECAR_TOKEN"
BACKBONE_VARIABLE = "DATAHUB_JOINS_BACKBONE"
MAX_INPUTS = 4096
DEFAULT_MAX_QUEUED = 32_768
MAX_BODY_BYTES = 8 << 20


class SidecarError(JoinsError):
    """The encoder did not give the vectors."""


def authorization(token: str) -> str:
    """The value of the Authorization header. Checked here because HTTP libraries quote a bad header."""
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise JoinsError("A token must be printable ASCII, and not blank.")
    return f"Bearer {token}"
