// What Back restores besides the address: the zoom, each list's length, how far everything was scrolled, the focus.

const scrollers = [document.scrollingElement, canvas, byId("overview"), byId("details")];
const shownLists = () => [...document.querySelectorAll(".list")];
let pendingNote;

function noteView() {
  clearTimeout(pendingNote);
  const lengths = shownLists().map((list) => list.children.length);
  const scrolls = scrollers.map((each) => [each.scrollLeft, each.scrollTop]);
  const focused = document.activeElement.getAttribute("href");
  history.replaceState(
    { scale: view.scale, panned: canvas.classList.contains("panned"), lengths, scrolls, focused },
    "",
  );
}

/** Browsers limit how often a page may write to the history. */
function noteViewSoon() {
  clearTimeout(pendingNote);
  pendingNote = setTimeout(noteView, 200);
}

function restoreView({ scale, panned, lengths, scrolls }) {
  canvas.classList.toggle("panned", panned);
  setScale(scale);
  shownLists().forEach((list, i) => {
    while (list.children.length < lengths[i] && list.querySelector(".more")) list.showMore();
  });
  scrollers.forEach((each, i) => each.scrollTo(...scrolls[i]));
}

history.scrollRestoration = "manual";
addEventListener("click", (event) => (event.target.closest("a") ? noteView() : noteViewSoon()), true);
addEventListener("scroll", noteViewSoon, true);
addEventListener("wheel", noteViewSoon);
addEventListener("popstate", () => clearTimeout(pendingNote));
