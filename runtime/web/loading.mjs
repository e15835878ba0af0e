// Fetches a library's files, and starts it in Workers. The first of those makes the calls, and the rest help.
import { HELPING, hasRelaxedSimd, Instance } from "./instance.mjs";
import { answerWith, Crew, fromNode, isNode, usableThreads } from "./workers.mjs";

/** @typedef {{name: string, plainBytes: number, relaxedBytes: number}} Library */
/** @typedef {{url: URL, bytes: number}} File */

/** @param {URL} url @returns {AsyncGenerator<Uint8Array>} */
async function* chunksOf(url) {
  if (isNode && url.protocol === "file:") {
    yield* (await fromNode("fs")).createReadStream(url, { highWaterMark: 1 << 20 });
    return;
  }
  const response = await fetch(url).catch((error) => {
    throw new Error(`cannot fetch ${url}: ${error.message}`);
  });
  if (!response.ok || response.body === null) {
    throw new Error(`cannot fetch ${url}: the server answers ${response.status}`);
  }
  const reader = response.body.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    yield next.value;
  }
}

/**
 * The sizes are known ahead, so progress is true even where a server compresses the files.
 * @param {File[]} files
 * @param {import("./types.mjs").Options["onProgress"]} onProgress
 */
function download(files, onProgress) {
  const total = files.reduce((sum, file) => sum + file.bytes, 0);
  let loaded = 0;
  onProgress?.({ loaded, total });
  const fetchOne = async (/** @type {File} */ { url, bytes }) => {
    const content = new Uint8Array(bytes);
    let length = 0;
    for await (const chunk of chunksOf(url)) {
      length += chunk.length;
      if (length > bytes) {
        break;
      }
      content.set(chunk, length - chunk.length);
      loaded += chunk.length;
      onProgress?.({ loaded, total });
    }
    if (length !== bytes) {
      throw new Error(`${url} is cut short, or belongs to another build: it should have ${bytes} bytes`);
    }
    return content;
  };
  return Promise.all(files.map(fetchOne));
}

/**
 * Returns once the first Worker has made its driver, from the instance and the contents of `files`.
 * @param {Library} library
 * @param {File[]} files
 * @param {import("./types.mjs").Options} options
 */
export async function start(library, files, options) {
  const threads = await usableThreads(options.threads);
  const relaxedSimd = options.relaxedSimd !== false && hasRelaxedSimd();
  const wasm = {
    url: new URL(`${library.name}${relaxedSimd ? ".relaxed" : ""}.wasm`, import.meta.url),
    bytes: relaxedSimd ? library.relaxedBytes : library.plainBytes,
  };
  const crew = await Crew.start(threads);
  try {
    const [code, ...contents] = await download([wasm, ...files], options.onProgress);
    const module = await WebAssembly.compile(code);
    /** @type {import("./instance.mjs").Helper[]} */
    const helpers = await crew.ask(0, "instantiate", { module, bytes: wasm.bytes, threads });
    await Promise.all(helpers.map((helper, number) => crew.ask(number + 1, "help", helper)));
    const moved = contents.map((one) => one.buffer);
    await crew.ask(0, "prepare", contents, moved);
  } catch (error) {
    crew.stop();
    throw error;
  }
  return { crew, session: { threads, relaxedSimd, release: async () => crew.stop() } };
}

/**
 * In a Worker, this answers `start`, and then lets the driver answer the rest.
 * @param {(instance: Instance, contents: Uint8Array[]) => import("./workers.mjs").Handlers} makeDriver
 */
export function serveWith(makeDriver) {
  /** @type {Instance} */
  let instance;
  /** @type {import("./workers.mjs").Handlers} */
  const handlers = {
    ...HELPING,
    async instantiate({ module, bytes, threads }) {
      instance = await Instance.create(module, bytes, threads);
      return instance.helpers();
    },
    prepare(contents) {
      Object.assign(handlers, makeDriver(instance, contents));
    },
  };
  answerWith(handlers);
}
