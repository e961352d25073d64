// Users' text reaches the page only through textContent, so none of it is ever markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// A disabled button would lose the keyboard's focus.
export function setBusy(button, busy) {
  button.setAttribute("aria-disabled", busy);
}
