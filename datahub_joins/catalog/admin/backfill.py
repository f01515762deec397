"""Joins across recipes, found from the records in the catalog."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from importlib.metadata import version

from msgspec.structs import replace

from datahub_joins.catalog.publish.decisions import catalog_decisions, untag, update_store
from datahub_joins.catalog.publish.publisher import BACKFILL, Publisher, check_retractions
from datahub_joins.catalog.publish.reconcile import Plan, Wanted, reconcile
from datahub_joins.catalog.publish.revision import Member, Revision
from datahub_joins.catalog.server.graph_client import Catalog
from datahub_joins.catalog.state.catalog_records import JoinRecord, TableRecord, digest
from datahub_joins.catalog.state.ledger import Ledger
from datahub_joins.catalog.state.sealing import SECRET_VARIABLE, Content, Sealer
from datahub_joins.encoder.protocol import Encoder
from datahub_joins.encoder.sidecar.client import SidecarError
from datahub_joins.errors import JoinsError, MissingExtra
from datahub_joins.lake import table_at
from datahub_joins.records.profiles import TableProfile

_LISTING_THREADS = 16


@dataclass
class Backfill:
    """A recipe settles the joins among its own tables, from full profiles; this looks at the other pairs."""

    catalog: Catalog
    publisher: Publisher
    sealer: Sealer
    keep: Callable[[TableRecord], bool]
    connect: Callable[[], AbstractContextManager[Encoder]] | None
    allow_mass_retraction: bool = False
    warnings: list[str] = field(default_factory=list)
    tables: int = 0

    def plan(self) -> Plan:
        catalog, store = self.catalog, self.publisher.store
        ledger = Ledger(catalog)
        records = ledger.tables()
        chosen = [record for record in self._readable(records) if self.keep(record)]
        known = catalog.known(record.table for record in chosen)
        opened = [(record, self.sealer.open(record)) for record in chosen if record.table in known]
        opened.sort(key=lambda pair: (pair[1].profile.profiled_at, pair[0].publisher))
        newest = {record.table: (record, content) for record, content in opened}
        self.tables = len(newest)
        recipes = defaultdict(set)
        for record in records:
            recipes[record.table].update([record.publisher] if record.basis else [])
        one_recipe = bool(newest) and bool(set.intersection(*(recipes[urn] for urn in newest)))
        if one_recipe:
            self.warnings.append(
                "One recipe holds all of these tables and finds their joins, so backfill only restores what "
                "is missing. To leave discovery to backfill, set `discover: false` in the recipe."
            )
        members = self._members(newest)

        decisions = catalog_decisions(catalog, ledger, members)
        # This store is only a cache: the decisions of an earlier catalog must not come back from it.
        store.forget_decisions([decision.id for decision in store.decisions()])
        update_store(store, catalog, decisions, {urn: member.profile for urn, member in members.items()})
        vectors = {members[urn].profile.name: content.vectors for urn, (_, content) in newest.items()}
        store.put("vectors", {name: packed for name, packed in vectors.items() if packed}, replace_all=True)
        recorded = {record.table for record in records}
        published = {
            id_: join
            for id_, join in ledger.joins.items()
            if join.publisher != BACKFILL or join.tables <= recorded
        }

        tables = [
            (urn, record.fingerprint, record.encoder, sorted(recipes[urn]), members[urn].profile.table)
            for urn, (record, _) in sorted(newest.items())
        ]

        def revise(encoder: Encoder | None, *, encoder_failed: bool = False) -> dict[str, JoinRecord]:
            revision = Revision(
                self.publisher,
                published,
                members,
                is_open=lambda left, right: recipes[left].isdisjoint(recipes[right]),
                encoder=encoder,
                encoder_failed=encoder_failed,
            )
            settled = one_recipe or store.get("catalog").get("settled") == self._state(
                tables, encoder, published
            )
            joins = revision.merge(
                revision.discover() if members and (revision.has_doubts or not settled) else {}
            )
            if unread := sorted(self.publisher.resources.unread):
                self.warnings.append(
                    f"{len(unread)} of the tables, such as {unread[0]}, could not be read. "
                    "The next run tries their joins again."
                )
            store.put("catalog", {"settled": b"" if unread else self._state(tables, encoder, joins)})
            return joins

        joins = self._with_encoder(revise, {record.encoder for record, _ in newest.values()} - {""})
        if not self.allow_mass_retraction:
            own = [
                join
                for id_, join in ledger.joins.items()
                if join.publisher == BACKFILL and id_ not in decisions
            ]
            check_retractions(own, joins, "--allow-mass-retraction")
        scope = {record.table for record in records if self.keep(record)}
        return reconcile(
            catalog, ledger, Wanted(scope, joins, decisions, first=untag(catalog, ledger, decisions))
        )

    def _state(self, tables: object, encoder: Encoder | None, joins: Mapping[str, JoinRecord]) -> bytes:
        """All that discovery depends on. Where a run starts from the state that the last one left, it is spared."""
        publisher = self.publisher
        outline = [
            (id_, j.publisher, j.matching, j.measured, j.left, j.right) for id_, j in sorted(joins.items())
        ]
        settings = publisher.basis, publisher.measure, publisher.crosswalks, encoder and encoder.version
        return digest(
            version("datahub-joins"), settings, publisher.store.decisions(), tables, outline
        ).encode()

    def _readable(self, records: list[TableRecord]) -> list[TableRecord]:
        if not records:
            raise JoinsError(
                "The catalog holds no table records. Run a recipe with the lake-joins source first."
            )
        readable = [record for record in records if record.secret == self.sealer.fingerprint]
        others = ", ".join(sorted({r.publisher for r in records if r.secret != self.sealer.fingerprint}))
        if not readable:
            raise JoinsError(
                f"{SECRET_VARIABLE} is not the secret that the catalog's records were written with. "
                f"Set it to the one that these recipes use: {others}."
            )
        if others:
            self.warnings.append(f"These recipes use another {SECRET_VARIABLE}, and are left out: {others}.")
        return readable

    def _members(self, newest: Mapping[str, tuple[TableRecord, Content]]) -> dict[str, Member]:
        with ThreadPoolExecutor(_LISTING_THREADS) as pool:
            profiles = list(pool.map(lambda pair: self._with_files(*pair), newest.values()))
        members: dict[str, Member] = {}
        taken = set()
        for (record, content), profile in zip(newest.values(), profiles, strict=True):
            # The ranker trusts near neighbours more, so each lake gets a folder of its own.
            lake = record.uri.rpartition("://")[2].rpartition(record.name)[0].strip("/").replace("/", "-")
            name = f"{lake}/{record.name}"
            name = record.table if name in taken else name
            taken.add(name)
            profile = replace(profile, table=replace(profile.table, name=name))
            members[record.table] = Member(profile, record.name, record.version, content.sql_name)
        unread = sum(not profile.table.files for profile in profiles)
        if unread and self.publisher.measure:
            self.warnings.append(
                f"{unread:,} of {len(profiles):,} tables are out of reach, or have changed since their "
                "recipe ran. New joins of theirs are labelled as estimates."
            )
        return members

    def _with_files(self, record: TableRecord, content: Content) -> TableProfile:
        """The profile with its files, if they can be listed and are still those that were profiled."""
        profile = content.profile
        if not self.publisher.measure:
            return profile
        try:
            listed = table_at(record.uri, self.publisher.access, format=profile.table.format)
        except (JoinsError, OSError):
            return profile
        table = replace(profile.table, files=listed.files)
        return replace(profile, table=table) if self.sealer.version(table) == record.version else profile

    def _with_encoder(
        self, revise: Callable[..., dict[str, JoinRecord]], models: set[str]
    ) -> dict[str, JoinRecord]:
        if not self.connect or not models or not self.publisher.measure:
            return revise(None)
        try:
            with self.connect() as encoder:
                if others := models - {encoder.version}:
                    raise SidecarError(
                        f"Some records hold vectors of {', '.join(sorted(others))}, and this encoder is "
                        f"{encoder.version}. Give the recipes and backfill one encoder."
                    )
                return revise(encoder)
        except (SidecarError, MissingExtra) as error:
            self.warnings.append(f"Fuzzy joins stay as they were. {error}")
        return revise(None, encoder_failed=True)
