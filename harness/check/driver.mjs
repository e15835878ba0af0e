// Does for a wasm module, in Node, what driver.c does for a shared library. WebAssembly has no guard pages,
// so each tensor lies between margins of NaN, and this looks for what should not have been written.
import { HELPING, hasRelaxedSimd, Instance } from "../../runtime/web/instance.mjs";
import { answerWith, Crew, fromNode, usableThreads } from "../../runtime/web/workers.mjs";

const [READ, WRITTEN, SCRATCH, CONTEXT, WIDE_NUMBER] = [1, 2, 3, 4, 5];
const MARGIN_BYTES = 4096;
const DONE = Uint8Array.of(6);

/** @param {number} kind */
const isTensor = (kind) => [READ, WRITTEN, SCRATCH].includes(kind);

const files = await fromNode("fs");
// Importing this would open the standard input, in a mode in which reading does not wait.
const { process } = /** @type {any} */ (globalThis);
const { Buffer } = await fromNode("buffer");

/** @param {Instance} instance @param {Uint8Array} request @returns {Uint8Array} */
function reply(instance, request) {
  let next = 0;
  /** @param {number} count */
  const bytes = (count) => {
    next += count;
    return request.subarray(next - count, next);
  };
  const word = () => Number(Buffer.from(bytes(8)).readBigInt64LE());
  const context = instance.context(word(), 0n);
  const name = new TextDecoder().decode(bytes(word()));
  const passed = Array.from({ length: word() }, () => {
    const [kind, size] = [word(), word()];
    if (!isTensor(kind)) {
      return { kind, value: kind === CONTEXT ? context : size, size, given: new Uint8Array() };
    }
    const given = bytes(kind === SCRATCH ? 0 : size);
    const value = instance.borrow(size + 2 * MARGIN_BYTES, "an argument") + MARGIN_BYTES;
    instance
      .bytes(value - MARGIN_BYTES, size + 2 * MARGIN_BYTES)
      .fill(0xff)
      .set(given, MARGIN_BYTES);
    return { kind, value, size, given };
  });

  const result = instance.call(
    name,
    ...passed.map(({ kind, value }) => (kind === WIDE_NUMBER ? BigInt(value) : value)),
  );

  const margin = Buffer.alloc(MARGIN_BYTES, 0xff);
  const parts = [new Uint8Array(BigUint64Array.of(BigInt(result)).buffer)];
  for (const [place, { kind, value, size, given }] of passed.entries()) {
    if (!isTensor(kind)) {
      continue;
    }
    if (
      ![value - MARGIN_BYTES, value + size].every((at) => margin.equals(instance.bytes(at, MARGIN_BYTES)))
    ) {
      throw new Error(`${name} wrote outside its argument ${place}`);
    }
    if (kind === READ && Buffer.compare(given, instance.bytes(value, size)) !== 0) {
      throw new Error(`${name} wrote to its argument ${place}, which it may only read`);
    }
    if (kind === WRITTEN) {
      parts.push(instance.bytes(value, size));
    }
  }
  return Buffer.concat(parts);
}

// The thread that made the call would wait for ever for a helper that has trapped.
process.on("uncaughtException", (/** @type {Error} */ error) => {
  files.writeSync(2, `${error.stack}\n`);
  process.kill(process.pid, "SIGKILL");
});

if (!(await answerWith(HELPING))) {
  const plain = process.argv[2];
  const wasm = files.readFileSync(hasRelaxedSimd() ? plain.replace(/wasm$/, "relaxed.wasm") : plain);
  const threads = await usableThreads();
  const instance = await Instance.create(await WebAssembly.compile(wasm), wasm.length, threads);
  const crew = await Crew.start(threads - 1);
  await Promise.all(instance.helpers().map((helper, number) => crew.ask(number, "help", helper)));
  while (files.readSync(0, new Uint8Array(1)) > 0) {
    files.writeFileSync(
      "reply",
      instance.borrowing(() => reply(instance, files.readFileSync("request"))),
    );
    files.writeSync(1, DONE);
  }
  crew.stop();
}
