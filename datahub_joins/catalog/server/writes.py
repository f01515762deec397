"""Writes to the catalog. Aspects are plain JSON as the server sends it, so that they compare directly."""

import json
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from datahub.emitter.aspect import JSON_CONTENT_TYPE, JSON_PATCH_CONTENT_TYPE
from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.serialization_helper import post_json_transform
from datahub.metadata.schema_classes import (
    ASPECT_NAME_MAP,
    GenericAspectClass,
    MetadataChangeProposalClass,
    SystemMetadataClass,
)

Aspects = dict[str, Any]
"""An entity's aspects by name."""
RUN_EVENT = "assertionRunEvent"
"""A time series: a write adds to it, and shows only once the server has indexed it."""
# The aspects that we patch, each with the array that a patch addresses and the field that is its key.
_PATCHED = {"structuredProperties": ("properties", "propertyUrn"), "globalTags": ("tags", "tag")}
_NO_RUN = "no-run-id-provided"


@dataclass(frozen=True, eq=False)
class Write:
    urn: str
    aspect: str
    value: Any
    change: Literal["UPSERT", "CREATE", "PATCH", "DELETE"] = "UPSERT"
    """CREATE writes only where the aspect is absent. DELETE removes the whole entity."""
    version: str | None = None
    """If given, the server refuses the write unless the aspect still has this version."""

    @cached_property
    def content(self) -> bytes:
        """The value as JSON. It is ASCII, since DataHub's JSON forms of `bytes` disagree on anything else."""
        return json.dumps(self.value).encode()


def hard_delete(urn: str) -> Write:
    """Where it cannot be sent to a server, as in a file, this is a soft delete."""
    return Write(urn, "status", {"removed": True}, "DELETE")


def is_removed(aspects: Aspects) -> bool:
    return aspects.get("status", {}).get("removed", False)


def entity_type(urn: str) -> str:
    return urn.split(":", 3)[2]


def upserts(urn: str, wanted: Aspects, there: Aspects) -> list[Write]:
    return [Write(urn, name, value) for name, value in wanted.items() if not holds(there.get(name), value)]


def creations(urn: str, wanted: Aspects, there: Aspects) -> list[Write]:
    return [Write(urn, name, value, "CREATE") for name, value in wanted.items() if name not in there]


def holds(stored: Any, wanted: Any) -> bool:
    """Equality that overlooks the fields which a server adds, such as defaults and audit stamps."""
    if stored == wanted:
        return True
    if isinstance(wanted, dict):
        return isinstance(stored, dict) and all(holds(stored.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(stored, list) and len(stored) == len(wanted) and all(map(holds, stored, wanted))
    return False


def is_stored(write: Write, there: Aspects) -> bool:
    """Whether an entity with these aspects shows the effect of the write."""
    stored = there.get(write.aspect)
    if write.change == "UPSERT":
        return holds(stored, write.value)
    if write.change != "PATCH" or write.aspect not in _PATCHED or not isinstance(write.value, list):
        # A create-only write may lose, and a transformer's patch may be of any form.
        return stored is not None
    array, key = _PATCHED[write.aspect]
    items = {f"/{array}/{item[key]}": item for item in (stored or {}).get(array, ())}
    return all(
        any(holds(item, operation["value"]) for item in items.values())
        if operation["op"] == "add"
        else operation["path"] not in items
        for operation in write.value
    )


def proposal_fields(write: Write, run_id: str) -> dict[str, Any]:
    """The write as the server's REST API takes it."""
    is_patch = write.change == "PATCH"
    fields = {
        "entityType": entity_type(write.urn),
        "entityUrn": write.urn,
        "changeType": "UPSERT" if write.change == "DELETE" else write.change,
        "aspectName": write.aspect,
        "aspect": {
            "value": write.content.decode(),
            "contentType": JSON_PATCH_CONTENT_TYPE if is_patch else JSON_CONTENT_TYPE,
        },
        # A table counts as synchronised at the newest time of an aspect that has a run id, or had one at the
        # write before. So a patch has neither run id nor time. The server takes a time of 0 to mean now.
        "systemMetadata": {
            "lastObserved": 1 if is_patch else int(time.time() * 1000),
            "runId": _NO_RUN if is_patch else run_id,
            "lastRunId": _NO_RUN,
        },
    }
    if write.change == "CREATE":
        fields["headers"] = {"If-None-Match": "*"}
    elif write.version:
        fields["headers"] = {"If-Version-Match": write.version}
    return fields


class _RunEvent(GenericAspectClass):
    @property
    def timestampMillis(self) -> int:
        """The SDK names a time series' work unit by this."""
        return json.loads(self.value)["timestampMillis"]


class Proposal(MetadataChangeProposalClass):
    """A proposal that skips the SDK's Avro passes, which cost more than finding the join did.

    The tests check every kind of proposal against the Avro schemas instead.
    """

    def __init__(self, write: Write, run_id: str) -> None:
        fields = proposal_fields(write, run_id)
        aspect = _RunEvent if write.aspect == RUN_EVENT else GenericAspectClass
        fields["aspect"] = aspect(write.content, fields["aspect"]["contentType"])
        fields["systemMetadata"] = SystemMetadataClass(**fields["systemMetadata"])
        super().__init__(**fields)

    def validate(self) -> bool:
        return True

    def to_obj(self, tuples: bool = False) -> dict:
        if tuples:  # The form for Avro, which the Kafka sink sends.
            return super().to_obj(tuples=True)
        assert self.aspect and self.systemMetadata
        return {
            **{name: value for name, value in self.items() if value is not None},
            "aspect": {"value": self.aspect.value.decode(), "contentType": self.aspect.contentType},
            "systemMetadata": {
                name: value for name, value in self.systemMetadata.items() if value is not None
            },
        }


def typed(proposal: MetadataChangeProposalClass) -> MetadataChangeProposalWrapper:
    """The form that DataHub Lite stores. A patch has none."""
    assert proposal.aspect and proposal.aspectName
    value = post_json_transform(json.loads(proposal.aspect.value))
    return MetadataChangeProposalWrapper(
        entityUrn=proposal.entityUrn,
        changeType=proposal.changeType,
        aspect=ASPECT_NAME_MAP[proposal.aspectName].from_obj(value),
        systemMetadata=proposal.systemMetadata,
        headers=proposal.headers,
    )
