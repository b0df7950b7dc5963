/* What is chosen, searched for and unfolded. Views listen for changes to it. */

/* `foldChanges` counts how often a module has opened or closed, which tells a graph to lay itself out again. */
const state = { chosen: null, words: [], foldChanges: 0, listeners: [] };

const isFound = (node) => state.words.length > 0 && state.words.every((word) => node.text.includes(word));

const isOpen = (item) => Boolean(item.isFold) && item.own[0].isOpen;

/* Returns the modules that this changed. */
function setOpen(modules, open) {
  const changed = modules.filter((module) => module.isOpen !== open);
  for (const module of changed) module.isOpen = open;
  state.foldChanges += changed.length;
  return changed;
}

/* Opens what hides a node, or what it came from or became. */
const uncover = (node) => setOpen([node, ...node.links].flatMap((each) => each.modules), true);

/* One box for most of a model would say nothing, so such a fold starts open. */
function openWrappers(nodes) {
  const isWrapper = (item) => item.isFold && item.nodes.length > 0.6 * nodes.length;
  for (let fold = foldGraph(nodes).find(isWrapper); fold; fold = fold.children.find(isWrapper))
    setOpen(fold.own, true);
}

function notify() {
  for (const listener of state.listeners) listener();
}

function choose(node) {
  state.chosen = node;
  uncover(node);
  notify();
}

const nodeLink = (node, label = node.name || node.op) =>
  html("button", { class: "link", onclick: () => choose(node) }, label);

/* Keeps the classes of elements that stand for nodes up to date, and makes a click choose the node. */
function follow(elements, nodes) {
  elements.forEach((element, i) => element.addEventListener("click", () => choose(nodes[i])));
  const update = () =>
    elements.forEach((element, i) => {
      element.classList.toggle("chosen", nodes[i] === state.chosen);
      element.classList.toggle("found", isFound(nodes[i]));
    });
  state.listeners.push(update);
  update();
}

