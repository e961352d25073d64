// Calls to the server that served this page.

import { element } from "./dom.js";
import { askForKey, authorisation, keyAccepted } from "./key.js";

const NO_ANSWER = "The server does not answer: check that 'vlmt serve' is running.";
const STOPPED = "The upload was stopped.";
const CONTROLS = {
  q: "Caption",
  photos: "Photos",
  encoding: "Encoding",
  columns: "Text columns",
  image_column: "Photo column",
  targets: "Languages",
  terms: "Terms",
};

// The server's messages name a request's `field`, which the user knows by its control's label.
export const worded = (message) =>
  message.replace(/`(\w+)`/g, (whole, field) => (Object.hasOwn(CONTROLS, field) ? `“${CONTROLS[field]}”` : whole));

function refusal(status, text) {
  let message = `The server answered with status ${status}.`;
  try {
    message = worded(JSON.parse(text).error ?? message);
  } catch {
    // A proxy's error page is not JSON.
  }
  return Object.assign(new Error(message), { status });
}

// A browser refuses to send a file that has changed since it was chosen, and reports that as a fault of the network.
async function notSent(body) {
  for (const value of body instanceof FormData ? body.values() : []) {
    try {
      if (value instanceof File) await value.slice(0, 1).arrayBuffer();
    } catch {
      return new Error(`${value.name} has changed or moved since it was chosen: choose it again.`);
    }
  }
  return new Error(NO_ANSWER);
}

// One that lacks the right key waits for it, and is then sent again.
export async function call(path, options = {}) {
  const key = authorisation();
  const response = await fetch(path, { ...options, headers: { ...options.headers, ...key } }).catch(async (error) => {
    throw error.name === "AbortError" ? error : await notSent(options.body);
  });
  if (response.status === 401 || (response.status === 403 && key.Authorization)) {
    await askForKey(key);
    return call(path, options);
  }
  keyAccepted(key);
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

export const get = async (path, signal) => (await call(path, { signal })).json();

// The body is a FormData, or anything else for JSON.
export async function post(path, body = {}, signal = undefined) {
  const json = body instanceof FormData ? {} : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await call(path, { method: "POST", body, signal, ...json })).json();
}

// A link cannot send the key, so a download is fetched first.
export async function saveAs(response, name) {
  const link = Object.assign(element("a"), { href: URL.createObjectURL(await response.blob()), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// fetch cannot tell how much it has sent.
export async function upload(path, body, signal, onProgress) {
  await call("models"); // so that no upload is made in vain for want of the key
  if (signal.aborted) throw new Error(STOPPED);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    for (const [name, value] of Object.entries(authorisation())) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () =>
      request.status < 300 ? resolve(JSON.parse(request.response)) : reject(refusal(request.status, request.response));
    request.onerror = () => notSent(body).then(reject);
    request.onabort = () => reject(new Error(STOPPED));
    signal.onabort = () => request.abort();
    request.send(body);
  });
}
