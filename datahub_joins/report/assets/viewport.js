// Zooming and panning. The drawing lies in a box that scrolls, so the wheel, swipes and keys work as on any page.

const ZOOM = { least: 0.2, readable: 0.8, opening: 1.15, most: 2.5 };
const canvas = byId("canvas");
const sheet = byId("sheet");
const narrow = matchMedia("(max-width: 960px)");
const view = { width: 0, height: 0, scale: 1 };

/** In a narrow window the box grows with the drawing, and only the page scrolls up and down. */
function room() {
  const { width, height } = canvas.getBoundingClientRect();
  return { width: Math.floor(width) - 1, height: narrow.matches ? innerHeight : Math.floor(height) - 1 };
}

function setScale(scale) {
  view.scale = Math.min(ZOOM.most, Math.max(ZOOM.least, scale));
  for (const [name, value] of Object.entries(view)) canvas.style.setProperty(`--${name}`, value);
}

function fit(leastScale) {
  canvas.classList.remove("panned");
  const { width, height } = room();
  setScale(Math.max(leastScale, Math.min(ZOOM.opening, width / view.width, height / view.height)));
}

/** Scrolls the box alone, and only if the element is out of sight. */
function reveal(element) {
  const [box, own] = [canvas, element].map((each) => each.getBoundingClientRect());
  if (own.left < box.left || own.right > box.right)
    canvas.scrollLeft += (own.left + own.right - box.left - box.right) / 2;
  if (own.top < box.top || own.bottom > box.bottom)
    canvas.scrollTop += (own.top + own.bottom - box.top - box.bottom) / 2;
}

/** A drawing opens whole if it can then be read, and else at a readable size. */
function openView({ width, height }) {
  Object.assign(view, { width, height });
  fit(ZOOM.readable);
  canvas.scrollTo(0, 0);
}

/** The point under the pointer stays where it is. Without a pointer, the middle does. */
function zoom(factor, pointer) {
  const box = canvas.getBoundingClientRect();
  const { clientX, clientY } = pointer ?? { clientX: box.x + box.width / 2, clientY: box.y + box.height / 2 };
  const before = sheet.getBoundingClientRect();
  setScale(view.scale * factor);
  const after = sheet.getBoundingClientRect();
  const grown = after.width / before.width;
  canvas.scrollBy(after.x + (clientX - before.x) * grown - clientX, after.y + (clientY - before.y) * grown - clientY);
}

canvas.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return; // A pinch on a touchpad also comes with ctrlKey.
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 300), event);
});

let drag = null;
canvas.addEventListener("dragstart", (event) => event.preventDefault());
canvas.addEventListener("pointerdown", ({ clientX, clientY, pointerType, button, offsetX, offsetY, target }) => {
  const onScrollbar = target === canvas && (offsetX > canvas.clientWidth || offsetY > canvas.clientHeight);
  const pans = pointerType === "mouse" && button === 0 && !onScrollbar;
  drag = pans ? { clientX, clientY, from: sheet.getBoundingClientRect() } : null;
});
canvas.addEventListener("pointermove", (event) => {
  if (!drag || event.buttons !== 1) return;
  const [x, y] = [event.clientX - drag.clientX, event.clientY - drag.clientY];
  if (Math.hypot(x, y) < 5 && !canvas.hasPointerCapture(event.pointerId)) return;
  canvas.setPointerCapture(event.pointerId); // The click that ends the drag then opens no card.
  canvas.classList.toggle("panned", !narrow.matches); // Margins let even a drawing that fits be moved.
  const now = sheet.getBoundingClientRect();
  canvas.scrollBy(now.x - drag.from.x - x, now.y - drag.from.y - y);
});
addEventListener("pointerup", () => (drag = null));

byId("zoom-in").addEventListener("click", () => zoom(1.25));
byId("zoom-out").addEventListener("click", () => zoom(0.8));
byId("fit").addEventListener("click", () => fit(0));
