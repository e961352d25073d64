// The words that have several senses: which was taken and why, and a button for each of the others.

import { byId, element } from "./dom.js";

const DECIDED_BY = {
  photo: "decided by the photo",
  text: "decided by the text",
  lexicon: "its usual sense",
  user: "your choice",
  model: "left to the model",
};

let chosen = new Map();
let pressed = null; // the button that must have the focus again when the list is redrawn

const wordsOf = (text) => text.normalize().toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? [];

function isIn(caption, key) {
  const [word, occurrence] = key.split("#");
  const [all, own] = [wordsOf(caption), wordsOf(word)];
  return all.filter((_, start) => own.every((each, place) => all[start + place] === each)).length >= occurrence;
}

// A choice holds for as long as the caption has its word.
export function chosenSenses(caption) {
  chosen = new Map([...chosen].filter(([key]) => isIn(caption, key)));
  return JSON.stringify(Object.fromEntries(chosen));
}

export function forgetSenses() {
  chosen = new Map();
}

function senseButton(word, { sense, translation }, isTaken, language, onChoice) {
  const button = element("button", "", "sense");
  if (translation) button.append(Object.assign(element("strong", translation), { lang: language }), " ");
  button.append(element("span", sense));
  button.setAttribute("aria-pressed", isTaken);
  button.dataset.key = `${word}\n${sense}`;
  button.addEventListener("click", () => {
    if (chosen.get(word) === sense) chosen.delete(word);
    else chosen.set(word, sense);
    pressed = button.dataset.key;
    onChoice();
  });
  return button;
}

export function showSenses(choices, language, onChoice) {
  const groups = choices.map((choice) => {
    const sure = choice.by !== "user" && choice.confidence ? `, ${Math.round(100 * choice.confidence)}% sure` : "";
    const legend = element("legend", choice.word);
    legend.append(element("span", ` ${DECIDED_BY[choice.by]}${sure}`, "hint"));
    const senses = [...(choice.sense ? [choice] : []), ...choice.rivals].sort((a, b) => a.sense.localeCompare(b.sense));
    const word = `${choice.word.toLowerCase()}#${choice.occurrence}`;
    const group = element("fieldset", "", "words");
    group.append(legend, ...senses.map((each) => senseButton(word, each, each === choice, language, onChoice)));
    return group;
  });
  byId("choices").replaceChildren(...groups);
  byId("senses").hidden = !groups.length && byId("guess-gender").checked;
  [...byId("choices").querySelectorAll("button")].find((button) => button.dataset.key === pressed)?.focus();
  pressed = null;
}
