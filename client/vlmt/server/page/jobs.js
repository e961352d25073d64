// The server's list of translated files, kept fresh while any is running.

import { call, get, post, saveAs, worded } from "./api.js";
import { byId, counted, element, setText } from "./dom.js";
import { languageName } from "./models.js";
import { closeReview, openReview, saved } from "./review.js";
import { closeTerms, openTerms, showTermsJob } from "./terms.js";

const BUSY_MILLISECONDS = 500;
const IDLE_MILLISECONDS = 5000;
const STATES = { running: "Translating", done: "Finished", cancelled: "Stopped", failed: "Failed" };

const items = new Map(); // by id. They are updated in place, which keeps the keyboard's focus.
let timer;
let latest = 0;

function timeLeft(seconds) {
  if (seconds < 90) return counted(Math.ceil(seconds / 5) * 5 || 5, "second");
  return seconds < 5400 ? counted(Math.round(seconds / 60), "minute") : counted(Math.round(seconds / 3600), "hour");
}

function progressText({ total, done, failed, flagged, lacks, seconds_left, activity }) {
  const parts = [`${done.toLocaleString("en")} of ${counted(total, "text")} done`];
  if (failed) parts.push(`${failed.toLocaleString("en")} with an error`);
  const doubtful = Object.values(lacks).reduce((count, { texts }) => count - texts, flagged); // the untranslated are flagged too
  if (doubtful > 0) parts.push(`${doubtful.toLocaleString("en")} to check`);
  return [parts.join(", "), activity, seconds_left !== null && `About ${timeLeft(seconds_left)} left`].filter(Boolean).join(". ") + ".";
}

function lackText([language, { texts, places }]) {
  const where = `${texts > places.length ? ", such as" : ":"} ${places.join("; ")}`;
  return `The ${languageName(language)} download leaves ${counted(texts, "text")} untranslated${where}.`;
}

function setList(list, texts) {
  if (list.textContent !== texts.join("")) list.replaceChildren(...texts.map((text) => element("li", text)));
}

async function download({ id }, language) {
  await saved(id);
  const response = await call(`documents/${id}/result?bom=true&language=${encodeURIComponent(language)}`);
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const mark = `.${language}${Number(response.headers.get("Vlmt-Untranslated")) ? ".partial" : ""}`;
  const isSidecar = /\.xmp$/i.test(name); // which programs find by its photo's name
  await saveAs(response, isSidecar ? name : name.replace(/(\.\w+)?$/, (extension) => mark + extension));
}

async function remove({ id, name }) {
  if (!confirm(`Delete ${name}, its photos and its job? Your corrections stay in the translation memory.`)) return;
  await call(`documents/${id}`, { method: "DELETE" });
  closeReview(id);
  closeTerms(id);
  byId("jobs-heading").focus();
}

function newItem(job) {
  const item = byId("job-template").content.firstElementChild.cloneNode(true);
  const part = (name) => item.querySelector(`.${name}`);
  const onClick = (button, action) => {
    button.ariaLabel = `${button.textContent}: ${job.name}`;
    button.addEventListener("click", async () => {
      try {
        part("failure").textContent = "";
        await action();
        await refreshJobs();
      } catch (error) {
        part("failure").textContent = error.message;
      }
    });
    return button;
  };
  const when = new Date(1000 * job.submitted_at).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
  part("name").textContent = job.name;
  part("details").textContent = `${job.languages.map(languageName).join(", ")} · ${when}`;
  item.querySelector("progress").ariaLabel = `Progress of ${job.name}`;
  for (const action of ["cancel", "resume"]) {
    onClick(part(action), () => post(`documents/${job.id}/${action}`).then(() => part("name").focus())); // the button goes
  }
  onClick(part("terms"), () => openTerms(job, refreshJobs));
  onClick(part("review"), () => openReview(job));
  onClick(part("delete"), () => remove(job));
  const button = (language) => element("button", `Download ${languageName(language)}`, "quiet small ended");
  part("delete").before(...job.languages.map((language) => onClick(button(language), () => download(job, language))));
  return item;
}

function update(item, job) {
  setText(item.querySelector(".state"), `${STATES[job.state]}:`);
  setText(item.querySelector(".count"), progressText(job));
  const lacks = Object.entries(job.lacks).map(lackText);
  setList(item.querySelector(".notice"), [job.error, ...lacks, ...job.messages, ...job.failures].filter(Boolean).map(worded));
  const bar = item.querySelector("progress");
  Object.assign(bar, { hidden: job.finished, value: job.finished ? 0 : Math.max(bar.value, job.progress) });
  item.querySelector(".cancel").hidden = job.finished;
  for (const button of item.querySelectorAll(".ended")) button.hidden = !job.finished;
  item.querySelector(".resume").hidden = !job.can_resume;
  showTermsJob(job);
}

function show(jobs) {
  for (const [id, item] of items) if (!jobs.some((job) => job.id === id) && items.delete(id)) item.remove();
  for (const job of jobs.toReversed()) {
    if (!items.has(job.id)) byId("jobs").prepend(items.set(job.id, newItem(job)).get(job.id));
    update(items.get(job.id), job);
  }
  byId("no-jobs").hidden = jobs.length > 0;
}

export async function refreshJobs() {
  const turn = ++latest;
  clearTimeout(timer);
  const jobs = await get("documents").catch((error) => error);
  if (turn !== latest) return;
  const failed = jobs instanceof Error; // the jobs go on when the server is back
  setText(byId("jobs-error"), failed ? jobs.message : "");
  if (!failed) show(jobs);
  timer = setTimeout(refreshJobs, !failed && jobs.some((job) => !job.finished) ? BUSY_MILLISECONDS : IDLE_MILLISECONDS);
}
