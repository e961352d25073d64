// The key that the server may ask for, at any time. It is kept for as long as the tab is open.

import { byId } from "./dom.js";

let asking = null; // the promise of the next key, with its resolve

export function authorisation() {
  const key = sessionStorage.getItem("key");
  return key ? { Authorization: `Bearer ${key.replace(/[^!-~]/g, "?")}` } : {};
}

const isCurrent = (sent) => sent.Authorization === authorisation().Authorization;

// Resolves once there is another key than the one that was refused.
export function askForKey(refused) {
  if (!isCurrent(refused)) return Promise.resolve();
  if (!asking) {
    asking = Promise.withResolvers();
    byId("key-error").textContent = refused.Authorization
      ? "Invalid API key: ask whoever runs this server for it."
      : "This server needs its API key. What you have begun goes on once you have entered it.";
    byId("key-form").hidden = false;
  }
  byId("key-form").scrollIntoView({ block: "nearest" });
  return asking.promise;
}

export function keyAccepted(sent) {
  if (asking || byId("key-form").hidden || !isCurrent(sent)) return;
  const hadFocus = byId("key-form").contains(document.activeElement);
  byId("key-form").hidden = true;
  if (hadFocus) byId("model").focus();
}

export function setUpKey() {
  byId("key-form").addEventListener("submit", (event) => {
    event.preventDefault();
    sessionStorage.setItem("key", byId("key").value.trim());
    asking?.resolve();
    asking = null;
  });
}
