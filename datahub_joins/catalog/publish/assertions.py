"""Each checked join as an assertion in its child's Quality tab. Both it and its runs follow from the check's record."""

from collections.abc import Collection, Iterable

from datahub_joins.catalog.publish.definitions import PLATFORM_URN
from datahub_joins.catalog.server.connection import Forbidden
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.server.writes import RUN_EVENT, Aspects, Write, hard_delete, upserts
from datahub_joins.catalog.state.catalog_records import CheckRecord
from datahub_joins.records.renaming import renamed
from datahub_joins.wording import title_of
from datahub_joins.wording.level_words import level_in_words

ASSERTION_PREFIX = "urn:li:assertion:datahub-joins-"


def assertion_urn(id_: str) -> str:
    return ASSERTION_PREFIX + id_


def assertion_writes(
    catalog: Catalog, shown: Collection[CheckRecord], hidden: Iterable[CheckRecord]
) -> tuple[list[Write], list[Write]]:
    """The writes that the shown ones lack, and the deletions of the hidden, which take their history along."""
    unwanted = [assertion_urn(record.id) for record in hidden]
    urns = [assertion_urn(record.id) for record in shown]
    try:
        there = catalog.read(urns, ["assertionInfo", "dataPlatformInstance", "status", RUN_EVENT])
        existing = catalog.existing(unwanted)
    except Forbidden:  # Then writing is refused too, but only once all else is stored.
        there, existing = {}, set()
    writes = []
    for urn, record in zip(urns, shown, strict=True):
        aspects = there.get(urn, {})
        writes += upserts(urn, _definition(record, aspects.get("assertionInfo", {})), aspects)
        # The server indexes a run some time later. Sent again meanwhile, it replaces itself.
        last_run = aspects.get(RUN_EVENT, {}).get("timestampMillis", 0)
        if record.check.status != "unchecked" and last_run < _millis(record):
            writes.append(Write(urn, RUN_EVENT, _run(urn, record)))
    return writes, [hard_delete(urn) for urn in sorted(existing)]


def _millis(record: CheckRecord) -> int:
    return round(record.checked_at * 1000)


def _definition(record: CheckRecord, stored: Aspects) -> Aspects:
    """The form that the server's `upsertCustomAssertion` gives one. The UI shows the description as plain text."""
    spec = renamed(record.baseline.spec, {end.table: end.name for end in (record.left, record.right)})
    info = {
        "type": "CUSTOM",
        "description": f"The join {title_of(spec)} matches as well as when it was {record.baseline.origin}",
        "customAssertion": {"type": "Join", "entity": record.check.left.table},
        "source": {"type": "EXTERNAL"},
        "customProperties": {"join_id": record.id},
    }
    return {
        "assertionInfo": info | ({"note": stored["note"]} if "note" in stored else {}),
        "dataPlatformInstance": {"platform": PLATFORM_URN},
        "status": {"removed": False},
    }


def _run(urn: str, record: CheckRecord) -> dict:
    """The UI shows `nativeResults`, and no other field of a custom assertion's result."""
    check, holds = record.check, record.check.status == "holds"
    shown = {
        "Finding": check.message,
        "Now": level_in_words(check.now) if check.now else "",
        f"As {check.origin}": level_in_words(record.baseline.level),
        "SQL": check.sql,
        "To accept this level": "" if holds or not check.now else f"datahub-joins check --accept {record.id}",
        "To give the join up": "" if holds else f"datahub-joins review reject {record.id}",
    }
    result: dict = {
        "type": "SUCCESS" if holds else "FAILURE",
        "nativeResults": {label: text for label, text in shown.items() if text},
    }
    if now := check.now:
        result |= {
            "rowCount": now.left_rows,
            "unexpectedCount": now.orphans,
            "actualAggValue": now.match_rate,
        }
    return {
        "timestampMillis": _millis(record),
        "runId": str(_millis(record)),
        "assertionUrn": urn,
        "asserteeUrn": check.left.table,
        "status": "COMPLETE",
        "result": result,
    }
