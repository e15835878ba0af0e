// Workers that run this same script, in a browser or in Node, and the questions that they are asked.

const WORKER_NAME = "tilewright";
const MOST_THREADS = 256;

/** @type {any} */
const host = globalThis;
export const isNode = host.process?.versions?.node !== undefined && host.process.type !== "renderer";

/** @param {string} name @returns {Promise<any>} */
export const fromNode = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ `node:${name}`);

/**
 * A page can share memory between Workers only if it is isolated from other origins.
 * @param {number} [wanted]
 */
export async function usableThreads(wanted) {
  if (wanted !== undefined && !(Number.isInteger(wanted) && wanted >= 0)) {
    const given = typeof wanted === "number" ? wanted : `a ${typeof wanted}`;
    throw new RangeError(`threads must be a positive whole number, or 0 for the default, and is ${given}`);
  }
  if (!isNode && !host.crossOriginIsolated) {
    return 1;
  }
  const cores = isNode ? (await fromNode("os")).availableParallelism() : host.navigator.hardwareConcurrency;
  return Math.min(wanted || cores || 1, MOST_THREADS);
}

/**
 * Each returns its answer, and adds to `moved` the buffers of it that need no copy. Before that, it may
 * `tell` how far it has come.
 * @typedef {(done: number) => void} Tell
 * @typedef {Record<string, (question: any, moved: ArrayBuffer[], tell: Tell) => unknown>} Handlers
 */

/**
 * Answers a crew's questions, if this is one of its Workers, and says whether it is.
 * @param {Handlers} handlers
 */
export async function answerWith(handlers) {
  // A browser drops the messages that come before there is a listener, so there this must await nothing.
  const threads = isNode ? await fromNode("worker_threads") : undefined;
  if (threads ? threads.workerData !== WORKER_NAME : !host.WorkerGlobalScope || host.name !== WORKER_NAME) {
    return false;
  }
  const port = threads?.parentPort ?? host;
  port.onmessage = async (/** @type {MessageEvent} */ { data: { number, method, question } }) => {
    try {
      /** @type {ArrayBuffer[]} */
      const moved = [];
      const answer = await handlers[method](question, moved, (done) => port.postMessage({ number, done }));
      port.postMessage({ number, answer }, moved);
    } catch (/** @type {any} */ error) {
      port.postMessage({ number, error: { name: error.name, message: error.message } });
    }
  };
  return true;
}

/** Some Workers, which stop together. In Node they keep the process alive only while they owe an answer. */
export class Crew {
  /** @type {any[]} */
  #workers = [];
  /** @type {Map<number, {resolve: (answer: any) => void, reject: (error: Error) => void, hear?: Tell}>} */
  #owed = new Map();
  #questions = 0;
  /** @type {Error | undefined} */
  #stopped;

  /** @param {number} count */
  static async start(count) {
    const crew = new Crew();
    const script = new URL(import.meta.url);
    const threads = isNode ? await fromNode("worker_threads") : undefined;
    /** @param {{message?: string}} error */
    const fail = (error) => crew.stop(`a Worker failed: ${error.message ?? `it could not load ${script}`}`);
    while (crew.#workers.length < count) {
      if (threads) {
        // A Worker cannot take all of the flags that Node itself may have been given.
        const worker = new threads.Worker(script, { workerData: WORKER_NAME, execArgv: [] });
        worker
          .on("message", (/** @type {any} */ data) => crew.#receive(data))
          .on("error", fail)
          .unref();
        crew.#workers.push(worker);
      } else {
        const worker = new Worker(script, { type: "module", name: WORKER_NAME });
        worker.onmessage = ({ data }) => crew.#receive(data);
        worker.onerror = fail;
        crew.#workers.push(worker);
      }
    }
    return crew;
  }

  /**
   * @param {number} worker
   * @param {string} method
   * @param {unknown} question
   * @param {ArrayBuffer[]} moved
   * @param {Tell} [hear]
   * @returns {Promise<any>}
   */
  ask(worker, method, question, moved = [], hear = undefined) {
    return new Promise((resolve, reject) => {
      if (this.#stopped) {
        throw this.#stopped;
      }
      const number = this.#questions++;
      this.#workers[worker].postMessage({ number, method, question }, moved);
      this.#owed.set(number, { resolve, reject, hear });
      this.#workers[0].ref?.();
    });
  }

  stop(why = "it has been released") {
    this.#stopped ??= new Error(why);
    for (const worker of this.#workers) {
      worker.terminate();
    }
    for (const { reject } of this.#owed.values()) {
      reject(this.#stopped);
    }
    this.#owed.clear();
  }

  /** @param {{number: number, answer: unknown, done?: number, error?: Error}} message */
  #receive({ number, answer, done, error }) {
    const owed = this.#owed.get(number);
    if (done !== undefined) {
      owed?.hear?.(done);
      return;
    }
    this.#owed.delete(number);
    if (this.#owed.size === 0) {
      this.#workers[0].unref?.();
    }
    if (!error) {
      owed?.resolve(answer);
      return;
    }
    const Kind = [TypeError, RangeError].find((one) => one.name === error.name) ?? Error;
    owed?.reject(new Kind(error.message));
    if (error.name === "RuntimeError") {
      this.stop(`the module has trapped: ${error.message}`);
    }
  }
}
