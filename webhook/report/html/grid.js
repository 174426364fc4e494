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

const filterValues = () => Object.fromEntries(FIELDS.map((name) => [name, tools.elements[name].value]));
const positionOf = (cell) => [cell.closest("tr").sectionRowIndex, cell.closest("td, th").cellIndex];
const isShown = (cell) => cell && !cell.closest("[hidden]");
const panelFloats = () => getComputedStyle(panel).position === "fixed";

function drawRow(row, at) {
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
}

// A status counts pods and names no node, so on some of the nodes it gives only bounds.
function unreadyOn(row, flags) {
  const covered = allNodes.filter((node) => row.stateOn(node) === "covered");
  const inside = among(covered, flags).length;
  if (inside === covered.length) return { least: row.unready, most: row.unready };
  return { least: Math.max(row.unready - (covered.length - inside), 0), most: Math.min(row.unready, inside) };
}

function drawTotal(state, amount, text, daemonSetCount) {
  const total = byId(`total-${state}`);
  total.hidden = !amount;
  total.querySelector("b").textContent = text;
  if (daemonSetCount) total.querySelector("small").textContent = counted(daemonSetCount, "DaemonSet");
}

function drawTotals({ rows, absentRows, nodes }, flags) {
  const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
  const absentCount = absentRows.filter(({ article }) => !article.matches(".unchecked")).length;
  drawTotal("absent", absentCount, `${absentCount} absent`);
  for (const state of data.faults) {
    const byRow = rows.map((row) => nodes.filter((node) => row.stateOn(node) === state));
    const unnamed = rows.map((row) => (state === "not-ready" && row.unready ? unreadyOn(row, flags) : { least: 0, most: 0 }));
    const counts = byRow.map((own, at) => own.length + unnamed[at].most);
    const [amount, noun] = state === "not-ready" ? [sum(counts), "pod"] : [new Set(byRow.flat()).size, "node"];
    const bound = unnamed.some(({ least, most }) => least < most) ? "up to " : "";
    drawTotal(state, amount, `${bound}${counted(amount, noun)} ${stateWords(state)}`, counts.filter(Boolean).length);
  }
  byId("total-none").hidden = !rows.length || !!document.querySelector(".totals > :not([hidden], #total-none)");
  const share = `${rows.length} of ${counted(daemonSets.length, "DaemonSet")}`;
  const nothing = absentRows.length ? "Only an absent DaemonSet matches" : "Nothing matches";
  byId("shown").value = rows.length ? `${share}, ${nodes.length} of ${counted(allNodes.length, "node")}` : nothing;
}

// A card stays while one of its DaemonSets and one of its nodes is shown.
function drawCards({ rows, absentRows, nodes }, flags) {
  const subjects = [...rows, ...absentRows];
  for (const subject of [...daemonSets, ...absent]) subject.article.hidden = !subjects.includes(subject);
  for (const card of document.querySelectorAll("[data-daemon-sets]")) {
    const isNamed = JSON.parse(card.dataset.daemonSets).some((name) => subjects.some((subject) => subject.name === name));
    const isHere = nodes.length === allNodes.length || sets[card.dataset.nodes].some((node) => flags[node]);
    card.hidden = !(isNamed && isHere);
  }
}

// Where a word could mean several things, say which it was taken for, and offer the others.
function drawReadings(query) {
  const described = ({ kind, text, isWhole, things }) =>
    isWhole && things.length === 1
      ? `the ${KINDS[kind].noun} ${text}`
      : `${counted(things.length, KINDS[kind].noun)} named like ${text}`;
  const instead = (reading) => () => {
    const words = wordsOf(query).map((word) => (word === reading.word ? `${reading.kind}:${word}` : word));
    Object.assign(byId("filter"), { value: words.join(" ") }).focus();
    refilter();
  };
  const lines = wordsOf(query).map(readingsOf).filter((readings) => readings.length > 1).map(([taken, ...others]) => {
    const choices = others.map((reading) => button("link", described(reading), instead(reading)));
    return element("p", "", `Showing ${described(taken)}. Or:`, ...choices);
  });
  byId("notice").replaceChildren(...lines);
}

