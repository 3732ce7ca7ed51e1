// What the modules share: elements, requests, and the queue of actions.

export const $ = id => document.getElementById(id);

// Children are nodes or text, never markup.
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function setOptions(select, options) {
  const chosen = select.value;
  select.replaceChildren(...options.map(([text, value = text]) => new Option(text, value)));
  if (options.some(([text, value = text]) => value === chosen)) select.value = chosen;
}

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("cytofusion label is no longer running. Start it again, and open the address that it prints.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

export async function call(action, details = {}) {
  const body = JSON.stringify({ do: action, ...details });
  return (await request("api", { method: "POST", body })).json();
}

export function say(text, isError = false) {
  // The whole image covers the page's own line.
  for (const id of ["status", "viewer-status"])
    Object.assign($(id), { textContent: text, className: isError ? "error" : "" });
}

// One thing at a time, so that quick keys each find the cell that the last one left current.
let queue = Promise.resolve();
export function act(work, meanwhile = "") {
  queue = queue.then(async () => {
    say(meanwhile);
    try {
      say((await work()) ?? "");
    } catch (error) {
      say(error.message, true);
    }
    document.dispatchEvent(new Event("acted"));
  });
}

// For programs that drive the page.
export const whenIdle = () => queue;

// The second click of a double click would land on whatever has moved under the pointer.
export const onSingleClick = work => event => {
  if (event.detail <= 1) act(() => work(event));
};
