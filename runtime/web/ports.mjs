// A network's inputs and outputs, as a page has them and as they travel to and from a Worker.
import { ARRAYS, bytesOf, refuseOthers } from "./tensors.mjs";

/** @typedef {import("./types.mjs").Port} Port */
/** @typedef {{bytes: Uint8Array, dims: number[]}} Dense */

/** @param {readonly number[]} dims */
const elementsOf = (dims) => dims.reduce((product, extent) => product * extent, 1);

/** @param {Port} port @param {readonly number[]} dims */
export const bytesFor = (port, dims) => elementsOf(dims) * ARRAYS[port.type].BYTES_PER_ELEMENT;

/** @param {Port} port @param {readonly number[]} given @param {Port["dims"]} taken */
export function wrongShape(port, given, taken) {
  const text = taken.map((extent) => extent ?? "?").join(", ");
  return new RangeError(`${port.name} has the shape [${given.join(", ")}], and the network takes [${text}]`);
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
  if (dims.some((extent) => typeof extent !== "number")) {
    throw new TypeError(`the dims of ${port.name} must be numbers, and not BigInts or strings`);
  }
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

/** @param {readonly Port[]} ports @param {Record<string, unknown>} given @param {string} what */
export function denseInputs(ports, given, what) {
  const names = ports.map((port) => port.name);
  refuseOthers(given, names, what);
  return ports.map((port) => denseInput(port, given[port.name]));
}

/** @param {readonly Port[]} ports @param {Dense[]} outputs */
export function namedOutputs(ports, outputs) {
  return Object.fromEntries(
    ports.map(({ name, type }, i) => [
      name,
      { type, data: new ARRAYS[type](outputs[i].bytes.buffer), dims: outputs[i].dims },
    ]),
  );
}

/** @param {Dense[]} tensors */
export const buffersOf = (tensors) => tensors.map((tensor) => tensor.bytes.buffer);

/**
 * Reads the extents that are left to run time from some inputs' shapes, and checks the fixed ones.
 * @param {readonly Port[]} ports
 * @param {number[][]} shapes
 */
export function sizesOf(ports, shapes) {
  /** @type {Map<string, number>} */
  const sizes = new Map();
  for (const [i, port] of ports.entries()) {
    const dims = shapes[i];
    if (dims.length !== port.dims.length) {
      throw wrongShape(port, dims, port.dims);
    }
    for (const [axis, extent] of port.dims.entries()) {
      if (typeof extent === "string" && !sizes.has(extent)) {
        sizes.set(extent, dims[axis]);
      }
    }
    const taken = port.dims.map((extent) => (typeof extent === "string" ? (sizes.get(extent) ?? 0) : extent));
    if (taken.some((extent, axis) => extent !== null && extent !== dims[axis])) {
      throw wrongShape(port, dims, taken);
    }
  }
  return sizes;
}
