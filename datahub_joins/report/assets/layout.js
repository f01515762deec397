// A layered drawing: children on the left, their parents to the right, and no line behind a card.

const CARD = { width: 176, head: 46, row: 22 };
const GAP = { x: 84, y: 20 };

/** Cards with their places, and for each join the points of its line from left to right. */
function layOut(names, joins) {
  const cards = new Map(names.map((name) => [name, { name, keys: [], parents: [], links: [] }]));
  for (const { left, right } of joins) {
    for (const key of [right, left]) {
      const { keys } = cards.get(key.table);
      if (!keys.includes(keyText(key))) keys.push(keyText(key));
    }
    if (left.table !== right.table) cards.get(left.table).parents.push(cards.get(right.table));
  }
  assignLayers([...cards.values()]);

  const layers = [];
  const place = (node) => ((layers[node.layer] ??= []).push(node), node);
  for (const card of cards.values()) {
    place(card).height = CARD.head + card.keys.length * CARD.row + (card.keys.length ? 6 : 0);
  }
  const routes = joins.map((join) => {
    const ends = [join.left, join.right].map((key) => {
      const node = cards.get(key.table);
      return { node, offset: CARD.head + (node.keys.indexOf(keyText(key)) + 0.5) * CARD.row + 3 };
    });
    const turned = ends[0].node.layer > ends[1].node.layer;
    const [first, last] = turned ? ends.reverse() : ends;
    const stops = [first];
    for (let layer = first.node.layer + 1; layer < last.node.layer; layer++) {
      stops.push({ node: place({ layer, height: 0, links: [] }), offset: 0 });
    }
    stops.push(last);
    stops.slice(1).forEach((stop, i) => {
      if (stop.node === stops[i].node) return;
      stop.node.links.push({ node: stops[i].node, shift: stops[i].offset - stop.offset });
      stops[i].node.links.push({ node: stop.node, shift: stop.offset - stops[i].offset });
    });
    return { join, turned, stops };
  });
  arrange(layers.filter(Boolean));
  return { cards: [...cards.values()], routes };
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

/** Sweep to and fro, moving each node to where its lines would be level, as far as its neighbours allow. */
function arrange(layers) {
  layers.forEach((layer, i) => {
    layer.forEach((node) => Object.assign(node, { x: i * (CARD.width + GAP.x), wanted: 0 }));
    stack(layer);
  });
  for (let sweep = 0; sweep < 12; sweep++) {
    for (const layer of sweep % 2 ? layers : [...layers].reverse()) {
      for (const node of layer) {
        const pull = node.links.reduce((sum, link) => sum + link.node.y + link.shift, 0);
        node.wanted = node.links.length ? pull / node.links.length : node.y;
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
