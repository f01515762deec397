// Finds tables and columns by parts of their names. A column also answers to `table.column`.

let lowerNames;

function search(query) {
  lowerNames ??= new Map(
    contents.tables.map((table) => [table, table.columns.map((column) => `${table.name}.${column}`.toLowerCase())]),
  );
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (name) => words.every((word) => name.includes(word));
  const isWhole = (name) => [".", "/"].some((before) => (before + name).endsWith(before + words.join(" ")));
  const [named, columns] = [[], []];
  for (const table of lake.tables) {
    const own = table.name.toLowerCase();
    if (matches(own)) named.push({ table, rank: 2 * isWhole(own) });
    let keys;
    lowerNames.get(table).forEach((name, i) => {
      // In a table that matches by its own name, the column's name has to match too.
      if (!matches(matches(own) ? name.slice(own.length + 1) : name)) return;
      keys ??= new Set(
        table.joins.flatMap((join) => join.sides).flatMap((side) => (side.table === table ? side.columns : [])),
      );
      columns.push({ table, column: table.columns[i], rank: 2 * isWhole(name) + keys.has(table.columns[i]) });
    });
  }
  return [named, columns].map((hits) => hits.sort((a, b) => b.rank - a.rank));
}

function searchPanel({ q }) {
  const [named, columns] = search(q);
  const section = (hits, noun, render) =>
    hits.length > 0 && [html("h3", {}, counted(hits.length, noun)), longList(hits, render, 20)];
  const qualified = ({ table, column }) => [html("small", {}, `${table.name}.`), column];
  const sections = [
    section(named, "table", (hit) => tableEntry(hit.table)),
    section(columns, "column", (hit) => columnEntry(hit.table, hit.column, qualified(hit))),
  ];
  // Enter opens the first hit, so a column of just that name comes before a table that only contains it.
  if (columns[0]?.rank >= 2 && !named[0]?.rank) sections.reverse();
  return [heading("Search"), named.length + columns.length ? sections : faint("No table or column has that name.")];
}
