// The audit, node by node, as data.py packs it, and the part of it that a filter leaves.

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

const daemonSets = data.rows.map((row) => {
  const own = row.reasons.map((at) => reasons[at]);
  const ranks = new Uint8Array(allNodes.length);
  for (const { state, nodes } of own) {
    const rank = data.states.indexOf(state);
    for (const node of nodes) ranks[node] = rank;
  }
  const required = flagsOf(sets[row.required]);
  return {
    ...row,
    reasons: own,
    allCauses: row.allCauses.map((at) => reasons[at]),
    expected: sets[row.expected],
    noteNodes: row.noteNodes.map((at) => sets[at]),
    objections: row.objections.map((at) => sets[at]),
    stateOn: (node) => data.states[ranks[node]],
    // The most telling state among these nodes, how many are in it, and if it breaks no rule.
    cellOn(nodes) {
      const counts = data.states.map(() => 0);
      for (const node of nodes) counts[ranks[node]]++;
      const rank = counts.findIndex(Boolean);
      const state = data.states[rank];
      const isGap = data.faults.includes(state) && state !== "not-ready";
      const isAllowed = isGap && !nodes.some((node) => required[node] && ranks[node] === rank);
      return { state, count: counts[rank], isAllowed };
    },
  };
});

// A whole name means that one alone, and not the longer ones that have it in them.
function named(things, word, namesOf) {
  const where = (test) => things.filter((it) => namesOf(it).some((n) => test(n.toLowerCase())));
  return { whole: where((name) => name === word), partly: where((name) => name.includes(word)) };
}

function meaningOf(word) {
  const ofNodes = named(allNodes, word, (node) => [data.names[node]]);
  if (ofNodes.whole.length) return { nodes: ofNodes.whole, isOneNode: true };
  const ofPools = named([...pools, ...groups], word, ({ name }) => [name]);
  const pool = pools.find((each) => ofPools.whole.includes(each));
  const nodes = pool?.nodes ?? [...ofNodes.partly, ...ofPools.partly.flatMap((it) => it.nodes)];
  const ofRows = named(daemonSets, word, ({ name }) => [name, name.split("/").at(-1)]);
  if (ofRows.whole.length) return { rows: ofRows.whole };
  if (!ofRows.partly.length) return { nodes };
  // A word for both, as "gpu" may be, keeps the DaemonSets that have it or belong on those nodes.
  const belongs = (row) => pool?.nodes.some((node) => row.stateOn(node) !== "not-expected");
  return { rows: daemonSets.filter((row) => ofRows.partly.includes(row) || belongs(row)) };
}

// The DaemonSets and the nodes that are left. Each word narrows them, but nodes' names add up.
function narrowed({ q, namespace, show }) {
  const meanings = q.toLowerCase().split(/\s+/).filter(Boolean).map(meaningOf);
  const singles = meanings.filter((each) => each.isOneNode).flatMap((each) => each.nodes);
  let nodes = singles.length ? among(allNodes, flagsOf(singles)) : allNodes;
  let rows = daemonSets.filter((row) => !namespace || row.namespace === namespace);
  for (const meaning of meanings) {
    if (meaning.rows) rows = rows.filter((row) => meaning.rows.includes(row));
    else if (!meaning.isOneNode) nodes = among(nodes, flagsOf(meaning.nodes));
  }
  if (show === "missed") {
    nodes = nodes.filter((node) => rows.some((row) => row.stateOn(node) === "missed"));
    rows = rows.filter((row) => row.cellOn(nodes).state === "missed");
  } else if (show === "problems") {
    const hasGap = (row) => row.unready || data.faults.includes(row.cellOn(nodes).state);
    rows = rows.filter((row) => row.breaksARule || hasGap(row));
  }
  return rows.length && nodes.length ? { rows, nodes } : { rows: [], nodes: [] };
}
