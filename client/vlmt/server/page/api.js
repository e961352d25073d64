// Calls to the server that served this page.

import { byId } from "./dom.js";

export const NO_ANSWER = "The server does not answer: check that 'vlmt serve' is running.";

export function authorisation() {
  const key = byId("key").value.trim();
  return key ? { Authorization: `Bearer ${key.replace(/[^!-~]/g, "?")}` } : {};
}

export function refusal(status, text) {
  let message = `The server answered with status ${status}.`;
  try {
    message = JSON.parse(text).error ?? message;
  } catch {
    // A proxy's error page is not JSON.
  }
  return Object.assign(new Error(message), { status });
}

export async function call(path, options = {}) {
  const response = await fetch(path, { ...options, headers: authorisation() }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(NO_ANSWER);
  });
  if (!response.ok) throw refusal(response.status, await response.text());
  return response;
}

// fetch cannot tell how much it has sent.
export function upload(path, body, signal, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", path);
    for (const [name, value] of Object.entries(authorisation())) request.setRequestHeader(name, value);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () =>
      request.status < 300 ? resolve(JSON.parse(request.response)) : reject(refusal(request.status, request.response));
    request.onerror = () => reject(new Error(NO_ANSWER));
    request.onabort = () => reject(new Error("The upload was cancelled."));
    signal.onabort = () => request.abort();
    request.send(body);
  });
}
