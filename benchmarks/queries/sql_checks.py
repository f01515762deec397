"""What `check_sql` says of the gold queries of text-to-SQL sets, and of the same queries with one join spoiled.

A SET is laid out as for `queries join_trees`. No key is declared, and the scan sees no query. A join is spoiled by
dropping its condition, or by comparing another column of the same table. Gold queries have faults too: see them with
--show.
"""

import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import click
import sqlglot
from sqlglot import exp

from datahub_joins import JoinFinder, JoinsError
from datahub_joins.agents.snapshot import Snapshot
from datahub_joins.agents.soundness.verdict import check_script
from datahub_joins.agents.store_origin import StoreOrigin
from datahub_joins.store import Store


def variants(sql: str, snapshot: Snapshot) -> Iterator[tuple[str, str]]:
    draw, tree = random.Random(sql), sqlglot.parse_one(sql, read="sqlite")
    joins = [join for join in tree.find_all(exp.Join) if join.args.get("on")]
    if not joins:
        return
    yield "gold", sql
    join = draw.choice(joins)
    condition = join.args["on"]
    own = [column for column in condition.find_all(exp.Column) if column.table == join.alias_or_name]
    ctes = {cte.alias for cte in tree.find_all(exp.CTE)}
    is_table = isinstance(join.this, exp.Table) and join.this.name not in ctes
    if not (isinstance(condition, exp.EQ) and is_table and len(own) == 1):
        return
    columns = snapshot.tables.profiles[snapshot.tables.named(join.this.name)].columns
    if others := [each.name for each in columns if each.name.lower() != own[0].name.lower()]:
        own[0].set("this", exp.to_identifier(draw.choice(others), quoted=True))
        yield "wrong column", tree.sql("sqlite")
    join.set("on", exp.true())
    yield "no condition", tree.sql("sqlite")


@click.command(help=__doc__)
@click.argument("sets", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--stores", type=Path, help="Keep the scans here.")
@click.option(
    "--show", is_flag=True, help="Print the gold queries with an error, and the spoiled ones that pass."
)
def main(sets: tuple[Path, ...], stores: Path | None, show: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for folder in sets:
            verdicts, kinds = defaultdict(Counter), Counter()
            for database in sorted(path.parent for path in folder.glob("*/queries.json")):
                store = (stores or Path(scratch)) / folder.name / database.name
                if not Store.exists(store):
                    JoinFinder(store, semantic=False).scan(database / "lake")
                snapshot, _ = StoreOrigin(store).current()
                for gold in dict.fromkeys(json.loads((database / "queries.json").read_text())):
                    try:
                        checked = [
                            (k, sql, check_script(snapshot, sql, "sqlite"))
                            for k, sql in variants(gold, snapshot)
                        ]
                    except (JoinsError, sqlglot.errors.SqlglotError):
                        verdicts["gold"]["unread"] += 1
                        continue
                    for kind, sql, answer in checked:
                        verdicts[kind][answer.verdict] += 1
                        faults = [each for each in answer.problems if each.severity != "note"]
                        kinds.update({f"{each.severity} {each.kind}" for each in faults if kind == "gold"})
                        if show and answer.verdict == ("unsound" if kind == "gold" else "sound"):
                            print(
                                f"{kind} in {database.name}: {sql}\n  {faults[0].message if faults else ''}"
                            )
            for kind, counts in verdicts.items():
                print(f"{folder.name}, {kind}: {dict(counts.most_common())}")
            print(f"{folder.name}, problems of gold queries: {dict(kinds.most_common())}")


if __name__ == "__main__":
    main()
