// A job's sentences, a page at a time, kept as the download has them while others work on them too.

import { get, post } from "./api.js";
import { byId, counted, setText } from "./dom.js";
import { draftsOf, dropDraft, fetchRows, isUnsaved, onAnswer, send } from "./drafts.js";
import { languageName } from "./models.js";
import { RowView } from "./review-row.js";

const PAGE = 25;
const STORED = "vlmt-review";
const REFRESH_MILLISECONDS = 4000;
const TYPING_MILLISECONDS = 150;
const FILTERS = ["review-language", "review-show", "review-column", "find"];
const FLAGS = { low_confidence: "Model unsure", llm_failed: "Language model failed", instruction: "Care or safety instruction" };

let job = null;
let views = [];
let loading = null;
let refreshing;
let answers = 0; // counted, since what was asked for before a save was answered may be older than it
let addingTerm = null;

const number = (count) => count.toLocaleString("en");
const report = (error) => error.name === "AbortError" || setText(byId("review-error"), error.message);
const unsaved = (id) => draftsOf(id).filter(isUnsaved);

// Whatever downloads the translations waits for this.
export async function saved(id) {
  await send();
  const { length } = unsaved(id);
  if (length && !confirm(`${counted(length, "correction")} under review could not be saved yet. Download without?`)) {
    throw new Error("Not downloaded: save or undo the corrections under review first.");
  }
}

// Keeps the choice, even if it has nothing left.
function setOptions(select, options) {
  const [chosen] = select.selectedOptions;
  const all = chosen && !options.some(([value]) => value === chosen.value) ? [...options, [chosen.value, chosen.text.replace(/\(.*\)/, "(0)")]] : options;
  const value = select.value;
  if (String(all) !== String([...select.options].map((each) => [each.value, each.text]))) {
    select.replaceChildren(...all.map(([code, label]) => new Option(label, code, false, code === value)));
  }
}

function showProgress({ progress: { sentences, reviewed, to_check, flags }, columns }) {
  const left = sentences - reviewed;
  const flagName = (flag) => FLAGS[flag] ?? flag[0].toUpperCase() + flag.slice(1).replaceAll("_", " ");
  setText(byId("review-left"), `${number(reviewed)} of ${counted(sentences, "sentence")} reviewed. ${number(left)} left, ${number(to_check)} of them to check.`);
  Object.assign(byId("review-progress"), { max: sentences || 1, value: reviewed });
  setOptions(byId("review-show"), [
    ["", "All"],
    ["show=flagged", `To check (${number(to_check)})`],
    ["show=open", `Not reviewed (${number(left)})`],
    ["show=reviewed", `Reviewed (${number(reviewed)})`],
    ...Object.keys(flags).sort().map((flag) => [`flag=${flag}`, `${flagName(flag)} (${number(flags[flag])})`]),
  ]);
  setOptions(byId("review-column"), [["", "All"], ...columns.map((column) => [column, column])]);
  byId("review-column").parentElement.hidden = columns.length < 2;
}

function showUnsaved() {
  const stuck = unsaved(job.id).filter((draft) => draft.refusal || !(draft.action || views.some((view) => view.id === draft.row && view.item.matches(":focus-within"))));
  byId("unsaved").hidden = !stuck.length;
  setText(byId("unsaved-count"), stuck.length ? `${counted(stuck.length, "correction")} not saved.` : "");
}

// A correction may reach other rows, and other people make them too.
async function refresh() {
  clearTimeout(refreshing);
  if (!job) return;
  const [shown, before] = [views, answers];
  try {
    if (document.hidden) return;
    const page = await fetchRows(job.id, shown.map((view) => view.id), byId("review-language").value);
    if (shown !== views || before !== answers) return;
    shown.forEach((view, index) => view.show(page.rows[index]));
    showProgress(page);
    showUnsaved();
    setText(byId("review-error"), "");
    setText(byId("review-state"), "");
  } catch (error) {
    if (shown !== views) return;
    if (error.status === 409) setText(byId("review-state"), "The job is translating. Corrections are saved when it has ended.");
    else report(error);
  } finally {
    clearTimeout(refreshing);
    refreshing = setTimeout(refresh, byId("review-state").textContent ? REFRESH_MILLISECONDS / 8 : REFRESH_MILLISECONDS);
  }
}

function moveOn(view, step) {
  const button = byId(step > 0 ? "next" : "previous");
  const target = views[views.indexOf(view) + step]?.editor ?? (button.hidden ? view.editor : button);
  target.focus({ preventScroll: true });
  (target.closest("li") ?? target).scrollIntoView({ block: "nearest" });
}

