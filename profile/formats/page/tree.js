// The boxes of a flame graph. A box is a method that is reached by one path, whatever the lines along that path.
// Its children are worked out when they are first needed.
import {ALL} from "./profile.js";
import {sumAtInnermost} from "./selection.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 *
 * @typedef {object} Tree
 * @property {import("./profile.js").Profile} profile
 * @property {boolean} isCallers  whether a box's children are its callers, and not its callees
 * @property {boolean} isBaseShown  whether widths follow the base of a comparison
 * @property {Float64Array} now  the value of each origin
 * @property {Float64Array} base
 */

export class Box {
  /** @param {Tree} tree @param {number} method @param {Box | null} parent */
  constructor(tree, method, parent) {
    this.tree = tree;
    this.method = method;
    this.parent = parent;
    /** @type {number} */
    this.row = parent ? parent.row + 1 : 0;
    /** The value that lies to its left. */
    this.start = 0;
    this.now = 0;
    this.base = 0;
    /** The part of its value in which the method was inlined. */
    this.inlined = 0;
    /** @type {number[]} The nodes that it stands for. */
    this.nodes = [];
    /** @type {number[]} For each, the node that holds its value. In a tree of callers, that is where a path began. */
    this.origins = [];
    /** @type {Box[] | null} */
    this.knownChildren = null;
  }

  get value() {
    return this.tree.isBaseShown ? this.base : this.now;
  }

  /** @param {number} node @param {number} origin */
  add(node, origin) {
    const {now, base, isBaseShown, profile} = this.tree;
    this.nodes.push(node);
    this.origins.push(origin);
    this.now += now[origin];
    this.base += base[origin];
    if (this.method !== ALL && profile.nodes.isInlined[node]) this.inlined += (isBaseShown ? base : now)[origin];
  }

  /** @param {(node: number, origin: number) => void} visit is called for each node of the next row */
  visitNextRow(visit) {
    const {parent, end} = this.tree.profile.nodes;
    this.nodes.forEach((node, i) => {
      if (!this.tree.isCallers) {
        for (let callee = node + 1; callee < end[node]; callee = end[callee]) visit(callee, callee);
      } else if (this.method === ALL) {
        visit(node, node);
      } else if (parent[node]) {
        visit(parent[node], this.origins[i]);
      }
    });
  }

  /** @returns {Box[]} the widest first */
  get children() {
    if (this.knownChildren) return this.knownChildren;
    const {tree} = this;
    /** @type {Map<number, Box>} */
    const byMethod = new Map();
    this.visitNextRow((node, origin) => {
      if (!tree.now[origin] && !tree.base[origin]) return;
      const method = tree.profile.nodes.method[node];
      let child = byMethod.get(method);
      if (!child) byMethod.set(method, child = new Box(tree, method, this));
      child.add(node, origin);
    });
    const children = [...byMethod.values()].filter(child => child.value > 0);
    children.sort((one, other) => other.value - one.value || one.method - other.method);
    let {start} = this;
    for (const child of children) {
      child.start = start;
      start += child.value;
    }
    return this.knownChildren = children;
  }

  get name() {
    return this.method === ALL ? "all" : this.tree.profile.methods[this.method].name;
  }

  /** @returns {string} the keys of the methods that lead here from the root, separated by dots */
  get path() {
    const keys = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) {
      keys.push(this.tree.profile.methods[box.method].key);
    }
    return keys.reverse().join(".");
  }

  /** @param {string} path @returns {Box} the descendant at the end of a path, or the last one that exists */
  follow(path) {
    let box = /** @type {Box} */ (this);
    for (const key of path.split(".")) {
      const next = box.children.find(child => this.tree.profile.methods[child.method].key === key);
      if (!next) break;
      box = next;
    }
    return box;
  }
}

/** @param {Selection} selection @param {boolean} isBaseShown @returns {Box} */
export function treeOfCallees({profile, now, base}, isBaseShown) {
  const root = new Box({profile, isCallers: false, isBaseShown, now: now.nodes.total, base: base.nodes.total},
                       ALL, null);
  root.add(0, 0);
  return root;
}

/**
 * The callers of a method, from its innermost frame in each stack, so that recursion counts once.
 * @param {Selection} selection @param {boolean} isBaseShown @param {number} method ALL inverts every stack
 * @returns {Box}
 */
export function treeOfCallers({profile, now, base}, isBaseShown, method) {
  const isSubject = (/** @type {number} */ other) => method === ALL || other === method;
  const nowSums = sumAtInnermost(profile, now, isSubject);
  const baseSums = profile.isComparison ? sumAtInnermost(profile, base, isSubject) : nowSums;
  const root = new Box({profile, isCallers: true, isBaseShown, now: nowSums, base: baseSums}, method, null);
  for (let node = 1; node < nowSums.length; node++) {
    if (nowSums[node] || baseSums[node]) root.add(node, node);
  }
  return root;
}
