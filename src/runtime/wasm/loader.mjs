// Loads and runs the model, in Node or a browser. Workers run this same file.
const VERSION = 1;
const WORKER = "tenon-worker";
const isNode = typeof process === "object" && Boolean(process.versions?.node);
// Not a literal, so that bundlers for browsers leave it alone.
const fromNode = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ "node:" + name);

// Any other type is given as its bytes.
const ARRAYS = {
  float32: Float32Array, float64: Float64Array, float16: Uint16Array, bfloat16: Uint16Array,
  int8: Int8Array, int16: Int16Array, int32: Int32Array, int64: BigInt64Array,
  uint16: Uint16Array, uint32: Uint32Array, uint64: BigUint64Array,
};
// The module's buffers. The inputs' follow.
const [FILE, RESULTS, DIMS, INPUTS] = [0, 1, 2, 3];

export class TenonError extends Error {
  constructor(code, message, help = "", layer = "") {
    super(`${layer && `layer '${layer}': `}${message}${help && `\n  help: ${help}`}`);
    Object.assign(this, { name: "TenonError", code, help, layer });
  }
}

const damaged = (why) => new TenonError("damaged-artifact", `the model's file ${why}`, "copy or compile it again");

async function read(source) {
  if (typeof source === "string" || source instanceof URL) {
    if (isNode && !/^https?:/.test(source)) return (await fromNode("fs/promises")).readFile(source);
    source = await fetch(source);
  }
  if (source.ok === false) throw new TenonError("unreadable-file", `cannot read '${source.url}': ${source.status}`);
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  return new Uint8Array(source.arrayBuffer ? await source.arrayBuffer() : source);
}

// A LEB128 number, and where it ends.
function number(bytes, at) {
  let value = 0;
  for (let scale = 1, more = true; more; scale *= 128) {
    value += (bytes[at] & 127) * scale;
    more = bytes[at++] & 128;
  }
  return [value, at];
}

const matches = (bytes, at, pattern) => pattern.every((byte, i) => bytes[at + i] === byte);
const ascii = (text) => [...text].map((letter) => letter.charCodeAt(0));

// The file is a module whose last section holds the header and the weights. The engine is given only the rest.
function split(file) {
  if (!matches(file, 0, ascii("\0asm")))
    throw new TenonError("not-an-artifact", "the file is not a model compiled for WebAssembly", "use --target wasm");
  const sections = [];
  for (let at = 8; at < file.length; ) {
    const [size, start] = number(file, at + 1);
    if (start + size > file.length) break;
    if (!file[at] && matches(file, start, ascii("\x05tenon"))) {
      const fields = new DataView(file.buffer, file.byteOffset + start + 6, 12);
      const [version, headerBytes, weightsAt] = [0, 4, 8].map((offset) => fields.getUint32(offset, true));
      if (version !== VERSION)
        throw new TenonError("newer-artifact", "the model's file needs the loader that was written with it");
      const header = file.subarray(start + 18, start + 18 + headerBytes);
      const weights = file.subarray(start + weightsAt, start + size);
      return { code: new Uint8Array(file.subarray(0, at)), sections, header, weights };
    }
    sections[file[at]] = [start, (at = start + size)];
  }
  throw damaged("is truncated, or has lost its weights");
}

// The module imports a shared memory. Where a page may not share one, its flag is cleared.
function makeMemory(code, [at, end], shared) {
  const name = ascii("\x06memory\x02");
  while (at < end && !matches(code, at, name)) at++;
  code[(at += name.length)] = shared ? 3 : 1;
  const [initial, next] = number(code, at + 1);
  return new WebAssembly.Memory({ initial, maximum: number(code, next)[0], shared });
}

// Kernels mark each `f32x4.mul; local.get; f32x4.add` with two nops, and it becomes `local.get; f32x4.relaxed_madd`.
function fuseMultiplies(code, [start, end]) {
  for (let at = start; (at = code.indexOf(0xfd, at) + 1) && at < end; ) {
    if (!matches(code, at, [0xe6, 1, 0x20])) continue;
    const [, add] = number(code, at + 3);
    if (!matches(code, add, [0xfd, 0xe4, 1, 1, 1])) continue;
    code.set([1, 1, 1], at - 1);
    code.set([0xfd, 0x85, 2], add);
  }
}

// One function, of three vectors, that uses the instruction.
const hasRelaxedSimd = () =>
  WebAssembly.validate(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0, 1, 8, 1, 96, 3, 123, 123, 123, 1, 123, 3, 2, 1, 0,
    10, 13, 1, 11, 0, 32, 0, 32, 1, 32, 2, 0xfd, 0x85, 2, 11]));

