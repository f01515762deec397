// A large lake opens on its groups: a tile for each, with its hub and a sketch of its shape.

const SKETCH = { tables: 70, width: 110, height: 46 };

/** The hub in the middle and the other tables in rings, each branch in a slice as wide as it has leaves. */
function sketchOf(group) {
  const ways = [...waysFromHubs([...new Set([group.hub, ...joinedTables(group.tables)])])].slice(0, SKETCH.tables);
  const dots = new Map(ways.map(([table]) => [table, { leaves: 0, depth: 0, start: 0 }]));
  const [hub, ...others] = dots.values();
  for (const [table, way] of ways.slice(1).reverse()) {
    const dot = dots.get(table);
    Object.assign(dot, {
      leaves: dot.leaves || 1,
      above: dots.get(way) ?? hub,
      kind: table.partners.get(way)?.[0].kind,
    });
    dot.above.leaves += dot.leaves;
  }
  for (const dot of others) {
    Object.assign(dot, { depth: dot.above.depth + 1, start: dot.above.start });
    dot.angle = (2 * Math.PI * (dot.start + (dot.leaves - 1) / 2)) / hub.leaves;
    dot.above.start += dot.leaves;
  }
  const rings = Math.max(...others.map((dot) => dot.depth));
  function at({ depth, angle = 0 }) {
    const radius = depth && (depth / rings) ** 0.7;
    return `${SKETCH.width * radius * Math.cos(angle)} ${SKETCH.height * radius * Math.sin(angle)}`;
  }
  const spokes = (kind) => others.filter((dot) => dot.kind === kind).map((dot) => `M${at(dot.above)}L${at(dot)}`);
  return svg(
    "svg",
    { viewBox: "-125 -58 250 116", "aria-hidden": true },
    KINDS.map((kind) => svg("path", { class: `spokes ${kind}`, d: spokes(kind).join("") })),
    svg("path", { class: "dots", d: others.map((dot) => `M${at(dot)}h0`).join("") }),
    svg("circle", { r: 7 }),
  );
}

const crossesGroups = (join) => join.ends[0].group !== join.ends[1].group;

function groupCounts(group) {
  const outward = group.joins.filter(crossesGroups).length;
  const own = `${counted(joinedTables(group.tables).length, "table")} · ${counted(group.joins.length - outward, "join")}`;
  return outward ? `${own} · ${number(outward)} to others` : own;
}

const tileOf = (group) =>
  html(
    "a",
    { class: "tile", href: groupLink(group) },
    sketchOf(group),
    html("b", {}, shortened(group.name, 60)),
    html("span", { title: group.hub.name }, html("small", {}, "Hub "), shortened(group.hub.shortName, 60)),
    html("small", {}, groupCounts(group)),
  );

const joinedGroups = () => contents.groups.filter((group) => group.joins.length);

function drawOverview() {
  setChildren(byId("overview"), longList(joinedGroups(), tileOf, 48));
  byId("overview").scrollTop = 0;
}
