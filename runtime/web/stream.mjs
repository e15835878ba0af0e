// A network that is fed in pieces along its time axis. Its state stays in the Worker.
import { buffersOf, denseInputs, namedOutputs, sizesOf, wrongShape } from "./ports.mjs";

const STREAM_END = -1;

/** @param {import("./types.mjs").Port} port */
const isStreamed = (port) => port.timeAxis !== undefined;

/** @param {import("./types.mjs").Port} port @param {number[]} dims @param {number} length */
const withLength = (port, dims, length) =>
  dims.map((extent, axis) => (axis === port.timeAxis ? length : extent));

/** Calls the C functions of one stream, in a Worker. The first pieces settle its other run-time sizes. */
class StreamCaller {
  state = 0;
  length = 0;
  /** @type {number[]} */
  fields = [];
  /** @type {number[][]} */
  firstShapes = [];

  /** @param {import("./packed.mjs").Packed} packed @param {import("./ports.mjs").Dense[]} fixed */
  constructor(packed, fixed) {
    this.packed = packed;
    this.fixed = fixed;
    this.prefix = `${packed.name}_stream`;
  }

  /** @param {import("./ports.mjs").Dense[]} pieces */
  push(pieces) {
    const ports = this.packed.description.inputs.filter(isStreamed);
    this.state ||= this.#started(pieces);
    const length = pieces[0].dims[ports[0].timeAxis ?? 0] ?? 1;
    for (const [i, { dims }] of pieces.entries()) {
      const taken = withLength(ports[i], this.firstShapes[i], length);
      if (dims.join() !== taken.join()) {
        throw wrongShape(ports[i], dims, taken);
      }
    }
    const outputs = this.#advance(length, pieces);
    this.length += length;
    return outputs;
  }

  finish() {
    this.state ||= this.#started([]);
    if (this.length > 0) {
      this.#explainLength();
    }
    return this.#advance(STREAM_END, []);
  }

  release() {
    this.packed.instance.call("tw_free", this.state);
  }

  /**
   * Gives a new state. With no pieces to go by, the run-time sizes have their typical values.
   * @param {import("./ports.mjs").Dense[]} pieces
   */
  #started(pieces) {
    const { packed, prefix } = this;
    const { instance, description } = packed;
    const ports = description.inputs.filter((port) => pieces.length > 0 || !isStreamed(port));
    const [streamed, fixed] = [[...pieces], [...this.fixed]];
    const shapes = ports.map((port) => (isStreamed(port) ? streamed : fixed).splice(0, 1)[0].dims);
    const sizes = sizesOf(ports, shapes);
    const isTime = (/** @type {string} */ name) => description.timeFields?.includes(name);
    this.fields = description.fields.map(({ name, typical }) =>
      isTime(name) ? typical : (sizes.get(name) ?? typical),
    );
    this.firstShapes = pieces.map((piece) => piece.dims);
    const shape = packed.shapeOf(prefix, this.fields);
    if (pieces.length > 0) {
      // Only the whole network knows them, so it is asked about pieces of its typical length.
      const length = this.fields[description.fields.findIndex(({ name }) => isTime(name))];
      const whole = ports.map((port, i) => withLength(port, shapes[i], length));
      packed.checkDerivedExtents(whole, this.fields);
    }
    const context = instance.context(0, 0n);
    const tensors = [
      ...packed.borrowInputs(this.fixed),
      packed.weights,
      packed.borrowWorkspace(prefix, shape, context),
    ];
    const what = "a stream's state";
    const state = instance.allocate(instance.sizeFrom(`${prefix}_state_size`, shape, what), what);
    const status = instance.call(`${prefix}_start`, ...shape, state, ...tensors, context);
    if (status !== 0) {
      instance.call("tw_free", state);
    }
    instance.check(packed.name, status);
    return state;
  }

  /** If the stream cannot end here, the whole network can say which of its rules that length breaks. */
  #explainLength() {
    const { instance, description, name } = this.packed;
    const lengths = instance.borrow(8 * description.outputs.length, "some sizes");
    if (instance.call(`${this.prefix}_lengths`, this.state, BigInt(STREAM_END), lengths) !== 0) {
      const isTime = description.fields.map((field) => description.timeFields?.includes(field.name));
      const fields = this.fields.map((value, i) => (isTime[i] ? this.length : value));
      this.packed.shapeOf(name, fields);
    }
  }

  /** @param {number} length @param {import("./ports.mjs").Dense[]} pieces */
  #advance(length, pieces) {
    const { packed, prefix, state } = this;
    const { instance, description, name } = packed;
    const room = instance.borrow(8 * description.outputs.length, "some sizes");
    instance.check(name, instance.call(`${prefix}_lengths`, state, BigInt(length), room));
    const lengths = instance.numbers(room, description.outputs.length);
    const shape = [instance.arrayOf(this.fields)];
    const shapes = packed
      .shapesOf(prefix, "output", shape)
      .map((dims, i) => withLength(description.outputs[i], dims, lengths[i]));
    const context = instance.context(0, 0n);
    const written = packed.borrowOutputs(shapes);
    const rest = [packed.weights, packed.borrowWorkspace(prefix, shape, context), ...written, room, context];
    const status =
      length === STREAM_END
        ? instance.call(`${prefix}_finish`, state, ...rest)
        : instance.call(`${prefix}_push`, state, BigInt(length), ...packed.borrowInputs(pieces), ...rest);
    instance.check(name, status);
    return packed.copiedOutputs(written, shapes);
  }
}

