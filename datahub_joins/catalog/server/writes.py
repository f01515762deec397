"""Writes to the catalog. Aspects are plain JSON as the server sends it, so that they compare directly."""

import json
import time
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Write:
    urn: str
    aspect: str
    value: Any
    change: Literal["UPSERT", "CREATE", "PATCH", "DELETE"] = "UPSERT"
    """CREATE writes only where the aspect is absent. DELETE removes the whole entity."""


def soft_delete(urn: str) -> Write:
    return Write(urn, "status", {"removed": True})


def hard_delete(urn: str) -> Write:
    """Where it cannot be sent to a server, as in a file, this is a soft delete."""
    return Write(urn, "status", {"removed": True}, "DELETE")


def is_removed(aspects: Aspects) -> bool:
    return aspects.get("status", {}).get("removed", False)


def entity_type(urn: str) -> str:
    return urn.split(":", 3)[2]


def upserts(urn: str, wanted: Aspects, there: Aspects) -> list[Write]:
    return [Write(urn, name, value) for name, value in wanted.items() if not _holds(there.get(name), value)]


def creations(urn: str, wanted: Aspects, there: Aspects) -> list[Write]:
    return [Write(urn, name, value, "CREATE") for name, value in wanted.items() if name not in there]


def _holds(stored: Any, wanted: Any) -> bool:
    """Equality that overlooks the fields which a server adds, such as defaults and audit stamps."""
    if isinstance(wanted, dict):
        return isinstance(stored, dict) and all(_holds(stored.get(k), v) for k, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(stored, list) and len(stored) == len(wanted) and all(map(_holds, stored, wanted))
    return stored == wanted


class Proposal(MetadataChangeProposalClass):
    """A proposal that skips the SDK's Avro passes, which cost more than finding the join did.

    The tests check every kind of proposal against the Avro schemas instead.
    """

    def __init__(self, write: Write, run_id: str) -> None:
        content_type = JSON_PATCH_CONTENT_TYPE if write.change == "PATCH" else JSON_CONTENT_TYPE
        super().__init__(
            entityType=entity_type(write.urn),
            entityUrn=write.urn,
            changeType="UPSERT" if write.change == "DELETE" else write.change,
            aspectName=write.aspect,
            aspect=GenericAspectClass(json.dumps(write.value).encode(), content_type),
            systemMetadata=SystemMetadataClass(lastObserved=int(time.time() * 1000), runId=run_id),
            headers={"If-None-Match": "*"} if write.change == "CREATE" else None,
        )

    def validate(self) -> bool:
        return True

    def to_obj(self, tuples: bool = False) -> dict:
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
