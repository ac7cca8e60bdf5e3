// Finds the methods that a query matches, and the boxes to step through.

/**
 * @typedef {import("./tree.js").Box} Box
 * @typedef {object} Matches
 * @property {boolean[]} methods
 * @property {Uint8Array} isWithin  by node: it or one of its callers matches
 * @property {Uint8Array} contains  by node: it or one of its callees matches
 */

const PATTERN_MILLISECONDS = 3000;
export const MOST_STEPS = 100;

/** Runs in a worker, and so can use nothing outside itself. */
function matchInWorker() {
  onmessage = (/** @type {MessageEvent<{pattern: RegExp, names: string[][]}>} */ {data}) => {
    postMessage("started");
    postMessage(data.names.map(forms => forms.some(name => data.pattern.test(name))));
  };
}

/** Runs one query at a time. A regular expression can take for ever, so it runs in a worker that can be stopped. */
export class Searcher {
  constructor() {
    /** @type {Worker | null} */
    this.worker = null;
    this.timer = 0;
    this.script = URL.createObjectURL(new Blob([`(${matchInWorker})()`], {type: "text/javascript"}));
  }

  stop() {
    clearTimeout(this.timer);
    this.worker?.terminate();
    this.worker = null;
  }

  /**
   * @param {string} query text, or /pattern/ with optional flags; case is ignored in both
   * @param {string[][]} names the forms of each method's name
   * @param {(result: boolean[] | string) => void} finish gets which methods match, or what went wrong
   */
  start(query, names, finish) {
    this.stop();
    const [, source, flags] = /^\/(.+)\/([gimsu]*)$/.exec(query) || [];
    if (!source) {
      const text = query.toLowerCase();
      finish(names.map(forms => forms.some(name => name.toLowerCase().includes(text))));
      return;
    }
    let pattern;
    try {
      pattern = new RegExp(source, `${flags.replace(/[gi]/g, "")}i`);
    } catch (error) {
      finish("Not a valid regular expression");
      return;
    }
    const worker = this.worker = new Worker(this.script);
    const end = (/** @type {boolean[] | string} */ result) => {
      if (worker !== this.worker) return;
      this.stop();
      finish(result);
    };
    worker.onerror = () => end("The browser could not run this pattern");
    worker.onmessage = ({data}) => {
      if (data !== "started") end(data);
      else this.timer = setTimeout(() => end("This pattern takes too long"), PATTERN_MILLISECONDS);
    };
    worker.postMessage({pattern, names});
  }
}

/** @param {import("./profile.js").Nodes} nodes @param {boolean[]} methods @returns {Matches} */
export function matchNodes({parent, method}, methods) {
  const contains = new Uint8Array(parent.length);
  const isWithin = new Uint8Array(parent.length);
  for (let node = 1; node < parent.length; node++) {
    contains[node] = Number(methods[method[node]]);
    isWithin[node] = contains[node] | isWithin[parent[node]];
  }
  for (let node = parent.length - 1; node > 0; node--) contains[parent[node]] |= contains[node];
  return {methods, isWithin, contains};
}

/** @param {Matches} matches @param {import("./selection.js").Side} side @returns {number} each stack counts once */
export function sumOfMatches({isWithin}, {nodes: {self}}) {
  let sum = 0;
  for (let node = 1; node < self.length; node++) sum += isWithin[node] * self[node];
  return sum;
}

/** @param {Box} root @param {Matches} matches @returns {Box[]} the widest MOST_STEPS matching boxes, widest first */
export function matchingBoxes(root, matches) {
  const leadsToMatch = root.tree.isCallers ? matches.isWithin : matches.contains;
  const found = [];
  // This is sorted with the widest last. No box is wider than its parent, so the matches come out in order.
  const waiting = [root];
  for (let box; found.length < MOST_STEPS && (box = waiting.pop());) {
    if (matches.methods[box.method]) found.push(box);
    for (const child of box.children.filter(({nodes}) => nodes.some(node => leadsToMatch[node]))) {
      let place = waiting.length;
      while (place > 0 && waiting[place - 1].value > child.value) place--;
      waiting.splice(place, 0, child);
    }
  }
  return found;
}
