// A caption file with its photos, as a job. The job outlasts a reload of the page.

import { call, upload } from "./api.js";
import { byId, element, setBusy } from "./dom.js";
import { withModel } from "./models.js";

const LOOK_MILLISECONDS = 500;
const PHOTO = /^[^.].*\.(jpe?g|jpe|jfif|mpo|png|webp|gif|bmp|tiff?|hei[cf]|hif|avif|jp2|p[pg]m)$/i;

let job = JSON.parse(sessionStorage.getItem("job")); // its id, and the name of its file
let sending = null;
let busy = false;

const rows = (count) => `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;

function showProgress(text, share) {
  if (byId("job-state").textContent !== text) byId("job-state").textContent = text;
  byId("progress").hidden = false;
  if (share) byId("progress").value = share;
  else byId("progress").removeAttribute("value");
}

function showStatus({ state, finished, total, done, failed, activity, error, messages, failures }) {
  const reached = `${(done + failed).toLocaleString("en")} of ${rows(total)} done`;
  const said = [failed ? `${reached}, ${failed} with an error.` : `${reached}.`, activity && `${activity}.`, ...messages];
  const word = { done: "Finished:", cancelled: "Cancelled:", failed: "Failed:" }[state];
  showProgress([word, ...said].filter(Boolean).join(" "), (done + failed) / total);
  byId("progress").hidden = finished && !(done + failed);
  byId("failures").replaceChildren(...failures.map((failure) => element("li", failure)));
  byId("file-error").textContent = error ?? "";
  byId("download").hidden = !finished;
}

async function follow() {
  for (;;) {
    try {
      const status = await (await call(`jobs/${job.id}`)).json();
      showStatus(status);
      if (status.finished) return;
    } catch (error) {
      if (error.status < 500) throw error;
      byId("file-error").textContent = error.message; // the job goes on when the server is back
    }
    await new Promise((resolve) => setTimeout(resolve, LOOK_MILLISECONDS));
  }
}

async function submit() {
  const body = withModel(new FormData(byId("file-form")));
  const name = byId("file").files[0].name;
  for (const photo of byId("photos").files) body.append("photos", photo);
  for (const photo of byId("folder").files) {
    if (PHOTO.test(photo.name)) body.append("photos", photo, photo.webkitRelativePath);
  }
  sending = new AbortController();
  const { id } = await upload("jobs", body, sending.signal, (share) => showProgress("Uploading.", share)).finally(() => {
    sending = null;
  });
  job = { id, name };
  sessionStorage.setItem("job", JSON.stringify(job));
  await follow();
}

async function run(work) {
  if (busy) return;
  setBusy(byId("start"), (busy = true));
  byId("cancel").hidden = false;
  byId("download").hidden = true;
  byId("file-error").textContent = "";
  byId("failures").replaceChildren();
  try {
    await work();
  } catch (error) {
    if (error.status === 404) sessionStorage.removeItem("job");
    byId("progress").hidden = true;
    byId("job-state").textContent = "";
    byId("file-error").textContent = error.message;
  }
  if (document.activeElement === byId("cancel")) byId("start").focus();
  byId("cancel").hidden = true;
  setBusy(byId("start"), (busy = false));
}

async function download() {
  const response = await call(`jobs/${job.id}/result`);
  const [extension] = response.headers.get("Content-Disposition").match(/\.\w+(?="$)/);
  const link = element("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = `${job.name.replace(/\.\w+$/, "")}-translated${extension}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function cancel() {
  if (sending) sending.abort();
  else await call(`jobs/${job.id}/cancel`, { method: "POST" });
}

export function setUpFile() {
  const report = (error) => (byId("file-error").textContent = error.message);
  byId("file-form").addEventListener("submit", (event) => {
    event.preventDefault();
    run(submit);
  });
  byId("cancel").addEventListener("click", () => cancel().catch(report));
  byId("download").addEventListener("click", () => download().catch(report));
}

export function resumeJob() {
  if (job) run(follow);
}
