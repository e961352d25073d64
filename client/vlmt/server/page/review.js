// A job's translations, a page at a time, to be corrected in place.

import { call, get, post, worded } from "./api.js";
import { byId, isEnter } from "./dom.js";
import { languageName } from "./models.js";

const PAGE = 25;

let job = null;
let offset = 0;
let loading = null;
let saving = Promise.resolve();

// Whatever reads the translations waits for this.
export const saved = () => saving;

const editors = () => [...byId("rows").querySelectorAll("textarea")];
const report = (error) => error.name === "AbortError" || (byId("review-error").textContent = error.message);

// An <img> cannot send the key, so the photo is fetched.
async function showPhoto(image, row, signal) {
  const response = await call(`documents/${job.id}/rows/${row.id}/photo`, { signal });
  image.onload = () => URL.revokeObjectURL(image.src);
  Object.assign(image, { src: URL.createObjectURL(await response.blob()), alt: `Photo ${row.photo}`, hidden: false });
}

function rowItem(row, signal) {
  const item = byId("row-template").content.firstElementChild.cloneNode(true);
  const [editor, state] = [item.querySelector("textarea"), item.querySelector(".saved")];
  const path = `documents/${job.id}/rows/${row.id}`;
  const others = row.places > 1 && `and ${(row.places - 1).toLocaleString("en")} more`;
  item.querySelector(".place").textContent = [row.product, row.place, others].filter(Boolean).join(", ");
  const approve = Object.assign(item.querySelector(".approve"), { hidden: row.origin !== "model", ariaLabel: `Approve ${row.place}` });
  Object.assign(item.querySelector(".source"), { textContent: row.source, id: `source-${row.id}` });
  Object.assign(item.querySelector(".notice"), { textContent: worded(row.reason), id: `reasons-${row.id}` });
  Object.assign(editor, { value: row.translation, lang: row.language, ariaLabel: `Translation of ${row.place}` });
  editor.setAttribute("aria-describedby", `source-${row.id} reasons-${row.id}`);
  state.textContent = row.origin === "person" ? "Corrected" : row.engine && `By ${row.engine}`;
  if (row.has_photo) showPhoto(item.querySelector("img"), row, signal).catch(() => {}); // the row's reason says why

  let stored = editor.value;
  function save(approves) {
    const [earlier, translation] = [stored, editor.value];
    const isEdited = translation !== stored;
    if (!isEdited && !approves) return;
    stored = translation;
    saving = saving.then(async () => {
      try {
        await (isEdited ? post(path, { translation }) : post(`${path}/approve`));
        state.textContent = isEdited ? "Saved" : "Approved";
        item.querySelector(".notice").textContent = ""; // it was about the model's translation
        byId("review-error").textContent = "";
      } catch (error) {
        stored = earlier;
        state.textContent = `Not saved. ${error.message}`;
        report(new Error(`${row.place} was not saved. ${error.message}`));
      }
    });
  }
  editor.addEventListener("blur", () => save());
  approve.addEventListener("click", () => save(true));
  editor.addEventListener("keydown", (event) => {
    if (event.key === "Escape") editor.value = stored;
    if (!isEnter(event)) return;
    event.preventDefault();
    save();
    const next = editors()[editors().indexOf(editor) + 1];
    (next ?? (byId("next").hidden ? byId("review-heading") : byId("next"))).focus();
  });
  return item;
}

async function showPage(start) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  await saved();
  const query = new URLSearchParams({ language: byId("review-language").value, q: byId("find").value, offset: start, limit: PAGE });
  const { total, rows } = await get(`documents/${job.id}/rows?${query}`, signal);
  offset = start;
  byId("rows").replaceChildren(...rows.map((row) => rowItem(row, signal)));
  const [first, last, all] = [start + 1, start + rows.length, total].map((number) => number.toLocaleString("en"));
  byId("range").textContent = rows.length ? `${first} to ${last} of ${all}` : "Nothing found";
  byId("previous").hidden = !start;
  byId("next").hidden = start + PAGE >= total;
}

export async function openReview(chosen) {
  job = chosen;
  byId("review-heading").textContent = `Review of ${job.name}`;
  byId("review-language").replaceChildren(...job.languages.map((code) => new Option(languageName(code), code)));
  byId("find").value = byId("review-error").textContent = "";
  await showPage(0);
  byId("review").hidden = false;
  byId("review-heading").focus({ preventScroll: true });
  byId("review").scrollIntoView();
}

export function closeReview(id) {
  if (job?.id === id) byId("review").hidden = true;
}

export function setUpReview() {
  const turn = (pages) => showPage(offset + pages * PAGE).then(() => editors()[0]?.focus(), report);
  byId("previous").addEventListener("click", () => turn(-1));
  byId("next").addEventListener("click", () => turn(1));
  for (const id of ["review-language", "find"]) byId(id).addEventListener("input", () => showPage(0).catch(report));
}
