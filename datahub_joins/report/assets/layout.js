// A layered drawing: children on the left, their parents to the right, and no line behind a card.

const CARD = { width: 176, head: 46, line: 16 };
const GAP = { x: 104, y: 20 };

/** Cards with their places, and for each join the ports that its line passes, from left to right. */
function layOut(names, joins) {
  const cards = new Map(names.map((name) => [name, { name, ports: [], parents: [] }]));
  const ends = joins.map(({ left, right }) => [left, right].map((key) => portOf(cards.get(key.table), key)));
  for (const [child, parent] of ends) if (child.node !== parent.node) child.node.parents.push(parent.node);
  assignLayers([...cards.values()]);

  const layers = [];
  for (const card of cards.values()) {
    (layers[card.layer] ??= []).push(card);
    placeKeys(card);
  }
  const routes = ends.map((pair, i) => {
    const turned = pair[0].node.layer > pair[1].node.layer;
    const [first, last] = turned ? pair.reverse() : pair;
    const stops = [first];
    for (let layer = first.node.layer + 1; layer < last.node.layer; layer++) {
      const lane = { height: 0 };
      lane.ports = [{ node: lane, offset: 0, links: [] }];
      (layers[layer] ??= []).push(lane);
      stops.push(lane.ports[0]);
    }
    stops.push(last);
    stops.slice(1).forEach((stop, before) => {
      stop.links.push(stops[before]);
      stops[before].links.push(stop);
    });
    return { join: joins[i], turned, stops };
  });
  arrange(layers.filter(Boolean));
  return { cards: [...cards.values()], routes };
}

/** The place on a card where the lines of one key meet. */
function portOf(card, { columns }) {
  const id = JSON.stringify(columns);
  if (!card.ports.some((port) => port.id === id)) card.ports.push({ id, columns, node: card, links: [] });
  return card.ports.find((port) => port.id === id);
}

function placeKeys(card) {
  let top = CARD.head;
  for (const port of card.ports) {
    const height = port.columns.length * CARD.line + 8;
    Object.assign(port, { top, offset: top + height / 2 });
    top += height;
  }
  card.height = top;
}

/** By the longest way to a table without parents. A join that would close a cycle is drawn backwards. */
function assignLayers(cards) {
  const finished = [];
  const visit = (card) => {
    if (card.seen) return;
    card.seen = true;
    card.parents.forEach(visit);
    finished.push(card);
  };
  cards.forEach(visit);
  const joined = (a, b) => a.parents.includes(b) || b.parents.includes(a);
  finished.forEach((card, i) => {
    const after = finished.slice(0, i).filter((other) => joined(card, other));
    card.layer = Math.min(cards.length, ...after.map((other) => other.layer - 1));
  });
  finished.reverse().forEach((card, i) => {
    const before = finished.slice(0, i).filter((other) => joined(card, other));
    if (before.length) card.layer = Math.max(...before.map((other) => other.layer + 1));
  });
}

const level = (port) => port.node.y + port.offset;
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;

/** Sweep to and fro, moving each node to where its lines would be level, as far as its neighbours allow. */
function arrange(layers) {
  layers.forEach((layer, i) => {
    layer.forEach((node) => Object.assign(node, { x: i * (CARD.width + GAP.x), wanted: 0 }));
    stack(layer);
  });
  for (let sweep = 0; sweep < 12; sweep++) {
    for (const layer of sweep % 2 ? layers : [...layers].reverse()) {
      for (const node of layer) {
        if (node.name) {
          node.ports.sort((a, b) => mean(a.links.map(level)) - mean(b.links.map(level)));
          placeKeys(node);
        }
        const pulls = node.ports.flatMap((port) =>
          port.links.filter((link) => link.node !== node).map((link) => level(link) - port.offset),
        );
        node.wanted = pulls.length ? mean(pulls) : node.y;
      }
      stack(layer.sort((a, b) => a.wanted + a.height / 2 - b.wanted - b.height / 2));
    }
  }
}

/** Nodes that would overlap become one block, which sits at the mean of their wishes. */
function stack(layer) {
  const blocks = [];
  for (const node of layer) {
    let block = { nodes: [node], top: node.wanted, height: node.height + GAP.y };
    while (blocks.length && blocks.at(-1).top + blocks.at(-1).height > block.top) {
      const above = blocks.pop();
      const nodes = [...above.nodes, ...block.nodes];
      const top = (above.top * above.nodes.length + (block.top - above.height) * block.nodes.length) / nodes.length;
      block = { nodes, top, height: above.height + block.height };
    }
    blocks.push(block);
  }
  for (let { nodes, top } of blocks) {
    for (const node of nodes) {
      node.y = top;
      top += node.height + GAP.y;
    }
  }
}
