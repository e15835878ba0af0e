// A library's wasm module and its memory. It may wait for its helpers, as no page's main thread may.

const PAGE_BYTES = 1 << 16;
const MOST_BYTES = 2 ** 31;
const ALIGNMENT = 64;
const STACK_BYTES = 2 << 20;
const THREAD_LOCAL_BYTES = 4096;

/** This module has one function, which drops `f32x4.relaxed_madd` of three vectors of zeros. */
export function hasRelaxedSimd() {
  const zeros = [0x41, 0, 0xfd, 0x0f];
  const body = [0, ...zeros, ...zeros, ...zeros, 0xfd, 0x85, 0x02, 0x1a, 0x0b];
  const heading = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 1, 4, 1, 0x60, 0, 0, 3, 2, 1, 0];
  return WebAssembly.validate(Uint8Array.of(...heading, 10, body.length + 2, 1, body.length, ...body));
}

/**
 * Hears the share of a call that is done, and says whether to cancel it.
 * @typedef {(done: number) => boolean} Watcher
 */

/** @type {Watcher | undefined} */
let watcher;

/** @param {WebAssembly.Module} module @param {WebAssembly.Memory} memory @returns {Promise<any>} */
async function exportsOf(module, memory) {
  const progress = (/** @type {number} */ done) => watcher?.(done) ?? false;
  const env = { memory, milliseconds: () => performance.now(), progress };
  return (await WebAssembly.instantiate(module, { env })).exports;
}

/**
 * Shared memory reserves its greatest size at once, and a phone may refuse that much.
 * @param {number} bytes
 */
function sharedMemory(bytes) {
  const initial = Math.ceil(bytes / PAGE_BYTES);
  for (let maximum = MOST_BYTES / PAGE_BYTES; maximum >= initial; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial, maximum, shared: true });
    } catch (error) {
      if (!(error instanceof RangeError)) {
        throw error;
      }
    }
  }
  throw new RangeError("out of memory: WebAssembly was refused the memory to start with");
}

/** @typedef {{module: WebAssembly.Module, memory: WebAssembly.Memory, stack: number}} Helper */

export const HELPING = {
  /**
   * Answers once it is ready, and then gives its thread to the library's pool for good.
   * @param {Helper} helper
   */
  async help({ module, memory, stack }) {
    const exports = await exportsOf(module, memory);
    exports.__stack_pointer.value = stack + STACK_BYTES;
    exports.__wasm_init_tls(stack + STACK_BYTES);
    setTimeout(exports.tw_lend_thread);
  },
};

export class Instance {
  /** @type {number[]} */
  #borrowed = [];

  /** @param {WebAssembly.Module} module @param {number} moduleBytes @param {number} threads */
  static async create(module, moduleBytes, threads) {
    // That is room for the stack and what lies below it, the module's data, and its zeroed data.
    const memory = sharedMemory(3 * STACK_BYTES + moduleBytes);
    const instance = new Instance(module, memory, await exportsOf(module, memory), threads);
    instance.call("_initialize");
    instance.call("tw_set_cpus", threads);
    return instance;
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.Memory} memory
   * @param {any} exports
   * @param {number} threads
   */
  constructor(module, memory, exports, threads) {
    this.module = module;
    this.memory = memory;
    this.exports = exports;
    this.threads = threads;
  }

  /**
   * Gives what each of the other threads needs for `HELPING.help`.
   * @returns {Helper[]}
   */
  helpers() {
    return Array.from({ length: this.threads - 1 }, () => ({
      module: this.module,
      memory: this.memory,
      stack: this.allocate(STACK_BYTES + THREAD_LOCAL_BYTES, "a thread's stack"),
    }));
  }

  /** @param {string} name @param {(number | bigint)[]} values @returns {number} */
  call(name, ...values) {
    return this.exports[name](...values);
  }

  /** @param {number} bytes @param {string} what */
  allocate(bytes, what) {
    const rounded = Math.ceil(bytes / ALIGNMENT) * ALIGNMENT;
    const address = rounded < MOST_BYTES ? this.call("tw_allocate", rounded) : 0;
    if (address === 0) {
      throw new RangeError(`out of memory: cannot have ${Math.ceil(bytes / 2 ** 20)} MiB for ${what}`);
    }
    return address;
  }

  /**
   * Calls a function that gives a size, or 0 for more than it can address.
   * @param {string} name
   * @param {number[]} values
   * @param {string} what
   */
  sizeFrom(name, values, what) {
    const bytes = this.call(name, ...values);
    if (bytes === 0) {
      throw new RangeError(`out of memory: ${what} would take more than WebAssembly's 2 GiB`);
    }
    return bytes;
  }

  /**
   * Runs the work, and then frees all that it has borrowed.
   * @template T
   * @param {() => T} work
   * @returns {T}
   */
  borrowing(work) {
    const first = this.#borrowed.length;
    try {
      return work();
    } finally {
      for (const address of this.#borrowed.splice(first)) {
        this.call("tw_free", address);
      }
    }
  }

  /** @param {number} bytes @param {string} what */
  borrow(bytes, what) {
    const address = this.allocate(bytes, what);
    this.#borrowed.push(address);
    return address;
  }

  /**
   * Borrows memory for a copy.
   * @param {Uint8Array} bytes
   * @param {string} what
   */
  copyOf(bytes, what) {
    const address = this.borrow(bytes.length, what);
    this.bytes(address, bytes.length).set(bytes);
    return address;
  }

  /**
   * Borrows memory for an array of `int64_t`.
   * @param {number[]} numbers
   */
  arrayOf(numbers) {
    return this.copyOf(new Uint8Array(BigInt64Array.from(numbers, BigInt).buffer), "some sizes");
  }

  /**
   * Borrows memory for a `tw_context`. Only a network's library can have a watcher.
   * @param {number} threads
   * @param {bigint} seed
   * @param {Watcher} [watching]
   */
  context(threads, seed, watching) {
    watcher = watching;
    const context = new DataView(new ArrayBuffer(40));
    context.setUint32(0, context.byteLength, true);
    context.setInt32(4, threads, true);
    context.setBigInt64(24, seed, true);
    context.setUint32(32, watching ? this.call("tw_progress_hook") : 0, true);
    return this.copyOf(new Uint8Array(context.buffer), "a context");
  }

  /** @param {number} address @param {number} count */
  bytes(address, count) {
    if (address + count > this.memory.buffer.byteLength) {
      this.memory.grow(0); // Another thread has grown the memory, and this one has yet to hear of it.
    }
    return new Uint8Array(this.memory.buffer, address, count);
  }

  /**
   * Reads an array of `int64_t`.
   * @param {number} address
   * @param {number} count
   */
  numbers(address, count) {
    return Array.from(new BigInt64Array(this.bytes(address, 8 * count).slice().buffer), Number);
  }

  /**
   * Reads a string of C.
   * @param {number} address
   */
  text(address) {
    const rest = new Uint8Array(this.memory.buffer, address);
    return new TextDecoder().decode(rest.slice(0, rest.indexOf(0)));
  }

  /**
   * Throws, unless the status is TW_OK.
   * @param {string} library
   * @param {number} status
   */
  check(library, status) {
    // These come of the sizes or the indices that were given, or of a lack of memory.
    const outOfRange = [4, 8, 9, 10, 11, 12, 14, 16];
    if (status !== 0) {
      const Kind = outOfRange.includes(status) ? RangeError : Error;
      throw new Kind(this.text(this.call(`${library}_status_text`, status)));
    }
  }
}
