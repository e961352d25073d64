// One caption with one photo.

import { call } from "./api.js";
import { clearRegions, showAttention } from "./attention.js";
import { byId, setBusy } from "./dom.js";
import { chosenModel, withModel } from "./models.js";

const FLAGS = {
  truncated: "The text was cut off at the model's length limit.",
  lost_text: "A number, name, link or symbol did not survive translation.",
  photo_ignored: "This model ignores the photo.",
};

let photo = null;
let asking = null;

function showPreview(url) {
  if (url) byId("preview").src = url;
  byId("frame").hidden = !url;
  byId("prompt").hidden = Boolean(url);
}

function clearAnswer() {
  byId("translations").hidden = byId("attention").hidden = true;
  byId("remarks").textContent = "";
  clearRegions();
}

function setPhoto(file) {
  photo = file;
  asking?.abort();
  byId("photo").value = ""; // so that choosing the same file again is a change
  byId("photo-bar").hidden = !file;
  byId("photo-name").textContent = file?.name ?? "";
  URL.revokeObjectURL(byId("preview").src);
  showPreview(file && URL.createObjectURL(file));
  clearAnswer();
  translate();
}

function showAnswer(caption, answer) {
  showPreview(answer.preview);
  byId("with-row").hidden = !answer.preview;
  byId("with").textContent = answer.translation;
  byId("without").textContent = answer.without_photo;
  byId("translations").hidden = false;
  for (const id of ["with", "without", "target-words"]) byId(id).lang = chosenModel().target;
  byId("remarks").textContent = [answer.warning, ...answer.flags.map((flag) => FLAGS[flag])].filter(Boolean).join(" ");
  showAttention(caption, answer.regions, answer.attention);
}

function setAsking(request) {
  asking = request;
  setBusy(byId("translate"), Boolean(request));
  byId("caption-card").setAttribute("aria-busy", Boolean(request));
}

async function translate() {
  const caption = byId("caption").value;
  if (!caption.trim()) return;
  asking?.abort(); // an earlier answer must not arrive after this one
  const request = new AbortController();
  setAsking(request);
  byId("caption-error").textContent = "";
  try {
    const body = withModel(new FormData());
    body.set("q", caption);
    if (photo) body.set("photo", photo);
    showAnswer(caption, await (await call("explain", { method: "POST", body, signal: request.signal })).json());
  } catch (error) {
    if (request.signal.aborted) return;
    clearAnswer();
    byId("caption-error").textContent = error.message;
  } finally {
    if (asking === request) setAsking(null);
  }
}

export function setUpCaption() {
  const card = byId("caption-card");
  byId("model").addEventListener("change", translate);
  byId("photo").addEventListener("change", ({ target }) => target.files.length && setPhoto(target.files[0]));
  byId("preview").addEventListener("error", () => showPreview(null)); // as for HEIC, until the server has drawn it
  byId("remove-photo").addEventListener("click", () => {
    setPhoto(null);
    byId("photo").focus();
  });
  byId("caption-form").addEventListener("submit", (event) => {
    event.preventDefault();
    translate();
  });
  byId("caption").addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    byId("caption-form").requestSubmit();
  });
  card.addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    card.classList.add("dragging");
  });
  card.addEventListener("dragleave", () => card.classList.remove("dragging"));
  for (const name of ["drop", "paste"]) {
    card.addEventListener(name, (event) => {
      const { files, types } = event.dataTransfer ?? event.clipboardData;
      card.classList.remove("dragging");
      // A spreadsheet copies a cell both as text and as a picture.
      if (!files.length || (name === "paste" && types.includes("text/plain"))) return;
      event.preventDefault();
      setPhoto(files[0]);
    });
  }
}
