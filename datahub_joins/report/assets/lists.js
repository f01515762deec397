// The panel's lists: of the lake, a group, a table, a column, or two tables.

const TABS = { joins: "Joins", tables: "Tables", columns: "Columns", inside: "Within", outward: "To other groups" };

const pairLines = (side) => side.pairs.map((pair) => html("code", {}, pair));
const tags = (join, side) =>
  html(
    "div",
    { class: "tags" },
    [...side.facts, join.confidence]
      .filter(Boolean)
      .map((fact) => html("span", { class: fact === "doubtful" && fact }, fact)),
  );

/** On a table's own list, a join is told from that table's side. Tables in `folder` go by their short names. */
function joinEntry(join, { table, folder = table?.folder }) {
  const side = join.sides.find((each) => each.table === table) ?? join.sides[0];
  const named = (each) => html("b", {}, each.folder === folder ? each.shortName : each.name);
  return html(
    "a",
    { class: `join ${join.kind}`, href: panelLink({ join: join.id }) },
    html("div", {}, !table && named(side.table), html("em", {}, ` ${side.verb} `), named(partnerOf(side.table, join))),
    pairLines(side),
    html("p", {}, side.headline),
    tags(join, side),
  );
}

function joinList(joins, context = {}) {
  if (joins.length) return longList(joins, (join) => joinEntry(join, context));
  const { kind, min } = addressed();
  return faint(kind || min ? "No join passes the filters." : "No join was found.");
}

const entry = (href, name, note) =>
  html("a", { class: "entry", href }, html("span", {}, name), html("small", {}, note));

function tableEntry(table) {
  const partners = otherPartners(table);
  const note = partners ? `joins ${counted(partners, "table")}` : table.joins.length ? "joins itself" : "no join";
  return entry(tableLink(table), [table.name, table.group?.hub === table && hasOverview && html("i", {}, "hub")], note);
}

const columnJoins = (table, column) => table.joins.filter((join) => usesColumn(join, table, column));

function columnEntry(table, column, name = column) {
  const { length } = columnJoins(table, column);
  return entry(tableLink(table, column), name, length ? counted(length, "join") : "no join");
}

/** `lists` has each tab's count and a function that makes its list. The first is open unless the address says otherwise. */
function tabs(lists, wanted) {
  const names = Object.keys(lists);
  const open = names.includes(wanted) ? wanted : names[0];
  const tab = (name) =>
    html(
      "a",
      { href: amended({ list: name }), "aria-current": name === open },
      TABS[name],
      html("small", {}, number(lists[name].count)),
    );
  return [html("nav", { class: "tabs" }, names.map(tab)), lists[open].make()];
}

const joinsTab = (joins, context) => ({ count: joins.length, make: () => joinList(joins, context) });
const tablesTab = (some) => ({ count: some.length, make: () => longList(some, tableEntry) });

function lakePanel({ list }) {
  const [joins, all] = [joinsTab(lake.joins), tablesTab(lake.tables)];
  return [heading("The whole lake"), tabs(hasOverview ? { tables: all, joins } : { joins, tables: all }, list)];
}

function groupPanel({ group, list }) {
  const { folder } = group.hub;
  const lists = {
    inside: joinsTab(
      group.joins.filter((join) => !crossesGroups(join)),
      { folder },
    ),
    outward: joinsTab(group.joins.filter(crossesGroups), { folder }),
    tables: tablesTab(joinedTables(group.tables).sort(mostJoinedFirst)),
  };
  return [heading(group.name), faint(groupCounts(group)), tabs(lists, list)];
}

function tablePanel({ table, list }) {
  const lists = {
    joins: joinsTab(table.joins, { table }),
    columns: {
      count: table.columns.length,
      make: () => longList(table.columns, (column) => columnEntry(table, column)),
    },
  };
  return [heading(table.name), faint(table.rows), tabs(lists, list)];
}

const backLink = (href, text) => html("a", { class: "back", href }, `← ${text}`);

const columnPanel = ({ table, column }) => [
  backLink(tableLink(table), `All joins of ${table.shortName}`),
  heading(`${table.name}.${column}`),
  joinList(columnJoins(table, column), { table }),
];

const pairPanel = ({
  pair: {
    ends: [left, right],
  },
}) => [
  backLink(panelLink({}), "List"),
  heading(`${left.name} and ${right.name}`),
  joinList(left.partners.get(right) ?? []),
];
