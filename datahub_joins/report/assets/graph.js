// A scene as a drawing: a card for each table, and a labelled line for the joins between two tables.

let drawing = { nodes: [], links: [] };

/** Cut in the middle, since the names in a lake differ at either end. */
function shortened(text, length) {
  const letters = [...text];
  const half = Math.ceil(length / 2);
  return letters.length <= length
    ? text
    : `${letters.slice(0, length - half).join("")}…${letters.slice(1 - half).join("")}`;
}

function cardOf(table, note) {
  const element = html(
    "a",
    { class: "card", href: tableLink(table), title: table.name },
    html("b", {}, shortened(table.shortName, 26)),
    html("small", {}, note),
  );
  return { table, element };
}

/** A self-join is drawn as SQL writes it: to a second copy of the table. */
function secondCardOf(table) {
  const card = cardOf(table, "the same table");
  card.element.classList.add("again");
  return card;
}

/** The share is always of the child's rows, so around a parent the label also says how much of that is covered. */
function labelOf(joins, focus) {
  if (joins.length > 1) return html("b", { class: "count" }, number(joins.length), html("span", {}, " joins"));
  const [
    {
      keys,
      label,
      sides: [child, parent],
    },
  ] = joins;
  return [
    keys.map((key) => html("code", {}, shortened(key, 60))),
    html("b", {}, label.replaceAll(", ", ",\n")),
    parent.table === focus && child.table !== focus && html("small", {}, parent.headline),
  ];
}

function linkOf(joins, cards, scene) {
  const [join] = joins;
  const [child, parent] = join.ends;
  const href = sceneLink(scene, { [joins.length > 1 ? "pair" : "join"]: join.id });
  const kind = joins.every((each) => each.kind === join.kind) ? join.kind : "mixed";
  const marks = joins.every((each) => each.doubtful) ? `${kind} doubtful` : kind;
  const told = ({ sides: [side], ends }) =>
    `${ends[0].name} ${side.verb} ${ends[1].name} on ${side.pairs.join(" and ")}: ${side.headline}`;
  const label = html(
    "a",
    { href, class: `label ${marks}`, title: joins.map(told).join("\n") },
    labelOf(joins, scene.table),
  );
  return {
    joins,
    from: cards.get(child),
    to: child === parent ? secondCardOf(child) : cards.get(parent),
    label: { element: label },
    element: svg("a", { href, class: `edge ${marks}`, tabindex: -1 }),
  };
}

/** Labels say as much as leaves the drawing readable: the key and the share, the share, or nothing. */
function arrangeOnSheet(nodes, links) {
  // A narrow window has to scroll sideways in any case, so it keeps the shares.
  const leastScales = { full: 0.9, brief: narrow.matches ? 0 : ZOOM.readable, bare: 0 };
  let arrangement;
  for (const [detail, leastScale] of Object.entries(leastScales)) {
    sheet.dataset.detail = detail;
    for (const box of [...nodes, ...links.map((link) => link.label)]) {
      Object.assign(box, { width: box.element.offsetWidth, height: box.element.offsetHeight });
    }
    arrangement = bestArrangement(nodes, links, room());
    if (arrangement.scale >= leastScale) break;
  }
  if (!narrow.matches && arrangement.scale >= ZOOM.readable) spread(arrangement, room());
  return arrangement;
}

/** Which ends of a line have many rows, in any of its joins. */
const manyAt = (joins, end) => joins.some((join) => join.sides[join.ends[0] === joins[0].ends[0] ? end : 1 - end].many);

function drawGraph(scene) {
  const manyFolders = new Set(scene.tables.map((table) => table.folder)).size > 1;
  const note = (table) => [manyFolders && shortened(table.folder, 16), table.rows].filter(Boolean).join(" · ");
  const cards = new Map(scene.tables.map((table) => [table, cardOf(table, note(table))]));
  const links = scene.lines.map((joins) => linkOf(joins, cards, scene));
  const nodes = [...new Set([...cards.values(), ...links.map((link) => link.to)])];
  const lines = svg(
    "svg",
    { "aria-hidden": true },
    links.map((link) => link.element),
  );
  setChildren(
    sheet,
    lines,
    [...nodes, ...links.map((link) => link.label)].map((box) => box.element),
  );
  drawing = { nodes, links };
  markNear(null);
  if (!nodes.length) return openView({ width: 1, height: 1 });

  const arrangement = arrangeOnSheet(nodes, links);
  function put({ element, width, height }, { x, y }) {
    const [left, top] = arrangement.down ? [y, x] : [x, y];
    element.style.translate = `${Math.round(left - width / 2)}px ${Math.round(top - height / 2)}px`;
  }
  nodes.forEach((node, i) => put(node, arrangement.boxes[i]));
  curvesOf(arrangement).forEach(({ path, feet }, i) => {
    const { element, label, joins } = links[i];
    put(label, arrangement.routes[i].route);
    element.append(
      svg("path", { class: "reach", d: path }),
      svg("path", { class: "line", d: path }),
      svg("path", { d: feet.map((foot, end) => foot(manyAt(joins, end))).join("") }),
    );
  });
  openView(arrangement);
  reveal(nodes[0].element);
}

/** Gives a class to these links and their cards, and takes it from the rest. */
function mark(name, links, nodes) {
  const marked = new Set([...nodes, ...links.flatMap((link) => [link, link.label, link.from, link.to])]);
  for (const part of [...drawing.nodes, ...drawing.links.flatMap((link) => [link, link.label])]) {
    part.element.classList.toggle(name, marked.has(part));
  }
}

function markChosen(table, join) {
  const link = drawing.links.find(({ joins }) => joins.includes(join));
  mark("chosen", link ? [link] : [], drawing.nodes.filter((node) => node.table === table).slice(0, 1));
  if (link) reveal(link.label.element);
}

/** While a card is pointed at, all that it does not join fades. */
function markNear(element) {
  const node = drawing.nodes.find((each) => each.element.contains(element));
  mark(
    "near",
    drawing.links.filter(({ from, to }) => from === node || to === node),
    [node],
  );
  sheet.classList.toggle("pointed", Boolean(node));
}

sheet.addEventListener("pointerover", (event) => event.pointerType === "mouse" && markNear(event.target));
sheet.addEventListener("pointerleave", () => markNear(null));
