// The sentences around the graph: what is shown, what was merged or scaled, and the facts of one box.
import {setText} from "./dom.js";
import {ALL, MERGED_NAME} from "./profile.js";
import {sumOfMatches} from "./search.js";
import {amount, counted, fileAndLine, numeral, share, shortName, signed} from "./words.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./tree.js").Box} Box
 */

/** In nanoseconds. The page says so when its times are coarser than this. */
const FINEST_TIME = 1e6;

/** @param {Selection} selection @param {number} now @param {number} base @returns {string} a value, or its change */
function measure(selection, now, base) {
  const {isComparison, encoded: {unit}} = selection.profile;
  if (!isComparison) return `${amount(now, unit)} (${share(now, selection.now.sum)})`;
  const change = now - base;
  return `${amount(base, unit)} → ${amount(now, unit)}, ${signed(change, amount(change, unit))} `
    + `(${signed(change, share(change, selection.base.sum))})`;
}

/** @param {Selection} selection */
function totalOf(selection) {
  const {profile: {encoded, isComparison}, now, base} = selection;
  const {name, unit, duration, distinctStacks} = encoded;
  const subject = duration ? `${name}, over ${amount(duration, "nanoseconds")}` : name;
  if (isComparison) return `${subject}: ${measure(selection, now.sum, base.sum)}`;
  const isPart = selection.slices || selection.thread !== ALL || (now.idle && !selection.includesIdle);
  if (isPart) return `${subject}: ${amount(now.sum, unit)} selected`;
  if (!now.sum) return `${subject}: no samples`;
  return `${subject}: ${amount(now.sum, unit)} in ${counted(distinctStacks, "distinct stack")}`;
}

/** @param {Selection} selection @param {Box} root @returns {string[]} */
function notesOf(selection, root) {
  const {profile: {encoded, methods, isComparison}, now, base, slices, includesIdle} = selection;
  const notes = [encoded.note];
  if (isComparison) notes.push("Each percentage is a change, as a share of the base's total.");
  if (now.idle && !includesIdle) notes.push(`Idle threads are left out: ${amount(now.idle, encoded.unit)}.`);
  const resolution = Math.max(encoded.resolution, encoded.slice);
  if (slices && resolution > FINEST_TIME) {
    notes.push(`Most times are accurate to ${amount(resolution, "nanoseconds")}.`);
  }
  if (encoded.mergedBelow) {
    const merged = now.methods.total[methods.findIndex(method => method.name === MERGED_NAME)] || 0;
    notes.push(`To keep this page small, call paths under ${amount(encoded.mergedBelow, encoded.unit)} are merged: `
      + `${MERGED_NAME} replaces some frames in ${share(merged, now.sum)} of the total. `
      + "A method's Total and a search leave those frames out.");
  }
  if (root.method !== ALL) {
    const self = measure(selection, now.methods.self[root.method], base.methods.self[root.method]);
    notes.push(`The graph divides this method's Total, ${measure(selection, root.now, root.base)}, among its callers. `
      + `Its Self, which leaves out what it calls, is ${self}.`);
    if (methods[root.method].kind === "runtime" || root.name.includes("+0x")) {
      notes.push("The runtime's unnamed functions count in the Self of the marker above them.");
    }
  }
  return notes.filter(note => note);
}

/** @param {Selection} selection @param {Box} root */
export function describeView(selection, root) {
  const {encoded, isComparison} = selection.profile;
  const subject = root.method === ALL ? "every innermost frame" : shortName(root.name);
  document.title = `${encoded.name} · jitunwind`;
  setText("heading", root.tree.isCallers ? `Callers of ${subject}` : isComparison ? "Comparison" : "Flame graph");
  setText("total", totalOf(selection));
  setText("notes", notesOf(selection, root).join(" "));
}

/** @param {Selection} selection @param {import("./search.js").Matches} matches @returns {string} */
export function describeMatches(selection, matches) {
  const [now, base] = [selection.now, selection.base].map(side => sumOfMatches(matches, side));
  return now || base ? `Matched ${measure(selection, now, base)}` : "No match";
}

/** @param {Box} box @returns {string} the line through which most of its value passes, or nothing */
function hottestLineOf({tree, nodes, origins}) {
  const {lines, nodes: {line}} = tree.profile;
  /** @type {Map<number, number>} */
  const sums = new Map();
  nodes.forEach((node, i) => {
    const value = (tree.isBaseShown ? tree.base : tree.now)[origins[i]];
    if (value && lines[line[node]].number) sums.set(line[node], (sums.get(line[node]) || 0) + value);
  });
  const [hottest] = [...sums].sort((one, other) => other[1] - one[1]);
  if (!hottest) return "";
  return fileAndLine(lines[hottest[0]]) + (sums.size > 1 ? ` and ${numeral(sums.size - 1)} more` : "");
}

/** @param {Selection} selection @param {Box} box */
export function describeBox(selection, box) {
  const {profile: {methods, encoded: {unit}}, now, base} = selection;
  const facts = [measure(selection, box.now, box.base)];
  if (box.method === ALL) {
    facts.push("click a frame to zoom");
  } else {
    const {library, kind} = methods[box.method];
    if (!box.tree.isCallers) {
      const sides = [...new Set([base, now])];
      const sums = sides.map(({nodes: {self}}) => box.nodes.reduce((sum, node) => sum + self[node], 0));
      facts.push(`self ${sums.map(sum => amount(sum, unit)).join(" → ")}`);
    }
    facts.push(library ? `native, in ${library}` : kind, hottestLineOf(box));
    if (box.inlined) facts.push(box.inlined < box.value ? `${share(box.inlined, box.value)} inlined` : "inlined");
  }
  setText("name", box.name);
  setText("numbers", facts.filter(fact => fact).join(" · "));
}
