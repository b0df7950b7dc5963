/* Reads what the compiler wrote, and links layers, kernels and steps. */

const facts = JSON.parse(byId("facts").textContent);
const { kernels = [], steps = [], errors = [], profile } = facts;

const FAMILIES = [
  ["matmul", /conv|matmul|gemm|attention|einsum|lstm|gru|rnn/i],
  ["reduction", /reduce|pool|norm|softmax|argm|scan|cumsum|top_?k/i],
  ["movement", /transpose|shape|concat|slice|split|gather|scatter|pad|flatten|squeeze|expand|broadcast|tile|identity/i],
  ["other", /^(input|constant|if|loop|symbols)/i],
];
const familyOf = (op) => FAMILIES.find(([, pattern]) => pattern.test(op))?.[0] ?? "element";

/* Links each node to the producers of its inputs, and adds a node for each input of the model. */
function connect(nodes) {
  const producers = new Map();
  const all = [];
  const add = (node) => {
    Object.assign(node, { sources: [], readers: [], links: [], family: familyOf(node.op) });
    for (const input of node.inputs) {
      if (!producers.has(input.key) && input.type && !input.constant)
        add({ name: input.key, op: "Input", inputs: [], outputs: [input], isInput: true });
      const source = producers.get(input.key);
      if (!source || node.sources.includes(source)) continue;
      node.sources.push(source);
      source.readers.push(node);
    }
    for (const output of node.outputs) producers.set(output.key, node);
    node.isConstant = node.outputs.length > 0 && node.outputs.every((output) => output.constant);
    all.push(node);
  };
  nodes.forEach(add);
  return all;
}

const before = connect(facts.layers);
const after = connect(kernels);

const layersByName = new Map(before.map((layer) => [layer.name, []]));
for (const layer of facts.layers) layersByName.get(layer.name).push(layer);

for (const kernel of kernels) {
  const names = new Set(kernel.operations.flatMap((operation) => operation.layers));
  kernel.links = [...names].flatMap((name) => (name && layersByName.get(name)) || []);
  for (const layer of kernel.links) layer.links.push(kernel);
  kernel.steps = [];
}

const isTransfer = (step) => step.algorithm.startsWith("transfer");

/* By the roofline model, a step takes at least as long as the slower of its arithmetic and its memory traffic. */
steps.forEach((step, i) => {
  // The transfer of an input to a GPU is listed with the kernel that follows it.
  const owner = step.kernel ?? steps.slice(i).find((later) => later.kernel !== undefined)?.kernel;
  (kernels[owner] ?? kernels.at(-1))?.steps.push(step);
  if (!profile) return;
  Object.assign(step, profile.steps[i]);
  const peak = step.algorithm.includes("bfloat16") ? profile.bfloat16Flops : profile.flops;
  step.computing = peak && (step.calls * step.flops) / peak;
  step.moving = profile.bytes && (step.calls * step.bytes) / profile.bytes;
});

for (const kernel of kernels) {
  const total = (measure) => sum(kernel.steps, measure);
  const work = kernel.steps.filter((step) => !isTransfer(step));
  kernel.algorithm = (work.findLast((step) => step.flops) ?? work.at(-1))?.algorithm;
  // The ops inside a softmax or a norm say little, so such a kernel goes by its algorithm.
  kernel.title = kernel.algorithm?.match(/^[^,]*(norm|softmax)[^,]*/)?.[0];
  kernel.flops = total((step) => step.flops * (step.calls ?? 1));
  kernel.bytes = total((step) => step.bytes * (step.calls ?? 1));
  if (!profile) continue;
  kernel.seconds = total((step) => step.seconds);
  kernel.leastSeconds = total((step) => Math.max(step.computing, step.moving));
  kernel.bound = total((step) => step.computing) > total((step) => step.moving) ? "compute" : "memory";
}

/* A kernel's cost counts towards the one layer that it is named after, so that modules add up to the whole. */
for (const kernel of kernels) {
  const layer = kernel.links.find(({ name }) => name === kernel.name);
  if (!layer) continue;
  kernel.module = layer.module;
  for (const cost of ["seconds", "flops"]) layer[cost] = (layer[cost] ?? 0) + (kernel[cost] ?? 0);
}

const launched = kernels.filter((kernel) => kernel.steps.length);
const totalSeconds = profile ? sum(launched, (kernel) => kernel.seconds) : 0;

for (const node of [...before, ...after]) {
  const values = node.outputs.flatMap((output) => [output.key, output.type]);
  const fused = (node.operations ?? []).flatMap((operation) => [operation.op, ...operation.layers]);
  node.text = [node.name, node.op, node.algorithm, ...values, ...fused].join("\n").toLowerCase();
}
