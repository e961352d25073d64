// The regions on the photo, and how much each word of the translation drew on them and on the caption.

import { byId, counted, element } from "./dom.js";

const PALETTE = ["#ffd400", "#00e5ff", "#ff7ad9", "#7dff6b", "#ff9d45", "#c5b3ff"];
const GREY = "#9aa7b8";
const CONFIDENT = 0.5;
const MOST_SHARES = 6;

const isScene = (region) => region.class === "scene";
const nameOf = (region) =>
  isScene(region) ? "whole scene" : [region.attribute, region.class].filter(Boolean).join(" ") || "region";
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

const percent = (share) => `${Math.round(100 * share)}%`;

function coloured(node, colour) {
  node.style.setProperty("--colour", colour);
  return node;
}

const isWhole = (region) => `${region.box}` === "0,0,1,1";
// By confidence alone, a cat's eyes and whiskers would come before the cat.
const prominence = ({ box: [x0, y0, x1, y1], confidence }) => confidence * Math.sqrt((x1 - x0) * (y1 - y0));

function boxOf(region, label) {
  const [x0, y0, x1, y1] = region.box.map((share) => 100 * share);
  const box = element("span", "", x0 > 60 ? "box right" : "box");
  Object.assign(box.style, { left: `${x0}%`, top: `${y0}%`, width: `${x1 - x0}%`, height: `${y1 - y0}%` });
  box.append(element("span", label));
  return box;
}

// The confident ones, and those that decided a word. Returns the colour and the element of each box, by its corners.
function drawRegions(found, choices) {
  const decided = (region) => choices.filter((choice) => found[choice.region] === region).map(({ word }) => `“${word}”`);
  const shown = found.filter((region) => region.box && (region.confidence >= CONFIDENT || decided(region).length));
  const drawn = new Map();
  for (const region of shown.toSorted((a, b) => decided(b).length - decided(a).length || prominence(b) - prominence(a))) {
    if (drawn.has(`${region.box}`)) continue;
    const words = decided(region).join(", ");
    const label = `${isWhole(region) ? "whole photo: " : ""}${nameOf(region)} ${percent(region.confidence)}`;
    const isMinor = !words && drawn.size >= PALETTE.length; // more boxes at once would hide the photo
    const colour = isMinor || (isWhole(region) && !words) ? GREY : PALETTE[drawn.size % PALETTE.length];
    const name = isWhole(region) ? "whole photo" : (region.class ?? "region");
    const box = coloured(boxOf(region, words ? `${name} decided ${words}` : `${name} ${percent(region.confidence)}`), colour);
    const chip = coloured(element("li", words ? `${label}, decided ${words}` : label), colour);
    for (const node of [box, chip]) node.classList.toggle("decided", Boolean(words));
    box.classList.toggle("whole", isWhole(region));
    box.classList.toggle("minor", isMinor);
    chip.addEventListener("pointerenter", () => box.classList.add("pointed"));
    chip.addEventListener("pointerleave", () => box.classList.remove("pointed"));
    drawn.set(`${region.box}`, { colour, box, chip, isMinor });
  }
  byId("boxes").replaceChildren(...[...drawn.values()].map((each) => each.box).reverse());
  const chips = (isMinor) => [...drawn.values()].filter((each) => each.isMinor === isMinor).map((each) => each.chip);
  byId("regions").replaceChildren(...chips(false));
  byId("minor-regions").replaceChildren(...chips(true));
  byId("more-regions").hidden = !chips(true).length;
  byId("more-regions").firstElementChild.textContent = counted(chips(true).length, "more region");
  return drawn;
}

function shareRow(name, share, longest, colour) {
  const row = element("li");
  const bar = coloured(element("span", "", "bar"), colour);
  bar.style.width = `${(100 * share) / longest}%`;
  row.append(element("span", name), bar, element("span", `${(100 * share).toFixed(1)}%`));
  return row;
}

export function clearRegions() {
  drawRegions([], []);
}

// A long caption has no attention, and nor has a language model.
export function showAttention({ regions: found, choices, attention }) {
  const { source = [], source_words: sourceWords = [], target_words: targetWords = [], regions = [], weights } = attention ?? {};
  const drawn = drawRegions(found, choices);
  byId("attention").hidden = !targetWords.length;
  if (!targetWords.length) return;

  const share = (word, column) => sum(word.pieces.map((row) => weights[row][column])) / (word.pieces.length || 1);
  const onRegions = targetWords.map((word) => regions.map((_, index) => share(word, source.length + index)));
  const longest = Math.max(...onRegions.flat(), 1e-6); // one scale for all words, so that they can be compared

  function select(index) {
    radios[index].checked = true;
    const onWords = sourceWords.map((word) => sum(word.pieces.map((column) => share(targetWords[index], column))));
    const spans = sourceWords.map((word, place) => {
      const span = element("span", word.text);
      span.style.setProperty("--heat", onWords[place] / Math.max(...onWords, 1e-6));
      span.title = `${(100 * onWords[place]).toFixed(1)}%`;
      return span;
    });
    byId("source-words").replaceChildren(...spans);
    const rows = regions.map((region, place) => {
      const mark = isScene(region) ? undefined : drawn.get(`${region.box}`);
      mark?.box.style.setProperty("--heat", onRegions[index][place] / longest);
      return shareRow(nameOf(region), onRegions[index][place], longest, mark?.colour ?? GREY);
    });
    const heaviest = [...rows.keys()].sort((a, b) => onRegions[index][b] - onRegions[index][a]).slice(0, MOST_SHARES);
    byId("shares").replaceChildren(...rows.filter((_, place) => heaviest.includes(place)));
  }

  const radios = targetWords.map(() => Object.assign(element("input", "", "unseen"), { type: "radio", name: "word" }));
  const labels = targetWords.map((word, index) => {
    const label = element("label", word.text, "word");
    label.prepend(radios[index]);
    label.addEventListener("pointermove", () => radios[index].checked || select(index));
    radios[index].addEventListener("change", () => select(index));
    return label;
  });
  byId("target-words").replaceChildren(...labels);
  const totals = onRegions.map(sum);
  select(totals.indexOf(Math.max(...totals)));
}
