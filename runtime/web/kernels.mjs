// A library of kernels. Their tensors are flat arrays, which lie as they do for the C functions.
import { serveWith, start } from "./loading.mjs";
import { ARRAYS, bytesOf, refuseOthers } from "./tensors.mjs";

/** @typedef {"weight" | "input" | "packed" | "output"} Role */
/** @typedef {{name: string, type: import("./types.mjs").Type, role: Role}} Operand */
/** @typedef {{name: string, fields: {name: string, typical: number}[], operands: Operand[]}} Kernel */
/** @typedef {{kernel: Kernel, fields: number[], given: Record<string, Uint8Array>}} Call */

/** @param {string} library */
export function serve(library) {
  serveWith((instance) => {
    /** @type {Map<string, number>} */
    const packed = new Map();

    /**
     * Gives the shape's argument, if there is one, and the operands with their sizes.
     * @param {Call} call
     */
    const measure = ({ kernel, fields }) => {
      const shape = instance.arrayOf(fields);
      const counts = instance.borrow(8 * kernel.operands.length, "some sizes");
      instance.check(library, instance.call(`tw_count_for_${kernel.name}`, shape, counts));
      const operands = instance.numbers(counts, kernel.operands.length).map((count, i) => {
        const operand = kernel.operands[i];
        return { ...operand, count, bytes: count * ARRAYS[operand.type].BYTES_PER_ELEMENT };
      });
      return { shape: fields.length > 0 ? [shape] : [], operands };
    };

    /** @param {Call} call @param {Operand & {count: number, bytes: number}} operand */
    const copyIn = ({ given }, { name, count, bytes }) => {
      if ((given[name]?.length ?? 0) !== bytes) {
        throw new RangeError(`${name} must have ${count} elements`);
      }
      return bytes > 0 ? instance.copyOf(given[name], name) : 0;
    };

    /** @param {Call} call */
    const pack = (call) => {
      const { name } = call.kernel;
      const { shape, operands } = measure(call);
      const weights = operands.filter((one) => one.role === "weight").map((one) => copyIn(call, one));
      instance.call("tw_free", packed.get(name) ?? 0);
      packed.delete(name);
      const what = "the packed weights";
      const address = instance.allocate(instance.sizeFrom(`${name}_packed_size`, shape, what), what);
      packed.set(name, address);
      instance.check(library, instance.call(`${name}_pack`, ...shape, ...weights, address, 0));
    };

    /** @param {Call} call @param {ArrayBuffer[]} moved */
    const run = (call, moved) => {
      const { name } = call.kernel;
      const { shape, operands } = measure(call);
      const passed = operands.filter((one) => one.role !== "weight");
      if (passed.some((one) => one.role === "packed") && !packed.has(name)) {
        throw new Error(`pack the weights of ${name} before running it`);
      }
      const addresses = passed.map((one) => {
        if (one.role === "output") {
          return one.bytes > 0 ? instance.copyOf(new Uint8Array(one.bytes), one.name) : 0;
        }
        return one.role === "packed" ? (packed.get(name) ?? 0) : copyIn(call, one);
      });
      instance.check(library, instance.call(name, ...shape, ...addresses, 0));
      const outputs = passed.flatMap(({ name, type, role, bytes }, i) => {
        if (role !== "output") {
          return [];
        }
        const { buffer } = instance.bytes(addresses[i], bytes).slice();
        moved.push(buffer);
        return [[name, new ARRAYS[type](buffer)]];
      });
      return Object.fromEntries(outputs);
    };

    return {
      pack: (call) => instance.borrowing(() => pack(call)),
      run: (call, moved) => instance.borrowing(() => run(call, moved)),
    };
  });
}

/**
 * @param {import("./loading.mjs").Library} library
 * @param {{kernels: Kernel[]}} description
 * @param {import("./types.mjs").Options} options
 * @returns {Promise<import("./types.mjs").Kernels<string>>}
 */
export async function open(library, { kernels }, options) {
  const { crew, session } = await start(library, [], options);

  /**
   * @param {"pack" | "run"} method
   * @param {string} name
   * @param {Record<string, unknown>} arrays
   * @param {Record<string, number>} shape
   */
  const ask = async (method, name, arrays, shape) => {
    const kernel = kernels.find((one) => one.name === name);
    if (!kernel) {
      throw new TypeError(
        `there is no kernel called ${name}; there are ${kernels.map((one) => one.name).join(", ")}`,
      );
    }
    const taken = kernel.operands.filter((one) => one.role === (method === "pack" ? "weight" : "input"));
    if (method === "pack" && taken.length === 0) {
      throw new TypeError(`${name} has no weights to pack`);
    }
    refuseOthers(
      arrays,
      taken.map((one) => one.name),
      "operand",
    );
    refuseOthers(
      shape,
      kernel.fields.map((one) => one.name),
      "size",
    );
    const present = taken.filter((one) => arrays[one.name] !== undefined);
    const given = Object.fromEntries(
      present.map((one) => [one.name, bytesOf(one.name, arrays[one.name], one.type)]),
    );
    const fields = kernel.fields.map((field) => shape[field.name] ?? field.typical);
    const moved = Object.values(given).map((bytes) => bytes.buffer);
    return crew.ask(0, method, { kernel, fields, given }, moved);
  };
  return {
    ...session,
    pack: (name, weights, shape = {}) => ask("pack", name, weights, shape),
    run: (name, inputs, shape = {}) => ask("run", name, inputs, shape),
  };
}
