// Decodes one of the profiles that html.c has written into the page.

/**
 * @typedef {object} Encoded  The JSON. Times are in nanoseconds, and rows of numbers are laid end to end.
 * @property {string} name  of the value, such as "alloc_space"
 * @property {string} unit
 * @property {string} note  sentences to show above the graph
 * @property {string} firstList  the list of hottest methods to start with
 * @property {number} duration  0 if it is not known
 * @property {number} resolution  if samples were joined before the page was written, how accurate most times are
 * @property {number} slice  the unit of the samples' times, or 0 if they have none
 * @property {number} distinctStacks  before any were merged
 * @property {number} mergedBelow  call paths with a smaller value were merged; 0 if none were
 * @property {string[]} texts  the names of methods, libraries, source files and threads; the first is empty
 * @property {number[]} methods  rows of name and library
 * @property {number[]} aliases  rows of method and a name that the compiler generated for it
 * @property {number[]} lines  rows of method, source file and line number
 * @property {number[]} stacks  rows of a stack's OWNER, its marker, how many frames it shares with the stack before,
 *     how many it adds, and those frames. A frame is twice its row in `lines`, plus 1 if it is inlined. A marker
 *     is 0, or 1 more than a method such as [garbage collector] that takes the self value of unnamed code below it.
 * @property {number[]} samples  rows as in SAMPLE. A value is spread evenly over its slices. In the file, a stack
 *     counts from the previous row's, and a value may be SAME_VALUE.
 * @property {number[]} [base]  the samples of a comparison's base
 * @property {number[]} pauses  rows of how many GC pauses, process id, first slice, slices, and the time paused
 *
 * @typedef {"managed" | "native" | "runtime" | "incomplete"} Kind
 * @typedef {{name: string, library: string, aliases: string[], kind: Kind, key: string}} Method
 * @typedef {{method: number, file: string, number: number}} Line
 *
 * @typedef {object} Nodes  The stacks as one tree, in preorder. Node 0 is the root, and has no frame.
 * @property {Int32Array} parent
 * @property {Int32Array} end  the first node after a node's descendants
 * @property {Int32Array} method
 * @property {Int32Array} line
 * @property {Uint8Array} isInlined
 * @property {number[]} ofStack  each stack's innermost node
 * @property {number[]} ownerOfStack
 * @property {number[]} selfOfStack  the method whose Self each stack counts for
 *
 * @typedef {object} Profile
 * @property {Encoded} encoded
 * @property {Method[]} methods
 * @property {Line[]} lines
 * @property {Nodes} nodes
 * @property {boolean} isComparison
 * @property {number} sliceCount  0 if the samples have no times
 */

/** The method of a tree's root, which stands for all stacks. */
export const ALL = -1;
export const MERGED_NAME = "[merged]";
export const SAMPLE = {stack: 0, thread: 1, first: 2, slices: 3, value: 4, size: 5};
/** A stack belongs to nobody, to an idle thread, or to the nearest of the application's methods. */
export const OWNER = {none: 0, idle: 1, firstMethod: 2};
/** How many numbers come before a stack's frames. */
const STACK_HEADER = 4;
const SAME_VALUE = -1;

/** @template T @param {number[]} numbers @param {number} size @param {(row: number[]) => T} convert */
export function rowsOf(numbers, size, convert) {
  return Array.from({length: numbers.length / size}, (_, row) => convert(numbers.slice(row * size, (row + 1) * size)));
}

/** @param {string} name @param {string} library @returns {Kind} */
function kindOf(name, library) {
  if (/^\[(incomplete|unsampled): /.test(name)) return "incomplete";
  if (library) return "native";
  return name.startsWith("[") ? "runtime" : "managed";
}

/** @param {string} text @returns {string} a 40-bit hash, which stands for a method in links */
function keyOf(text) {
  let [low, high] = [1, 2];
  for (let i = 0; i < text.length; i++) {
    low = Math.imul(low ^ text.charCodeAt(i), 0x01000193);
    high = Math.imul(high ^ low >>> 15, 0x5bd1e995);
  }
  return ((low >>> 0) * 256 + (high >>> 24)).toString(36);
}

/** @param {number[]} stacks @param {Line[]} lines @returns {Nodes} */
function decodeStacks(stacks, lines) {
  let count = 1;
  for (let at = 0; at < stacks.length; at += STACK_HEADER + stacks[at + STACK_HEADER - 1]) {
    count += stacks[at + STACK_HEADER - 1];
  }
  const [parent, end, method, line] = Array.from({length: 4}, () => new Int32Array(count));
  const isInlined = new Uint8Array(count);
  const ofStack = [];
  const ownerOfStack = [];
  const selfOfStack = [];
  const path = [0];
  method[0] = line[0] = ALL;
  for (let at = 0, node = 1; at < stacks.length;) {
    ownerOfStack.push(stacks[at++]);
    const marker = stacks[at++];
    let depth = stacks[at++];
    for (let added = stacks[at++]; added > 0; added--, node++) {
      const frame = stacks[at++];
      parent[node] = path[depth++];
      path[depth] = node;
      line[node] = frame >> 1;
      isInlined[node] = frame & 1;
      method[node] = lines[frame >> 1].method;
    }
    ofStack.push(path[depth]);
    selfOfStack.push(marker ? marker - 1 : method[path[depth]]);
  }
  for (let node = count - 1; node >= 0; node--) {
    end[node] = Math.max(end[node], node + 1);
    end[parent[node]] = Math.max(end[parent[node]], end[node]);
  }
  return {parent, end, method, line, isInlined, ofStack, ownerOfStack, selfOfStack};
}

/** @param {number[]} samples are changed so that each row stands by itself */
function decodeSamples(samples) {
  for (let at = SAMPLE.size; at < samples.length; at += SAMPLE.size) {
    const previous = at - SAMPLE.size;
    samples[at + SAMPLE.stack] += samples[previous + SAMPLE.stack];
    if (samples[at + SAMPLE.value] === SAME_VALUE) samples[at + SAMPLE.value] = samples[previous + SAMPLE.value];
  }
}

/** @param {Encoded} encoded @returns {number} enough slices for the duration, and for every sample */
function countSlices({slice, duration, samples}) {
  if (!slice) return 0;
  let count = Math.ceil(duration / slice);
  for (let at = 0; at < samples.length; at += SAMPLE.size) {
    count = Math.max(count, samples[at + SAMPLE.first] + samples[at + SAMPLE.slices]);
  }
  return count;
}

/** @param {string} json @returns {Profile} */
export function decodeProfile(json) {
  /** @type {Encoded} */
  const encoded = JSON.parse(json);
  const {texts, samples, base = []} = encoded;
  [samples, base].forEach(decodeSamples);
  /** @type {Method[]} */
  const methods = rowsOf(encoded.methods, 2, row => {
    const [name, library] = [texts[row[0]], texts[row[1]]];
    return {name, library, aliases: [], kind: kindOf(name, library), key: keyOf(name)};
  });
  for (const [method, name] of rowsOf(encoded.aliases, 2, row => row)) methods[method].aliases.push(texts[name]);
  const lines = rowsOf(encoded.lines, 3, ([method, file, number]) => ({method, file: texts[file], number}));
  return {encoded, methods, lines, nodes: decodeStacks(encoded.stacks, lines), isComparison: "base" in encoded,
          sliceCount: countSlices(encoded)};
}
