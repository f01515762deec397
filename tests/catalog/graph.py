"""The stand-in server's graph index, after UpdateGraphIndicesService in its default diff mode."""

from collections import defaultdict
from typing import NamedTuple


class Edge(NamedTuple):
    source: str
    kind: str
    destination: str
    writer: str
    """The entity whose aspect made the edge. Column lineage is stored on a dataset or a job."""


def _edges(urn, name, aspect):
    """GraphIndexUtils, for the aspects that the tests use."""
    targets = []
    match name:
        case "upstreamLineage":
            targets = [("DownstreamOf", upstream["dataset"]) for upstream in aspect["upstreams"]]
        case "dataJobInputOutput":
            targets = [("Consumes", table) for table in aspect["inputDatasets"]]
            targets += [("Produces", table) for table in aspect["outputDatasets"]]
        case "querySubjects":
            targets = [("IsAssociatedWith", subject["entity"]) for subject in aspect["subjects"]]
        case "assertionInfo" if custom := aspect.get("customAssertion"):
            targets = [("Asserts", custom[end]) for end in ("entity", "field") if custom.get(end)]
        case "globalTags":
            targets = [("TaggedWith", tag["tag"]) for tag in aspect["tags"]]
        case "schemaMetadata":
            for key in aspect.get("foreignKeys") or ():
                targets += [("ForeignKeyTo", field) for field in key["foreignFields"]]
                targets.append(("ForeignKeyToDataset", key["foreignDataset"]))
    return {Edge(urn, kind, target, urn) for kind, target in targets} | {
        Edge(downstream, "DownstreamOf", upstream, urn)
        for lineage in aspect.get("fineGrainedLineages") or ()
        for downstream in lineage["downstreams"]
        for upstream in lineage["upstreams"]
    }


class Graph:
    def __init__(self, entities):
        self.edges = set()
        self._touching = defaultdict(set)
        """By URN, every edge that ever had it as an end or as its writer."""
        for urn, aspects in entities.items():
            for name, aspect in aspects.items():
                self.update(urn, name, None, aspect)

    def update(self, urn, name, old, new):
        """Only the difference is applied, so writing an aspect again brings no lost edge back."""
        before, after = (_edges(urn, name, aspect) if aspect else set() for aspect in (old, new))
        self.edges -= before - after
        self.edges |= after - before
        for edge in after - before:
            for node in (edge.source, edge.destination, edge.writer):
                self._touching[node].add(edge)

    def remove_node(self, urn):
        """Deleting a key aspect drops all of the node's edges, whoever wrote them."""
        self.edges -= self._touching.pop(urn, set())

    def around(self, urn, direction):
        end = {"INCOMING": "destination", "OUTGOING": "source"}[direction]
        return sorted(edge for edge in self.edges if getattr(edge, end) == urn)
