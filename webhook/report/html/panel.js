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

const articles = [...document.querySelectorAll("article.of-row")];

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

// The first few, and a button that puts the rest in its own place.
function someOf(things, few, noun, show) {
  const shown = things.slice(0, few).map(show);
  if (things.length <= few) return shown;
  const more = button("link", `and ${counted(things.length - few, `more ${noun}`)}`, () => {
    const rest = things.slice(few).map(show);
    more.replaceWith(...rest);
    rest[0].tabIndex = -1;
    rest[0].focus({ preventScroll: true });
  });
  return [...shown, more];
}

const quoted = (word) => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

function reasonBlock(row, { state, why, nodes }) {
  const names = nodes.map((node) => data.names[node]);
  const few = Math.ceil(CHARACTERS_AT_FIRST / (names[0].length + 4));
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
    element("div", "names", ...someOf(names, few, "node", (name) => element("code", "", name))),
  );
}

// For each state with a gap that no finding is about: why there is no fix, and where to go on.
function withoutARule(row, gaps) {
  const objected = flagsOf(row.objections.flat());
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

const notesOf = (row) => [...articles[daemonSets.indexOf(row)].querySelectorAll(".note")];

// A gap comes with the findings that object to it, and so with no other gap's fix.
function cellBlocks(row, nodes) {
  const flags = flagsOf(nodes);
  const own = row.reasons
    .map((reason) => ({ ...reason, nodes: among(reason.nodes, flags) }))
    .filter((reason) => reason.nodes.length);
  const gaps = own.filter(({ state }) => data.faults.includes(state));
  const concerned = gaps.length ? row.objections : row.noteNodes;
  const notes = notesOf(row).filter((_, at) => concerned[at]?.some((node) => flags[node]));
  const blocks = (some) => someOf(some, REASONS_AT_FIRST, "cause", (it) => reasonBlock(row, it));
  const about = [...notes.map((note) => note.cloneNode(true)), ...withoutARule(row, gaps)];
  for (const note of about) note.classList.add("of-cell");
  const others = blocks(own.filter((reason) => !gaps.includes(reason)));
  const unready = `Its status counts ${counted(row.unready, "pod")} missing or not Ready, and does not say where. An audit with --pods does.`;
  const caveat = row.unready && own.some(({ state }) => state === "covered");
  const rest = caveat ? [...others, element("p", "quiet", unready)] : others;
  return gaps.length ? [...blocks(gaps), ...about, ...rest] : [...rest, ...about];
}

function daemonSetBlocks(row) {
  const notes = notesOf(row).map((note) => note.cloneNode(true));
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
