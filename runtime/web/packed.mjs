// A network's C functions, with its weights packed, in a Worker. Whole calls and streams share this.
import { bytesFor, wrongShape } from "./ports.mjs";

/**
 * Kernels are planned for each field's typical value. A capacity bounds a size that comes from the data, and
 * starts at that value. The other fields are extents of the inputs.
 * @typedef {object} Description
 * @property {{name: string, typical: number}[]} fields
 * @property {import("./types.mjs").Port[]} inputs
 * @property {import("./types.mjs").Port[]} outputs
 * @property {[string, string][]} metadata
 * @property {boolean} findsSizes
 * @property {string[]} [timeFields] Only a network that can stream has them.
 * @property {number} weightsBytes
 */

/** Where a method takes a `prefix`, that starts the C function's name. A `shape` is a list of one or none. */
export class Packed {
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
    const noShape = description.fields.length > 0 ? [0] : [];
    const what = "the packed weights";
    this.weights = instance.allocate(instance.sizeFrom(`${name}_packed_size`, noShape, what), what);
    instance.borrowing(() => {
      const file = instance.copyOf(weights, "the weights");
      instance.check(name, instance.call(`${name}_pack`, ...noShape, file, weights.length, this.weights, 0));
    });
  }

  /**
   * Borrows memory for the shape struct. Throws, and says why, unless those functions take it.
   * @param {string} prefix
   * @param {number[]} fields
   */
  shapeOf(prefix, fields) {
    if (fields.length === 0) {
      return [];
    }
    const { instance } = this;
    const room = 4096;
    const [shape, why] = [instance.arrayOf(fields), instance.borrow(room, "a message")];
    if (instance.call(`${prefix}_check_shape`, shape, why, room) !== 0) {
      throw new RangeError(instance.text(why));
    }
    return [shape];
  }

  /** @param {string} prefix @param {"input" | "output"} side @param {number[]} shape @returns {number[][]} */
  shapesOf(prefix, side, shape) {
    const { instance } = this;
    const ports = side === "input" ? this.description.inputs : this.description.outputs;
    const arrays = ports.map((port) => instance.borrow(8 * port.dims.length, "some sizes"));
    instance.check(this.name, instance.call(`${prefix}_${side}_shape`, ...shape, ...arrays));
    return ports.map((port, i) => instance.numbers(arrays[i], port.dims.length));
  }

  /**
   * Checks those of the inputs' extents that are formulas of the others.
   * @param {number[][]} given
   * @param {number[]} fields
   */
  checkDerivedExtents(given, fields) {
    const ports = this.description.inputs;
    if (ports.some((port) => port.dims.includes(null))) {
      for (const [i, taken] of this.shapesOf(this.name, "input", this.shapeOf(this.name, fields)).entries()) {
        if (taken.some((extent, axis) => extent !== given[i][axis])) {
          throw wrongShape(ports[i], given[i], taken);
        }
      }
    }
  }

  /** @param {string} prefix @param {number[]} shape @param {number} context */
  borrowWorkspace(prefix, shape, context) {
    const what = "the workspace";
    const bytes = this.instance.sizeFrom(`${prefix}_workspace_size`, [...shape, context], what);
    return this.instance.borrow(bytes, what);
  }

  /** @param {import("./ports.mjs").Dense[]} inputs */
  borrowInputs(inputs) {
    return inputs.map((input) => this.instance.copyOf(input.bytes, "an input"));
  }

  /** @param {number[][]} shapes */
  borrowOutputs(shapes) {
    return this.description.outputs.map((port, i) =>
      this.instance.borrow(bytesFor(port, shapes[i]), port.name),
    );
  }

  /** @param {number[]} addresses @param {number[][]} shapes @returns {import("./ports.mjs").Dense[]} */
  copiedOutputs(addresses, shapes) {
    return this.description.outputs.map((port, i) => ({
      bytes: this.instance.bytes(addresses[i], bytesFor(port, shapes[i])).slice(),
      dims: shapes[i],
    }));
  }
}
