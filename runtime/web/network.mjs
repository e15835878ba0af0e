// A whole network, as a function from tensors to tensors.
import { serveWith, start } from "./loading.mjs";
import { ARRAYS, bytesOf, refuseOthers } from "./tensors.mjs";

/** @typedef {import("./types.mjs").Port} Port */
/** @typedef {{bytes: Uint8Array, dims: number[]}} Dense */
/**
 * A field with a capacity bounds a size that comes from the data, and starts at that. The others are extents
 * of the inputs.
 * @typedef {object} Description
 * @property {{name: string, capacity: number}[]} fields
 * @property {Port[]} inputs
 * @property {Port[]} outputs
 * @property {[string, string][]} metadata
 * @property {boolean} findsSizes
 * @property {number} weightsBytes
 */

const NEEDS_MORE = 15;
const MOST_EXTENT = 2 ** 30;

/** @param {readonly number[]} dims */
const elementsOf = (dims) => dims.reduce((product, extent) => product * extent, 1);

/** @param {Port} port @param {readonly number[]} dims */
const bytesFor = (port, dims) => elementsOf(dims) * ARRAYS[port.type].BYTES_PER_ELEMENT;

/** @param {Port} port @param {readonly number[]} given @param {Port["dims"]} taken */
function wrongShape(port, given, taken) {
  const text = taken.map((extent) => extent ?? "?").join(", ");
  return new RangeError(`${port.name} has the shape [${given.join(", ")}], and the network takes [${text}]`);
}

/** Calls the network's C functions, in a Worker. */
class NetworkCaller {
  /**
   * @param {import("./instance.mjs").Instance} instance
   * @param {string} name
   * @param {Description} description
   * @param {Uint8Array} weights
   */
  constructor(instance, name, description, weights) {
    this.instance = instance;
    this.name = name;
    this.description = description;
    this.capacities = description.fields.map((field) => field.capacity);
    const noShape = description.fields.length > 0 ? [0] : [];
    const what = "the packed weights";
    this.packed = instance.allocate(instance.sizeFrom(`${name}_packed_size`, noShape, what), what);
    instance.borrowing(() => {
      const file = instance.copyOf(weights, "the weights");
      instance.check(name, instance.call(`${name}_pack`, ...noShape, file, weights.length, this.packed, 0));
    });
  }

  /** @param {Dense[]} inputs @param {bigint} seed @returns {Dense[]} */
  run(inputs, seed) {
    const sizes = this.#sizesOf(inputs);
    for (;;) {
      const fields = this.description.fields.map(({ name }, i) => sizes.get(name) ?? this.capacities[i]);
      const outputs = this.instance.borrowing(() => this.#attempt(inputs, fields, seed));
      if (outputs) {
        return outputs;
      }
    }
  }

  /**
   * Reads the extents that are left to run time from the inputs' shapes, and checks the fixed ones.
   * @param {Dense[]} inputs
   */
  #sizesOf(inputs) {
    /** @type {Map<string, number>} */
    const sizes = new Map();
    for (const [i, port] of this.description.inputs.entries()) {
      const { dims } = inputs[i];
      if (dims.length !== port.dims.length) {
        throw wrongShape(port, dims, port.dims);
      }
      for (const [axis, extent] of port.dims.entries()) {
        if (typeof extent === "string" && !sizes.has(extent)) {
          sizes.set(extent, dims[axis]);
        }
      }
      const taken = port.dims.map((extent) =>
        typeof extent === "string" ? (sizes.get(extent) ?? 0) : extent,
      );
      if (taken.some((extent, axis) => extent !== null && extent !== dims[axis])) {
        throw wrongShape(port, dims, taken);
      }
    }
    return sizes;
  }

