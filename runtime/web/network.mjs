// A whole network, as a function from tensors to tensors.
import { serveWith, start } from "./loading.mjs";
import { Packed } from "./packed.mjs";
import { buffersOf, denseInputs, namedOutputs, sizesOf } from "./ports.mjs";
import { streamHandlers, streamStarter } from "./stream.mjs";

const NEEDS_MORE = 15;
const MOST_EXTENT = 2 ** 30;
const MILLISECONDS_BETWEEN_REPORTS = 50;

/** Calls the network's C function, in a Worker. */
class NetworkCaller {
  /** @type {number[]} */
  #capacities = [];

  /** @param {Packed} packed */
  constructor(packed) {
    this.packed = packed;
  }

  /**
   * @param {import("./ports.mjs").Dense[]} inputs
   * @param {bigint} seed
   * @param {import("./instance.mjs").Watcher} watcher
   */
  run(inputs, seed, watcher) {
    const { instance, description } = this.packed;
    const shapes = inputs.map((input) => input.dims);
    const sizes = sizesOf(description.inputs, shapes);
    for (;;) {
      const fields = description.fields.map(
        ({ name, typical }, i) => sizes.get(name) ?? this.#capacities[i] ?? typical,
      );
      const outputs = instance.borrowing(() =>
        this.#attempt(inputs, fields, instance.context(0, seed, watcher)),
      );
      if (outputs) {
        return outputs;
      }
    }
  }

  /**
   * Gives nothing, and raises the capacities, if a size that comes from the data needs more room.
   * @param {import("./ports.mjs").Dense[]} inputs
   * @param {number[]} fields
   * @param {number} context
   */
  #attempt(inputs, fields, context) {
    const { packed } = this;
    const { instance, name, description } = packed;
    const ports = description.outputs;
    const shape = packed.shapeOf(name, fields);
    const given = inputs.map((input) => input.dims);
    packed.checkDerivedExtents(given, fields);
    let shapes =
      fields.length > 0 ? packed.shapesOf(name, "output", shape) : ports.map((port) => port.dims.map(Number));
    const workspace = packed.borrowWorkspace(name, shape, context);
    const [read, written] = [packed.borrowInputs(inputs), packed.borrowOutputs(shapes)];
    // The `found` struct holds a shape struct, and then each output's extents.
    const foundCount = ports.reduce((sum, port) => sum + Math.max(port.dims.length, 1), fields.length);
    const found = description.findsSizes ? [instance.borrow(8 * foundCount, "some sizes")] : [];

    const status = instance.call(
      name,
      ...shape,
      ...read,
      packed.weights,
      workspace,
      ...written,
      ...found,
      context,
    );

    if (status === NEEDS_MORE) {
      // There is room to spare, so that a run of slightly longer results does not repeat each call.
      const needs = instance.numbers(found[0], fields.length);
      this.#capacities = fields.map((most, i) =>
        needs[i] <= most ? most : Math.min(Math.floor(needs[i] * 1.5), MOST_EXTENT),
      );
      return undefined;
    }
    instance.check(name, status);
    if (description.findsSizes) {
      const extents = instance.numbers(found[0], foundCount).slice(fields.length);
      shapes = ports.map(({ dims }) => extents.splice(0, Math.max(dims.length, 1)).slice(0, dims.length));
    }
    return packed.copiedOutputs(written, shapes);
  }

  /** The capacities that a failed call has left may not fit in memory. */
  forgetCapacities() {
    this.#capacities = [];
  }
}

/**
 * A busy Worker hears no message, so a call is cancelled through memory that it shares with the page.
 * @param {import("./workers.mjs").Tell | undefined} tell
 * @param {Int32Array | undefined} isCancelled
 * @returns {import("./instance.mjs").Watcher}
 */
