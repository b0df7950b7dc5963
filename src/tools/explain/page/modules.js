/* Finds the modules of a model in its layers' names or metadata, and folds the nodes of each into one row. */

const MAX_MODULE_DEPTH = 16, MIN_FOLDED = 3;

/* "stage1_" or "block_4_", before more words. The "conv2d_" of "conv2d_7_bias" is a kind of layer, and not a module. */
const NUMBERED_PREFIX = /(?![a-z_]*[123]d_\d)[a-z][a-z_]*\d+[a-z]?_(?=[\d_]*[a-z])/iy;

/* The modules that a layer lies in, outermost first. Each is its own word, and the start of the name up to its end.
 *   /layer1/layer1.0/conv1/Conv   layer1, 0, conv1    PyTorch's ONNX export, which repeats a list's name in its items
 *   layer1.0.conv1/conv2d_1       layer1, 0, conv1    a .pt2 archive
 *   encoder.layer.3.attention     encoder, layer, 3
 *   stage1_unit2_conv1            stage1, unit2       MXNet and Keras
 *   input.4                       none                a number at the end only tells like names apart */
function splitName(name) {
  const parts = [];
  const segments = [...name.matchAll(/[^/]+/g)].slice(0, MAX_MODULE_DEPTH);
  const scopes = segments.length > 1 ? segments.slice(0, -1) : segments;
  scopes.forEach(({ 0: scope, index: start }, i) => {
    const repeated = i > 0 && scope.startsWith(`${scopes[i - 1][0]}.`) ? scopes[i - 1][0].length : 0;
    for (const { 0: word, index } of scope.slice(repeated).matchAll(/[^.]+/g)) {
      const offset = start + repeated + index;
      let from = (NUMBERED_PREFIX.lastIndex = 0);
      for (; NUMBERED_PREFIX.test(word); from = NUMBERED_PREFIX.lastIndex) {
        const to = NUMBERED_PREFIX.lastIndex - 1;
        parts.push({ word: word.slice(from, to), end: offset + to });
      }
      parts.push({ word: word.slice(from), end: offset + word.length });
    }
  });
  if (segments.length === 1) parts.splice(/^\d+$/.test(parts.at(-1)?.word) ? -2 : -1);
  return parts.slice(0, MAX_MODULE_DEPTH);
}

/* Layers and kernels share their modules, so a module opens in both graphs at once. */
const topModules = new Map();

function modulesOf(name) {
  let siblings = topModules, outer;
  return splitName(name).map(({ word, end }) => {
    if (!siblings.has(word)) {
      const title = outer && /^\d/.test(word) ? `${outer.title}.${word}` : word;
      siblings.set(word, { title, name: name.slice(0, end), children: new Map(), isOpen: false });
    }
    outer = siblings.get(word);
    siblings = outer.children;
    return outer;
  });
}

/* A node whose name has no module, such as MXNet's "_plus3", joins those that the nodes on both sides of it share. */
function assignModules(nodes) {
  let previous = [], waiting = [];
  for (const node of nodes) {
    node.modules = node.isInput ? [] : modulesOf(node.module ? `${node.module}/layer` : node.name);
    if (!node.modules.length && !node.isInput) waiting.push(node);
    if (!node.modules.length || node.isConstant) continue;
    const shared = previous.filter((module, i) => module === node.modules[i]);
    for (const unnamed of waiting) unnamed.modules = shared;
    [previous, waiting] = [node.modules, []];
  }
}

/* A fold is a run of neighbouring nodes in one module, so folding keeps the order in which they run. Modules that hold
 * nothing but each other make one fold. It has the fields of a node that graphs and the side panel read. */
function makeFold(nodes, depth) {
  const { modules } = nodes[0];
  let end = depth + 1;
  while (end < modules.length && nodes.every((node) => node.modules[end] === modules[end])) end++;
  const own = modules.slice(depth, end);
  return {
    isFold: true,
    own,
    nodes,
    children: foldRuns(nodes, end),
    modules: modules.slice(0, depth),
    name: own.at(-1).name,
    title: own.flatMap(({ title }, i) => (own[i + 1]?.title.startsWith(`${title}.`) ? [] : title)).join("."),
    family: "other",
    links: [],
    outputs: nodes.at(-1).outputs,
    leadsToError: nodes.some((node) => node.leadsToError),
    seconds: sum(nodes, (node) => node.seconds ?? 0),
    flops: sum(nodes, (node) => node.flops ?? 0),
  };
}

function foldRuns(nodes, depth) {
  const items = [];
  for (let start = 0, end = 1; start < nodes.length; start = end++) {
    const module = nodes[start].modules[depth];
    while (module && nodes[end]?.modules[depth] === module) end++;
    const run = nodes.slice(start, end);
    items.push(...(run.length < MIN_FOLDED ? run : [makeFold(run, depth)]));
  }
  return items;
}

/* The tree of a graph's nodes. If it has folds, the inputs come first, so that they split none. */
function foldGraph(nodes) {
  const items = foldRuns(nodes.filter((node) => !node.isInput), 0);
  return items.some((item) => item.isFold) ? [...nodes.filter((node) => node.isInput), ...items] : nodes;
}

assignModules(before);
assignModules(after);
