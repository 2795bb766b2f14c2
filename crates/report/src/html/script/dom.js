// Building blocks. A string always becomes a text node, never markup.

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en-US");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

// `spec` is a tag and its classes, as in "span.badge.good".
function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const child of children.flat()) if (child || child === 0) node.append(child);
  return node;
}

function button(spec, content, action) {
  const node = el(`button.${spec}`, content);
  node.addEventListener("click", action);
  return node;
}

// Fills `list` a page at a time, and returns the button that adds the next page.
function paged(list, items, size, render) {
  let shown = 0;
  const addPage = () => {
    const nodes = items.slice(shown, shown + size).map(render);
    shown += nodes.length;
    list.append(...nodes);
    more.hidden = shown === items.length;
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    return nodes[0];
  };
  const more = button("plain.more", "", () => addPage().querySelector("button")?.focus());
  addPage();
  return more;
}

function table(titles, items, size, cells) {
  const body = el("tbody");
  const more = paged(body, items, size, (item) => el("tr", cells(item)));
  return [el("table", el("thead", el("tr", titles.map((title) => el("th", title)))), body), more];
}

// The first few of `items`, and how many are left out.
function few(items, most, render) {
  const left = items.length - most;
  return [...items.slice(0, most).map(render), left > 0 && el("span.faint", `and ${number(left)} more`)];
}
