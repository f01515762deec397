"""A strict stand-in for DataHub's metadata service, on loopback.

Its behaviour follows the server's source: AspectResource, the OpenAPI v3 EntityController, and the validators
that the comments name.
"""

import copy
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS

from tests.catalog.policies import Policies
from tests.catalog.strict import Refused, Status, check_urn, content, next_aspect, require

TOKEN = "stand-in-token"
PAGE_SIZE = 7
KEYWORD_BYTES = 32_766
REQUEST_BYTES = 16 * 2**20


def removed(aspects):
    return aspects.get("status", {}).get("removed", False)


class Gms:
    def __init__(self):
        self.entities = {}
        self.writes = []
        """Each accepted proposal, or for a hard delete its URN."""
        self.refused = []
        """Also those of asynchronous requests, whose senders are told nothing."""
        self.faults = []
        """Statuses with which to answer the next requests; None lets one through."""
        self.policies = Policies()
        self._index = None
        self._mapped_fields = set()
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.gms = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def snapshot(self):
        return copy.deepcopy(self.entities)

    def restore(self, snapshot):
        self.entities = copy.deepcopy(snapshot)
        self._mapped_fields = {
            _field(a["propertyDefinition"]) for a in snapshot.values() if "propertyDefinition" in a
        }

    def lag(self):
        """Search shows the catalog as it is now, until `catch_up`."""
        self._index = self.snapshot()

    def catch_up(self):
        self._index = None

    def put(self, urn, name, value):
        """Another writer's upsert."""
        proposal = {
            "entityType": urn.split(":")[2],
            "entityUrn": urn,
            "changeType": "UPSERT",
            "aspectName": name,
        }
        self.ingest([proposal | {"aspect": {"json": value}}])

    def replay(self, writes):
        for write in writes:
            self.delete(write) if isinstance(write, str) else self.ingest([write])

    def ingest(self, proposals):
        """All of a batch or none of it, validated against what was stored before it."""
        staged = {}
        for proposal in proposals:
            urn, name = proposal["entityUrn"], proposal["aspectName"]
            stored = staged.get((urn, name), self.entities.get(urn, {}).get(name))
            value = staged[urn, name] = next_aspect(proposal, stored)
            if name == "structuredProperties":
                sent = content(proposal)
                added = (
                    sent["properties"]
                    if isinstance(sent, dict)
                    else [o["value"] for o in sent if "value" in o]
                )
                self._check_values(urn, added)
            elif name == "propertyDefinition":
                self._check_definition(urn, value, stored)
        for (urn, name), value in staged.items():
            self.entities.setdefault(urn, _default_aspects(urn))[name] = value
            if name == "propertyDefinition":
                self._mapped_fields.add(_field(value))
        self.writes += proposals

    def delete(self, urn):
        self.writes.append(urn)
        return len(self.entities.pop(urn, {}))

    def _check_values(self, urn, assignments):
        """StructuredPropertiesValidator"""
        require(
            len({a["propertyUrn"] for a in assignments}) == len(assignments), "multiple entries of a property"
        )
        for assignment in assignments:
            property_ = self.entities.get(assignment["propertyUrn"], {})
            definition = property_.get("propertyDefinition")
            require(definition, f"Unexpected null value found for {assignment['propertyUrn']}")
            require(not removed(property_), "Cannot apply a soft deleted Structured Property value")
            require(
                f"urn:li:entityType:datahub.{urn.split(':')[2]}" in definition["entityTypes"],
                "wrong entity type",
            )
            require(
                definition["cardinality"] == "MULTIPLE" or len(assignment["values"]) == 1, "has cardinality 1"
            )
            for value in assignment["values"]:
                require(len(value["string"].encode()) <= KEYWORD_BYTES, "the value is too long")
                if definition["valueType"].endswith(".urn"):
                    allowed = definition["typeQualifier"]["allowedTypes"]
                    kind = check_urn(value["string"]).entity_type
                    require(f"urn:li:entityType:datahub.{kind}" in allowed, "not an allowed type")

    def _check_definition(self, urn, definition, stored):
        """PropertyDefinitionValidator"""
        require(not removed(self.entities.get(urn, {})), "Cannot mutate a soft deleted Structured Property")
        require(re.fullmatch(r"\d{14}", definition.get("version", "0" * 14)), "Invalid version specified")
        require(" " not in definition["qualifiedName"], "Qualified names cannot have spaces")
        require(
            stored or _field(definition) not in self._mapped_fields, "collides with existing property mapping"
        )
        for fixed in ("qualifiedName", "valueType"):
            require(not stored or stored[fixed] == definition[fixed], f"{fixed} cannot be changed")

    def _read(self, urn, names):
        self.policies.check("READ", urn)
        for name in names:
            require(name in ASPECT_NAME_MAP, f"Unknown aspect {name}")
        aspects = {n: {"value": v} for n, v in self.entities.get(urn, {}).items() if not names or n in names}
        return {"urn": urn, **aspects} if aspects else None

    def _search(self, fits, after, removed_too):
        index = self.entities if self._index is None else self._index
        urns = sorted(
            u
            for u, a in index.items()
            if u > (after or "") and fits(u, a) and (removed_too or not removed(a))
        )
        return urns[:PAGE_SIZE], urns[PAGE_SIZE - 1] if len(urns) > PAGE_SIZE else None

    def _graphql(self, query, variables):
        if answer := self.policies.graphql(query, variables):
            return answer
        require("scrollAcrossEntities" in query and variables["types"] == ["DATASET"], "unknown query")
        rules = [rule for clause in variables["orFilters"] for rule in clause["and"]]
        platforms = [
            value for rule in rules if rule["field"] == "platform.keyword" for value in rule["values"]
        ]

        def fits(urn, _):
            on_platform = not platforms or any(f"({platform}," in urn for platform in platforms)
            return urn.startswith("urn:li:dataset:") and on_platform and variables["query"].strip("*") in urn

        urns, after = self._search(fits, variables["scrollId"], variables["includeSoftDeleted"])
        return {
            "scrollAcrossEntities": {
                "nextScrollId": after,
                "searchResults": [{"entity": {"urn": u}} for u in urns],
            }
        }

    def _propose(self, body):
        proposals = body.get("proposals") or [body["proposal"]]
        self.policies.check_proposals(proposals)
        if body["async"] == "false":
            self.ingest(proposals)
        else:
            for proposal in proposals:
                try:
                    self.ingest([proposal])
                except Refused as error:
                    self.refused.append(str(error))
        return {"value": "success"}

    def answer(self, method, target, token, raw):
        url = urlsplit(target)
        query, path, body = (
            dict(parse_qsl(url.query)),
            url.path.strip("/").split("/"),
            json.loads(raw or "null"),
        )
        if path == ["config"]:  # Served without authentication.
            versions = {"acryldata/datahub": {"version": "v1.6.0"}}
            return {
                "noCode": "true",
                "patchCapable": True,
                "statefulIngestionCapable": True,
                "versions": versions,
                "datahub": {"serverType": "dev"},
            }
        if token != f"Bearer {TOKEN}":
            raise Status(401, "Unauthorized to perform this action.")
        if self.faults and (status := self.faults.pop(0)):
            raise Status(status, "Try again later.")
        if len(raw) > REQUEST_BYTES:
            raise Status(413, "Request too large")
        match method, path, query.get("action"):
            case "POST", ["aspects"], "ingestProposal" | "ingestProposalBatch":
                return self._propose(body)
            case "POST", ["entities"], "delete":
                self.policies.check("DELETE", body["urn"])
                return {"value": {"urn": body["urn"], "rows": self.delete(body["urn"])}}
            case "POST", ["api", "graphql"], _:
                return {"data": self._graphql(body["query"], body.get("variables"))}
            case "POST", ["openapi", "v3", "entity", kind, "batchGet"], _:
                require(
                    all(check_urn(item["urn"]).entity_type.lower() == kind for item in body), "mixed types"
                )
                return list(filter(None, (self._read(item["urn"], item.keys() - {"urn"}) for item in body)))
            case "GET", ["openapi", "v3", "entity", "platformresource"], _:
                (wanted,) = re.fullmatch(r'resourceType:"(\w+)"', query["query"]).groups()
                self.policies.check_search("platformResource")
                urns, after = self._search(
                    lambda _, aspects: aspects.get("platformResourceInfo", {}).get("resourceType") == wanted,
                    query.get("scrollId"),
                    query["includeSoftDelete"] == "true",
                )
                found = filter(None, (self._read(urn, [query["aspects"]]) for urn in urns))
                return {"entities": list(found), "scrollId": after}
            case "DELETE", ["openapi", "v3", "entity", _, urn, name], _:
                self.policies.check("DELETE", unquote(urn))
                del self.entities[unquote(urn)][name]
                return {}
        raise Status(404, f"No endpoint {method} {url.path}")


def _field(definition):
    """StructuredPropertyUtils.toElasticsearchFieldName"""
    return definition["qualifiedName"].replace(".", "_"), definition.get("version")


def _default_aspects(urn):
    """DefaultAspectsUtil gives a new entity its key, and a new dataset a platform and a browse path."""
    parsed = check_urn(urn)
    aspects = {KEY_ASPECTS[parsed.entity_type].ASPECT_NAME: {"parts": parsed.entity_ids}}
    if parsed.entity_type == "dataset":
        aspects |= {"dataPlatformInstance": {"platform": parsed.entity_ids[0]}, "browsePathsV2": {"path": []}}
    return aspects


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        gms = self.server.gms
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with gms._lock:
            try:
                status, reply = 200, gms.answer(self.command, self.path, self.headers["Authorization"], raw)
            except Refused as error:
                gms.refused.append(str(error))
                status, reply = 422, {"message": str(error)}
            except Status as error:
                status, reply = error.args[0], {"message": error.args[1]}
            payload = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(payload)))
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST = do_DELETE = _serve

    def log_message(self, *_):
        pass
