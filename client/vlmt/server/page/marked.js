// A sentence with its tags as small marks, and its doubtful words marked.

import { element } from "./dom.js";

const literal = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

export function marked(text, tags, words) {
  const patterns = [...Object.keys(tags).map(literal), ...words.map((word) => `(?<!\\p{L})${literal(word)}(?!\\p{L})`)];
  const parts = patterns.length ? text.split(new RegExp(`(${patterns.join("|")})`, "u")) : [text];
  return parts.map((part, index) => {
    if (index % 2 === 0) return part;
    return Object.hasOwn(tags, part) ? Object.assign(element("span", part, "tag"), { title: tags[part] }) : element("mark", part);
  });
}

const marksIn = (text, tags) => marked(text, tags, []).filter((_, index) => index % 2).map((node) => node.textContent);

// The first of the source's marks that the translation lacks.
export function missingMark(source, translation, tags) {
  const present = marksIn(translation, tags);
  return marksIn(source, tags).find((mark) => !(present.includes(mark) && present.splice(present.indexOf(mark), 1)));
}

// A mark is deleted whole: this selects it just before the key takes effect.
export function selectMarkAt(editor, tags, backwards) {
  const { value, selectionStart: caret, selectionEnd } = editor;
  if (caret !== selectionEnd) return;
  for (const mark of Object.keys(tags)) {
    const start = value.lastIndexOf(mark, caret - Number(backwards));
    const end = start + mark.length;
    if (start >= 0 && (backwards ? start < caret && caret <= end : caret < end)) editor.setSelectionRange(start, end);
  }
}