async function instantiate(module, memory, workers = []) {
  const idle = [...workers];
  const env = { memory, now: () => performance.now(), random: Math.random, cores: () => workers.length + 1 };
  env.spawn = (...start) => (idle.length ? (idle.pop().postMessage(start), 1) : 0);
  return (await WebAssembly.instantiate(module, { env })).exports;
}

const listen = (port, kind, handle) =>
  isNode ? port.on(kind, handle) : port.addEventListener(kind, (event) => handle(event.data));

// Gives null if the worker cannot start, as under a strict content policy.
async function startWorker(module, memory) {
  try {
    const Thread = isNode ? (await fromNode("worker_threads")).Worker : Worker;
    const options = { type: "module", name: WORKER, workerData: WORKER, execArgv: [] };
    const worker = new Thread(new URL(import.meta.url), options);
    await new Promise((resolve, reject) => {
      listen(worker, "message", resolve);
      listen(worker, "error", reject);
      worker.postMessage({ module, memory });
    });
    worker.unref?.();
    return worker;
  } catch {
    return null;
  }
}

function serve(port) {
  let c;
  listen(port, "message", async (message) => {
    if (c) {
      c.__stack_pointer.value = message[1];
      return c.tenon_wasm_thread(message[0]);
    }
    c = await instantiate(message.module, message.memory);
    port.postMessage("ready");
  });
}

if (isNode) fromNode("worker_threads").then((own) => own.workerData === WORKER && serve(own.parentPort));
else if (typeof WorkerGlobalScope === "function" && self.name === WORKER) serve(self);

async function countThreads(wanted) {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 0 && wanted <= 1024))
    throw new TenonError("invalid-argument", `threads must be an integer from 0 to 1024, not ${wanted}`);
  if (typeof SharedArrayBuffer !== "function" || globalThis.crossOriginIsolated === false) return 1;
  if (wanted) return wanted;
  const system = isNode && (await fromNode("os"));
  const cores = system ? (system.availableParallelism?.() ?? system.cpus().length) : navigator.hardwareConcurrency;
  return Math.min(cores || 1, 8);
}

const stopAll = (workers) => workers.forEach((worker) => worker.terminate());
const abandoned = new FinalizationRegistry(stopAll);

class Model {
  #c; #memory; #workers; #context; #results;
  #states = new Set();

