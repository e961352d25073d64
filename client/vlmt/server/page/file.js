// A file with its photos: upload them, choose what to translate from what is there, and start a job.

import { call, post, upload, worded } from "./api.js";
import { acceptDrops, byId, counted, element, onFiles, setBusy } from "./dom.js";
import { refreshJobs } from "./jobs.js";
import { chosenModel, formality, languageName, modelsForFile, modelsReady } from "./models.js";

const PHOTO = /^[^.].*\.(jpe?g|jpe|jfif|mpo|png|webp|gif|bmp|tiff?|hei[cf]|hif|avif|jp2|p[pg]m|xmp|zip)$/i;

const OWN_CAPTIONS = Symbol("the photos stand in for a file");

let source = null; // the file, or OWN_CAPTIONS
let draft = null; // its id on the server, until its job starts
let hasChoices = false; // whether the controls hold this file's columns
let photos = new Map(); // by their paths. They are kept until a job starts or they are removed.
let glossary = null;
let sending = null;
let steps = Promise.resolve();

const ticked = (id) => [...byId(id).querySelectorAll(":checked")].map((box) => box.value);
const say = (text) => (byId("file-state").textContent = text);

// One at a time, so that photos follow their file, and no answer overtakes another.
function queue(step) {
  steps = steps.then(async () => {
    byId("file-error").textContent = "";
    setBusy(byId("start"), true);
    try {
      await modelsReady();
      await step();
    } catch (error) {
      say("");
      byId("file-error").textContent = error.message;
    }
    setBusy(byId("start"), false);
  });
}

async function send(path, body) {
  sending = new AbortController();
  byId("uploading").hidden = false;
  say("Uploading.");
  try {
    return await upload(path, body, sending.signal, (share) => (byId("upload-progress").value = share));
  } finally {
    byId("uploading").hidden = true;
  }
}

function choices() {
  const [image_column, targets] = [byId("image-column").value, ticked("languages")];
  const table = hasChoices ? { columns: ticked("columns"), image_column, use_photos: Boolean(image_column) } : {};
  return { ...table, targets, encoding: byId("encoding").value };
}

function checkbox(text, value, checked) {
  const label = element("label", text, "check");
  label.prepend(Object.assign(element("input"), { type: "checkbox", value, checked }));
  return label;
}

function sheetTable({ sheet, columns, rows }) {
  const table = element("table");
  table.createCaption().textContent = sheet ? `First rows of ${sheet}` : "First rows";
  table.createTHead().insertRow().append(...columns.map((name) => element("th", name)));
  const body = table.createTBody();
  for (const cells of rows) body.insertRow().append(...cells.map((cell) => element("td", cell)));
  const frame = Object.assign(element("div", "", "scrolls"), { tabIndex: 0, role: "group", ariaLabel: table.caption.textContent });
  frame.append(table);
  return frame;
}

function showChoices({ sheets, is_table, columns, image_column }) {
  const headers = [...new Set(sheets.flatMap((sheet) => sheet.columns))];
  byId("sheets").replaceChildren(...sheets.map(sheetTable));
  byId("column-choices").hidden = !is_table;
  byId("columns").replaceChildren(...headers.map((name) => checkbox(name, name, columns.includes(name))));
  byId("image-column").replaceChildren(new Option("None", ""), ...headers.map((name) => new Option(name, name)));
  byId("image-column").value = image_column ?? "";
  hasChoices = is_table;
}

export function showLanguages() {
  const box = ({ target }) => checkbox(languageName(target), target, target === chosenModel().target);
  byId("languages").replaceChildren(...modelsForFile().map(box));
}

function summary({ texts, photos_named, photos_matched, photos_missing }) {
  const more = photos_named - photos_matched > photos_missing.length ? " and more" : "";
  const missing = photos_missing.length ? ` Add these under “Photos”, or go on without them: ${photos_missing.join(", ")}${more}.` : "";
  const matched = photos_named ? `${photos_matched.toLocaleString("en")} of ${counted(photos_named, "photo")} matched.` : "No photos.";
  return `${counted(texts, "text")} to translate. ${matched}${missing}`;
}

async function preview() {
  if (!draft) return;
  say("Reading the file.");
  const found = await post(`documents/${draft}/preview`, choices());
  if (!hasChoices) showChoices(found);
  byId("setup").hidden = false;
  byId("export").textContent = found.export ?? "";
  say(found.problem ? "" : summary(found));
  byId("file-error").textContent = worded(found.problem ?? "");
  byId("file-warnings").replaceChildren(...found.warnings.map((warning) => element("li", worded(warning))));
}

function forgetFile() {
  source = draft = null;
  hasChoices = false;
  byId("setup").hidden = true;
  byId("encoding").value = byId("file-name").textContent = byId("export").textContent = ""; // the next file has an encoding of its own
  for (const id of ["sheets", "file-warnings"]) byId(id).replaceChildren();
  showPhotos();
}

function showPhotos() {
  const zips = [...photos.keys()].filter((path) => /\.zip$/i.test(path)).length;
  const parts = [photos.size > zips && counted(photos.size - zips, "photo"), zips && counted(zips, "zip")];
  byId("photo-count").textContent = `${parts.filter(Boolean).join(" and ")} chosen.`;
  byId("chosen-photos").hidden = !photos.size;
  byId("own-captions").hidden = Boolean(source);
}

