// Where cards and labels go, and the curves between them. Dagre places them; we ask it for the best fit.
//
// A node is a { width, height }. A link is a { from, to, label }, from child to parent, and its label is a node.

const GAP = { nodes: 14, links: 6, ranks: 64, margin: 20, foot: 9 };
const MOST_SPREAD = 1.5;

/** The links to turn around, so that the branches of the first node are shared between its two sides. */
function turnedLinks([hub, ...others], links) {
  const branches = new dagre.graphlib.Graph();
  others.forEach((_, i) => branches.setNode(i));
  for (const { from, to } of links)
    if (from !== hub && to !== hub) branches.setEdge(others.indexOf(from), others.indexOf(to));
  const turned = [];
  let balance = 0;
  for (const ids of dagre.graphlib.alg.components(branches).sort((a, b) => b.length - a.length)) {
    const members = ids.map((id) => others[id]);
    const own = links.filter(({ from, to }) => members.includes(from) || members.includes(to));
    const side = Math.sign(own.reduce((sum, { from, to }) => sum + (from === hub) - (to === hub), 0));
    const turn = side * balance > 0;
    balance += (turn ? -side : side) * members.length;
    if (turn) turned.push(...own);
  }
  return new Set(turned);
}

/** It is always worked out from left to right. A drawing that runs `down` is the same with x and y swapped. */
function arrange(nodes, links, { down, turned }) {
  const swapped = ({ width, height }) => (down ? { width: height, height: width } : { width, height });
  const graph = new dagre.graphlib.Graph().setGraph({
    rankdir: "LR",
    nodesep: GAP.nodes,
    edgesep: GAP.links,
    ranksep: GAP.ranks,
    marginx: GAP.margin,
    marginy: GAP.margin,
  });
  nodes.forEach((node, i) => graph.setNode(i, swapped(node)));
  const routes = links.map((link) => {
    const [from, to] = [link.from, link.to].map((node) => nodes.indexOf(node));
    const route = { ...swapped(link.label), labelpos: "c" };
    graph.setEdge(...(turned.has(link) ? [to, from] : [from, to]), route);
    return { route, ends: [graph.node(from), graph.node(to)], turned: turned.has(link) };
  });
  dagre.layout(graph);
  return { ...swapped(graph.graph()), down, boxes: nodes.map((_, i) => graph.node(i)), routes };
}

/** The first arrangement that fits `room` at full size, or else the one that shrinks least. */
function bestArrangement(nodes, links, room) {
  const turnings = [new Set(), turnedLinks(nodes, links)].filter((turned, i) => !i || turned.size);
  let best;
  for (const down of [false, true]) {
    for (const turned of turnings) {
      const next = arrange(nodes, links, { down, turned });
      next.scale = Math.min(room.width / next.width, room.height / next.height);
      if (!best || next.scale > best.scale * 1.05) best = next;
      if (best.scale >= 1) return best;
    }
  }
  return best;
}

/** Moves everything apart, to use the room that is left. */
function spread(arrangement, room) {
  const scale = Math.min(1, arrangement.scale);
  const [x, y] = ["width", "height"].map((size) => {
    const factor = Math.min(MOST_SPREAD, room[size] / scale / arrangement[size]);
    arrangement[size] *= factor;
    return factor;
  });
  for (const point of [...arrangement.boxes, ...arrangement.routes.flatMap(({ route }) => [route, ...route.points])]) {
    point.x *= arrangement.down ? y : x;
    point.y *= arrangement.down ? x : y;
  }
}

/** Each link's points from child to parent. Those that end on one side of a card are spread along it. */
function stopsOf({ routes }) {
  const sides = new Map();
  const stops = routes.map(({ route, ends, turned }) => {
    const between = route.points.slice(1, -1);
    if (turned) between.reverse();
    const [first, last] = [between[0], between.at(-1)].map((toward, i) => {
      const box = ends[i];
      const way = Math.sign(toward.x - box.x);
      const port = { x: box.x + (way * box.width) / 2, rank: box.x, way, box, toward };
      const side = `${port.x} ${box.y}`;
      sides.set(side, [...(sides.get(side) ?? []), port]);
      return port;
    });
    return [first, ...between, last];
  });
  for (const ports of sides.values()) {
    const { y, height } = ports[0].box;
    const step = Math.min(14, (height - 14) / ports.length);
    ports
      .sort((a, b) => a.toward.y - b.toward.y)
      .forEach((port, i) => (port.y = y + (i - (ports.length - 1) / 2) * step));
  }
  return stops;
}

/** For each link its SVG path, and its two ends as functions that draw a fork for "many" or a bar for "one". */
function curvesOf(arrangement) {
  const at = (x, y) => (arrangement.down ? `${y} ${x}` : `${x} ${y}`);
  // A line runs level through each rank and bends only between ranks, so that it passes behind no card.
  const reach = new Map();
  const widen = (x, half) => reach.set(Math.round(x), Math.max(reach.get(Math.round(x)) ?? 0, half));
  for (const { x, width } of arrangement.boxes) widen(x, width / 2 + GAP.foot);
  for (const { route } of arrangement.routes) widen(route.x, route.width / 2 + 2);
  const edge = ({ x, rank = x }, way) => rank + way * (reach.get(Math.round(rank)) ?? 0);
  const foot =
    ({ x, y, way }) =>
    (many) =>
      many
        ? `M${at(x, y - 4)}L${at(x + GAP.foot * way, y)}L${at(x, y + 4)}`
        : `M${at(x + 5 * way, y - 4)}L${at(x + 5 * way, y + 4)}`;
  return stopsOf(arrangement).map((stops) => {
    const [first, last] = [stops[0], stops.at(-1)];
    const bends = stops.slice(1).map((next, i) => {
      const [from, to] = [edge(stops[i], first.way), edge(next, -first.way)];
      const middle = (from + to) / 2;
      return `L${at(from, stops[i].y)}C${at(middle, stops[i].y)} ${at(middle, next.y)} ${at(to, next.y)}`;
    });
    return { path: `M${at(first.x, first.y)}${bends.join("")}L${at(last.x, last.y)}`, feet: [foot(first), foot(last)] };
  });
}