  /** @param {"input" | "output"} side @param {number[]} shape @returns {number[][]} */
  #shapesOf(side, shape) {
    const { instance, name } = this;
    const ports = side === "input" ? this.description.inputs : this.description.outputs;
    const arrays = ports.map((port) => instance.borrow(8 * port.dims.length, "some sizes"));
    instance.check(name, instance.call(`${name}_${side}_shape`, ...shape, ...arrays));
    return ports.map((port, i) => instance.numbers(arrays[i], port.dims.length));
  }

  /**
   * Throws unless the network takes these inputs.
   * @param {Dense[]} inputs
   * @param {number[]} shape
   */
  #checkShape(inputs, shape) {
    const { instance, description } = this;
    const room = 4096;
    const why = instance.borrow(room, "a message");
    if (instance.call(`${this.name}_check_shape`, ...shape, why, room) !== 0) {
      throw new RangeError(instance.text(why));
    }
    if (description.inputs.some((port) => port.dims.includes(null))) {
      for (const [i, taken] of this.#shapesOf("input", shape).entries()) {
        if (taken.some((extent, axis) => extent !== inputs[i].dims[axis])) {
          throw wrongShape(description.inputs[i], inputs[i].dims, taken);
        }
      }
    }
  }

  /**
   * Gives nothing, and raises the capacities, if a size that comes from the data needs more room.
   * @param {Dense[]} inputs
   * @param {number[]} fields
   * @param {bigint} seed
   * @returns {Dense[] | undefined}
   */
  #attempt(inputs, fields, seed) {
    const { instance, name, description } = this;
    const ports = description.outputs;
    const shape = fields.length > 0 ? [instance.arrayOf(fields)] : [];
    let shapes = ports.map((port) => port.dims.map(Number));
    if (fields.length > 0) {
      this.#checkShape(inputs, shape);
      shapes = this.#shapesOf("output", shape);
    }
    const context = instance.context(0, seed);
    const what = "the workspace";
    const workspace = instance.borrow(
      instance.sizeFrom(`${name}_workspace_size`, [...shape, context], what),
      what,
    );
    const read = inputs.map((input, i) => instance.copyOf(input.bytes, description.inputs[i].name));
    const written = ports.map((port, i) => instance.borrow(bytesFor(port, shapes[i]), port.name));
    // The `found` struct holds a shape struct, and then each output's extents.
    const foundCount = ports.reduce((sum, port) => sum + Math.max(port.dims.length, 1), fields.length);
    const found = description.findsSizes ? [instance.borrow(8 * foundCount, "some sizes")] : [];

    const status = instance.call(
      name,
      ...shape,
      ...read,
      this.packed,
      workspace,
      ...written,
      ...found,
      context,
    );

    if (status === NEEDS_MORE) {
      // There is room to spare, so that a run of slightly longer results does not repeat each call.
      const needs = instance.numbers(found[0], fields.length);
      this.capacities = fields.map((most, i) =>
        needs[i] <= most ? this.capacities[i] : Math.min(Math.floor(needs[i] * 1.5), MOST_EXTENT),
      );
      return undefined;
    }
    instance.check(name, status);
    if (description.findsSizes) {
      const extents = instance.numbers(found[0], foundCount).slice(fields.length);
      shapes = ports.map(({ dims }) => extents.splice(0, Math.max(dims.length, 1)).slice(0, dims.length));
    }
    return shapes.map((dims, i) => ({
      bytes: instance.bytes(written[i], bytesFor(ports[i], dims)).slice(),
      dims,
    }));
  }

  /**
   * Gives the capacities their first values again, since those that a failed call left may not fit in memory.
   */
  forgetCapacities() {
    this.capacities = this.description.fields.map((field) => field.capacity);
  }
}

/** @param {string} name @param {Description} description */
export function serve(name, description) {
  serveWith((instance, [weights]) => {
    const caller = new NetworkCaller(instance, name, description, weights);
    return {
      run({ inputs, seed }, moved) {
        try {
          const outputs = caller.run(inputs, seed);
          moved.push(...outputs.map((output) => output.bytes.buffer));
          return outputs;
        } catch (error) {
          caller.forgetCapacities();
          throw error;
        }
      },
    };
  });
}

/** @param {Port} port @param {any} tensor @returns {Dense} */
function denseInput(port, tensor) {
  if (tensor?.data === undefined || tensor.dims === undefined) {
    throw new TypeError(`the input ${port.name} must be given, as { data, dims }`);
  }
  if (tensor.type !== undefined && tensor.type !== port.type) {
    throw new TypeError(`${port.name} has the type ${tensor.type}, and the network takes ${port.type}`);
  }
  /** @type {number[]} */
  const dims = Array.from(tensor.dims);
  if (!dims.every((extent) => Number.isSafeInteger(extent) && extent >= 0)) {
    throw wrongShape(port, dims, port.dims);
  }
  const bytes = bytesOf(port.name, tensor.data, port.type);
  if (bytes.length !== bytesFor(port, dims)) {
    const needs = `its shape [${dims.join(", ")}] needs ${elementsOf(dims)}`;
    throw new RangeError(`${port.name} has ${tensor.data.length} elements, and ${needs}`);
  }
  return { bytes, dims };
}

/** @param {number | bigint} [seed] */
function seedFrom(seed = Math.floor(Math.random() * 2 ** 53)) {
  if (!(typeof seed === "bigint" ? seed === BigInt.asIntN(64, seed) : Number.isSafeInteger(seed))) {
    throw new RangeError(`the seed must be a whole number that fits in 64 bits, with a sign, and is ${seed}`);
  }
  return BigInt(seed);
}

/**
 * @param {import("./loading.mjs").Library} library
 * @param {Description} description
 * @param {import("./types.mjs").NetworkOptions} options
 * @returns {Promise<import("./types.mjs").Network<Record<string, unknown>, Record<string, unknown>>>}
 */
export async function open(library, description, options) {
  const url = new URL(options.weights ?? `${library.name}.safetensors`, import.meta.url);
  const { crew, session } = await start(library, [{ url, bytes: description.weightsBytes }], options);
  const inputNames = description.inputs.map((port) => port.name);
  return {
    ...session,
    inputs: description.inputs,
    outputs: description.outputs,
    inputNames,
    outputNames: description.outputs.map((port) => port.name),
    metadata: Object.fromEntries(description.metadata),
    async run(given = {}, { seed } = {}) {
      refuseOthers(given, inputNames, "input");
      const inputs = description.inputs.map((port) => denseInput(port, given[port.name]));
      const moved = inputs.map((input) => input.bytes.buffer);
      /** @type {Dense[]} */
      const outputs = await crew.ask(0, "run", { inputs, seed: seedFrom(seed) }, moved);
      return Object.fromEntries(
        description.outputs.map(({ name, type }, i) => [
          name,
          { type, data: new ARRAYS[type](outputs[i].bytes.buffer), dims: outputs[i].dims },
        ]),
      );
    },
  };
}
