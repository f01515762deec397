// The lake's tables, groups and joins, as `contents.py` wrote them, and which joins pass the filters.

async function readContents({ type, textContent }) {
  if (type === "application/json") return JSON.parse(textContent);
  const text = atob(textContent);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const contents = await readContents(byId("contents"));
const tables = new Map(contents.tables.map((table) => [table.name, table]));
const everyJoin = new Map(contents.joins.map((join) => [join.id, join]));
/** By the name of the hub. */
const groups = new Map(contents.groups.map((group) => [group.hub, group]));

for (const table of contents.tables) {
  const cut = table.name.lastIndexOf("/");
  Object.assign(table, { folder: table.name.slice(0, Math.max(cut, 0)), shortName: table.name.slice(cut + 1) });
}
for (const group of contents.groups) {
  group.hub = tables.get(group.hub);
  group.tables = group.tables.map((name) => Object.assign(tables.get(name), { group }));
}
for (const join of contents.joins) {
  for (const side of join.sides) side.table = tables.get(side.table);
  join.ends = join.sides.map((side) => side.table);
}

/** What passes the filters. Each table and group also holds its own `joins`, and a table its `partners`. */
const lake = { filters: null, joins: [], tables: [] };

const passes = (join, { kind, min }) => (!kind || join.kind === kind) && join.sureness >= min;
const partnerOf = (table, join) => join.ends[join.ends[0] === table ? 1 : 0];
const usesColumn = (join, table, column) =>
  join.sides.some((side) => side.table === table && side.columns.includes(column));
const otherPartners = (table) => table.partners.size - table.partners.has(table);
const mostJoinedFirst = (a, b) => otherPartners(b) - otherPartners(a) || b.joins.length - a.joins.length;

function applyFilters(place) {
  const filters = `${place.kind} ${place.min}`;
  if (filters === lake.filters) return;
  const joins = contents.joins.filter((join) => passes(join, place));
  for (const table of contents.tables) Object.assign(table, { joins: [], partners: new Map() });
  for (const group of contents.groups) group.joins = [];
  for (const join of joins) {
    for (const table of new Set(join.ends)) {
      const partner = partnerOf(table, join);
      if (!table.partners.has(partner)) table.partners.set(partner, []);
      table.partners.get(partner).push(join);
      table.joins.push(join);
    }
    for (const group of new Set(join.ends.map((table) => table.group))) group.joins.push(join);
  }
  Object.assign(lake, { filters, joins, tables: [...contents.tables].sort(mostJoinedFirst) });
}
