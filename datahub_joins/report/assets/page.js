// What is shown follows from the filters and from the address: #table=NAME&page=N&join=ID.
// A large lake is never drawn whole. The graph shows one table's neighbours, a page at a time.

const WHOLE = { tables: 20, joins: 40 };
const NEIGHBOURS = 8;
const JOINS_A_NEIGHBOUR = 3;

const data = JSON.parse(byId("data").textContent);
const tables = new Map(data.tables.map((table) => [table.name, table]));
const everyJoin = new Map(data.joins.map((join) => [join.id, join]));
let joins, ranked, drawn;

function applyFilters() {
  const kind = byId("kind").value;
  const least = byId("confidence").valueAsNumber;
  byId("least").textContent = least.toFixed(2);
  joins = data.joins.filter(
    (join) =>
      [join.relation, join.matching, "all"].includes(kind) && (join.confidence >= least || join.origin !== "inferred"),
  );
  for (const table of data.tables) table.joins = [];
  for (const join of joins) {
    for (const name of new Set([join.left.table, join.right.table])) tables.get(name).joins.push(join);
  }
  ranked = [...data.tables].sort((a, b) => b.joins.length - a.joins.length);
  const measured = joins.filter((join) => join.measured).length;
  byId("summary").textContent =
    `${counted(tables.size, "table")} · ${counted(joins.length, "join")} · ${number(measured)} measured on the data`;
  drawn = null;
  listTables();
  route();
}

function listTables() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const [byName, byColumn] = [[], []];
  for (const table of ranked) {
    const name = table.name.toLowerCase();
    const missing = words.filter((word) => !name.includes(word));
    const columns = missing.map((word) => table.columns.find((column) => column.toLowerCase().includes(word)));
    if (columns.every(Boolean)) (columns.length ? byColumn : byName).push({ table, columns });
  }
  const whole = ({ table }) => `/${table.name.toLowerCase()}`.endsWith(`/${words.join(" ")}`);
  const found = [...byName.sort((a, b) => whole(b) - whole(a)), ...byColumn];
  const entry = ({ table, columns }) =>
    html(
      "a",
      { href: tableLink(table.name), "data-name": table.name },
      html("span", {}, table.name),
      html("small", { title: "Joins" }, number(table.joins.length)),
      columns.length > 0 && html("small", {}, [...new Set(columns)].join(", ")),
    );
  const nothing = html("p", { class: "faint" }, "No table or column has that name.");
  byId("tables").replaceChildren(...(found.length ? paged(found, entry) : [nothing]));
}

function drawLake(joined) {
  const text = joined.length ? "Choose a table or a line. A fork marks the side with many rows." : "No join to show.";
  byId("caption").replaceChildren(html("span", {}, text));
  drawGraph(joined, joins);
}

function neighboursOf(table) {
  const neighbours = new Map();
  for (const join of table.joins) {
    const name = join.left.table === table.name ? join.right.table : join.left.table;
    neighbours.set(name, [...(neighbours.get(name) ?? []), join]);
  }
  return [...neighbours];
}

function drawAround(table, neighbours, page, chosen) {
  const shown = neighbours.slice(page * NEIGHBOURS, (page + 1) * NEIGHBOURS);
  const lines = shown.flatMap(([, own]) => own.filter((join, i) => i < JOINS_A_NEIGHBOUR || join === chosen));
  const turn = (label, to) => {
    const click = () => (location.hash = new URLSearchParams({ table: table.name, page: to }));
    return html("button", { click, disabled: to < 0 || to * NEIGHBOURS >= neighbours.length }, label);
  };
  const many = neighbours.length > NEIGHBOURS;
  const range = many ? `: ${page * NEIGHBOURS + 1}–${page * NEIGHBOURS + shown.length} of ${number(neighbours.length)} tables` : "";
  byId("caption").replaceChildren(
    html("span", {}, `Around ${table.name}${range}`),
    ...(many ? [turn("Previous", page - 1), turn("Next", page + 1)] : []),
  );
  const names = new Set([table.name, ...shown.map(([name]) => name)]);
  drawGraph([...names].map((name) => tables.get(name)), lines);
}

function route() {
  const place = new URLSearchParams(location.hash.slice(1));
  const table = tables.get(place.get("table"));
  const join = everyJoin.get(place.get("join"));
  const joined = ranked.filter((each) => each.joins.length);
  const small = joined.length <= WHOLE.tables && joins.length <= WHOLE.joins;
  let focus = table ?? (small ? null : ranked[0]);
  if (focus && join && !focus.joins.includes(join)) focus = tables.get(join.left.table);
  const neighbours = focus ? neighboursOf(focus) : [];
  const position = join ? neighbours.findIndex(([, own]) => own.includes(join)) : NEIGHBOURS * place.get("page");
  const page = neighbours[position] ? Math.floor(position / NEIGHBOURS) : 0;

  // Choosing a line that is in view leaves the graph where the reader has put it.
  const scene = JSON.stringify([table?.name, focus?.name, page]);
  if (scene !== drawn || (join && !graph.querySelector(`[data-id="${join.id}"]`))) {
    if (focus) drawAround(focus, neighbours, page, join);
    else drawLake(joined);
  }
  drawn = scene;
  highlight(join ? [join.left.table, join.right.table] : [focus?.name], join);
  for (const link of byId("tables").children) link.ariaCurrent = Boolean(table) && link.dataset.name === table.name;
  byId("details").replaceChildren(...(join ? joinDetails(join) : table ? tableDetails(table) : lakeDetails(joins)));
  byId("details").scrollTop = 0;
}

byId("search").addEventListener("input", listTables);
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter") byId("tables").querySelector("a")?.click();
});
byId("kind").addEventListener("change", applyFilters);
byId("confidence").addEventListener("input", applyFilters);
addEventListener("hashchange", route);
applyFilters();
