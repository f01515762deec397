"""Giving table records their key vectors. The stream holds no values, so the samples come from the store."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from datahub_joins.catalog.publish.reconcile import Plan
from datahub_joins.catalog.recipe.recipe_run import RecipeRun
from datahub_joins.catalog.recipe.run_report import LakeJoinsReport
from datahub_joins.catalog.server.writes import Write
from datahub_joins.catalog.state.catalog_records import TableRecord, to_aspect
from datahub_joins.catalog.state.sealing import VECTORS, Content
from datahub_joins.discover.index.key_vectors import embed_tables, vector_keys
from datahub_joins.discover.table_values import TableValues
from datahub_joins.encoder.protocol import Encoder


class RecordVectors:
    """For a run that has profiled its tables. The record of a table that it could not read stays as it is."""

    def __init__(self, run: RecipeRun, encoder: Encoder, report: LakeJoinsReport) -> None:
        self._run, self._encoder, self._report = run, encoder, report
        profiles = run.table_records.profiles
        self._keys = vector_keys({urn: profile.fingerprint for urn, profile in profiles.items()}, encoder)
        published = run.table_records.published
        self._lacking = {urn for urn in profiles if not self._are_current(urn, published.get(urn))}
        """The tables whose record has no vectors of their present data, by this encoder."""
        report.tables_with_vectors = len(profiles) - len(self._lacking)

    def _are_current(self, urn: str, content: Content | None) -> bool:
        fingerprint, _, digest = self._keys[urn].partition("/")
        if content is None or content.profile.fingerprint != fingerprint:
            return False
        return digest in content.cached.get(VECTORS, ())

    def overlooked(self, plan: Plan) -> list[Write]:
        """The records that need vectors, though the source has nothing to change in them."""
        planned = {write.urn for write in plan.writes}
        return [
            Write(record.urn, "platformResourceInfo", to_aspect(record))
            for urn, record in self._run.records.items()
            if urn in self._lacking and record.urn not in planned
        ]

    def added_to(self, records: Sequence[TableRecord]) -> list[TableRecord]:
        run = self._run
        profiles = {r.table: run.table_records.profiles[r.table] for r in records if r.table in self._lacking}
        embedded = embed_tables(run.workspace, TableValues(run.workspace, profiles.values()), self._encoder)
        result = []
        for record in records:
            if record.table in profiles and (vectors := embedded.get(profiles[record.table].name)):
                content, digest = run.sealer.open(record), self._keys[record.table].partition("/")[2]
                cached = content.cached | {VECTORS: {digest: msgspec.msgpack.encode(vectors)}}
                sealed = run.sealer.seal(record.table, replace(content, cached=cached))
                record = replace(record, encoder=self._encoder.version, sealed=sealed)
                self._report.tables_with_vectors += 1
            result.append(record)
        return result
