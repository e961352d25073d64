// What a reviewer has typed, kept through a reload until the server has it, and sent again until the server answers.

import { get, post } from "./api.js";

const STORED = "vlmt-drafts";
const RETRY_MILLISECONDS = 2000;

// By job and row: { job, row, text, version, action, refusal }. The version is the row's when the typing began.
// With an action ("save", "approve" or "revert") it is to be sent, and without one it is still being written.
const drafts = new Map(JSON.parse(sessionStorage.getItem(STORED) ?? "[]"));
let sending = Promise.resolve();
let retry;
let listener = () => {};

const keyOf = (job, row) => `${job}/${row}`;
export const draftOf = (job, row) => drafts.get(keyOf(job, row));
export const draftsOf = (job) => [...drafts.values()].filter((draft) => draft.job === job);

// Called with the job, a row's id, and the row as the server has it, if that is known.
export function onAnswer(callback) {
  listener = callback;
}

function store() {
  sessionStorage.setItem(STORED, JSON.stringify([...drafts]));
}

export function setDraft(draft) {
  drafts.set(keyOf(draft.job, draft.row), draft);
  store();
  if (draft.action) send();
}

export function dropDraft(job, row) {
  drafts.delete(keyOf(job, row));
  store();
}

export async function fetchRows(job, ids, language = "") {
  const query = new URLSearchParams([...ids.map((id) => ["row", id]), ...(language ? [["language", language]] : [])]);
  return get(`documents/${job}/rows?${query}&limit=${ids.length || 1}`);
}

// The row as it stands after the attempt, if the server has told.
async function attempt(draft) {
  const { job, row, action, text, version } = draft;
  try {
    const saved = await post(`documents/${job}/rows/${row}${action === "save" ? "" : `/${action}`}`, { text, version });
    const latest = draftOf(job, row);
    if (latest === draft) drafts.delete(keyOf(job, row));
    else if (latest?.version === version) latest.version = saved.version; // the typing has gone on
    return saved;
  } catch (error) {
    // 409 also means that the job is running, and then the row cannot be had either.
    const theirs = error.status === 409 ? await fetchRows(job, [row]).then(({ rows }) => rows[0], () => null) : null;
    const isRefused = [400, 404, 413].includes(error.status);
    Object.assign(draft, { refusal: theirs ? "" : error.message, action: theirs || isRefused ? null : action });
    if (theirs && draft.text === undefined && draftOf(job, row) === draft) drafts.delete(keyOf(job, row));
    return theirs && { ...theirs, isTheirs: true };
  }
}

// Resolves when each has been tried once more.
export function send() {
  sending = sending.then(async () => {
    clearTimeout(retry);
    for (const draft of drafts.values()) {
      if (!draft.action) continue;
      const action = draft.action;
      const row = await attempt(draft);
      store();
      listener(draft.job, draft.row, row, action);
    }
    if ([...drafts.values()].some((draft) => draft.action)) retry = setTimeout(send, RETRY_MILLISECONDS);
  });
  return sending;
}

export const isUnsaved = (draft) => draft.text !== undefined || Boolean(draft.action);

addEventListener("beforeunload", (event) => [...drafts.values()].some(isUnsaved) && event.preventDefault());
