// One caption with one photo.

import { call, post, worded } from "./api.js";
import { clearRegions, showAttention } from "./attention.js";
import { acceptDrops, byId, isEnter, onFiles, setBusy } from "./dom.js";
import { chosenModel, formality, modelsReady } from "./models.js";
import { chosenSenses, forgetSenses, showSenses } from "./senses.js";

const SAMPLE_CAPTION = "The pilot is smiling.";
const MAX_PHOTO_BYTES = 255 << 20; // what fits into a request

let photo = null;
let reading = Promise.resolve(); // of the photos that were chosen, in turn
let asking = null;

function clearAnswer() {
  byId("translations").hidden = byId("senses").hidden = byId("attention").hidden = true;
  byId("remarks").textContent = byId("engine").textContent = byId("caption-error").textContent = "";
  clearRegions();
}

function setPhoto(file, preview) {
  photo = file;
  byId("remove-photo").hidden = byId("frame").hidden = !file;
  byId("sample").hidden = byId("prompt").hidden = Boolean(file);
  byId("photo-name").textContent = file?.name ?? "";
  URL.revokeObjectURL(byId("preview").src);
  if (file) byId("preview").src = URL.createObjectURL(preview);
  forgetSenses();
  clearAnswer();
  translate();
}

// The server draws it, as browsers cannot show HEIC, and says at once what is wrong with a file that is no photo.
async function previewOf(file, isFolder) {
  if (isFolder) throw new Error("It is a folder: drop one photo here, or the folder under “A file”.");
  if (file.size > MAX_PHOTO_BYTES) throw new Error(`It is over the limit of ${MAX_PHOTO_BYTES >> 20} MiB: save it as JPEG, or smaller.`);
  const body = new FormData();
  body.set("photo", file);
  return (await call("preview", { method: "POST", body })).blob();
}

function choosePhoto(file, isFolder = false) {
  reading = reading.then(async () => {
    byId("photo-error").textContent = "";
    try {
      setPhoto(file, await previewOf(file, isFolder));
    } catch (error) {
      byId("photo-error").textContent = `${file.name} is not used. ${error.message}`;
    }
  });
}

async function trySample() {
  const sample = await (await call("sample")).blob();
  if (!byId("caption").value.trim()) byId("caption").value = SAMPLE_CAPTION;
  choosePhoto(new File([sample], "astronaut.png"));
  byId("translate").focus();
}

function showAnswer(answer) {
  const { target, llm } = chosenModel();
  byId("with-row").hidden = !answer.preview;
  byId("with").textContent = answer.translation;
  byId("without").textContent = answer.without_photo;
  byId("translations").hidden = false;
  for (const id of ["with", "without", "target-words"]) byId(id).lang = target;
  byId("engine").textContent = llm ? `Written by ${answer.model}.` : "";
  byId("remarks").textContent = worded([answer.warning ?? "", ...answer.reasons].join(" ").trim());
  showSenses(answer.choices, target, translate);
  showAttention(answer);
  byId("answer").scrollIntoView({ block: "nearest" });
}

function setAsking(request) {
  asking = request;
  setBusy(byId("translate"), Boolean(request));
  byId("caption-card").setAttribute("aria-busy", Boolean(request));
}

async function translate() {
  const caption = byId("caption").value;
  asking?.abort(); // an earlier answer must not arrive after this one
  if (!caption.trim()) return clearAnswer();
  const request = new AbortController();
  setAsking(request);
  byId("caption-error").textContent = "";
  try {
    await Promise.all([modelsReady(), reading]);
    const { name, source, target, picks_senses } = chosenModel();
    const fields = { q: caption, model: name, source, target, formality: formality(), guess_gender: byId("guess-gender").checked };
    const body = new FormData();
    for (const [field, value] of Object.entries(fields)) body.set(field, value);
    if (picks_senses) body.set("senses", chosenSenses(caption));
    if (photo) body.set("photo", photo);
    showAnswer(await post("explain", body, request.signal));
  } catch (error) {
    if (request.signal.aborted) return;
    clearAnswer();
    byId("caption-error").textContent = error.message;
  } finally {
    if (asking === request) setAsking(null);
  }
}

export function setUpCaption() {
  for (const id of ["model", "formality", "guess-gender"]) byId(id).addEventListener("change", translate);
  byId("caption").addEventListener("input", ({ target }) => target.value.trim() || translate());
  byId("sample").addEventListener("click", () => trySample().catch((error) => (byId("photo-error").textContent = error.message)));
  onFiles("photo", ([file]) => choosePhoto(file));
  byId("remove-photo").addEventListener("click", () => {
    setPhoto(null);
    byId("photo").focus();
  });
  byId("caption-form").addEventListener("submit", (event) => {
    event.preventDefault();
    translate();
  });
  byId("caption").addEventListener("keydown", (event) => {
    if (!isEnter(event)) return;
    event.preventDefault();
    byId("caption-form").requestSubmit();
  });
  acceptDrops(byId("caption-card"), ({ files, items }) => {
    choosePhoto(files[0], [...items].find((item) => item.kind === "file").webkitGetAsEntry()?.isDirectory);
  });
  document.addEventListener("paste", (event) => {
    const { files, types } = event.clipboardData;
    if (!files.length || types.includes("text/plain")) return; // a spreadsheet copies a cell as a picture too
    event.preventDefault();
    choosePhoto(files[0]);
    byId("drop").scrollIntoView({ block: "nearest" });
  });
}
