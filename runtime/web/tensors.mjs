// The typed arrays that hold each type of element.

/** @typedef {import("./types.mjs").Type} Type */

export const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  bool: Uint8Array,
  uint8: Uint8Array,
  int8: Int8Array,
  int32: Int32Array,
  int64: BigInt64Array,
};

/** @type {Partial<Record<Type, string>>} */
const OTHER_ARRAYS = { float16: "Float16Array", uint8: "Uint8ClampedArray" };

/**
 * Copies an array's bytes, so that they can be moved to a Worker while the caller keeps its own.
 * @param {string} name
 * @param {any} data
 * @param {Type} type
 */
export function bytesOf(name, data, type) {
  // An array from another frame is no instance of our classes.
  const kind = data?.[Symbol.toStringTag] ?? data?.constructor?.name ?? String(data);
  if (!ArrayBuffer.isView(data) || (kind !== ARRAYS[type].name && kind !== OTHER_ARRAYS[type])) {
    throw new TypeError(`the data of ${name} must be a ${ARRAYS[type].name}, for ${type}, and is ${kind}`);
  }
  const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength).slice();
  return type === "bool" ? bytes.map((byte) => (byte === 0 ? 0 : 1)) : bytes;
}

/** @param {object} given @param {string[]} names @param {string} what */
export function refuseOthers(given, names, what) {
  const other = Object.keys(given).find((name) => !names.includes(name));
  if (other !== undefined) {
    throw new TypeError(`there is no ${what} called ${other}; there are ${names.join(", ") || "none"}`);
  }
}