/**
 * Each question names a stream by its number.
 * @param {import("./packed.mjs").Packed} packed
 * @returns {import("./workers.mjs").Handlers}
 */
export function streamHandlers(packed) {
  /** @type {Map<number, StreamCaller>} */
  const streams = new Map();
  /**
   * @param {number} number
   * @param {ArrayBuffer[]} moved
   * @param {(stream: StreamCaller) => import("./ports.mjs").Dense[]} work
   */
  const outputsOf = (number, moved, work) => {
    const stream = streams.get(number);
    if (stream === undefined) {
      throw new Error("the stream has finished, or has been released");
    }
    const outputs = packed.instance.borrowing(() => work(stream));
    moved.push(...buffersOf(outputs));
    return outputs;
  };
  const close = (/** @type {number} */ number) => {
    streams.get(number)?.release();
    streams.delete(number);
  };
  return {
    open: ({ number, fixed }) => void streams.set(number, new StreamCaller(packed, fixed)),
    push: ({ number, pieces }, moved) => outputsOf(number, moved, (stream) => stream.push(pieces)),
    finish(number, moved) {
      const outputs = outputsOf(number, moved, (stream) => stream.finish());
      close(number);
      return outputs;
    },
    close,
  };
}

/**
 * Gives a network's method `stream`.
 * @param {import("./workers.mjs").Crew} crew
 * @param {import("./packed.mjs").Description} description
 */
export function streamStarter(crew, { inputs, outputs }) {
  // These fail only once the network has been released, which a push will say.
  const ignore = () => {};
  const close = (/** @type {number} */ number) => crew.ask(0, "close", number).catch(ignore);
  const forgotten = new FinalizationRegistry(close);
  let count = 0;
  return (given = {}) => {
    const number = count++;
    const fixedPorts = inputs.filter((port) => !isStreamed(port));
    const fixed = denseInputs(fixedPorts, given, "input without a time axis");
    crew.ask(0, "open", { number, fixed }, buffersOf(fixed)).catch(ignore);
    // Each method keeps this alive, so that one may be taken from its stream.
    const held = { number };
    forgotten.register(held, number);
    return {
      async push(/** @type {Record<string, unknown>} */ next = {}) {
        const pieces = denseInputs(inputs.filter(isStreamed), next, "input with a time axis");
        return namedOutputs(
          outputs,
          await crew.ask(0, "push", { number: held.number, pieces }, buffersOf(pieces)),
        );
      },
      finish: async () => namedOutputs(outputs, await crew.ask(0, "finish", held.number)),
      release: () => close(held.number),
    };
  };
}