function draw() {
  const shown = narrowed(filterValues());
  const flags = flagsOf(shown.nodes);
  shownByGroup = groups.map((group) => (shown.rows.length ? among(group.nodes, flags) : []));
  headings.forEach((heading, group) => {
    const [count, size] = [shownByGroup[group].length, groups[group].nodes.length];
    heading.hidden = !count;
    heading.querySelector("small").textContent = count < size ? `${count} of ${size}` : size;
  });
  daemonSets.forEach((row, at) => {
    tableRows[at].hidden = !shown.rows.includes(row);
    if (!tableRows[at].hidden) drawRow(row, at);
  });
  drawTotals(shown, flags);
  drawCards(shown, flags);
  drawReadings(filterValues().q);
  if (!isShown(tabStop)) stopAt(cells.flat().find(isShown));
}

// The chosen cell

// A heading names two pools at most, so the panel has the list.
function poolsBlock(nodes, group) {
  const flags = flagsOf(nodes);
  const names = pools.filter((pool) => pool.nodes.some((node) => flags[node])).map(({ name }) => name);
  if (names.every((name) => group.name.includes(name))) return [];
  return [element("div", "pools", element("b", "", `In ${counted(names.length, "pool")}`), nameList(names, "pool"))];
}

function choose(cell) {
  chosen?.removeAttribute("aria-current");
  chosen = isShown(cell) ? cell : null;
  if (!chosen) return panel.replaceChildren(...invitation);
  cell.setAttribute("aria-current", "true");
  stopAt(cell);
  const [at, column] = positionOf(cell);
  const [row, nodes] = [daemonSets[at], shownByGroup[column - 1]];
  const group = groups[column - 1];
  const where = element("p", "quiet", nodes ? `on ${nodes.length === 1 ? data.names[nodes[0]] : group.name}` : "all its findings");
  const close = button("close", "Close", dismiss);
  const title = element("div", "title", close, element("h3", "", row.name), where);
  panel.replaceChildren(title, ...(nodes ? [...cellBlocks(row, nodes), ...poolsBlock(nodes, group)] : daemonSetBlocks(row)));
  if (nodes && row.notes.length) {
    const denials = row.violations.filter(({ severity }) => severity === "deny").length;
    const label = `All about this DaemonSet${denials ? `: ${counted(denials, "denial")}` : ""}`;
    panel.append(button("link", label, () => (cells[at][0].focus(), open(cells[at][0]))));
  }
  panel.scrollTop = 0;
}

// The names and the headings stay in place, and the panel may float, all of them over the cells.
function reveal(cell) {
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
  const [own, corner] = [cell, table.querySelector("th")].map((part) => part.getBoundingClientRect());
  const behindNames = cell.closest("td") ? Math.min(own.left - corner.right - 4, 0) : 0;
  table.parentNode.scrollBy(behindNames, Math.min(own.top - corner.bottom - 4, 0));
  const covered = cell.getBoundingClientRect().bottom - panel.getBoundingClientRect().top;
  if (panelFloats() && covered > -12) scrollBy(0, covered + 12);
}

function refilter() {
  draw();
  choose(chosen);
  writeAddress();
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
  const gone = [];
  for (const name of FIELDS) {
    const field = tools.elements[name];
    field.value = view.get(name) ?? "";
    if (field.selectedIndex < 0) {
      gone.push(`the ${name === "show" ? "view" : name} ${view.get(name)}`);
      field.selectedIndex = 0;
    }
  }
  draw();
  const at = daemonSets.findIndex(({ name }) => name === view.get("ds"));
  const column = columnKeys.indexOf(view.get("on") ?? "");
  if (view.has("ds") && at < 0) gone.push(`the DaemonSet ${view.get("ds")}`);
  if (column < 0) gone.push(`the column ${view.get("on")}`);
  if (gone.length) byId("notice").append(element("p", "", `The link names what this report does not have: ${gone.join(", ")}.`));
  choose(cells[at]?.[Math.max(column, 0)]);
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
  cell.focus({ preventScroll: true });
  (chosen ? open : reveal)(cell);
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
tools.addEventListener("input", refilter);
addEventListener("hashchange", readAddress);

for (const cell of cells.flat()) cell.tabIndex = -1;
readAddress();
// Where the panel has a place of its own, it opens on the first gap, a rule's if there is one.
if (!location.hash && getComputedStyle(panel).position === "sticky") {
  const gaps = [...table.querySelectorAll(data.faults.map((state) => `td .${state}`).join())];
  choose(gaps.find((cell) => !cell.matches(".allowed")) ?? gaps[0]);
}
document.body.dataset.ready = "";
