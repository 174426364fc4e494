// The page is drawn from the filter and the chosen cell, and the address keeps both.

const FIELDS = ["q", "namespace", "show"];
const [panel, tools, table] = ["panel", "tools", "matrix"].map(byId);
const headings = [...table.querySelectorAll(".group")];
const tableRows = [...table.tBodies[0].rows];
// Column 0 is the DaemonSet's name, and the groups follow.
const cells = tableRows.map((row) => [...row.querySelectorAll("button")]);
const columnKeys = ["", ...groups.map(({ name }) => name)].map((name, at, names) =>
  names.indexOf(name) === at ? name : `${name} ${at}`,
);
const invitation = [...panel.children];

let shownByGroup = [];
let chosen = null;
let tabStop = null;

const filterValues = () => Object.fromEntries(FIELDS.map((it) => [it, tools.elements[it].value]));
const positionOf = (cell) => [cell.closest("tr").sectionRowIndex, cell.closest("td, th").cellIndex];
const isShown = (cell) => cell && !cell.closest("[hidden]");
const panelFloats = () => getComputedStyle(panel).position === "fixed";

function drawRow(row, at, flags, isWhole) {
  shownByGroup.forEach((nodes, group) => {
    const cell = cells[at][group + 1];
    cell.parentNode.hidden = !nodes.length;
    if (!nodes.length) return;
    const { state, count, isAllowed } = row.cellOn(nodes);
    cell.className = count < nodes.length ? `${state} part` : state;
    cell.classList.toggle("allowed", isAllowed);
    cell.textContent = state === "not-expected" ? "" : count;
    cell.setAttribute("aria-label", `${count} ${stateWords(state)}${isAllowed ? ", breaks no rule" : ""}`);
    byId(`meaning-${state}`).hidden = false;
  });
  const expected = among(row.expected, flags);
  const isServed = (node) => !["missed", "blocked", "not-ready"].includes(row.stateOn(node));
  const served = Math.max(expected.filter(isServed).length - (isWhole ? row.unready : 0), 0);
  tableRows[at].querySelector("small").textContent = `${served}/${expected.length}`;
}

function drawTotals(rows, nodes) {
  for (const state of data.faults) {
    const ofPods = state === "not-ready";
    const each = rows.map((row) => nodes.filter((node) => row.stateOn(node) === state));
    const counts = each.map((own, at) => own.length + (ofPods ? rows[at].unready : 0));
    const amount = ofPods ? counts.reduce((a, b) => a + b, 0) : new Set(each.flat()).size;
    const total = byId(`total-${state}`);
    total.hidden = !amount;
    total.querySelector("b").textContent = `${counted(amount, ofPods ? "pod" : "node")} ${stateWords(state)}`;
    total.querySelector("small").textContent = counted(counts.filter(Boolean).length, "DaemonSet");
  }
  byId("total-none").hidden = true;
  byId("total-none").hidden = !rows.length || !!document.querySelector(".totals > :not([hidden])");
  byId("shown").value = rows.length
    ? `${rows.length} of ${counted(daemonSets.length, "DaemonSet")}, ` +
      `${nodes.length} of ${counted(allNodes.length, "node")}`
    : "Nothing matches";
}

function draw() {
  const { rows, nodes } = narrowed(filterValues());
  const flags = flagsOf(nodes);
  shownByGroup = groups.map((group) => among(group.nodes, flags));
  headings.forEach((heading, group) => {
    const [count, size] = [shownByGroup[group].length, groups[group].nodes.length];
    heading.hidden = !count;
    heading.querySelector("small").textContent = count < size ? `${count} of ${size}` : size;
  });
  daemonSets.forEach((row, at) => {
    tableRows[at].hidden = articles[at].hidden = !rows.includes(row);
    if (rows.includes(row)) drawRow(row, at, flags, nodes.length === allNodes.length);
  });
  drawTotals(rows, nodes);
  if (!isShown(tabStop)) stopAt(cells.flat().find(isShown));
}

// The chosen cell

