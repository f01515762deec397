"""Where files are, and how to reach them."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Access:
    options: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)


def filesystem(uri: str, access: Access = Access()) -> tuple[Any, str]:
    import fsspec

    protocol = uri.partition("://")[0] if "://" in uri else "file"
    return fsspec.core.url_to_fs(os.fspath(uri), **access.options.get(protocol, {}))
