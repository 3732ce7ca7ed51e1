// Channels merged into pictures. The server sends the images' own values, so contrast needs no request.

import { $, element, request } from "./parts.js";

const COLOURS = {
  blue: [40, 110, 255],
  green: [0, 230, 0],
  magenta: [255, 0, 255],
  yellow: [255, 220, 0],
  cyan: [0, 230, 230],
  red: [255, 0, 0],
  grey: [255, 255, 255],
  hidden: [0, 0, 0],
};

let channels = [];
const pictures = new WeakMap();

// `chosen` has the user's colour and contrast by each channel's name, and `remember` is called when they change.
export function showChannels(described, chosen, remember) {
  for (const { name, colour } of described) chosen[name] ??= { colour, contrast: 0 };
  channels = described.map(({ name, range }) => ({ name, range, own: chosen[name] }));
  const row = ({ name, range, own }) => {
    const disabled = !range;
    const colours = element(
      "select",
      { ariaLabel: `Colour of ${name}`, disabled },
      ...Object.keys(COLOURS).map(colour => new Option(colour)),
    );
    const contrast = element("input", {
      type: "range",
      min: -4,
      max: 4,
      step: 0.1,
      value: own.contrast,
      ariaLabel: `Contrast of ${name}`,
      disabled,
    });
    colours.value = own.colour;
    colours.oninput = contrast.oninput = () => {
      Object.assign(own, { colour: colours.value, contrast: Number(contrast.value) });
      document.querySelectorAll("canvas").forEach(paint);
    };
    colours.onchange = contrast.onchange = remember;
    return element("div", { className: "slider" }, disabled ? `${name} (missing)` : name, colours, contrast);
  };
  $("channels").replaceChildren(...channels.map(row));
}

// Returns the size of the part of the image that the canvas shows.
export async function load(canvas, path) {
  const numbers = new Uint16Array(await (await request(path)).arrayBuffer());
  const [width, height, step] = numbers;
  pictures.set(Object.assign(canvas, { width, height }), numbers.subarray(3));
  paint(canvas);
  canvas.dataset.loaded = path;
  return [width * step, height * step];
}

function paint(canvas) {
  const values = pictures.get(canvas);
  if (!values) return;
  const picture = new ImageData(canvas.width, canvas.height);
  const pixels = canvas.width * canvas.height;
  channels.forEach(({ range, own }, channel) => {
    if (!range) return;
    const [[low, high], rgb, gain] = [range, COLOURS[own.colour], 2 ** own.contrast];
    for (let pixel = 0; pixel < pixels; pixel++) {
      const light = Math.min(1, Math.max(0, (gain * (values[channel * pixels + pixel] - low)) / (high - low)));
      for (let part = 0; part < 3; part++) picture.data[4 * pixel + part] += light * rgb[part];
      picture.data[4 * pixel + 3] = 255;
    }
  });
  canvas.getContext("2d").putImageData(picture, 0, 0);
}