function watcherFor(tell, isCancelled) {
  let nextReport = 0;
  return (done) => {
    if (tell && (done === 1 || performance.now() >= nextReport)) {
      tell(done);
      nextReport = performance.now() + MILLISECONDS_BETWEEN_REPORTS;
    }
    return isCancelled !== undefined && Atomics.load(isCancelled, 0) !== 0;
  };
}

/** @param {string} name @param {import("./packed.mjs").Description} description */
export function serve(name, description) {
  serveWith((instance, [weights]) => {
    const packed = new Packed(instance, name, description, weights);
    const caller = new NetworkCaller(packed);
    return {
      ...streamHandlers(packed),
      run({ inputs, seed, tells, isCancelled }, moved, tell) {
        try {
          const outputs = caller.run(inputs, seed, watcherFor(tells ? tell : undefined, isCancelled));
          moved.push(...buffersOf(outputs));
          return outputs;
        } catch (error) {
          caller.forgetCapacities();
          throw error;
        }
      },
    };
  });
}

/** @param {number | bigint} [seed] */
function seedFrom(seed = Math.floor(Math.random() * 2 ** 53)) {
  if (!(typeof seed === "bigint" ? seed === BigInt.asIntN(64, seed) : Number.isSafeInteger(seed))) {
    throw new RangeError(`the seed must be a whole number that fits in 64 bits, with a sign, and is ${seed}`);
  }
  return BigInt(seed);
}

/**
 * Rejects as soon as the signal is aborted, or `onProgress` throws. Without shared memory the Worker cannot be
 * told, and works on.
 * @param {import("./workers.mjs").Crew} crew
 * @param {import("./ports.mjs").Dense[]} inputs
 * @param {import("./types.mjs").RunOptions} options
 * @returns {Promise<import("./ports.mjs").Dense[]>}
 */
function runInWorker(crew, inputs, { seed, onProgress, signal }) {
  return new Promise((resolve, reject) => {
    if (signal?.aborted) {
      throw signal.reason;
    }
    const canShare = (signal ?? onProgress) !== undefined && typeof SharedArrayBuffer !== "undefined";
    const isCancelled = canShare ? new Int32Array(new SharedArrayBuffer(4)) : undefined;
    const question = { inputs, seed: seedFrom(seed), tells: onProgress !== undefined, isCancelled };
    let listener = onProgress;
    const cancel = (/** @type {unknown} */ reason) => {
      if (isCancelled) {
        Atomics.store(isCancelled, 0, 1);
      }
      listener = undefined;
      reject(reason);
    };
    const hear = (/** @type {number} */ done) => {
      try {
        listener?.(done);
      } catch (error) {
        cancel(error);
      }
    };
    const abort = () => cancel(signal?.reason);
    signal?.addEventListener("abort", abort);
    crew
      .ask(0, "run", question, buffersOf(inputs), hear)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener("abort", abort));
  });
}

/**
 * @param {import("./loading.mjs").Library} library
 * @param {import("./packed.mjs").Description} description
 * @param {import("./types.mjs").NetworkOptions} options
 * @returns {Promise<import("./types.mjs").Network<Record<string, unknown>, Record<string, unknown>>>}
 */
export async function open(library, description, options) {
  if (typeof (options.weights ?? "") !== "string" && !(options.weights instanceof URL)) {
    throw new TypeError("weights must be the URL of their file");
  }
  const url = new URL(options.weights ?? `${library.name}.safetensors`, import.meta.url);
  const { crew, session } = await start(library, [{ url, bytes: description.weightsBytes }], options);
  const { inputs, outputs } = description;
  return {
    ...session,
    ...(description.timeFields ? { stream: streamStarter(crew, description) } : {}),
    inputs,
    outputs,
    inputNames: inputs.map((port) => port.name),
    outputNames: outputs.map((port) => port.name),
    metadata: Object.fromEntries(description.metadata),
    async run(given = {}, runOptions = {}) {
      return namedOutputs(outputs, await runInWorker(crew, denseInputs(inputs, given, "input"), runOptions));
    },
  };
}
