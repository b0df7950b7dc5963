/* Draws a graph as a row for each node or fold, in running order, with the edges in lanes beside them. Only the rows in
 * sight are in the document, so a large model scrolls as fast as a small one. */

const ROW_HEIGHT = 38, LANE_WIDTH = 13, MAX_GUTTER = 110, MARGIN = 18, INDENT = 14, SPARE_ROWS = 8;

/* Returns the rows, and the row that stands for each node and fold. A closed fold has the edges of all its nodes. An
 * open one is a heading above them, and has none. */
function listRows(tree) {
  const places = [], placeOf = new Map();
  const add = (items, parent) => {
    for (const node of items) {
      const place = { node, parent, row: places.length, depth: parent ? parent.depth + 1 : 0 };
      place.members = isOpen(node) ? [] : (node.nodes ?? [node]);
      places.push(place);
      placeOf.set(node, place);
      for (const member of place.members) placeOf.set(member, place);
      if (isOpen(node)) add(node.children, place);
    }
  };
  add(tree, null);
  for (const place of places) {
    const readers = new Set(place.members.flatMap((member) => member.readers.map((reader) => placeOf.get(reader))));
    place.readers = [...readers].filter((to) => to && to !== place).sort((a, b) => a.row - b.row);
    place.end = place.readers.at(-1)?.row ?? place.row;
  }
  return { places, placeOf };
}

/* A row takes the first free lane, and keeps it until its last reader. Returns the width of all lanes. */
function assignLanes(places) {
  const busyUntil = [];
  for (const place of places.filter(({ members }) => members.length)) {
    const free = busyUntil.findIndex((row) => row <= place.row);
    place.lane = free < 0 ? busyUntil.length : free;
    busyUntil[place.lane] = place.end;
  }
  const gutter = Math.min(MAX_GUTTER, Math.max(busyUntil.length - 1, 0) * LANE_WIDTH);
  for (const place of places) {
    place.x = MARGIN + ((place.lane ?? 0) * gutter) / Math.max(busyUntil.length - 1, 1);
    place.y = (place.row + 0.5) * ROW_HEIGHT;
  }
  return gutter + 2 * MARGIN;
}

function edgePath(from, to) {
  const bend = to.y - ROW_HEIGHT * 0.8, middle = to.y - ROW_HEIGHT * 0.3;
  return `M${from.x} ${from.y}V${bend}C${from.x} ${middle} ${to.x} ${middle - 8} ${to.x} ${to.y}`;
}

function toggle(fold) {
  setOpen(fold.own, !isOpen(fold));
  choose(fold);
}

/* Whether a row's node, or any node that it hides, matches the search. Scrolling does not search again. */
function hasMatch(place) {
  if (place.words !== state.words) Object.assign(place, { words: state.words, hasMatch: place.members.some(isFound) });
  return place.hasMatch;
}

