/* The side panel: all that is known of the chosen layer, kernel or module. */

const METHODS = new Map([
  ["direct", "Direct"],
  ["bfloat16", "Direct, bfloat16"],
  ["int8", "Direct, 8-bit integers"],
  ["narrow", "Direct, weight-only quantized"],
  ["winograd-2", "Winograd F(2,3)"],
  ["winograd-4", "Winograd F(4,3)"],
  ["threads", "No tiles"],
  ["blocks", "Tiles"],
  ...[2, 4, 8, 16].map((parts) => [`blocks-${parts}`, `Tiles, split-K in ${parts}`]),
]);
const methodText = (choice) => METHODS.get(choice.method) ?? choice.method;

function valuesSection(title, values, neighbours = []) {
  const rows = values.map((value) => {
    const source = neighbours.find((node) => node.outputs.some((output) => output.key === value.key));
    const name = source ? nodeLink(source, source.operations ? source.name || source.op : value.key) : value.key;
    return { cells: [name, span("type", value.type ?? "")] };
  });
  return rows.length > 0 && section(title, table([[""], ["", "number"]], rows));
}

function linksSection(title, nodes) {
  const rows = nodes.map((node) => ({ cells: [span(`op ${node.family}`, node.title ?? node.op), nodeLink(node)] }));
  return rows.length > 0 && section(title, table([["", "whole"], [""]], rows));
}

function reasonText(kernel) {
  const [best] = kernel.choices;
  const taken = kernel.choices.find((choice) => choice.chosen);
  const runnerUp = kernel.choices.find((choice) => choice.method !== taken.method);
  if (taken !== best) return "Tuning measured this to be faster than the cost model's first choice.";
  const ranked = `The cost model ranked ${countText(kernel.candidates, "candidate")}`;
  if (!runnerUp) return `${ranked}, all of one method: no other applies here.`;
  return `${ranked}. The next method would take ${(runnerUp.cycles / taken.cycles).toFixed(2)} times as long.`;
}

function algorithmSection(kernel) {
  if (!kernel.algorithm)
    return section("Algorithm", html("p", {}, "No kernel runs: it is a view, or the host program computes it."));
  const inFloat = kernel.floatBecause ? `. It does not run in integers: ${kernel.floatBecause}.` : "";
  const name = html("p", {}, html("b", {}, kernel.algorithm), inFloat);
  if (!kernel.choices) return section("Algorithm", name, html("p", {}, "Only one method applies."));
  const slowest = largest(kernel.choices, (choice) => choice.cycles);
  const rows = kernel.choices.map((choice) => ({
    cells: [
      methodText(choice),
      `${choice.rows}x${choice.columns}`,
      bar(choice.cycles / slowest, choice.chosen ? "matmul" : ""),
      amountText(choice.cycles),
    ],
    attributes: { class: choice.chosen ? "taken" : "" },
  }));
  const columns = [["method", "whole"], ["best tile", "whole"], [""], ["est. cycles", "number"]];
  return section("Algorithm", name, html("p", {}, reasonText(kernel)), table(columns, rows));
}

const rooflineText = (kernel) =>
  kernel.leastSeconds && kernel.seconds ? percentText(kernel.leastSeconds / kernel.seconds) : "";

function costSection(kernel) {
  const rate = (amount, unit) => (kernel.seconds ? amountText(amount / kernel.seconds, unit) : "");
  const rows = [
    kernel.flops && ["arithmetic", amountText(kernel.flops, "FLOP"), rate(kernel.flops, "FLOP/s")],
    kernel.bytes && ["memory", bytesText(kernel.bytes), rate(kernel.bytes, "B/s")],
    kernel.seconds && ["time", secondsText(kernel.seconds), `${percentText(kernel.seconds / totalSeconds)} of a run`],
    rooflineText(kernel) && ["bound by", kernel.bound, `${rooflineText(kernel)} of the roofline`],
  ].filter(Boolean);
  const columns = [["", "faint"], ["", "number"], ["", "number"]];
  return rows.length > 0 && section("Cost", table(columns, rows.map((cells) => ({ cells }))));
}

