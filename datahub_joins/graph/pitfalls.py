"""What can make a query over a tree of joins mislead, each with its remedy."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from datahub_joins.graph.hops import Hop, parent_of
from datahub_joins.records.key_wording import key_in_words, side_in_words
from datahub_joins.wording import count_of, percent

_SLIGHT_GROWTH = 1.1


def pitfalls(hops: Sequence[Hop], tables: Sequence[str] = (), left: bool = False) -> list[str]:
    """Each hop starts at the first one's source or at an earlier target. `tables` are those that the user named."""
    warnings = []
    for hop in hops:
        if hop.widens:
            inflated = f"Sums over {hops[0].source.table} will be inflated."
            warnings.append(f"Rows multiply: {_growth(hop)}. {inflated} {_remedy(hop, hops, tables)}")
        warnings += _losses(hop, left)
        doubts = (caution for caution in hop.words.cautions if not caution.startswith("Rows multiply"))
        warnings += (f"{hop}: {doubt}" for doubt in doubts)
        if not hop.join.measured:
            warnings.append(f"The figures of {hop.source.table} and {hop.target.table} are estimates.")
    if finest := _finest(hops):
        warnings.append(
            f"No row of {finest} is repeated, so sums over it are right. Name it first to work at its grain."
        )
    return list(dict.fromkeys([*_siblings(hops), *warnings]))


def _finest(hops: Sequence[Hop]) -> str | None:
    """A table other than the first whose rows the query does not repeat, if rows multiply and there is one."""
    widening = [hop for hop in hops if hop.widens]
    if not widening:
        return None
    table = widening[-1].target.table
    way = [hop for hop in hops if table in (hop.target.table, *_branch(hop, hops))]
    return table if all(hop in way for hop in widening) and not any(hop.narrows for hop in way) else None


def _growth(hop: Hop) -> str:
    source, target, matched = hop.source.table, hop.target.table, hop.rows[0]
    if hop.sides[0].is_list:
        return f"a row of {source} comes once for {side_in_words(hop.sides[0])} that matches"
    if hop.row_growth < _SLIGHT_GROWTH:
        extra = count_of(hop.join.evidence.joined_rows - matched, "row")
        return f"{target} adds {extra} to the {matched:,} of {source} that match"
    return f"a matched row of {source} meets {hop.row_growth:,.2f} rows of {target} on average"


def _remedy(hop: Hop, hops: Sequence[Hop], named: Sequence[str]) -> str:
    source, target, (near, far) = hop.source.table, hop.target.table, hop.sides
    if near.is_list:
        return f"Divide them among the items, or if you only filter on {target}, use EXISTS."
    if hop.join.relation == "reference" and not hop.backward:
        first = "make the periods of each key disjoint" if far.period else "keep one row for each key"
        return f"{target} repeats its key, so first {first}."
    # What lies beyond is aggregated too: grouping the target alone would lose the keys that lead there.
    beyond = _branch(hop, hops)
    branch = f"{target}, joined with {' and '.join(beyond)}," if beyond else target
    # Where several keys of the target meet one row, a row for each key would still be too many.
    by_row = near.times or far.times or hop.join.spec.via
    group = f"the row of {source} that it matches" if by_row else f"{side_in_words(far)} before the join"
    remedy = (
        f"Aggregate {branch} by {group}, or if you only filter on {'them' if beyond else 'it'}, use EXISTS."
    )
    if named and target not in named and len(beyond) == 1:
        remedy += f" To list each pair of {source} and {beyond[0]} once, use DISTINCT."
    return remedy


def _branch(hop: Hop, hops: Sequence[Hop]) -> list[str]:
    """The tables that are reached through the hop's target."""
    tables = [hop.target.table]
    for each in hops:
        if each.source.table in tables and each.target.table not in tables:
            tables.append(each.target.table)
    return tables[1:]


def _siblings(hops: Sequence[Hop]) -> Iterator[str]:
    """Tables whose rows are paired only because they belong to one row of another."""
    # Tables that join one to one stand for the same thing, so they count as one parent.
    standing_for: dict[str, str] = {}
    children: dict[str, list[str]] = defaultdict(list)
    for hop in hops:
        source, target = hop.source.table, hop.target.table
        near = standing_for.get(source, source)
        if not (hop.widens or hop.narrows):
            standing_for[target] = near
        elif (parent := parent_of(hop.join)) == target and hop.narrows:
            if source not in children[target]:  # Else it is the same table in another role.
                children[target].append(source)
        elif parent == source and hop.widens:
            children[near].append(target)
        elif parent is None:
            yield (
                f"Rows are paired: {source} and {target} both repeat their key, so each row of one meets every "
                "row of the other with that key. Aggregate each by the key first, and join the results."
            )
    for parent, tables in children.items():
        if len(tables) > 1:
            yield (
                f"Children of one parent: {' and '.join(tables)} only have {parent} in common, so each row of one "
                "meets all the others' rows of the same parent, and sums over any of them will be inflated. "
                f"Aggregate each to one row for each row of {parent} first, and join the results. DISTINCT "
                "does not repair a sum."
            )


def _losses(hop: Hop, left: bool) -> Iterator[str]:
    source, target, (matched, orphans, keyless) = hop.source.table, hop.target.table, hop.rows
    lead, rows = (
        f"Rows get nulls for {target}" if left else "Rows drop out",
        max(matched + orphans + keyless, 1),
    )
    if hop.sides[0].leaves_rows_out:
        yield f"{lead}: only some rows take part in {key_in_words(hop.sides[0])}."
    elif keyless:
        yield f"{lead}: {percent(keyless / rows)} of the rows of {source} have no key to {target}."
    if orphans > 0:
        yield f"{lead}: {percent(orphans / rows)} of the rows of {source} have a key but no partner in {target}."
