// Which tables and joins to draw. A drawing holds only as much as can be read, so a large scene has pages.

const MOST = { tables: 20, partners: 16, lines: 50 };

const joinedTables = (some) => some.filter((table) => table.joins.length);
const hasOverview = groups.size > 1 && contents.groups.flatMap((group) => group.tables).length > MOST.tables;

/** The joins between two tables are one line. */
function linesAmong(shown) {
  const lines = [...shown].flatMap((table) =>
    [...shown].map((other) => table.partners.get(other)).filter((joins) => joins?.[0].ends[0] === table),
  );
  return lines.sort(([a], [b]) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || b.sureness - a.sureness);
}

/** For each table, the one through which it is reached from a hub. The best joined are reached first. */
function waysFromHubs(members) {
  const inside = new Set(members);
  const ways = new Map();
  for (const root of members) {
    if (ways.has(root)) continue;
    ways.set(root, null);
    const reached = [root];
    for (const table of reached) {
      const next = [...table.partners.keys()].filter((partner) => inside.has(partner) && !ways.has(partner));
      for (const partner of next.sort(mostJoinedFirst)) {
        ways.set(partner, table);
        reached.push(partner);
      }
    }
  }
  return ways;
}

function pageOf(items, size, wanted) {
  const pages = Math.max(1, Math.ceil(items.length / size));
  const even = Math.ceil(items.length / pages);
  const page = Math.min(wanted, pages - 1);
  const own = items.slice(page * even, (page + 1) * even);
  const range = pages > 1 && `${page * even + 1}–${page * even + own.length} of ${number(items.length)} tables`;
  return { own, page, pages, range };
}

/** A group, or all of a lake that needs no overview. A page also shows the tables that lead from the hub to its own. */
function groupScene(group, wanted) {
  const members = joinedTables(group ? [...new Set([group.hub, ...group.tables])] : lake.tables);
  const ways = waysFromHubs(members);
  const { own, ...paging } = pageOf([...ways.keys()], MOST.tables, wanted);
  const shown = new Set(own);
  for (const table of shown) if (ways.get(table)) shown.add(ways.get(table));
  const isWay = ([
    {
      ends: [a, b],
    },
  ]) => ways.get(a) === b || ways.get(b) === a;
  const lines = linesAmong(shown).sort((a, b) => isWay(b) - isWay(a));
  const drawn = Math.max(MOST.lines, shown.size);
  return {
    group,
    tables: [...shown],
    lines: lines.slice(0, drawn),
    undrawn: lines.slice(drawn).flat().length,
    ...paging,
  };
}

/** One table and its partners. Given a join, it is the page which has that join. */
function tableScene(table, column, wanted, join) {
  const lines = [...table.partners.values()]
    .map((joins) => joins.filter((each) => !column || usesColumn(each, table, column)))
    .filter((joins) => joins.length);
  const size = pageOf(lines, MOST.partners, 0).own.length;
  const position = lines.findIndex((joins) => joins.includes(join));
  const { own, ...paging } = pageOf(lines, MOST.partners, position < 0 ? wanted : Math.floor(position / size));
  const shown = new Set([table, ...own.map(([first]) => partnerOf(table, first))]);
  return { group: table.group, table, column, tables: [...shown], lines: own, ...paging };
}

/** A link to the scene itself, however the reader came to it. */
const sceneLink = ({ group, table, column, page }, parts) =>
  linkTo({ group: !table && group?.hub.name, table: table?.name, column, page, ...parts });

/** Null stands for the overview of groups. An open join that passes the filters is always in the scene. */
function sceneOf(place) {
  const { table, column, group, page } = place;
  const join = [place.join, place.pair].find((each) => each && passes(each, place));
  let scene = null;
  if (table) scene = tableScene(table, column, page, join);
  else if (group || !hasOverview) scene = groupScene(group, page);
  if (!join || scene?.lines.some((joins) => joins.includes(join))) return scene;
  return tableScene(join.ends[0], undefined, 0, join);
}