class Graph {
  /* `describe` gives a node's title and its remark. */
  constructor(nodes, describe) {
    this.describe = describe;
    this.rows = html("div", { class: "rows" });
    this.element = html("div", { class: "scroller", tabindex: 0 }, this.rows);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.press(event));
    addEventListener("resize", () => this.draw());
    state.listeners.push(() => this.update());
    this.show(nodes);
  }

  show(nodes) {
    this.tree = foldGraph(nodes);
    this.foldChanges = -1;
    this.update();
  }

  update() {
    if (this.foldChanges !== state.foldChanges) {
      Object.assign(this, listRows(this.tree), { foldChanges: state.foldChanges });
      this.indent = assignLanes(this.places);
      this.rows.style.height = `${this.places.length * ROW_HEIGHT}px`;
    }
    this.marked = this.findMarked();
    this.reveal();
    this.draw();
  }

  /* The rows of the chosen node, and of what it came from or became. A fold marks its twin in the other graph. */
  findMarked() {
    const { chosen } = state;
    if (!chosen) return new Set();
    if (chosen.isFold && !this.placeOf.has(chosen))
      return new Set(this.places.filter(({ node }) => node.isFold && node.own.includes(chosen.own[0])));
    return new Set([chosen, ...chosen.links].flatMap((node) => this.placeOf.get(node) ?? []));
  }

  /* The keys work as in a file tree. */
  press(event) {
    const place = this.placeOf.get(state.chosen) ?? [...this.marked][0];
    const fold = place?.node.isFold && place.node;
    const move = (to) => to && choose(to.node);
    const next = () => move(this.places[(place?.row ?? -1) + 1]);
    const action = {
      ArrowDown: next,
      ArrowUp: () => move(this.places[place?.row - 1]),
      ArrowRight: fold && (() => (isOpen(fold) ? next() : toggle(fold))),
      ArrowLeft: () => (fold && isOpen(fold) ? toggle(fold) : move(place?.parent)),
      Enter: fold && (() => toggle(fold)),
      " ": fold && (() => toggle(fold)),
    }[event.key];
    if (!action || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  /* Scrolls to the marked rows. */
  reveal() {
    if (!this.marked.size) return;
    const bottom = largest([...this.marked], (place) => place.y);
    const top = bottom - largest([...this.marked], (place) => bottom - place.y);
    const { scrollTop, clientHeight } = this.element;
    if (top < scrollTop || bottom > scrollTop + clientHeight)
      this.element.scrollTop = Math.max((top + bottom - clientHeight) / 2, bottom + ROW_HEIGHT - clientHeight);
  }

  drawEdges(first, last) {
    const plain = [], lit = [], chosen = this.placeOf.get(state.chosen);
    for (const from of this.places) {
      if (from.row > last) break;
      if (from.end < first) continue;
      const readers = from.readers.filter((to) => to.row >= first);
      const beyond = readers.findIndex((to) => to.row > last);
      for (const to of beyond < 0 ? readers : readers.slice(0, beyond + 1)) {
        const isLit = from === chosen || to === chosen;
        const kind = from.node.leadsToError && to.node.leadsToError ? "failed" : isLit ? "lit" : "";
        (kind ? lit : plain).push(svg("path", { d: edgePath(from, to), class: kind }));
      }
    }
    return [...plain, ...lit];
  }

  drawRow(place) {
    const { node, row } = place;
    const mark = node === state.chosen ? "chosen" : this.marked.has(place) ? "linked" : "";
    const indent = this.indent + INDENT * (place.depth + (node.depth ?? 0));
    const attributes = {
      class: `row ${node.family} ${mark} ${hasMatch(place) ? "found" : ""} ${node.isFold ? "fold" : ""}`,
      style: `top:${row * ROW_HEIGHT}px;height:${ROW_HEIGHT}px;padding-left:${indent}px`,
      onclick: () => (node.isFold ? toggle(node) : choose(node)),
      ...(node.isFold && { role: "button", "aria-expanded": isOpen(node) }),
    };
    const [title, remark] = node.isFold ? describeFold(node) : this.describe(node);
    const name = span("name faint", html("bdi", {}, node.name));
    return html(
      "div",
      attributes,
      html("div", {}, title, span("type", !isOpen(node) && node.outputs[0]?.type)),
      html("div", {}, name, span("faint", remark)),
    );
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const last = Math.min(this.places.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    const places = this.places.slice(first, last);
    const top = first * ROW_HEIGHT, height = places.length * ROW_HEIGHT;
    const dots = places.filter(({ members }) => members.length).map(drawDot);
    const frame = { width: this.indent, height, viewBox: `0 ${top} ${this.indent} ${height}`, style: `top:${top}px` };
    this.rows.replaceChildren(
      ...places.map((place) => this.drawRow(place)),
      svg("svg", frame, this.drawEdges(first, last), dots),
    );
  }
}

function drawDot({ node, x, y }) {
  if (node.isFold) return svg("rect", { x: x - 7, y: y - 7, width: 14, height: 14, rx: 3, class: node.family });
  return svg("circle", { cx: x, cy: y, r: 5, class: node.family });
}

function describeFold(fold) {
  const cost = profile ? secondsText(fold.seconds) : fold.flops && amountText(fold.flops, "FLOP");
  return [span("op", fold.title), remarksText(sizeText(fold), cost)];
}

function describeLayer(layer) {
  return [span("op", layer.op), layer.family === "failed" ? "fails" : layer.isConstant ? "constant" : ""];
}

function describeKernel(kernel) {
  if (kernel.isInput) return describeLayer(kernel);
  const others = new Set(kernel.operations.map((operation) => operation.op).filter((op) => op !== kernel.op));
  const fused = !kernel.title && span("faint", [...others].map((op) => ` + ${op}`).join(""));
  return [
    span("", span("op", kernel.title ?? kernel.op), fused),
    remarksText(
      kernel.algorithm ? kernel.algorithm !== kernel.title && kernel.algorithm : "no kernel",
      kernel.seconds && secondsText(kernel.seconds),
    ),
  ];
}

/* In some models most layers are constant-folded, so those are hidden until asked for. */
function layersPane() {
  const computed = before.filter((layer) => !layer.isConstant);
  const graph = new Graph(computed, describeLayer);
  const box = html("input", { type: "checkbox", onchange: () => graph.show(box.checked ? before : computed) });
  state.listeners.push(() => state.chosen?.isConstant && !box.checked && box.click());
  const hidden = before.length - computed.length;
  const control = hidden > 0 && html("label", { class: "faint" }, box, `${hidden} constant`);
  return pane("As imported", countText(facts.layers.length, "layer"), graph.element, control);
}

function graphView() {
  if (errors.length) return [layersPane(), failurePane()];
  const optimised = new Graph(after, describeKernel);
  return [layersPane(), pane("As compiled", countText(launched.length, "kernel"), optimised.element)];
}
