// A job's terms, to be filled in or approved. Applying them translates their sentences again.

import { call, get, post, saveAs } from "./api.js";
import { byId, counted, setBusy, setText } from "./dom.js";
import { languageName } from "./models.js";

const [FIRST_TOP, MAX_TOP] = [100, 1000];

const edits = new Map(); // by job and language, each changed term with what was typed, until it is applied
let job = null;
let onApplied;
let top = FIRST_TOP;
let loading = null;
let applied = 0; // how many terms the running job is for

const language = () => byId("terms-language").value;
const say = (text) => setText(byId("terms-state"), text);
const inputOf = (source) => [...byId("term-list").children].find((item) => item.dataset.source === source)?.querySelector("input");

function editsOf(code) {
  const key = `${job.id} ${code}`;
  return edits.get(key) ?? edits.set(key, new Map()).get(key);
}

function sayEdits() {
  const count = job.languages.reduce((total, code) => total + editsOf(code).size, 0);
  say(count ? `${counted(count, "term")} changed, and not yet applied.` : "");
}

async function reporting(action) {
  byId("terms-error").textContent = "";
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    sayEdits();
    byId("terms-error").textContent = error.message;
  }
}

function termItem({ source, translation, suggestion, count, example }) {
  const item = byId("term-template").content.firstElementChild.cloneNode(true);
  const [input, approve, own] = [item.querySelector("input"), item.querySelector("button"), editsOf(language())];
  item.dataset.source = item.querySelector("strong").textContent = source;
  item.querySelector(".count").textContent = count ? `in ${counted(count, "sentence")}` : "";
  item.querySelector(".example").textContent = example ?? "";
  Object.assign(input, { placeholder: suggestion ?? "", lang: language(), ariaLabel: `Translation of the term ${source}` });

  function show(typed) {
    if (input.value !== typed) input.value = typed;
    item.classList.toggle("changed", own.has(source));
    approve.textContent = typed ? "Clear" : "Approve";
    Object.assign(approve, { hidden: !typed && !suggestion, ariaLabel: `${approve.textContent}: ${source}` });
  }
  function edit(typed) {
    if (typed.trim() === (translation ?? "")) own.delete(source);
    else own.set(source, typed.trim());
    show(typed);
    sayEdits();
  }
  show(own.get(source) ?? translation ?? "");
  input.addEventListener("input", () => edit(input.value));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) (item.nextElementSibling?.querySelector("input") ?? byId("apply-terms")).focus();
  });
  approve.addEventListener("click", () => edit(input.value ? "" : suggestion));
  return item;
}

async function showTerms() {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  const query = new URLSearchParams({ language: language(), top });
  const { terms, has_more, problem } = await get(`documents/${job.id}/terms?${query}`, signal);
  const added = [...editsOf(language()).keys()].filter((source) => !terms.some((term) => term.source === source));
  byId("term-list").replaceChildren(...[...added.map((source) => ({ source })), ...terms].map(termItem));
  byId("more-terms").hidden = !has_more || top === MAX_TOP;
  byId("terms-error").textContent = problem ?? "";
}

async function findTerms(wanted) {
  top = wanted;
  byId("term-list").replaceChildren();
  byId("more-terms").hidden = true;
  say("Finding the terms.");
  await showTerms();
  sayEdits();
}

async function apply() {
  const changed = job.languages.map((code) => [code, editsOf(code)]).filter(([, own]) => own.size);
  if (!changed.length) return say("No term has been changed.");
  const { id } = job;
  let count = 0;
  for (const [code, own] of changed) {
    const sent = [...own];
    await post(`documents/${id}/terms`, { language: code, terms: Object.fromEntries(sent.map(([source, typed]) => [source, typed || null])) });
    for (const [source, typed] of sent) if (own.get(source) === typed) own.delete(source);
    count += sent.length;
  }
  applied = count;
  await Promise.all([onApplied(), showTerms()]);
}

function addTerm(source) {
  if (!inputOf(source)) byId("term-list").prepend(termItem({ source }));
  inputOf(source).focus();
}

export function showTermsJob({ id, finished, state }) {
  if (job?.id !== id || !applied) return;
  if (!finished) return say("Translating their sentences again.");
  say(state === "done" ? `${counted(applied, "term")} applied. Corrected sentences are as they were.` : "The job has not finished: see “Jobs”.");
  applied = 0;
}

export async function openTerms(chosen, whenApplied) {
  [job, onApplied, applied] = [chosen, whenApplied, 0];
  byId("terms-heading").textContent = `Terms of ${job.name}`;
  byId("terms-language").replaceChildren(...job.languages.map((code) => new Option(languageName(code), code)));
  byId("terms").hidden = false;
  byId("terms-heading").focus();
  await reporting(() => findTerms(FIRST_TOP));
  byId("terms").scrollIntoView();
}

export function closeTerms(id) {
  for (const key of edits.keys()) if (key.startsWith(id)) edits.delete(key);
  if (job?.id === id) byId("terms").hidden = true;
}

export function setUpTerms() {
  const onClick = (id, action) =>
    byId(id).addEventListener("click", async () => {
      if (byId(id).ariaDisabled === "true") return;
      setBusy(byId(id), true);
      await reporting(action);
      setBusy(byId(id), false);
    });
  onClick("apply-terms", apply);
  onClick("download-glossary", async () => {
    if (job.languages.some((code) => editsOf(code).size)) throw new Error("Apply the terms first, or the glossary would lack your changes.");
    saveAs(await call(`documents/${job.id}/glossary`), "glossary.csv");
  });
  onClick("more-terms", async () => {
    const known = new Set([...byId("term-list").children].map((item) => item.dataset.source));
    await findTerms(Math.min(3 * top, MAX_TOP));
    [...byId("term-list").children].find((item) => !known.has(item.dataset.source))?.querySelector("input").focus();
  });
  byId("close-terms").addEventListener("click", () => {
    byId("terms").hidden = true;
    byId("jobs-heading").focus();
  });
  byId("terms-language").addEventListener("change", () => reporting(() => findTerms(FIRST_TOP)));
  byId("new-term").addEventListener("submit", (event) => {
    event.preventDefault();
    const source = byId("new-term-source").value.normalize().trim().replace(/\s+/g, " ");
    byId("new-term-source").value = "";
    if (source) addTerm(source);
  });
  addEventListener("beforeunload", (event) => [...edits.values()].some((own) => own.size) && event.preventDefault());
}
