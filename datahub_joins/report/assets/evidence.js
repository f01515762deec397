// The panel for one join. Its sentences were written in Python, and are those of DataHub and the terminal.

/** All of a table's rows, split by what becomes of them in the join. */
function rowsBar({ rows }, [label, counts]) {
  function segment([fate, count]) {
    const element = html("i", { class: fate, title: `${number(count)} ${fate}` });
    element.style.flexGrow = count;
    return element;
  }
  const bar = html("div", { class: "bar", "aria-hidden": true }, Object.entries(rows).map(segment));
  return html("div", { class: "rows" }, html("b", {}, label), bar, html("small", {}, counts));
}

function joinPanel(place) {
  const { join } = place;
  const [side] = join.sides;
  const [left, right] = join.ends.map((table) => html("a", { href: tableLink(table) }, table.name));
  const review = (verdict) => `datahub-joins review ${verdict} ${join.id} --store ${contents.store}`;
  const unfiltered = html("a", { href: amended({ kind: "", min: "" }) }, "Clear the filters");
  return html(
    "article",
    { class: join.kind },
    backLink(panelLink({}), "List"),
    !passes(join, place) &&
      html("p", { class: "notice" }, "This join is filtered out of the graph and the lists. ", unfiltered),
    heading(left, html("em", {}, ` ${side.verb} `), right),
    html("div", { class: "pairs" }, pairLines(side)),
    html("p", { class: "lead" }, side.headline),
    tags(join, side),
    join.cautions.map((caution) => html("p", { class: "caution" }, caution)),
    join.sides.map((each, i) => rowsBar(each, join.figures[i])),
    join.reasons.length > 0 && [
      html("h3", {}, "Why"),
      html(
        "ul",
        {},
        join.reasons.map((reason) => html("li", {}, reason)),
      ),
    ],
    copyable("SQL", join.sql, "sql"),
    html("h3", {}, "Figures"),
    html(
      "dl",
      {},
      join.figures.slice(2).map(([name, figure]) => [html("dt", {}, name), html("dd", {}, figure)]),
    ),
    copyable("If it is right", review("accept"), "accept"),
    copyable("If it is wrong", review("reject"), "reject"),
  );
}