  constructor(c, memory, workers, { header, weights }) {
    [this.#c, this.#memory, this.#workers] = [c, memory, workers];
    this.#results = this.#reserve(RESULTS, 8);
    const at = Math.ceil(this.#reserve(FILE, 4096 + weights.length + header.length) / 4096) * 4096;
    this.#bytes(at, weights.length).set(weights);
    this.#bytes(at + weights.length, header.length).set(header);
    const model = this.#call(c.tenon_wasm_open, at + weights.length, header.length, at, weights.length, this.#results);
    this.threads = workers.length + 1;
    this.#context = this.#call(c.tenon_context_create, model, this.threads, this.#results);
    const ports = (count, get) => Array.from({ length: count(model) }, (_, i) => this.#describe(get(model, i)));
    this.inputs = ports(c.tenon_model_input_count, c.tenon_model_input);
    this.outputs = ports(c.tenon_model_output_count, c.tenon_model_output);
    abandoned.register(this, workers);
  }

  // A view lasts only until the memory next grows.
  #bytes(at, count) {
    return new Uint8Array(this.#memory.buffer, at >>> 0, count);
  }

  #text(at) {
    const rest = this.#bytes(at);
    return new TextDecoder().decode(rest.slice(0, rest.indexOf(0)));
  }

  #reserve(slot, bytes) {
    const at = this.#c.tenon_wasm_reserve(slot, BigInt(bytes)) >>> 0;
    if (!at) throw new TenonError("out-of-memory", `cannot allocate ${bytes} bytes`);
    return at;
  }

  // For a function whose last parameter is the error. Gives the pointer that it stored in `#results`, if any.
  #call(fallible, ...parameters) {
    const c = this.#c, failed = fallible(...parameters, this.#results + 4);
    const [result, error] = new Uint32Array(this.#memory.buffer, this.#results, 2);
    if (!failed) return result;
    const parts = ["code", "message", "help", "layer"].map((part) => this.#text(c["tenon_error_" + part](error)));
    c.tenon_error_free(error);
    throw new TenonError(...parts);
  }

  #describe(port) {
    const c = this.#c, code = c.tenon_port_dtype(port);
    const dims = Array.from({ length: c.tenon_port_rank(port) }, (_, axis) => {
      const symbol = c.tenon_port_dim_symbol(port, axis);
      return symbol ? this.#text(symbol) : Number(c.tenon_port_dim(port, axis));
    });
    const described = { name: this.#text(c.tenon_port_name(port)), type: this.#text(c.tenon_dtype_name(code)), dims };
    return Object.defineProperty(described, "code", { value: code });
  }

  #find(role, name) {
    if (!this.#c) throw new TenonError("invalid-argument", "the model has been disposed of");
    const names = this[role + "s"].map((port) => port.name);
    if (name === undefined || names.includes(name)) return names.indexOf(name);
    throw new TenonError(`unknown-${role}`, `the model has no ${role} '${name}'; its ${role}s are ${names.join(", ")}`);
  }

  #check(port, given) {
    const refuse = (code, why) => new TenonError(code, `input '${port.name}' ${why}`);
    const { data, dims = port.dims } = given ?? {}, wanted = (ARRAYS[port.type] ?? Uint8Array).name;
    if (!data) throw refuse("missing-input", given ? "must be { data, dims }" : "was not given");
    const kind = data[Symbol.toStringTag]?.replace("Clamped", "") ?? data.constructor.name;
    if (kind !== wanted && !(port.type === "float16" && kind === "Float16Array"))
      throw refuse("type-mismatch", `is ${port.type}, so its data must be of type ${wanted}, not ${kind}`);
    if (!Array.isArray(dims) || !dims.every((size) => Number.isSafeInteger(size) && size >= 0))
      throw refuse("shape-mismatch", `needs dims, as an array of sizes: [${port.dims}]`);
    const bits = dims.reduce((product, size) => product * size, this.#c.tenon_dtype_bits(port.code));
    const count = Math.ceil(bits / 8) / data.BYTES_PER_ELEMENT;
    if (data.length !== count)
      throw refuse("shape-mismatch", `has dims [${dims}], which need ${count} elements, but its data has ${data.length}`);
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    return { bytes: port.type === "bool" ? bytes.map(Boolean) : bytes, dims };
  }

  #bind(index, { bytes, dims }) {
    const data = this.#reserve(INPUTS + index, bytes.length), sizes = this.#reserve(DIMS, 8 * dims.length);
    this.#bytes(data, bytes.length).set(bytes);
    new BigInt64Array(this.#memory.buffer, sizes, dims.length).set(dims.map(BigInt));
    this.#call(this.#c.tenon_context_set_input, this.#context, index, this.inputs[index].code, dims.length, sizes, data);
  }

  #output(port, index) {
    const get = (part) => this.#c["tenon_context_output_" + part](this.#context, index) >>> 0;
    const data = new (ARRAYS[port.type] ?? Uint8Array)(this.#bytes(get("data"), get("bytes")).slice().buffer);
    return { data, dims: Array.from(new BigInt64Array(this.#memory.buffer, get("dims"), port.dims.length), Number) };
  }

  async run(inputs = {}) {
    for (const name of [undefined, ...Object.keys(inputs)]) this.#find("input", name);
    const checked = this.inputs.map((port, index) => {
      const given = Object.hasOwn(inputs, port.name) ? inputs[port.name] : undefined;
      return given === undefined && this.#states.has(index) ? null : this.#check(port, given);
    });
    checked.forEach((input, index) => input && this.#bind(index, input));
    this.#call(this.#c.tenon_context_run, this.#context);
    const outputs = Object.fromEntries(this.outputs.map((port, index) => [port.name, this.#output(port, index)]));
    // An object lists names that are numbers first, whatever their order.
    const names = [...new Set(this.outputs.map((port) => port.name))];
    const isInOrder = Object.keys(outputs).every((name, index) => name === names[index]);
    return isInOrder ? outputs : new Proxy(outputs, { ownKeys: () => names });
  }

  bindState(input, output) {
    const index = this.#find("input", String(input));
    this.#call(this.#c.tenon_context_bind_state, this.#context, index, this.#find("output", String(output)));
    this.#states.add(index);
  }

  resetState() {
    this.#find("input");
    this.#c.tenon_context_reset_state(this.#context);
  }

  setSeed(seed) {
    this.#find("input");
    this.#c.tenon_context_set_seed(this.#context, BigInt(seed));
  }

  dispose() {
    stopAll(this.#workers);
    this.#c = this.#memory = null;
  }
}

export async function load({ source = locate(), threads, relaxedSimd = true } = {}) {
  threads = await countThreads(threads);
  const parts = split(await read(source)), { code, sections } = parts;
  const memory = makeMemory(code, sections[2], threads > 1);
  relaxedSimd &&= hasRelaxedSimd();
  if (relaxedSimd) fuseMultiplies(code, sections[10]);
  const module = await WebAssembly.compile(code);
  const started = await Promise.all(Array.from({ length: threads - 1 }, () => startWorker(module, memory)));
  const workers = started.filter(Boolean);
  try {
    return Object.assign(new Model(await instantiate(module, memory, workers), memory, workers, parts), { relaxedSimd });
  } catch (error) {
    stopAll(workers);
    throw error;
  }
}
