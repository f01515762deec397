"""A strict stand-in for DataHub's metadata service, on loopback.

Its behaviour follows the server's source: AspectResource, the OpenAPI v3 EntityController, and the validators
that the comments name.
"""

import copy
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from datahub.metadata.schema_classes import ASPECT_NAME_MAP, KEY_ASPECTS

from tests.catalog.graph import Graph
from tests.catalog.policies import Policies
from tests.catalog.strict import Refused, Status, check_address, check_urn, content, next_aspect, require

TOKEN = "stand-in-token"
PAGE_SIZE = 7
KEYWORD_BYTES = 32_766
REQUEST_BYTES = 16 * 2**20
NO_RUN = "no-run-id-provided"
_INDEXED = {
    "upstreams": ("upstreamLineage", "upstreams", "dataset"),
    "entities": ("querySubjects", "subjects", "entity"),
}
"""The search fields that Upstream.pdl and QuerySubject.pdl declare, each with its aspect, array and field."""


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
        self.refuses = self.drops = lambda proposal: False
        """Which sound proposals to treat as a validator would, and which to drop with a 200."""
        self.requests_left = float("inf")
        """Once these are answered, the server is dead: it closes each connection without a word."""
        self.queue = []
        """The asynchronous writes that wait for `drain`."""
        self.searchable = {
            "DATASET": "dataset",
            "SCHEMA_FIELD": "schemaField",
            "QUERY": "query",
            "ASSERTION": "assertion",
        }
        """GraphQL's entity types. Servers after 1.6 have SEMANTIC_MODEL too."""
        self.runs = {}
        """By assertion and time, its run events. The time is part of a document's id, so one can replace another."""
        self.graph = Graph({})
        self.policies = Policies()
        self._holding = False
        self._system = {}
        self._index = None
        self._unindexed = []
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
        self.graph, self._system, self.runs, self._unindexed = Graph(snapshot), {}, {}, []
        self._mapped_fields = {
            _field(a["propertyDefinition"]) for a in snapshot.values() if "propertyDefinition" in a
        }

    def lag(self):
        """Search shows the catalog as it is now, until `catch_up`."""
        self._index = self.snapshot()

    def catch_up(self):
        self._index = None
        self._index_runs()

    def _index_runs(self):
        """A time series goes through the change log into search, and a read gives its latest value."""
        while self._unindexed and self._index is None:
            urn, event = self._unindexed.pop(0)
            self.runs.setdefault(urn, {})[event["timestampMillis"]] = event
            if urn in self.entities:
                self.entities[urn]["assertionRunEvent"] = self.runs[urn][max(self.runs[urn])]

    def quality_tab(self, table):
        """EntityAssertionsResolver and AssertionRunEventResolver: by assertion, its complete runs, oldest first."""
        urns = (edge.source for edge in self.graph.around(table, "INCOMING") if edge.kind == "Asserts")
        return {
            urn: [run for _, run in sorted(self.runs.get(urn, {}).items()) if run["status"] == "COMPLETE"]
            for urn in urns
            if "assertionInfo" in self.entities.get(urn, {}) and not removed(self.entities[urn])
        }

    def hold(self):
        """The queue's consumer falls behind: from now on, asynchronous writes wait for `drain`."""
        self._holding = True

    def drain(self):
        while self.queue:
            try:
                self.ingest([self.queue.pop(0)])
            except Refused as error:
                self.refused.append(str(error))

    def last_synchronised(self, urn):
        """SystemMetadataUtils.getLastIngestedTime: the newest aspect whose last two writes had a run id."""
        aspects = self._system.get(urn, {}).values()
        times = [a["lastObserved"] for a in aspects if {a["runId"], a["lastRunId"]} != {NO_RUN}]
        return max(times, default=None)

    def put(self, urn, name, value, **system):
        """Another writer's upsert."""
        proposal = {
            "entityType": urn.split(":")[2],
            "entityUrn": urn,
            "changeType": "UPSERT",
            "aspectName": name,
        }
        self.ingest([proposal | {"aspect": {"json": value}, "systemMetadata": system}])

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
            require(not self.refuses(proposal), f"A validator refused {name} of {urn}")
            if expected := (proposal.get("headers") or {}).get("If-Version-Match"):
                # ConditionalWriteValidator
                actual = self._system_of(urn, name)["version"]
                require(expected == actual, f"Expected version {expected}, actual version {actual}")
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
        for proposal in proposals:
            self._note(proposal)
        for (urn, name), value in staged.items():
            if name == "assertionRunEvent":
                self.entities.setdefault(urn, _default_aspects(urn))
                self._unindexed.append((urn, value))
                self._index_runs()
                continue
            self.graph.update(urn, name, self.entities.get(urn, {}).get(name), value)
            self.entities.setdefault(urn, _default_aspects(urn))[name] = value
            if name == "propertyDefinition":
                self._mapped_fields.add(_field(value))
        self.writes += proposals

    def _system_of(self, urn, name):
        return self._system.get(urn, {}).get(name, {"runId": NO_RUN, "version": "1"})

    def _note(self, proposal):
        """EntityServiceImpl keeps the run id of the write before as `lastRunId`."""
        urn, name, sent = proposal["entityUrn"], proposal["aspectName"], proposal.get("systemMetadata") or {}
        before = self._system_of(urn, name)
        self._system.setdefault(urn, {})[name] = {
            "runId": sent.get("runId") or NO_RUN,
            "lastRunId": before["runId"],
            "lastObserved": sent.get("lastObserved") or int(time.time() * 1000),
            "version": str(int(before["version"]) + 1),
        }

    def delete(self, urn):
        self.writes.append(urn)
        self.graph.remove_node(urn)
        self._system.pop(urn, None)
        self.runs.pop(urn, None)  # EntityResource.deleteEntity deletes the time series too.
        aspects = self.entities.pop(urn, {})
        if "propertyDefinition" in aspects:
            # PropertyDefinitionDeleteSideEffect queues a patch for each holder that search shows.
            removal = {"json": [{"op": "remove", "path": f"/properties/{urn}"}]}
            self._enqueue(
                {"entityType": holder.split(":")[2], "entityUrn": holder, "changeType": "PATCH"}
                | {"aspectName": "structuredProperties", "aspect": removal}
                for holder, held in self._searched().items()
                if _has_property(held, urn)
            )
        return len(aspects)

    def _enqueue(self, proposals):
        self.queue += proposals
        if not self._holding:
            self.drain()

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

    def _read(self, urn, names, with_system=False):
        self.policies.check("READ", urn)
        for name in names:
            require(name in ASPECT_NAME_MAP, f"Unknown aspect {name}")
        aspects = {n: {"value": v} for n, v in self.entities.get(urn, {}).items() if not names or n in names}
        for name in aspects if with_system else ():
            aspects[name]["systemMetadata"] = self._system_of(urn, name)
        return {"urn": urn, **aspects} if aspects else None

    def _relationships(self, urn, query):
        """GenericRelationshipController, which wants the right to read both ends of each edge."""
        self.policies.check("READ", urn)
        edges, start = self.graph.around(urn, query["direction"]), int(query.get("scrollId", 0))
        end = start + min(PAGE_SIZE, int(query.get("count", 10)))
        for edge in edges[start:end]:
            self.policies.check("READ", edge.source)
            self.policies.check("READ", edge.destination)
        results = [
            {"relationshipType": e.kind, "source": {"urn": e.source}, "destination": {"urn": e.destination}}
            for e in edges[start:end]
        ]
        return {"results": results, "scrollId": str(end) if end < len(edges) else None}

    def _searched(self):
        return self.entities if self._index is None else self._index

    def _search(self, fits, after, removed_too):
        urns = sorted(
            u
            for u, a in self._searched().items()
            if u > (after or "") and fits(u, a) and (removed_too or not removed(a))
        )
        return urns[:PAGE_SIZE], urns[PAGE_SIZE - 1] if len(urns) > PAGE_SIZE else None

    def _graphql(self, query, variables):
        if answer := self.policies.graphql(query, variables):
            return answer
        require("scrollAcrossEntities" in query, "unknown query")
        (kind,) = (self.searchable[name] for name in variables["types"])
        rules = [rule for clause in variables["orFilters"] or () for rule in clause["and"]]
        platforms = [
            value for rule in rules if rule["field"] == "platform.keyword" for value in rule["values"]
        ]
        properties = [
            rule["field"].replace("structuredProperties.", "urn:li:structuredProperty:")
            for rule in rules
            if rule["condition"] == "EXISTS"
        ]

        def fits(urn, aspects):
            own = aspects.get("dataPlatformInstance", {}).get("platform")
            on_platform = not platforms or any(f"({p}," in urn or p == own for p in platforms)
            if not all(
                _indexed(aspects, r["field"]) & set(r["values"]) for r in rules if r["field"] in _INDEXED
            ):
                return False
            named = urn.startswith(f"urn:li:{kind}:") and variables["query"].strip("*") in urn
            return named and on_platform and all(_has_property(aspects, held) for held in properties)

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
        kept = []
        for proposal in proposals:
            try:
                check_address(proposal)
                kept += [] if self.drops(proposal) else [proposal]
            except Refused as error:
                self.refused.append(str(error))
        self.ingest(kept) if body["async"] == "false" else self._enqueue(kept)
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
                if unknown := set((body.get("variables") or {}).get("types", ())) - self.searchable.keys():
                    invalid = f"Invalid input for enum 'EntityType'. No value found for name '{min(unknown)}'"
                    return {"errors": [{"message": f"Variable 'types' has an invalid value: {invalid}"}]}
                return {"data": self._graphql(body["query"], body.get("variables"))}
            case "POST", ["openapi", "v3", "entity", kind, "batchGet"], _:
                require(
                    all(check_urn(item["urn"]).entity_type.lower() == kind for item in body), "mixed types"
                )
                with_system = query.get("systemMetadata") == "true"
                found = (self._read(item["urn"], item.keys() - {"urn"}, with_system) for item in body)
                return list(filter(None, found))
            case "GET", ["openapi", "v3", "relationship", _, urn], _:
                return self._relationships(unquote(urn), query)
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


def _indexed(aspects, search_field):
    aspect, array, field = _INDEXED[search_field]
    return {item[field] for item in aspects.get(aspect, {}).get(array, ())}


def _has_property(aspects, urn):
    return any(a["propertyUrn"] == urn for a in aspects.get("structuredProperties", {}).get("properties", ()))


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
            gms.requests_left -= 1
            if gms.requests_left < 0:
                self.close_connection = True
                return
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
