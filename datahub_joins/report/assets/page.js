// Shows what the address says, and writes the controls' changes back to it.

const details = byId("details");
let drawn, scene;

function showControls({ kind, min, q }) {
  byId("kind").value = kind;
  byId("confidence").value = min;
  byId("least").textContent = min.toFixed(2);
  if (byId("search").value !== q) byId("search").value = q;
  byId("home").href = linkTo({});
  const all = counted(contents.joins.length, "join");
  const joins = lake.joins.length < contents.joins.length ? `${number(lake.joins.length)} of ${all}` : all;
  byId("summary").textContent = `${counted(tables.size, "table")} · ${joins}`;
}

function showTrail() {
  const { group, table, column } = scene ?? {};
  const overview = scene ? "All groups" : `${counted(joinedGroups().length, "group")} of joined tables`;
  const steps = [
    [linkTo({}), hasOverview ? overview : "All joined tables"],
    group && hasOverview && [groupLink(group), group.name],
    table && [tableLink(table), table.shortName],
    column && [tableLink(table, column), column],
  ];
  setChildren(
    byId("trail"),
    steps.filter(Boolean).map(([href, name]) => html("a", { href }, name)),
  );
}

function showPager() {
  const { range, page, pages, undrawn } = scene ?? {};
  byId("pager").hidden = !range;
  byId("range").textContent = range || "";
  byId("previous").ariaDisabled = page === 0;
  byId("next").ariaDisabled = page === pages - 1;
  const isEmpty = !(scene ? scene.lines : lake.joins).length;
  const rest = undrawn ? `${counted(undrawn, "more join")} not drawn. Choose a table to see all of its own.` : "";
  byId("hint").textContent = isEmpty ? "No join to show." : rest;
}

/** Choosing a join that is in view leaves the graph where the reader has put it. */
function showScene(place) {
  scene = sceneOf(place);
  const wanted = sceneLink(scene ?? {});
  document.body.classList.toggle("overview", !scene);
  showTrail();
  showPager();
  if (wanted !== drawn) scene ? drawGraph(scene) : drawOverview();
  drawn = wanted;
  markChosen(scene?.table, place.join ?? place.pair);
}

const missingPanel = ({ missing: { part, name } }) => [
  heading("Not in this report"),
  html("p", {}, `It has no ${part} `, html("code", {}, name), ". The link may be older than the last scan or review."),
  backLink(linkTo({}), "The whole lake"),
];

function panelOf(place) {
  if (place.q.trim()) return searchPanel(place);
  const panels = {
    missing: missingPanel,
    join: joinPanel,
    pair: pairPanel,
    column: columnPanel,
    table: tablePanel,
    group: groupPanel,
  };
  return (panels[Object.keys(panels).find((part) => place[part])] ?? lakePanel)(place);
}

function show() {
  const place = readPlace();
  applyFilters(place);
  showControls(place);
  document.body.classList.remove("searching"); // It may hide the graph, which cannot then be measured.
  showScene(place);
  document.body.classList.toggle("searching", Boolean(place.q.trim()));
  setChildren(details, panelOf(place));
  details.scrollTop = 0;
  document.title = `${details.querySelector("h2").textContent} · Joins`;
  return place;
}

/** If what had the focus is gone, it goes to the same link in the new panel, or else to the panel's title. */
function keepFocus(element) {
  if (element.getClientRects().length) return;
  const href = history.state?.focused ?? (element.closest(".tabs") && element.getAttribute("href"));
  const same = [...details.querySelectorAll("a")].find((link) => link.getAttribute("href") === href);
  (same ?? details.querySelector("h2")).focus({ preventScroll: true });
}

/** After a link, a reload or Back. */
function arrive() {
  const { activeElement } = document;
  const place = show();
  if (history.state) restoreView(history.state);
  else if (narrow.matches && (place.join || place.pair || place.missing || place.list)) details.scrollIntoView();
  else scrollTo(0, 0);
  keepFocus(activeElement);
}

/** A filter or a letter of a search replaces the address, so that Back does not undo them one by one. */
function change(parts) {
  history.replaceState(null, "", amended(parts));
  show();
}

function turnPage(step) {
  const page = scene.page + step;
  if (page < 0 || page >= scene.pages) return;
  noteView();
  location.hash = sceneLink(scene, { page });
}

byId("search").addEventListener("input", ({ target }) => {
  if (!addressed().q) {
    noteView();
    history.pushState(null, "");
  }
  change({ q: target.value });
});
byId("search").addEventListener("keydown", ({ key, target }) => {
  const first = target.value.trim() && details.querySelector(".list a");
  if (first && (key === "Enter" || key === "ArrowDown")) first.focus();
  if (first && key === "Enter") first.click();
});
byId("kind").addEventListener("change", ({ target }) => change({ kind: target.value, page: "" }));
byId("confidence").addEventListener("input", ({ target }) => (byId("least").value = target.valueAsNumber.toFixed(2)));
byId("confidence").addEventListener("change", ({ target }) => change({ min: target.valueAsNumber, page: "" }));
byId("previous").addEventListener("click", () => turnPage(-1));
byId("next").addEventListener("click", () => turnPage(1));
byId("skip").addEventListener("click", () => (details.querySelector(".list a") ?? details.querySelector("h2")).focus());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").select();
});
narrow.addEventListener("change", () => {
  drawn = null;
  show();
});
sheet.addEventListener("click", ({ target }) => {
  // Choosing the open join again changes no address, but must still bring its evidence into view.
  if (narrow.matches && target.closest(".label.chosen, .edge.chosen")) details.scrollIntoView();
});
addEventListener("hashchange", arrive);
arrive();
