/** The array that holds each type of element. The 16-bit floats are held as their bits. */
export interface Arrays {
  float32: Float32Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  bool: Uint8Array;
  uint8: Uint8Array;
  int8: Int8Array;
  int32: Int32Array;
  int64: BigInt64Array;
}

export type Type = keyof Arrays;

/** A dense, row-major tensor. A `Tensor` of ONNX Runtime Web is one. */
export interface Input<T extends Type> {
  readonly data: Arrays[T] | (T extends "uint8" ? Uint8ClampedArray : never);
  readonly dims: readonly number[];
  readonly type?: T;
}

export interface Output<T extends Type> {
  data: Arrays[T];
  dims: number[];
  type: T;
}

/** An extent that is left to run time appears as its name, or as null if it is a formula of others. */
export interface Port {
  readonly name: string;
  readonly type: Type;
  readonly dims: readonly (number | string | null)[];
  /** With `--stream`, the axis along which it comes or goes in pieces, if it has one. */
  readonly timeAxis?: number;
  /** With `--stream`, the most elements along time that an output holds back. */
  readonly delay?: number;
}

export interface Options {
  /** By default there is one for each core. A page that is not cross-origin isolated always gets one. */
  threads?: number;
  /** With false, sums are never fused with products, and so every device gives the same numbers. */
  relaxedSimd?: boolean;
  /** This is told how many of the files' bytes have arrived. */
  onProgress?: (progress: { loaded: number; total: number }) => void;
}

export interface NetworkOptions extends Options {
  /** Where the weights are, if not beside the module. A relative URL starts from the module. */
  weights?: string | URL;
}

export interface Session {
  readonly threads: number;
  readonly relaxedSimd: boolean;
  /** Stops the Workers, and frees their memory. */
  release(): Promise<void>;
}

export interface RunOptions {
  /** A model with random numbers draws them from this, or afresh if there is none. */
  seed?: number | bigint;
  /** This is told the share that is done, a few times a second. The last that it is told is 1. */
  onProgress?: (done: number) => void;
  /** Cancels the call, which is then rejected with the signal's reason. */
  signal?: AbortSignal;
}

export interface Network<In, Out> extends Session {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  /** What the model says about itself, such as the names of its classes. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Copies the inputs at once, and runs in a Worker, after any earlier calls. */
  run(inputs: In, options?: RunOptions): Promise<Out>;
}

/** Joined along time, its results are those of the whole network. Its calls take turns, as `run`'s do. */
export interface Stream<Pieces, Out> {
  /** Takes the next piece of each input, of any one length, and gives all that is now certain. */
  push(pieces: Pieces): Promise<Out>;
  /** Gives the rest, and frees the state. If the total length will not do, more can be pushed. */
  finish(): Promise<Out>;
  /** Frees the state of a stream that will not be finished. */
  release(): Promise<void>;
}

/** A network that was built with `--stream`. */
export interface Streaming<Fixed, Pieces, Out> {
  /** It takes the inputs that have no time axis. */
  stream(...fixed: keyof Fixed extends never ? [] : [Fixed]): Stream<Pieces, Out>;
}

/** Arrays and sizes have the names of the C interface. A size that is left out has its typical value. */
export interface Kernels<Name> extends Session {
  /** The kernel keeps these weights for its later runs. */
  pack(kernel: Name, weights: Record<string, Arrays[Type]>, shape?: Record<string, number>): Promise<void>;
  run(
    kernel: Name,
    inputs: Record<string, Arrays[Type]>,
    shape?: Record<string, number>,
  ): Promise<Record<string, Arrays[Type]>>;
}
