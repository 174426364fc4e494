// What the panel says of a cell. Text from the cluster reaches the page only as text nodes.

// Enough to recognise the nodes by, and few enough that the fix stays in view.
const CHARACTERS_AT_FIRST = 140;
const REASONS_AT_FIRST = 5;

const WITHOUT_A_RULE = {
  missed: "No fix is offered: no rule asks for a pod here, and the taint may be meant to keep it off.",
  blocked: "No fix is offered: no rule asks that its pods can start here.",
  unwanted: "No fix is offered: the rule could not be judged.",
  "not-ready": "No change of placement mends this: see the pod's Events and logs.",
};

for (const packed of document.querySelectorAll("[data-text]")) {
  packed.textContent = data.texts[packed.dataset.text];
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(className, label, action) {
  const made = element("button", className, label);
  made.addEventListener("click", action);
  return made;
}

// The first few, and a button that unfolds the rest and folds it again.
function someOf(things, few, noun, show) {
  const shown = things.slice(0, few).map(show);
  if (things.length <= few) return shown;
  const label = `and ${counted(things.length - few, `more ${noun}`)}`;
  let rest = null;
  const toggle = button("link", label, () => {
    rest?.remove();
    rest = rest ? null : element("div", "rest", ...things.slice(few).map(show));
    toggle.after(rest ?? "");
    toggle.textContent = rest ? "show fewer" : label;
    toggle.ariaExpanded = !!rest;
  });
  toggle.ariaExpanded = false;
  return [...shown, toggle];
}

function nameList(names, noun) {
  const few = Math.ceil(CHARACTERS_AT_FIRST / (names[0].length + 4));
  return element("div", "names", ...someOf(names, few, noun, (name) => element("code", "", name)));
}

const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function reasonBlock(row, { state, why, nodes }) {
  const flags = flagsOf(nodes);
  const ofAll = (cause) => cause.nodes.length >= nodes.length && among(cause.nodes, flags).length === nodes.length;
  const others = row.allCauses.filter((cause) => cause.why !== why && ofAll(cause));
  const title = `${counted(nodes.length, "node")} ${stateWords(state)}`;
  return element(
    "div",
    "reason",
    element("b", "", element("span", `mark ${state}`), title),
    element("p", "why", why || byId(`meaning-${state}`).title),
    ...others.map((cause) => element("p", "quiet", `and ${cause.why}`)),
    nameList(nodes.map((node) => data.names[node]), "node"),
  );
}

// For each state with a gap that no finding is about: why there is no fix, and where to go on.
function withoutARule(row, gaps) {
  const objected = flagsOf(row.notes.flatMap((note) => note.gaps));
  return data.faults.flatMap((state) => {
    const nodes = gaps.filter((gap) => gap.state === state).flatMap((gap) => gap.nodes);
    const free = nodes.filter((node) => !objected[node]);
    if (!free.length) return [];
    const which = free.length < nodes.length ? `For ${free.length} of the ${nodes.length} nodes. ` : "";
    const tag = element("em", "tag", "breaks no rule");
    const note = element("div", "note", element("p", "", tag, ` ${which}${WITHOUT_A_RULE[state]}`));
    if (state === "missed") {
      const command = `daemonguard explain ${quoted(row.name)} --node ${quoted(data.names[free[0]])}`;
      note.append(element("p", "quiet", "What it would take: ", element("code", "", command)));
    }
    return note;
  });
}

const headlineOf = (note) => note.block.firstElementChild.cloneNode(true);

// What a note says beyond its headline and the causes, which the cell shows by itself.
function adviceOf(note, isOneOfSeveral) {
  const advice = note.block.cloneNode(true);
  for (const repeated of advice.querySelectorAll(".count")) repeated.remove();
  advice.querySelector("ul:not(:has(li))")?.remove();
  if (advice.childElementCount === 1) return [];
  advice.firstElementChild.replaceWith(isOneOfSeveral ? advice.querySelector("cite") : "");
  return [advice];
}

// Denials and warnings lead. A gap comes with the findings that object to it, and no other gap's fix.
function cellBlocks(row, nodes) {
  const flags = flagsOf(nodes);
  const own = row.reasons
    .map((reason) => ({ ...reason, nodes: among(reason.nodes, flags) }))
    .filter((reason) => reason.nodes.length);
  const gaps = own.filter(({ state }) => data.faults.includes(state));
  const isHere = (note) => note.nodes.some((node) => flags[node]);
  const leading = row.violations.filter(isHere);
  const ofTheTemplate = row.violations.filter((note) => !note.nodes.length);
  const remarks = row.notes.filter((note) => !leading.includes(note) && isHere(note));
  const blocks = (some) => someOf(some, REASONS_AT_FIRST, "cause", (reason) => reasonBlock(row, reason));
  const others = blocks(own.filter((reason) => !gaps.includes(reason)));
  if (row.unready && own.some(({ state }) => state === "covered")) {
    const count = `Its status counts ${counted(row.unready, "pod")} missing or not Ready`;
    others.push(element("p", "quiet", `${count}, and does not say where. An audit with --pods does.`));
  }
  const remarked = (note) => note.gaps.length || !gaps.length;
  return [
    ...(leading.length ? [element("div", "note", ...leading.map(headlineOf))] : []),
    ...blocks(gaps),
    ...leading.flatMap((note) => adviceOf(note, leading.length > 1)),
    ...withoutARule(row, gaps),
    ...ofTheTemplate.map((note) => note.block.cloneNode(true)),
    ...others,
    ...remarks.filter(remarked).map((note) => note.block.cloneNode(true)),
  ];
}

function daemonSetBlocks(row) {
  const notes = [...new Set([...row.violations, ...row.notes])].map((note) => note.block.cloneNode(true));
  return notes.length ? notes : [element("p", "quiet", "Nothing to report.")];
}

// Fixes

for (const yaml of document.querySelectorAll(".fix pre")) {
  yaml.before(element("button", "copy", "Copy"));
}

// One listener serves the panel's copies of the notes too.
document.addEventListener("click", async ({ target }) => {
  if (!target.matches(".copy")) return;
  const yaml = target.nextElementSibling;
  try {
    await navigator.clipboard.writeText(`${yaml.textContent}\n`);
    target.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(yaml);
    target.textContent = "Selected";
  }
  target.addEventListener("blur", () => (target.textContent = "Copy"), { once: true });
});
