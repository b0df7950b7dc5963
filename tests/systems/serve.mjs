// Runs a model on the feeds of standard input, and writes each one's outputs, or its error.
// usage: node serve.mjs LOADER OPTIONS
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const { load } = await import(pathToFileURL(process.argv[2]));
const { states = {}, ...options } = JSON.parse(process.argv[3]);
const model = await load(options);
for (const [input, output] of Object.entries(states)) model.bindState(input, output);

const mapValues = (object, change) => Object.entries(object).map(([name, value]) => [name, change(value)]);
const decode = ({ kind, data, dims }) => ({
  data: new globalThis[kind](new Uint8Array(Buffer.from(data, "base64")).buffer),
  dims,
});
const encode = ({ data, dims }) => ({ data: Buffer.from(data.buffer).toString("base64"), dims });

const results = [];
for (const feed of JSON.parse(readFileSync(0, "utf8"))) {
  try {
    results.push({ outputs: mapValues(await model.run(Object.fromEntries(mapValues(feed, decode))), encode) });
  } catch (error) {
    results.push({ error: `${error.name} ${error.code}: ${error.message}` });
  }
}
console.log(JSON.stringify({ results, threads: model.threads, outputs: model.outputs }));
