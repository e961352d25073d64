// One sentence under review: its place, its editor, and what can be done with it.

import { call, post, worded } from "./api.js";
import { byId, counted, element, isEnter, setBusy, setText } from "./dom.js";
import { draftOf, dropDraft, setDraft } from "./drafts.js";
import { marked, missingMark, selectMarkAt } from "./marked.js";

const DONE = { save: "Saved", approve: "Approved", revert: "Reverted" };
const HOW = { edited: "Corrected", approved: "Approved", imported: "Imported" };

export class RowView {
  #job;
  #row;
  #said = ""; // what last happened to it on this page
  #problem = "";
  #chosen = {}; // the senses of what is in the editor, until that is saved

  // `page` has `moveOn(view, step)`, `addTerm(view, language, term, translation)`, and a `signal` that ends with it.
  constructor(job, row, page) {
    this.#job = job;
    this.id = row.id;
    this.item = byId("row-template").content.firstElementChild.cloneNode(true);
    this.editor = this.item.querySelector("textarea");
    this.#row = row;
    this.#showPlace(row, page.signal);
    this.#listen(page);
    this.show(row);
  }

  #part(name) {
    return this.item.querySelector(`.${name}`);
  }

  get #draft() {
    return draftOf(this.#job, this.id);
  }

  get #isEdited() {
    return this.#draft?.text !== undefined;
  }

  get #hasConflict() {
    return this.#isEdited && !this.#draft.action && this.#draft.version !== this.#row.version;
  }

  #showPlace(row, signal) {
    const name = row.product || row.place;
    this.#part("product").textContent = row.product;
    this.#part("place").textContent = row.place;
    this.#part("before").textContent = row.before && `${row.before} `;
    this.#part("after").textContent = row.after && ` ${row.after}`;
    this.#part("source").id = `source-${row.id}`;
    this.#part("reason").id = `reason-${row.id}`;
    Object.assign(this.editor, { lang: row.language, ariaLabel: `Translation of ${row.place}` });
    this.editor.setAttribute("aria-describedby", `source-${row.id} reason-${row.id}`);
    for (const button of this.item.querySelectorAll(".row-actions button")) button.ariaLabel = `${button.textContent}: ${name}`;
    if (!row.has_photo) return;
    // An <img> cannot send the key, so the photo is fetched. If that fails, the row's reason says why.
    const image = this.item.querySelector("img");
    image.onload = () => URL.revokeObjectURL(image.src);
    call(`documents/${this.#job}/rows/${row.place_id}/photo`, { signal })
      .then((response) => response.blob())
      .then((blob) => Object.assign(image, { src: URL.createObjectURL(blob), alt: `Photo ${row.photo}`, hidden: false }))
      .catch(() => {});
  }

  // With the row as the server has it now. `action` is this page's own, if that made it so.
  show(row = this.#row, action = null) {
    if (row.isTheirs && !this.#isEdited) this.#problem = "Someone else has just changed this: read it again.";
    if (action && !row.isTheirs && row !== this.#row) this.#said = DONE[action];
    else if (row.version !== this.#row.version || row.how !== this.#row.how) this.#said = "";
    this.#row = row;
    if (this.#draft?.text === row.text && !this.#draft.action) dropDraft(this.#job, this.id);
    const text = this.#draft?.text ?? row.text;
    if (this.editor.value !== text) this.editor.value = text;
    this.#redraw("source", [row.source_text, row.tags, row.unsure], marked);
    this.#redraw("backdrop", [`${text}\n`, row.tags, row.doubtful], marked);
    this.#redraw("their-text", [row.text, row.tags, []], marked);
    if (!this.#isEdited) this.#chosen = {};
    const words = row.words.map((word) => ({ ...word, taken: this.#chosen[word.key] ?? word.taken }));
    this.#redraw("word-senses", [words], () => words.map((word) => this.#senseChoice(word)));
    this.#showState(row, this.#draft);
  }

  // Only if it has changed, which keeps the focus and a selection.
  #redraw(name, values, draw) {
    const [part, drawn] = [this.#part(name), JSON.stringify(values)];
    if (part.drawn !== drawn) part.replaceChildren(...draw(...values));
    part.drawn = drawn;
  }

  #showState(row, draft) {
    const places = counted(row.places, "place");
    const others = Object.entries(row.other_texts).map(([text, count]) => `In ${counted(count, "place")} it is “${text}”.`);
    const lacking = row.is_written ? "" : "The download lacks this translation.";
    let state = this.#said ? `${this.#said}${row.places > 1 ? ` in ${places}` : ""}` : (HOW[row.how] ?? (row.engine && `By ${row.engine}`));
    if (draft?.action) state = draft.refusal ? "Not saved yet: trying again" : "Saving…";
    else if (this.#isEdited) state = draft.refusal || this.#hasConflict ? "Not saved" : "Changed: Enter saves it";
    setText(this.#part("saved"), state);
    setText(this.#part("places"), row.places > 1 && (draft || !this.#said) ? `A correction changes ${places}` : "");
    setText(this.#part("reason"), worded([lacking, row.reason, ...others].filter(Boolean).join(" ")));
    setText(this.#part("refusal"), draft?.refusal || this.#problem);
    this.#part("conflict").hidden = !this.#hasConflict;
    this.#part("revert").hidden = !row.how;
    this.#part("approve").hidden = !this.#isEdited && row.origin !== "model";
    const label = this.#isEdited ? "Save" : "Approve";
    Object.assign(this.#part("approve"), { textContent: label, ariaLabel: `${label}: ${row.product || row.place}` });
    this.item.classList.toggle("reviewed", row.origin === "person" && row.is_written && !draft);
  }

  #typed(text, action = null) {
    const isSame = text === this.#row.text && !this.#draft?.action;
    const version = this.#isEdited ? this.#draft.version : this.#row.version;
    this.#problem = "";
    if (isSame) dropDraft(this.#job, this.id);
    else setDraft({ job: this.#job, row: this.id, text, version, action });
    this.show();
  }

  #save() {
    const draft = this.#draft;
    if (this.#isEdited && !draft.action && !this.#hasConflict) this.#typed(draft.text, "save");
  }

  #send(action) {
    this.#problem = "";
    setDraft({ job: this.#job, row: this.id, version: this.#row.version, action });
    this.show();
  }

  #approve() {
    if (this.#isEdited) this.#save();
    else if (this.#row.origin === "model") this.#send("approve");
  }

  #discard() {
    dropDraft(this.#job, this.id);
    this.#problem = "";
    this.show();
    this.editor.focus();
  }

  #insert(mark) {
    this.editor.focus();
    this.editor.setRangeText(mark, this.editor.selectionStart, this.editor.selectionEnd, "end");
    this.#typed(this.editor.value);
  }

  #senseChoice({ word, key, taken, senses }) {
    const named = ({ sense, translation }) => Object.assign(element("strong", translation ?? sense), translation && { lang: this.#row.language });
    const [group, summary] = [element("details"), element("summary", `${word}: `)];
    const current = senses.find((each) => each.sense === taken);
    summary.append(current ? named(current) : "choose a sense");
    const buttons = senses.map((each) => {
      const button = Object.assign(element("button", "", "sense"), { type: "button", ariaPressed: each === current });
      button.append(named(each), " ", element("span", each.translation ? each.sense : ""));
      button.addEventListener("click", () => this.#choose(button, key, each.sense));
      return button;
    });
    group.append(summary, ...buttons);
    return group;
  }

  // The model's new translation is left in the editor, to be read before it is saved.
  async #choose(button, key, sense) {
    const taken = this.#row.words.filter((word) => word.taken).map((word) => [word.key, word.taken]);
    const senses = { ...Object.fromEntries(taken), ...this.#chosen, [key]: sense };
    setBusy(button, true);
    try {
      const { text } = await post(`documents/${this.#job}/rows/${this.id}/senses`, { senses });
      this.#chosen = senses;
      this.editor.focus();
      if (text === this.editor.value) throw new Error("The model writes the same with this sense: type the word yourself.");
      this.#typed(text);
    } catch (error) {
      this.#problem = error.message;
      this.show();
    }
    setBusy(button, false);
  }

  #onKey(event, page) {
    const { editor } = this;
    const isCommand = event.ctrlKey || event.metaKey;
    if (event.key === "Backspace" || event.key === "Delete") return selectMarkAt(editor, this.#row.tags, event.key === "Backspace");
    if (event.key === "Escape") this.#discard();
    else if (isEnter(event)) {
      if (isCommand) this.#approve();
      else this.#save();
      if (this.#hasConflict) this.#part("keep-mine").focus();
      else page.moveOn(this, 1);
    } else if (isCommand && event.key === ",") this.#insert(missingMark(this.#row.source_text, editor.value, this.#row.tags) ?? "");
    else if (event.altKey && ["ArrowUp", "ArrowDown"].includes(event.key)) page.moveOn(this, event.key === "ArrowUp" ? -1 : 1);
    else return;
    event.preventDefault();
  }

  #listen(page) {
    const { editor, item } = this;
    const onClick = (name, action) => this.#part(name).addEventListener("click", action);
    editor.addEventListener("input", () => this.#typed(editor.value));
    editor.addEventListener("keydown", (event) => this.#onKey(event, page));
    // A reload or another window is no sign that the sentence is done, and leaves the active element as it is.
    item.addEventListener("focusout", (event) => {
      if (!item.contains(event.relatedTarget ?? document.activeElement) && !this.#draft?.refusal) this.#save();
    });
    onClick("source", ({ target }) => target.matches(".tag") && this.#insert(target.textContent));
    onClick("approve", () => {
      editor.focus();
      this.#approve();
    });
    onClick("revert", () => {
      editor.focus();
      this.#send("revert");
    });
    onClick("take-theirs", () => this.#discard());
    onClick("keep-mine", () => {
      editor.focus();
      setDraft({ ...this.#draft, version: this.#row.version, action: "save" });
      this.show();
    });
    this.#part("add-term").addEventListener("mousedown", (event) => event.preventDefault()); // keeps the selection
    onClick("add-term", () => {
      const selection = getSelection();
      const term = this.#part("source").contains(selection.anchorNode) ? selection.toString() : "";
      page.addTerm(this, this.#row.language, term, editor.value.slice(editor.selectionStart, editor.selectionEnd));
    });
  }
}
