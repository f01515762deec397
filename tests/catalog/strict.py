"""Checks on proposals, beyond `datahub check metadata-file`, and patching as the server does it."""

import functools
import json
import re
from urllib.parse import quote_plus

import jsonpatch
from datahub.emitter.mcp_builder import entity_supports_aspect
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS
from datahub.metadata.urns import Urn

# StructuredPropertiesTemplate and GlobalTagsTemplate: the array that is patched as a map, and its key.
TEMPLATES = {"structuredProperties": ("properties", "propertyUrn"), "globalTags": ("tags", "tag")}
KAFKA_MESSAGE_BYTES = 5 * 2**20


class Status(Exception):
    """An HTTP status, with its message."""


class Refused(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Refused(message)


@functools.lru_cache(maxsize=100_000)
def check_urn(urn):
    """UrnValidationUtil, in strict mode."""
    try:
        parsed = Urn.from_string(urn)
    except Exception as error:
        raise Refused(f"Invalid urn: {urn}") from error
    require(str(parsed) == urn and urn == urn.strip() and "␟" not in urn, f"Invalid urn: {urn}")
    require(parsed.entity_type == "schemaField" or len(quote_plus(urn)) <= 512, f"URN too long: {urn}")
    for part in parsed.entity_ids:
        if part.startswith("urn:li:"):
            check_urn(part)
        else:
            require(not re.search("[(),]", part), f"Illegal characters detected in URN {urn}")
    return parsed


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def _keeps(stored, sent):
    if isinstance(sent, dict):
        return isinstance(stored, dict) and all(
            key in stored and _keeps(stored[key], sent[key]) for key in sent
        )
    return all(map(_keeps, stored, sent)) if isinstance(sent, list) else stored == sent


def stored_form(name, value):
    """The aspect with its schema's defaults. A field that the schema lacks is refused."""
    try:
        aspect = ASPECT_NAME_MAP[name].from_obj(post_json_transform(value))
        stored = pre_json_transform(aspect.to_obj())
    except Exception as error:
        raise Refused(f"{name} does not fit its schema: {type(error).__name__}") from error
    require(_keeps(stored, value), f"{name}: unrecognized field found but not allowed")
    for text in strings(value):
        if text.startswith("urn:li:") and name != "platformResourceInfo":
            check_urn(text)
    require(name != "dataPlatformInfo" or len(value["name"]) <= 15, "the platform's name is too long")
    if name == "assertionInfo" and value["type"] == "CUSTOM":
        # AssertionTypeMismatchCheck, and the @UrnValidation of CustomAssertionInfo.pdl
        require("customAssertion" in value, "the assertion's type has no details")
        require(check_urn(value["customAssertion"]["entity"]).entity_type == "dataset", "Invalid entity type")
    if name == "assertionRunEvent":
        kinds = [check_urn(value[field]).entity_type for field in ("asserteeUrn", "assertionUrn")]
        require(kinds == ["dataset", "assertion"], "Invalid entity type")
    return stored


def patched(name, stored, operations):
    if name == "datasetProperties":  # The stock source patches the time of the last change.
        return jsonpatch.apply_patch(stored or {}, operations)
    require(name in TEMPLATES and isinstance(operations, list), f"no plain patch applies to {name}")
    field, key = TEMPLATES[name]
    document = {field: {item[key]: item for item in (stored or {}).get(field, [])}}
    for operation in operations:
        require(operation["op"] in ("add", "remove"), "Unsupported PATCH operation")
        path = jsonpatch.JsonPointer(operation["path"]).parts
        require(len(path) == 2 and path[0] == field and path[1], f"bad patch path {operation['path']}")
        require(operation["op"] == "remove" or operation["value"][key] == path[1], "the key is not the path")
        if operation["op"] == "remove":
            document[field].setdefault(path[1], {})  # TemplateUtil.populateTopLevelKeys
    result = jsonpatch.apply_patch(document, operations)
    return (stored or {}) | {field: list(result[field].values())}


def content(proposal):
    aspect = proposal["aspect"]
    return aspect["json"] if "json" in aspect else json.loads(aspect["value"])


def check_address(proposal):
    """The URN and the aspect's name. AspectsBatchImpl logs a proposal that fails here, and drops it."""
    urn, name = check_urn(proposal["entityUrn"]), proposal["aspectName"]
    require(urn.entity_type == proposal["entityType"], "the entity type is not the URN's")
    aspect = ASPECT_NAME_MAP.get(name)
    belongs = aspect is KEY_ASPECTS[urn.entity_type] or (
        aspect and entity_supports_aspect(urn.entity_type, aspect)
    )
    require(belongs, f"Unknown aspect {name} for entity {urn.entity_type}")


def next_aspect(proposal, stored):
    """What a proposal leaves of an aspect."""
    check_address(proposal)
    name, change = proposal["aspectName"], proposal["changeType"]
    require(len(json.dumps(proposal)) <= KAFKA_MESSAGE_BYTES, "the proposal is too large")
    require(change in ("UPSERT", "CREATE", "PATCH"), f"unsupported change type {change}")
    # EntityServiceImpl.ingestTimeseriesProposal
    require(
        change == "UPSERT" or ASPECT_NAME_MAP[name].ASPECT_TYPE != "timeseries", "ChangeType not supported"
    )
    expected = "application/json-patch+json" if change == "PATCH" else "application/json"
    require(proposal["aspect"].get("contentType", expected) == expected, "wrong content type")
    value = stored_form(
        name, patched(name, stored, content(proposal)) if change == "PATCH" else content(proposal)
    )
    if change == "CREATE" and stored is not None:
        # CreateIfNotExistsValidator
        require(
            proposal.get("headers") == {"If-None-Match": "*"}, "Cannot perform CREATE since the aspect exists"
        )
        return stored
    return value
