// Text from the cluster reaches the page only as text nodes, never as markup.

const LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
// A few lines of names, however long they are, so that the fix stays in view.
const CHARACTERS_AT_FIRST = 160;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const [panel, filter, troubled] = ["panel", "filter", "troubled"].map(byId);
const table = document.querySelector("table");
const headings = [...table.querySelectorAll(".group")];
const rows = [...table.tBodies[0].rows];
const cells = rows.map((row) => [...row.querySelectorAll("button")]);
const rowNames = rows.map((row) => row.querySelector("a").textContent);
const invitation = [...panel.children];

let chosen = null;
let tabStop = null;
// The filter's words that stand for nodes. Nodes that match them are listed first.
let nodeWords = [];

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const has = (text, word) => text.toLowerCase().includes(word);
const visible = (elements) => [...elements.keys()].filter((at) => !elements[at].hidden);
const positionOf = (cell) => [cell.closest("tr").sectionRowIndex, cell.parentNode.cellIndex - 1];

// The chosen cell

function nameList(names) {
  const isSought = (name) => nodeWords.some((word) => has(name, word));
  const sorted = names.toSorted((a, b) => isSought(b) - isSought(a));
  const chips = (some) => some.map((name) => element("code", "", name));
  const few = Math.ceil(CHARACTERS_AT_FIRST / (sorted[0].length + 4));
  const list = element("div", "names", ...chips(sorted.slice(0, few)));
  if (sorted.length > few) {
    const more = element("button", "", `and ${sorted.length - few} more`);
    more.addEventListener("click", () => {
      list.replaceChildren(...chips(sorted));
      list.tabIndex = -1;
      list.focus({ preventScroll: true });
    });
    list.append(more);
  }
  return list;
}

function reasonsIn(row, column) {
  const { reasons, nodes } = data.rows[row];
  return reasons.flatMap(({ state, why }, at) => {
    const names = data.names.filter(
      (_, node) => data.groups[node] === LETTERS[column] && nodes[node] === LETTERS[at],
    );
    if (!names.length) return [];
    const title = `${counted(names.length, "node")} ${state.replace("-", " ")}`;
    return element(
      "div",
      "reason",
      element("b", "", element("span", `mark ${state}`), title),
      element("p", "", why || data.meanings[state]),
      nameList(names),
    );
  });
}

// A note that names no nodes is about the whole DaemonSet, and so about each of its cells.
function notesOn(row, column) {
  return [...byId(`about-${row}`).querySelectorAll(".note")]
    .filter(({ dataset }) => !dataset.groups || dataset.groups.includes(LETTERS[column]))
    .map((note) => note.cloneNode(true));
}

function choose(cell) {
  chosen?.removeAttribute("aria-current");
  chosen = cell;
  if (!cell) return panel.replaceChildren(...invitation);
  cell.setAttribute("aria-current", "true");
  stopAt(cell);
  const [row, column] = positionOf(cell);
  const close = element("button", "close", "Close");
  close.addEventListener("click", dismiss);
  const where = element("p", "quiet", `on ${headings[column].title}`);
  const title = element("div", "", close, element("h3", "", rowNames[row]), where);
  panel.replaceChildren(title, ...reasonsIn(row, column), ...notesOn(row, column));
  panel.scrollTop = 0;
}

function dismiss() {
  chosen?.focus();
  choose(null);
}

// The keyboard. The whole matrix is one stop for Tab, and the arrows move within it.

function stopAt(cell) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = cell;
  cell.tabIndex = 0;
}

function moved(among, from, steps) {
  return among[Math.max(0, Math.min(among.length - 1, among.indexOf(from) + steps))];
}

const STEPS = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  PageUp: [-10, 0],
  PageDown: [10, 0],
  Home: [0, -Infinity],
  End: [0, Infinity],
};

table.addEventListener("keydown", (event) => {
  const steps = STEPS[event.key];
  if (!steps || event.altKey || event.metaKey || !event.target.matches("button")) return;
  event.preventDefault();
  const [row, column] = positionOf(event.target);
  const cell = cells[moved(visible(rows), row, steps[0])][moved(visible(headings), column, steps[1])];
  stopAt(cell);
  cell.focus();
  if (chosen) choose(cell);
});

table.addEventListener("click", ({ target }) => target.matches("button") && choose(target));

document.addEventListener("keydown", (event) => {
  if (event.target === filter || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") dismiss();
  if (event.key === "/") {
    event.preventDefault();
    filter.focus();
  }
});

// The filter. A word narrows the rows if it names DaemonSets, and the columns if it names nodes.
// One that names both, as "gpu" may, keeps the DaemonSets that have it or are expected there.

function columnsWith(word) {
  const letters = new Set([...data.groups].filter((_, node) => has(data.names[node], word)));
  return headings.map(
    ({ title, dataset }, at) => letters.has(LETTERS[at]) || has(`${title} ${dataset.pools}`, word),
  );
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  const searches = words.map((word) => ({
    word,
    rows: rowNames.map((name) => has(name, word)),
    columns: columnsWith(word),
  }));
  const ofNodes = searches.filter((search) => !search.rows.includes(true));
  const ofRows = searches.filter((search) => !ofNodes.includes(search));
  nodeWords = ofNodes.map(({ word }) => word);
  const keeps = (search, row) =>
    search.rows[row] ||
    cells[row].some((cell, column) => search.columns[column] && !cell.matches(".not-expected"));

  headings.forEach((heading, column) => {
    heading.hidden = !ofNodes.every((search) => search.columns[column]);
    for (const row of cells) row[column].parentNode.hidden = heading.hidden;
  });
  const columns = visible(headings);
  rows.forEach((row, at) => {
    const wanted = !troubled.checked || "troubled" in row.dataset;
    row.hidden = !(wanted && columns.length && ofRows.every((search) => keeps(search, at)));
    byId(`about-${at}`).hidden = row.hidden;
  });

  const shown = visible(rows);
  byId("shown").value = shown.length
    ? `${shown.length} of ${counted(rows.length, "DaemonSet")}, ` +
      `${columns.length} of ${counted(headings.length, "group")}`
    : "Nothing matches";
  if (chosen) choose(chosen.closest("[hidden]") ? null : chosen);
  if (shown.length && !chosen) stopAt(cells[shown[0]][columns[0]]);
}

filter.addEventListener("input", applyFilter);
troubled.addEventListener("change", applyFilter);

for (const cell of cells.flat()) cell.tabIndex = -1;
applyFilter();
// Where the panel has a place of its own, it opens on the worst gap.
if (getComputedStyle(panel).position === "sticky") {
  choose(table.querySelector(".missed, .blocked, .unwanted"));
}