function filters() {
  const [language, show, column, q] = FILTERS.map((id) => byId(id).value);
  return [...new URLSearchParams(show), ...Object.entries({ language, column, q }).filter(([, value]) => value)];
}

// `where` has the row that the page comes after or before, or the rows themselves.
async function showPage(where = [], query = [...filters(), ...where]) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  await send();
  const page = await get(`documents/${job.id}/rows?${new URLSearchParams(query)}&limit=${PAGE}`, signal);
  const { total, offset, rows } = page;
  if (!rows.length && total) return showPage(); // the rest has left the list
  sessionStorage.setItem(STORED, JSON.stringify({ job, where, chosen: FILTERS.map((id) => byId(id).value) }));
  views = rows.map((row) => new RowView(job.id, row, { signal, moveOn, addTerm }));
  byId("rows").replaceChildren(...views.map((view) => view.item));
  byId("range").textContent = rows.length ? `${number(offset + 1)} to ${number(offset + rows.length)} of ${number(total)}` : "Nothing found";
  byId("previous").hidden = !offset;
  byId("next").hidden = offset + rows.length >= total;
  setText(byId("review-error"), "");
  showProgress(page);
  showUnsaved();
  clearTimeout(refreshing);
  refreshing = setTimeout(refresh, REFRESH_MILLISECONDS);
}

function addTerm(view, language, term, translation) {
  addingTerm = { view, language };
  byId("review-term").value = term.trim();
  byId("review-term-translation").value = translation.trim();
  byId("review-term-translation").lang = language;
  setText(byId("review-term-error"), "");
  byId("review-term-dialog").showModal();
}

async function submitTerm(event) {
  event.preventDefault();
  try {
    await send();
    const terms = { [byId("review-term").value]: byId("review-term-translation").value };
    await post(`documents/${job.id}/terms`, { language: addingTerm.language, terms });
    byId("review-term-dialog").close();
    addingTerm.view.editor.focus();
    refresh();
  } catch (error) {
    setText(byId("review-term-error"), error.message);
  }
}

async function open({ id, name, languages }, chosen, where) {
  job = { id, name, languages };
  views = [];
  byId("rows").replaceChildren();
  byId("review-heading").textContent = `Review of ${name}`;
  const options = [...languages.map((code) => new Option(languageName(code), code)), new Option("All", "")];
  byId("review-language").replaceChildren(...options);
  byId("review-language").parentElement.hidden = languages.length < 2;
  for (const index of [1, 2]) byId(FILTERS[index]).replaceChildren(new Option(chosen[index], chosen[index]));
  FILTERS.forEach((filter, index) => (byId(filter).value = chosen[index]));
  await showPage(where);
  byId("review").hidden = false;
  byId("review-heading").focus({ preventScroll: true });
  byId("review").scrollIntoView();
}

export const openReview = (chosen) => open(chosen, [chosen.languages[0], "", "", ""], []);

// After a reload, once the server can be asked.
export async function resumeReview() {
  const stored = JSON.parse(sessionStorage.getItem(STORED));
  send();
  if (stored && !job) await open(stored.job, stored.chosen, stored.where).catch((error) => error.status === 404 && closeReview(stored.job.id));
}

// For a job that is deleted.
export function closeReview(id) {
  for (const draft of draftsOf(id)) dropDraft(id, draft.row);
  if (job?.id !== id) return;
  [job, views, byId("review").hidden] = [null, [], true];
  sessionStorage.removeItem(STORED);
}

export function setUpReview() {
  const onClick = (id, show) => byId(id).addEventListener("click", () => show().then(() => views[0]?.editor.focus(), report));
  onClick("previous", () => showPage([["before", views[0].id]]));
  onClick("next", () => showPage([["after", views.at(-1).id]]));
  onClick("show-unsaved", () => showPage([], unsaved(job.id).slice(0, PAGE).map((draft) => ["row", draft.row])));
  let typing;
  for (const id of FILTERS) {
    byId(id).addEventListener("input", () => {
      clearTimeout(typing);
      typing = setTimeout(() => showPage().catch(report), id === "find" ? TYPING_MILLISECONDS : 0);
    });
  }
  byId("review-term-form").addEventListener("submit", submitTerm);
  byId("review-term-cancel").addEventListener("click", () => byId("review-term-dialog").close());
  onAnswer((id, rowId, row, action) => {
    if (id !== job?.id) return;
    answers++;
    views.find((view) => view.id === rowId)?.show(row ?? undefined, action);
    showUnsaved();
    if (row) refresh();
  });
}