// A heading names two pools at most, so the panel names them all.
function placeOf(nodes, group) {
  if (nodes.length === 1) return data.names[nodes[0]];
  const flags = flagsOf(nodes);
  const names = pools.filter((pool) => pool.nodes.some((it) => flags[it])).map(({ name }) => name);
  return names.every((name) => group.name.includes(name)) ? group.name : `${group.name}: ${names.join(", ")}`;
}

function choose(cell) {
  chosen?.removeAttribute("aria-current");
  chosen = isShown(cell) ? cell : null;
  if (!chosen) return panel.replaceChildren(...invitation);
  cell.setAttribute("aria-current", "true");
  stopAt(cell);
  const [at, column] = positionOf(cell);
  const [row, nodes] = [daemonSets[at], shownByGroup[column - 1]];
  const where = element("p", "quiet", nodes ? `on ${placeOf(nodes, groups[column - 1])}` : "all its findings");
  const close = button("close", "Close", dismiss);
  const title = element("div", "title", close, element("h3", "", row.name), where);
  panel.replaceChildren(title, ...(nodes ? cellBlocks(row, nodes) : daemonSetBlocks(row)));
  const count = row.noteNodes.length;
  if (nodes && count) {
    const label = `${counted(count, "note")} on this DaemonSet`;
    panel.append(button("link", label, () => (cells[at][0].focus(), open(cells[at][0]))));
  }
  panel.scrollTop = 0;
}

function reveal(cell) {
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  const covered = cell.getBoundingClientRect().bottom - panel.getBoundingClientRect().top;
  if (panelFloats() && covered > -12) scrollBy(0, covered + 12);
}

function open(cell) {
  choose(cell);
  reveal(cell);
  writeAddress();
}

function dismiss() {
  chosen?.focus();
  choose(null);
  writeAddress();
}

// The address

function writeAddress() {
  const [at, column] = chosen ? positionOf(chosen) : [];
  const view = { ...filterValues(), ds: daemonSets[at]?.name, on: columnKeys[column] };
  const fields = Object.entries(view).filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(fields)}`);
}

function readAddress() {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const name of FIELDS) {
    const field = tools.elements[name];
    field.value = view.get(name) ?? "";
    if (field.selectedIndex < 0) field.selectedIndex = 0;
  }
  draw();
  const at = daemonSets.findIndex(({ name }) => name === view.get("ds"));
  choose(cells[at]?.[columnKeys.indexOf(view.get("on") ?? "")]);
  if (chosen) reveal(chosen);
}

// The keyboard. The whole matrix is one stop for Tab, and the arrows move within it.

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

function stopAt(cell) {
  if (tabStop) tabStop.tabIndex = -1;
  tabStop = cell;
  if (cell) cell.tabIndex = 0;
}

function moved(line, from, steps) {
  const shown = line.filter(isShown);
  return shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(from) + steps))];
}

table.addEventListener("keydown", (event) => {
  const steps = STEPS[event.key];
  if (!steps || event.altKey || event.metaKey || !event.target.matches("button")) return;
  event.preventDefault();
  const [at, column] = positionOf(event.target);
  const line = steps[0] ? cells.map((row) => row[column]) : cells[at];
  const cell = moved(line, event.target, steps[0] || steps[1]);
  stopAt(cell);
  cell.focus();
  if (chosen) open(cell);
});

document.addEventListener("keydown", (event) => {
  if (tools.contains(event.target) || event.ctrlKey || event.metaKey) return;
  if (event.key === "Escape") dismiss();
  if (event.key === "/") {
    event.preventDefault();
    byId("filter").focus();
  }
});

table.addEventListener("click", ({ target }) => target.closest("button") && open(target.closest("button")));
tools.addEventListener("submit", (event) => event.preventDefault());
tools.addEventListener("input", () => {
  draw();
  choose(chosen);
  writeAddress();
});
addEventListener("hashchange", readAddress);

for (const cell of cells.flat()) cell.tabIndex = -1;
readAddress();
// Where the panel has a place of its own, it opens on the first gap, a rule's if there is one.
if (!location.hash && getComputedStyle(panel).position === "sticky") {
  const gaps = [...table.querySelectorAll(data.faults.map((state) => `td .${state}`).join())];
  choose(gaps.find((cell) => !cell.matches(".allowed")) ?? gaps[0]);
}
document.body.dataset.ready = "";
