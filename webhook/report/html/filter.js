// The DaemonSets and the nodes that a filter leaves.

// What a word may name. `pool:gpu` says which; a bare word takes the first kind that it fits.
const KINDS = {
  node: { noun: "node", things: allNodes, namesOf: (node) => [data.names[node]] },
  pool: { noun: "pool", things: pools, namesOf: (pool) => [pool.name] },
  ds: { noun: "DaemonSet", things: [...daemonSets, ...absent], namesOf: ({ name }) => [name, name.split("/").at(-1)] },
};

// Every way to read a word, the likeliest first. A whole name hides the longer ones that contain it.
function readingsOf(word) {
  const [, prefix, text] = word.match(/^(?:(node|pool|ds):)?(.*)$/);
  const reading = (kind, isWhole) => {
    const fits = (name) => (isWhole ? name.toLowerCase() === text : name.toLowerCase().includes(text));
    const things = KINDS[kind].things.filter((thing) => KINDS[kind].namesOf(thing).some(fits));
    return { word, text, kind, isWhole, things };
  };
  const found = [
    ...["node", "pool", "ds"].map((kind) => reading(kind, true)),
    ...["ds", "pool", "node"].map((kind) => reading(kind, false)),
  ].filter(({ kind, things }) => things.length && (prefix ?? kind) === kind);
  return found.filter((one) => one === found.find(({ kind }) => kind === one.kind));
}

const wordsOf = (query) => query.toLowerCase().split(/\s+/).filter(Boolean);

// Each word narrows what is left, but whole names of nodes add up.
function searched(query, namespace) {
  const readings = wordsOf(query).map((word) => readingsOf(word)[0] ?? { kind: "ds", things: [] });
  const isOneNode = ({ kind, isWhole }) => kind === "node" && isWhole;
  const singles = readings.filter(isOneNode).flatMap(({ things }) => things);
  let nodes = singles.length ? among(allNodes, flagsOf(singles)) : allNodes;
  let subjects = KINDS.ds.things.filter((subject) => !namespace || subject.namespace === namespace);
  for (const { kind, things } of readings.filter((reading) => !isOneNode(reading))) {
    if (kind === "ds") subjects = subjects.filter((subject) => things.includes(subject));
    else nodes = among(nodes, flagsOf(kind === "pool" ? things.flatMap((pool) => pool.nodes) : things));
  }
  return { subjects, nodes };
}

// For each choice of "Show": whether a row stays, and the nodes that it keeps in view.
const SHOWS = {
  "": { keeps: () => true },
  problems: {
    keeps: (row, nodes) => row.breaksARule || row.unready || data.faults.includes(row.cellOn(nodes).state),
  },
  missed: {
    keeps: (row, nodes) => nodes.some((node) => row.stateOn(node) === "missed"),
    nodesOf: (row) => allNodes.filter((node) => row.stateOn(node) === "missed"),
  },
  rules: {
    keeps: (row, nodes, flags) =>
      row.violations.some((note) => !note.nodes.length || note.nodes.some((node) => flags[node])),
    nodesOf: (row) => row.violations.flatMap((note) => note.nodes),
  },
};

function narrowed({ q, namespace, show }) {
  const { subjects, nodes } = searched(q, namespace);
  const { keeps, nodesOf } = SHOWS[show];
  const flags = flagsOf(nodes);
  const rows = daemonSets.filter((row) => nodes.length && subjects.includes(row) && keeps(row, nodes, flags));
  const concerned = nodesOf ? among(nodes, flagsOf(rows.flatMap(nodesOf))) : [];
  const isExpected = (subject) => nodes.length === allNodes.length || subject.nodes.some((node) => flags[node]);
  return {
    rows,
    absentRows: absent.filter((subject) => subjects.includes(subject) && isExpected(subject)),
    nodes: concerned.length ? concerned : nodes,
  };
}
