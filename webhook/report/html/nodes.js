// The audit, node by node, as data.py packs it.

const byId = (id) => document.getElementById(id);
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const stateWords = (state) => state.replace("-", " ");

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).json();
}

const data = await unpacked(byId("data").textContent);

// A node is its position in `data.names`, and a set of nodes is an array of those.
const sets = data.sets.map((steps) => {
  let node = 0;
  return steps.map((step) => (node += step));
});
const allNodes = [...data.names.keys()];
const reasons = data.reasons.map(([state, text, set]) => ({
  state,
  why: data.texts[text],
  nodes: sets[set],
}));
const groups = data.groups.map(([name, set]) => ({ name, nodes: sets[set] }));
const pools = data.pools.map(([name, set]) => ({ name, nodes: sets[set] }));

function flagsOf(nodes) {
  const flags = new Uint8Array(allNodes.length);
  for (const node of nodes) flags[node] = 1;
  return flags;
}

const among = (nodes, flags) => nodes.filter((node) => flags[node]);

const articles = [...document.querySelectorAll("article.of-row")];

// A required DaemonSet that does not exist has no row, but a card.
const absent = [...document.querySelectorAll("article:not(.of-row)")].map((article) => {
  const name = article.querySelector("h3 span").textContent;
  return { name, namespace: name.split("/")[0], article, nodes: sets[article.dataset.nodes] };
});

const daemonSets = data.rows.map((row, position) => {
  const own = row.reasons.map((at) => reasons[at]);
  const ranks = new Uint8Array(allNodes.length);
  for (const { state, nodes } of own) {
    const rank = data.states.indexOf(state);
    for (const node of nodes) ranks[node] = rank;
  }
  const required = flagsOf(sets[row.required]);
  const notes = [...articles[position].querySelectorAll(".note")].map((block, at) => {
    const gaps = sets[row.objections[at]] ?? [];
    const severity = block.querySelector(".tag").textContent;
    return { block, severity, gaps, nodes: gaps.length ? gaps : sets[row.noteNodes[at]] };
  });
  return {
    ...row,
    article: articles[position],
    reasons: own,
    allCauses: row.allCauses.map((at) => reasons[at]),
    notes,
    violations: ["deny", "warn"].flatMap((severity) => notes.filter((note) => note.severity === severity)),
    stateOn: (node) => data.states[ranks[node]],
    // The most telling state among these nodes, how many are in it, and if it breaks no rule.
    cellOn(nodes) {
      const breaking = among(nodes, required);
      const rank = (breaking.length ? breaking : nodes).reduce((least, node) => Math.min(least, ranks[node]), Infinity);
      const state = data.states[rank];
      const isAllowed = !breaking.length && data.faults.includes(state) && state !== "not-ready";
      return { state, count: nodes.filter((node) => ranks[node] === rank).length, isAllowed };
    },
  };
});
