// Every name reaches the page through these, as a text node, so none is ever read as markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

function setChildren(element, ...children) {
  element.replaceChildren();
  filled(element, {}, children);
}

const number = (value) => value.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const faint = (text) => html("p", { class: "faint" }, text);
const heading = (...children) => html("h2", { tabindex: -1 }, children);

/** A list that makes its elements some at a time. `showMore` is also how Back gives it its old length. */
function longList(items, render, step = 60) {
  const list = html("div", { class: "list" });
  const more = html("button", { class: "more", click: () => list.showMore().focus() });
  list.showMore = () => {
    more.remove();
    const added = items.slice(list.children.length, list.children.length + step).map(render);
    list.append(...added);
    const rest = items.length - list.children.length;
    more.textContent = `Show more (${number(rest)} left)`;
    if (rest > 0) list.append(more);
    return added[0];
  };
  list.showMore();
  return list;
}

/** Text to paste elsewhere, under a title with a button that copies it. */
function copyable(title, text, id) {
  const block = html("pre", { id, tabindex: 0 }, text);
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from a page on plain HTTP.
      getSelection().selectAllChildren(block);
      target.textContent = navigator.platform.startsWith("Mac") ? "Press ⌘C" : "Press Ctrl-C";
    }
  }
  return [html("h3", {}, title, html("button", { click: copy, "aria-live": "polite" }, "Copy")), block];
}
