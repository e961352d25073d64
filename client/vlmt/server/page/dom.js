// Users' text reaches the page only through textContent, so none of it is ever markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// A screen reader says a live region again whenever it is written.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Calls back with the DataTransfer of files that are dropped on the element.
export function acceptDrops(target, onDrop) {
  target.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    target.classList.add("dragging");
  });
  target.addEventListener("dragleave", () => target.classList.remove("dragging"));
  target.addEventListener("drop", (event) => {
    target.classList.remove("dragging");
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    onDrop(event.dataTransfer);
  });
}

export function onFiles(id, use) {
  byId(id).addEventListener("change", ({ target }) => {
    const files = [...target.files];
    target.value = ""; // so that choosing the same file again is a change
    if (files.length) use(files);
  });
}

export const isEnter = (event) => event.key === "Enter" && !event.shiftKey && !event.isComposing;

// A disabled button would lose the keyboard's focus.
export function setBusy(button, busy) {
  button.setAttribute("aria-disabled", busy);
}
