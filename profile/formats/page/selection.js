// Adds up the samples that the reader has selected: by node, by method, by line and over time.
import {ALL, OWNER, SAMPLE} from "./profile.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{self: Float64Array, total: Float64Array}} Sums
 * @typedef {{first: number, end: number}} Slices  from `first`, up to but not including `end`
 *
 * @typedef {object} Filter
 * @property {Slices | null} slices  null for the whole run
 * @property {number} thread  its name's number in the profile's texts, or ALL
 * @property {boolean} includesIdle
 *
 * @typedef {object} Side  The sums of a profile, or of its base.
 * @property {number} sum
 * @property {number} idle  what idle threads add to it, or would
 * @property {Sums} nodes
 * @property {Sums} methods
 * @property {Sums} lines
 * @property {Sums} application  by method; `self` is the value of the stacks that the method owns
 *
 * @typedef {Filter & {profile: Profile, now: Side, base: Side}} Selection  Outside a comparison, `base` is `now`.
 */

/** @param {number} first @param {number} count @param {Slices | null} range @returns {number} from 0 to 1 */
export function shareWithin(first, count, range) {
  return range ? Math.max(0, Math.min(first + count, range.end) - Math.max(first, range.first)) / count : 1;
}

/**
 * Adds up nodes by a key. A stack counts once in a key's total, however often the key recurs in it.
 * @param {Profile} profile @param {Sums} nodes @param {Int32Array} keys @param {number} count @returns {Sums}
 */
function sumByKey({nodes: {end}}, nodes, keys, count) {
  const sums = {self: new Float64Array(count), total: new Float64Array(count)};
  const countedUntil = new Int32Array(count);
  for (let node = 1; node < end.length; node = nodes.total[node] ? node + 1 : end[node]) {
    const key = keys[node];
    sums.self[key] += nodes.self[node];
    if (node >= countedUntil[key]) {
      sums.total[key] += nodes.total[node];
      countedUntil[key] = end[node];
    }
  }
  return sums;
}

/** @param {Profile} profile @param {number[]} samples @param {Filter} filter @returns {Side} */
function sumSide(profile, samples, {slices, thread, includesIdle}) {
  const {parent, method, line, ofStack, ownerOfStack, selfOfStack} = profile.nodes;
  const self = new Float64Array(parent.length);
  const selfByMethod = new Float64Array(profile.methods.length);
  const owned = new Float64Array(OWNER.firstMethod + profile.methods.length);
  for (let at = 0; at < samples.length; at += SAMPLE.size) {
    if (thread !== ALL && thread !== samples[at + SAMPLE.thread]) continue;
    const stack = samples[at + SAMPLE.stack];
    const part = shareWithin(samples[at + SAMPLE.first], samples[at + SAMPLE.slices], slices);
    const value = part * samples[at + SAMPLE.value];
    owned[ownerOfStack[stack]] += value;
    if (!includesIdle && ownerOfStack[stack] === OWNER.idle) continue;
    self[ofStack[stack]] += value;
    selfByMethod[selfOfStack[stack]] += value;
  }
  const total = self.slice();
  for (let node = parent.length - 1; node > 0; node--) total[parent[node]] += total[node];
  const nodes = {self, total};
  const methods = {...sumByKey(profile, nodes, method, profile.methods.length), self: selfByMethod};
  return {sum: total[0], idle: owned[OWNER.idle], nodes, methods,
          lines: sumByKey(profile, nodes, line, profile.lines.length),
          application: {self: owned.subarray(OWNER.firstMethod), total: methods.total}};
}

/** @param {Profile} profile @param {Filter} filter @returns {Selection} */
export function select(profile, filter) {
  const {samples, base} = profile.encoded;
  const now = sumSide(profile, samples, filter);
  return {...filter, profile, now, base: base ? sumSide(profile, base, filter) : now};
}

/**
 * Gives each stack's value to the innermost of its nodes whose method passes a test.
 * @param {Profile} profile @param {Side} side @param {(method: number) => boolean} passes
 * @returns {Float64Array} by node; node 0 gets the stacks in which no method passes
 */
export function sumAtInnermost({nodes: {parent, method}}, side, passes) {
  const sums = side.nodes.self.slice();
  for (let node = parent.length - 1; node > 0; node--) {
    if (sums[node] && !passes(method[node])) {
      sums[parent[node]] += sums[node];
      sums[node] = 0;
    }
  }
  return sums;
}

/**
 * Adds up the whole run in bars of equal length, for the selected threads.
 * @param {Selection} selection @param {number} length of a bar, in slices @param {Uint8Array} [only] these nodes
 */
export function sumByBar({profile: {encoded: {samples}, nodes, sliceCount}, thread, includesIdle}, length, only) {
  const sums = new Float64Array(Math.ceil(sliceCount / length));
  for (let at = 0; at < samples.length; at += SAMPLE.size) {
    const stack = samples[at + SAMPLE.stack];
    if (thread !== ALL && thread !== samples[at + SAMPLE.thread]) continue;
    if (!includesIdle && nodes.ownerOfStack[stack] === OWNER.idle) continue;
    if (only && !only[nodes.ofStack[stack]]) continue;
    const [first, count] = [samples[at + SAMPLE.first], samples[at + SAMPLE.slices]];
    for (let bar = Math.floor(first / length); bar < sums.length && bar * length < first + count; bar++) {
      const part = shareWithin(first, count, {first: bar * length, end: (bar + 1) * length});
      sums[bar] += part * samples[at + SAMPLE.value];
    }
  }
  return sums;
}

/** @param {Profile} profile @returns {number[]} the threads that have samples, the one with the most first */
export function threadsOf({encoded: {samples}}) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (let at = 0; at < samples.length; at += SAMPLE.size) {
    const thread = samples[at + SAMPLE.thread];
    if (thread) sums.set(thread, (sums.get(thread) || 0) + samples[at + SAMPLE.value]);
  }
  return [...sums].sort((one, other) => other[1] - one[1]).map(([thread]) => thread);
}
