// Channels merged into pictures. The server sends the images' own values, so contrast needs no request.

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

// Children are nodes or text, never markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("cytofusion label is no longer running. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export function showChannels(described, container) {
  const isNuclear = (channel) => /dna|dapi|hoechst|nuc/i.test(channel.name);
  const ordered = [...described].sort((a, b) => isNuclear(b) - isNuclear(a));
  const colour = (channel) => (described.length > 1 ? Object.keys(COLOURS)[ordered.indexOf(channel)] ?? "hidden" : "grey");
  channels = described.map((channel) => ({ ...channel, colour: colour(channel), gain: 1 }));
  const repaint = () => document.querySelectorAll("canvas").forEach(paint);
  container.replaceChildren(
    ...channels.map((channel) => {
      const colours = element("select", { ariaLabel: `Colour of ${channel.name}` }, ...Object.keys(COLOURS).map((name) => new Option(name)));
      const gain = element("input", { type: "range", min: -4, max: 4, step: 0.1, value: 0, ariaLabel: `Contrast of ${channel.name}` });
      colours.value = channel.colour;
      colours.oninput = gain.oninput = () => {
        Object.assign(channel, { colour: colours.value, gain: 2 ** gain.value });
        repaint();
      };
      return element("div", { className: "slider" }, channel.name, colours, gain);
    }),
  );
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
  channels.forEach(({ range: [low, high], colour, gain }, channel) => {
    const rgb = COLOURS[colour];
    for (let pixel = 0; pixel < pixels; pixel++) {
      const light = Math.min(1, Math.max(0, (gain * (values[channel * pixels + pixel] - low)) / (high - low)));
      for (let part = 0; part < 3; part++) picture.data[4 * pixel + part] += light * rgb[part];
      picture.data[4 * pixel + 3] = 255;
    }
  });
  canvas.getContext("2d").putImageData(picture, 0, 0);
}