function transferSection(kernel) {
  const rows = kernel.steps
    .filter(isTransfer)
    .map((step) => ({ cells: [step.algorithm, step.bytes ? bytesText(step.bytes) : ""] }));
  return rows.length > 0 && section("Transfers", table([[""], ["", "number"]], rows));
}

function sourceSection(kernel) {
  const listings = kernel.steps
    .filter((step) => "source" in step)
    .map(({ algorithm, source }) => {
      const attributes = algorithm === kernel.algorithm ? { open: "" } : {};
      return html("details", attributes, html("summary", {}, algorithm), html("pre", {}, facts.sources[source]));
    });
  return listings.length > 0 && section("Generated C", listings);
}

function kernelDetails(kernel) {
  const operations = kernel.operations.map(({ op, type }) => ({
    cells: [span(`op ${familyOf(op)}`, op), span("type", type)],
  }));
  const inputs = kernel.inputs.map((value) => (value.constant ? { ...value, key: "constant" } : value));
  return [
    linksSection("Layers in this kernel", kernel.links),
    algorithmSection(kernel),
    costSection(kernel),
    transferSection(kernel),
    section("Operations", table([[""], ["", "number"]], operations)),
    valuesSection("Reads", inputs, kernel.sources),
    sourceSection(kernel),
  ];
}

function fateText(layer) {
  if (layer.isConstant) return "Constant-folded: it was computed while compiling.";
  if (layer.isInput || layer.links.length || errors.length) return "";
  return "It has no kernel: the passes removed it, or merged it into another layer or its weights.";
}

function attributesSection(attributes = []) {
  const rows = attributes.map(({ name, text }) => ({ cells: [name, text] }));
  return rows.length > 0 && section("Attributes", table([["", "key faint"], ["", "attribute"]], rows));
}

function layerDetails(layer) {
  return [
    html("p", { class: "faint" }, fateText(layer)),
    layer.module && section("Module", layer.module),
    attributesSection(layer.attributes),
    linksSection("Compiled into", layer.links),
    valuesSection("Inputs", layer.inputs, layer.sources),
    valuesSection("Outputs", layer.outputs),
    linksSection("Read by", layer.readers),
  ];
}

/* A graph of kernels also has rows that launch none, such as reshapes. */
function sizeText(fold) {
  if (!fold.nodes[0].operations) return countText(fold.nodes.length, "layer");
  return countText(sum(fold.nodes, (kernel) => (kernel.steps.length ? 1 : 0)), "kernel");
}

/* What a module holds, and which of its operators or kernels cost most. */
function foldDetails(fold) {
  const groups = new Map();
  for (const node of fold.nodes) {
    const name = node.title ?? node.op;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(node);
  }
  const cost = (nodes) => sum(nodes, (node) => (profile ? node.seconds : node.flops) ?? 0);
  const costText = (amount) => (!amount ? "" : profile ? secondsText(amount) : amountText(amount, "FLOP"));
  const rows = [...groups]
    .sort(([, a], [, b]) => cost(b) - cost(a))
    .map(([name, nodes]) => ({ cells: [span(`op ${nodes[0].family}`, name), nodes.length, costText(cost(nodes))] }));
  const share = fold.seconds && `${secondsText(fold.seconds)}, ${percentText(fold.seconds / totalSeconds)} of a run`;
  const columns = [["operator"], ["count", "number"], [profile ? "time" : "arithmetic", "number"]];
  return [
    html("p", {}, remarksText(sizeText(fold), fold.flops && amountText(fold.flops, "FLOP"), share)),
    section("Contents", table(columns, rows)),
  ];
}

function showDetails() {
  const node = state.chosen;
  const parts = node
    ? [
        html("h2", {}, span(`op ${node.family}`, node.title ?? node.op), " ", span("", node.name)),
        node.isFold ? foldDetails(node) : node.operations ? kernelDetails(node) : layerDetails(node),
      ]
    : [html("p", { class: "faint" }, "Choose a layer or a kernel.")];
  byId("details").replaceChildren(html("div", {}, ...parts));
}

