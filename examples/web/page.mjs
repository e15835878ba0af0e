// @ts-expect-error `tilewright build` has yet to write this module and its types.
import { load } from "./resnet.mjs";

const SIDE = 224;
const SHOWN = 3;
// The network was trained on the middles of pictures, with each colour scaled by these.
const MIDDLE_SHARE = 0.95;
const MEANS = [0.485, 0.456, 0.406];
const DEVIATIONS = [0.229, 0.224, 0.225];

/** @template {keyof HTMLElementTagNameMap} Tag @param {Tag} tag */
const the = (tag) => document.getElementsByTagName(tag)[0];

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/**
 * Shows the picture's middle, and gives it as planes of red, green and blue.
 * @param {ImageBitmap} picture
 */
function tensorOf(picture) {
  const pen = /** @type {CanvasRenderingContext2D} */ (
    the("canvas").getContext("2d", { willReadFrequently: true })
  );
  const side = MIDDLE_SHARE * Math.min(picture.width, picture.height);
  pen.fillStyle = "white";
  pen.fillRect(0, 0, SIDE, SIDE);
  pen.imageSmoothingQuality = "high";
  pen.drawImage(
    picture,
    (picture.width - side) / 2,
    (picture.height - side) / 2,
    side,
    side,
    0,
    0,
    SIDE,
    SIDE,
  );
  the("canvas").hidden = false;
  const pixels = pen.getImageData(0, 0, SIDE, SIDE).data;
  const data = Float32Array.from({ length: 3 * SIDE * SIDE }, (_, i) => {
    const [colour, pixel] = [Math.floor(i / (SIDE * SIDE)), i % (SIDE * SIDE)];
    return (pixels[4 * pixel + colour] / 255 - MEANS[colour]) / DEVIATIONS[colour];
  });
  return { data, dims: [1, 3, SIDE, SIDE] };
}

/** @param {Float32Array} chances @param {string[]} labels */
function showLikeliest(chances, labels) {
  const likeliest = [...chances.keys()].sort((a, b) => chances[b] - chances[a]).slice(0, SHOWN);
  const rows = likeliest.map((index) => {
    const row = element("li", {});
    row.append(
      element("span", { textContent: labels[index].split(",")[0] }),
      element("meter", { value: chances[index] }),
      element("span", { textContent: `${(100 * chances[index]).toFixed(1)}%` }),
    );
    return row;
  });
  the("ol").replaceChildren(...rows);
}

/** @param {string} text */
function say(text) {
  the("p").textContent = text;
}

async function loadAll() {
  /** @param {{loaded: number, total: number}} progress */
  const onProgress = ({ loaded, total }) => Object.assign(the("progress"), { max: total, value: loaded });
  const [net, labels] = await Promise.all([load({ onProgress }), fetch("labels.txt")]);
  if (!labels.ok) {
    throw new Error("labels.txt is missing");
  }
  // An engine first runs code that it compiled in haste, and optimises what it then finds to be hot.
  await net.run({ picture: { data: new Float32Array(3 * SIDE * SIDE), dims: [1, 3, SIDE, SIDE] } });
  the("progress").hidden = true;
  say("Ready.");
  return { net, labels: (await labels.text()).split("\n") };
}

const loading = loadAll();
loading.catch((error) => say(`The network could not be loaded: ${error.message}`));

/** @param {File | undefined} file */
async function classify(file) {
  if (file === undefined) {
    return;
  }
  try {
    const { net, labels } = await loading;
    const picture = tensorOf(await createImageBitmap(file));
    const start = performance.now();
    const { chances } = await net.run({ picture });
    const milliseconds = (performance.now() - start).toFixed(1);
    showLikeliest(chances.data, labels);
    const threads = net.threads === 1 ? "one thread" : `${net.threads} threads`;
    say(`That took ${milliseconds} ms on ${threads}, with ${net.relaxedSimd ? "relaxed SIMD" : "SIMD"}.`);
  } catch (/** @type {any} */ error) {
    the("ol").replaceChildren();
    say(`${file.name} could not be classified: ${error.message}`);
  }
}

the("input").addEventListener("change", () => classify(the("input").files?.[0]));
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  event.preventDefault();
  classify(event.dataTransfer?.files[0]);
});
