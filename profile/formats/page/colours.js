// The colours of frames, and the legend that explains them.
import {ALL} from "./profile.js";
import {make} from "./dom.js";

/** @type {Record<import("./profile.js").Kind | "inlined", [hue: number, saturation: number]>} */
const PALETTE = {managed: [32, 92], inlined: [160, 48], native: [207, 62], runtime: [220, 8], incomplete: [0, 85]};
const WHOLE_COLOUR = "hsl(220, 10%, 84%)";
const [GROWN_HUE, SHRUNK_HUE] = [4, 214];
export const MATCH_COLOUR = "hsl(292, 85%, 76%)";
export const LABEL_COLOUR = "#16191d";

/** @param {import("./profile.js").Method} method its key gives the shade @param {boolean} isInlined */
export function colourOfMethod({kind, key}, isInlined = false) {
  const hash = parseInt(key, 36);
  const [hue, saturation] = PALETTE[isInlined ? "inlined" : kind];
  return `hsl(${hue - 8 + hash % 17}, ${saturation}%, ${68 + hash % 11}%)`;
}

/**
 * The colour is strongest for what is new or gone, and grey for no change.
 * @param {number} now @param {number} base
 */
export function colourOfChange(now, base) {
  const strength = Math.abs(now - base) / (Math.max(now, base) || 1);
  return `hsl(${now > base ? GROWN_HUE : SHRUNK_HUE}, ${Math.min(90, 400 * strength)}%, ${89 - 25 * strength}%)`;
}

/** @param {import("./tree.js").Box} box */
export function colourOfBox({tree: {profile}, method, now, base, inlined, value}) {
  if (profile.isComparison) return colourOfChange(now, base);
  return method === ALL ? WHOLE_COLOUR : colourOfMethod(profile.methods[method], inlined > value / 2);
}

/** @param {string} colour */
export function swatch(colour) {
  const square = make("i");
  square.style.background = colour;
  return square;
}

/** @param {import("./profile.js").Profile} profile @returns {HTMLElement[]} an entry for each colour that it uses */
export function legendOf({isComparison, methods, nodes}) {
  /** @type {Set<string>} */
  const used = new Set(methods.map(method => method.kind));
  if (nodes.isInlined.includes(1)) used.add("inlined");
  const entries = isComparison
    ? [["more", colourOfChange(2, 1)], ["same", colourOfChange(1, 1)], ["less", colourOfChange(1, 2)]]
    : Object.entries(PALETTE).filter(([kind]) => used.has(kind))
      .map(([kind, [hue, saturation]]) => [kind, `hsl(${hue}, ${saturation}%, 70%)`]);
  return entries.map(([label, colour]) => make("span", swatch(colour), ` ${label} `));
}
