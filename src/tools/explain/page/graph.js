/* Draws a graph as a row for each node, in running order, with the edges in lanes beside them. Only the rows in sight
 * exist, so the size of the model does not matter. */

const ROW_HEIGHT = 38, LANE_WIDTH = 13, MAX_GUTTER = 110, MARGIN = 18, SPARE_ROWS = 8;

/* A node keeps a lane until its last reader. That reader takes it over, or else the first that is free. */
function layOut(nodes) {
  const places = new Map(nodes.map((node, row) => [node, { node, row, end: row }]));
  const busyUntil = [];
  for (const place of places.values()) {
    for (const reader of place.node.readers) place.end = Math.max(place.end, places.get(reader)?.row ?? 0);
    const free = busyUntil.findIndex((row) => row <= place.row);
    place.lane = free < 0 ? busyUntil.length : free;
    busyUntil[place.lane] = place.end;
  }
  const gutter = Math.min(MAX_GUTTER, Math.max(busyUntil.length - 1, 0) * LANE_WIDTH);
  for (const place of places.values()) {
    place.x = MARGIN + (place.lane * gutter) / Math.max(busyUntil.length - 1, 1);
    place.y = (place.row + 0.5) * ROW_HEIGHT;
  }
  return { places, indent: gutter + 2 * MARGIN };
}

function edgePath(from, to) {
  const bend = to.y - ROW_HEIGHT * 0.8, middle = to.y - ROW_HEIGHT * 0.3;
  return `M${from.x} ${from.y}V${bend}C${from.x} ${middle} ${to.x} ${middle - 8} ${to.x} ${to.y}`;
}

class Graph {
  /* `describe` gives a row's title and its remark. */
  constructor(nodes, describe) {
    this.describe = describe;
    this.rows = html("div", { class: "rows" });
    this.element = html("div", { class: "scroller", tabindex: 0 }, this.rows);
    this.element.addEventListener("scroll", () => this.draw());
    this.element.addEventListener("keydown", (event) => this.step(event));
    addEventListener("resize", () => this.draw());
    state.listeners.push(() => this.reveal());
    this.show(nodes);
  }

  show(nodes) {
    Object.assign(this, { nodes }, layOut(nodes));
    this.rows.style.height = `${nodes.length * ROW_HEIGHT}px`;
    this.reveal();
  }

  step(event) {
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const next = by && this.nodes[(this.places.get(state.chosen)?.row ?? -1) + by];
    if (!next) return;
    event.preventDefault();
    choose(next);
  }

  /* Scrolls to the chosen node, or to what it came from or became. */
  reveal() {
    const wanted = state.chosen ? [state.chosen, ...state.chosen.links] : [];
    const heights = wanted.flatMap((node) => this.places.get(node)?.y ?? []);
    const top = Math.min(...heights), bottom = Math.max(...heights);
    const { scrollTop, clientHeight } = this.element;
    if (top < scrollTop || bottom > scrollTop + clientHeight)
      this.element.scrollTop = Math.max((top + bottom - clientHeight) / 2, bottom + ROW_HEIGHT - clientHeight);
    this.draw();
  }

  drawEdges(first, last) {
    const plain = [], lit = [];
    for (const from of this.places.values()) {
      if (from.row > last) break;
      if (from.end < first) continue;
      const readers = from.node.readers.map((reader) => this.places.get(reader)).filter((to) => to && to.row >= first);
      const beyond = readers.findIndex((to) => to.row > last);
      for (const to of beyond < 0 ? readers : readers.slice(0, beyond + 1)) {
        const isLit = from.node === state.chosen || to.node === state.chosen;
        const kind = from.node.leadsToFault && to.node.leadsToFault ? "failed" : isLit ? "lit" : "";
        (kind ? lit : plain).push(svg("path", { d: edgePath(from, to), class: kind }));
      }
    }
    return [...plain, ...lit];
  }

  drawRow({ node, row }) {
    const isLinked = state.chosen?.links.includes(node);
    const attributes = {
      class: `row ${node.family} ${marksOf(node)} ${isLinked ? "linked" : ""}`,
      style: `top:${row * ROW_HEIGHT}px;height:${ROW_HEIGHT}px;padding-left:${this.indent + 14 * (node.depth ?? 0)}px`,
      onclick: () => choose(node),
    };
    const [title, remark] = this.describe(node);
    const name = span("name faint", html("bdi", {}, node.name));
    return html(
      "div",
      attributes,
      html("div", {}, title, span("type", node.outputs[0]?.type)),
      html("div", {}, name, span("faint", remark)),
    );
  }

  draw() {
    const { scrollTop, clientHeight } = this.element;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - SPARE_ROWS);
    const last = Math.min(this.nodes.length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + SPARE_ROWS);
    const places = this.nodes.slice(first, last).map((node) => this.places.get(node));
    const top = first * ROW_HEIGHT, height = places.length * ROW_HEIGHT;
    const dots = places.map(({ node, x, y }) => svg("circle", { cx: x, cy: y, r: 5, class: node.family }));
    const frame = { width: this.indent, height, viewBox: `0 ${top} ${this.indent} ${height}`, style: `top:${top}px` };
    this.rows.replaceChildren(
      ...places.map((place) => this.drawRow(place)),
      svg("svg", frame, this.drawEdges(first, last), dots),
    );
  }
}

function describeLayer(layer) {
  return [span("op", layer.op), layer.family === "failed" ? "fails" : layer.isFolded ? "folded" : ""];
}

function describeKernel(kernel) {
  if (kernel.isInput) return describeLayer(kernel);
  const others = new Set(kernel.operations.map((operation) => operation.op).filter((op) => op !== kernel.op));
  const remarks = [kernel.algorithm ?? "no kernel", kernel.seconds && secondsText(kernel.seconds)];
  return [
    span("", span("op", kernel.op), span("faint", [...others].map((op) => ` + ${op}`).join(""))),
    remarks.filter(Boolean).join(" \u00b7 "),
  ];
}

/* Layers that are worked out while compiling are most of some models, so they show only when asked for. */
function layersPane() {
  const computed = before.filter((layer) => !layer.isFolded);
  const graph = new Graph(computed, describeLayer);
  const box = html("input", { type: "checkbox", onchange: () => graph.show(box.checked ? before : computed) });
  state.listeners.push(() => state.chosen?.isFolded && !box.checked && box.click());
  const folded = before.length - computed.length;
  const control = folded > 0 && html("label", { class: "faint" }, box, `${folded} folded`);
  return pane("As imported", countText(facts.layers.length, "layer"), graph.element, control);
}

function graphView() {
  if (errors.length) return [layersPane(), failurePane()];
  const optimised = new Graph(after, describeKernel);
  return [layersPane(), pane("As compiled", countText(launched.length, "kernel"), optimised.element)];
}