function setGlossary(chosen) {
  glossary = chosen;
  byId("glossary-name").textContent = chosen?.name ?? "";
  byId("remove-glossary").hidden = !chosen;
}

function withPhotos(entries) {
  const body = new FormData();
  for (const [path, photo] of entries) body.append("photos", photo, path);
  return body;
}

function discardDraft() {
  if (draft) call(`documents/${draft}`, { method: "DELETE" }).catch(() => {}); // else the server drops it in a day
  forgetFile();
}

// It takes over the photos of the file that it replaces.
async function setFile(chosen) {
  discardDraft();
  const body = withPhotos(photos);
  if (chosen !== OWN_CAPTIONS) body.set("file", chosen);
  const { id, name } = await send("documents", body);
  [source, draft] = [chosen, id];
  byId("file-name").textContent = name;
  showPhotos();
  await preview();
}

// `more` has each photo with its path. Those that the server refuses for a file that it has are not kept.
async function add(chosen, more) {
  const isAdded = !chosen && draft && source !== OWN_CAPTIONS;
  if (isAdded) await send(`documents/${draft}/photos`, withPhotos(more));
  photos = new Map([...photos, ...more]);
  showPhotos();
  if (isAdded) await preview();
  else if (chosen ?? source) await setFile(chosen ?? source);
  else say("Now choose the file that names the photos, or translate their own captions.");
}

async function removePhotos() {
  photos = new Map();
  byId("photos").focus();
  say("");
  if (source && source !== OWN_CAPTIONS) await setFile(source);
  else discardDraft();
}

async function start() {
  if (!draft) return;
  const { columns = [], targets, ...fields } = choices();
  if (!targets.length) throw new Error("Tick at least one of the “Languages”.");
  if (hasChoices && !columns.length) throw new Error("Tick at least one of the “Text columns”.");
  const body = new FormData();
  for (const [name, value] of Object.entries({ ...fields, source: chosenModel().source, formality: formality() })) body.set(name, value);
  for (const column of columns) body.append("columns", column);
  for (const { name, target } of modelsForFile().filter((model) => targets.includes(model.target))) {
    body.append("targets", target);
    body.append("models", name);
  }
  if (glossary) body.set("glossary", glossary);
  say("Starting.");
  const { name } = await post(`documents/${draft}/start`, body);
  photos = new Map();
  forgetFile();
  setGlossary(null);
  say(`${name} is now under “Jobs”.`);
  await refreshJobs();
  byId("jobs-heading").focus();
}

function photosAmong(found, mayBeNone = false) {
  const among = found.filter(([, file]) => PHOTO.test(file.name));
  if (!among.length && !mayBeNone) throw new Error("The folder holds no photo: choose one with .jpg, .png or the like.");
  return among;
}

async function filesOf(entry) {
  if (entry.isFile) return [[entry.fullPath.slice(1), await new Promise((resolve, reject) => entry.file(resolve, reject))]];
  const reader = entry.createReader();
  const found = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    found.push(...(await Promise.all(some.map(filesOf))).flat());
  }
  return found;
}

function drop({ items }) {
  // The items are gone once the event is over.
  const dropped = [...items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const isLoneSidecar = (file) => dropped.length === 1 && /\.xmp$/i.test(file.name);
  queue(async () => {
    const found = await Promise.all(dropped.map(([entry, file]) => (entry?.isDirectory ? filesOf(entry) : [[file.name, file]])));
    const others = dropped.filter(([entry, file]) => !entry?.isDirectory && (!PHOTO.test(file.name) || isLoneSidecar(file)));
    if (others.length > 1) throw new Error("Drop one file to translate at a time, with any number of photos.");
    await add(others[0]?.[1], photosAmong(found.flat(), others.length));
  });
}

export function setUpFile() {
  acceptDrops(byId("file-card"), drop);
  onFiles("file", ([chosen]) => queue(() => add(chosen, [])));
  onFiles("photos", (files) => queue(() => add(null, files.map((each) => [each.name, each]))));
  onFiles("folder", (files) => queue(() => add(null, photosAmong(files.map((each) => [each.webkitRelativePath, each])))));
  onFiles("glossary", ([chosen]) => setGlossary(chosen));
  byId("remove-glossary").addEventListener("click", () => {
    setGlossary(null);
    byId("glossary").focus();
  });
  byId("remove-photos").addEventListener("click", () => queue(removePhotos));
  byId("own-captions").addEventListener("click", () => queue(() => setFile(OWN_CAPTIONS).then(() => byId("start").focus())));
  byId("stop-upload").addEventListener("click", () => sending.abort());
  byId("model").addEventListener("change", () => {
    showLanguages();
    queue(preview);
  });
  for (const id of ["column-choices", "languages"]) byId(id).addEventListener("change", () => queue(preview));
  byId("encoding").addEventListener("change", () =>
    queue(() => {
      hasChoices = false; // the headers may read differently now
      return preview();
    }),
  );
  byId("setup").addEventListener("submit", (event) => {
    event.preventDefault();
    queue(start);
  });
}
