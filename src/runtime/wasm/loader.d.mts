/** Dense, row-major elements. float16 and bfloat16 are given as their bits, and narrower floats and integers as bytes. */
export interface Tensor<Data> {
  data: Data;
  dims: number[];
}

/** `dims` may be left out if none is dynamic. */
export interface Input<Data> {
  data: Data;
  dims?: number[];
}

/** A size that is known only at run time is given as its symbol. */
export interface Port {
  readonly name: string;
  readonly type: string;
  readonly dims: readonly (number | string)[];
}

export class TenonError extends Error {
  /** Stable, such as "shape-mismatch". */
  readonly code: string;
  readonly help: string;
  readonly layer: string;
}

export interface Model {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly threads: number;
  readonly relaxedSimd: boolean;
  /** Needs every input but those that are states. The model stays usable after an error. */
  run(inputs: Partial<Inputs>): Promise<Outputs>;
  /** After each run, the output becomes the input's next value. It starts as zeros, unless a run gives it. */
  bindState(input: keyof Inputs, output: keyof Outputs): void;
  resetState(): void;
  setSeed(seed: number | bigint): void;
  /** Stops the workers and lets go of the memory. */
  dispose(): void;
}

export interface Options {
  /** The .wasm file, if it does not lie beside the loader. */
  source?: URL | string | Response | Blob | ArrayBuffer | Uint8Array;
  /** One for each core by default, up to 8. A page has more than one only if it is cross-origin isolated. */
  threads?: number;
  /** False gives the same bits in every engine, at some cost in speed. */
  relaxedSimd?: boolean;
}

export function load(options?: Options): Promise<Model>;
