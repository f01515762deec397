// All that the reader has chosen is in the address, so links, reloads and Back show the same thing.
//
//   group, table, column, page   what is drawn; a group goes by the name of its hub
//   join, pair, list, q          what the panel shows: a join, all joins between its tables, a tab, a search
//   kind, min                    the filters

const KINDS = ["reference", "shared", "fuzzy"];

const addressed = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address, with its names looked up. `missing` is the first that this report does not have. */
function readPlace() {
  const given = addressed();
  const table = tables.get(given.table);
  const found = {
    join: everyJoin.get(given.join),
    pair: everyJoin.get(given.pair),
    group: groups.get(given.group),
    table,
    column: table?.columns.find((column) => column === given.column),
  };
  const missing = Object.keys(found).find((part) => given[part] && !found[part]);
  return {
    ...found,
    missing: missing && { part: missing === "pair" ? "join" : missing, name: given[missing] },
    page: Math.max(0, Math.trunc(given.page) || 0),
    list: given.list,
    q: given.q ?? "",
    kind: KINDS.includes(given.kind) ? given.kind : "",
    min: Math.min(1, Math.max(0, Number(Number(given.min).toFixed(2)) || 0)),
  };
}

const hashOf = (parts) => `#${new URLSearchParams(Object.entries(parts).filter(([, value]) => value))}`;

/** A link that changes only these parts. */
const amended = (parts) => hashOf({ ...addressed(), ...parts });

/** A link to somewhere else, under the same filters. */
function linkTo(parts) {
  const { kind, min } = addressed();
  return hashOf({ ...parts, kind, min });
}

/** A link that changes the panel and leaves the graph as it is. */
const panelLink = (parts) => amended({ join: "", pair: "", q: "", ...parts });
const tableLink = (table, column) => linkTo({ table: table.name, column });
const groupLink = (group) => linkTo({ group: group.hub.name });
