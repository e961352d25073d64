// The choice of model and of the form of address, and what a user has to know of the model.

import { get } from "./api.js";
import { byId } from "./dom.js";

const languages = new Intl.DisplayNames(["en"], { type: "language" });
let models = [];
let loading = null;
let onReady;

export const chosenModel = () => models[byId("model").value];
export const formality = () => byId("formality").value;

// One for each language: the chosen model for its own, and the default ones for the others.
export function modelsForFile() {
  const { source, target } = chosenModel();
  return [chosenModel(), ...models.filter((model) => model.default && model.source === source && model.target !== target)];
}

export function languageName(code) {
  try {
    return languages.of(code);
  } catch {
    return code; // some models have codes of their own
  }
}

function describeLlm({ model, scope, photos }) {
  const sentences = scope === "all" ? "Texts" : "Sentences that it is unsure of";
  return `${sentences} go to the language model ${model}, ${photos ? "with" : "without"} their photos.`;
}

function showModel() {
  const { name, notice, uses_photos, takes_formality, llm } = chosenModel();
  const blind = !uses_photos && !llm?.photos && "It was not trained with photos, so it ignores them.";
  const said = [notice, blind, llm && describeLlm(llm)].filter(Boolean).join(" ");
  byId("notice").className = said ? "notice" : "hint"; // a narrow list can cut the name off
  byId("notice").textContent = said ? `Model ${name}: ${said}` : `Model ${name}.`;
  byId("address").hidden = !takes_formality;
  byId("formality").value = (takes_formality && localStorage.getItem("formality")) || "formal";
}

async function load() {
  models = await get("models");
  const label = (model) => `${languageName(model.source)} to ${languageName(model.target)} (${model.name})`;
  byId("model").replaceChildren(...models.map((model, index) => new Option(label(model), index)));
  byId("setup-error").textContent = "";
  showModel();
  onReady();
}

// It waits for the key if that is needed. After a failure, the next call tries again.
export function modelsReady() {
  return (loading ??= load().catch((error) => {
    loading = null;
    throw error;
  }));
}

export function setUpModels(whenReady) {
  onReady = whenReady;
  byId("model").addEventListener("change", showModel);
  byId("formality").addEventListener("change", () => localStorage.setItem("formality", formality()));
  modelsReady().catch((error) => (byId("setup-error").textContent = error.message));
}
