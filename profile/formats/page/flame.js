// Draws an interactive flame graph of the speedscope profile that is embedded in the page.
// Method names are only ever inserted as text, never as markup.
"use strict";

/**
 * @typedef {{name: string, file?: string}} Frame
 * @typedef {{name: string, unit: string, endValue: number, samples: number[][], weights: number[]}} Profile
 * @typedef {"managed" | "native" | "runtime" | "incomplete"} Kind
 *
 * @typedef {object} Box  A frame, reached by one path. Its children are worked out when they are first needed.
 * @property {number} frame  EDGE for the whole profile
 * @property {number} value
 * @property {number} start  the value that lies to its left
 * @property {number} row
 * @property {Box | null} parent
 * @property {number} step  1 towards callees, -1 towards callers
 * @property {number[]} places  the indexes in `frameAt` at which its stacks pass through it
 * @property {Box[] | null} children
 */

const EDGE = -1;
const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.4;
const NARROWEST_LABEL = 28;
const PADDING = 4;
const FADED = 0.35;
const HOTTEST_COUNT = 40;
/** @type {Record<Kind, [hue: number, saturation: number]>} */
const PALETTE = {managed: [32, 92], native: [207, 62], runtime: [220, 8], incomplete: [0, 85]};
const MATCH_COLOUR = "hsl(292, 85%, 76%)";
const WHOLE_COLOUR = "hsl(220, 10%, 84%)";
const LABEL_COLOUR = "#16191d";
/** @type {Record<string, number>} */
const SECONDS = {nanoseconds: 1e-9, microseconds: 1e-6, milliseconds: 1e-3, seconds: 1};
/** @type {[number, string][]} */
const TIME_SCALES = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
/** @type {[number, string][]} */
const SIZE_SCALES = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];

/** @param {string} id */
const element = id => /** @type {HTMLElement} */ (document.getElementById(id));
const canvas = /** @type {HTMLCanvasElement} */ (element("graph"));
const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const searchField = /** @type {HTMLInputElement} */ (element("search"));
const scroller = element("scroller");

// The page has one script element for each type of profile. The URL's fragment names the one to show.
const sources = Array.from(document.querySelectorAll("script[type='application/json']"));
const source = sources.find(script => `#type=${script.id}` === location.hash) || sources[0];
/** @type {{shared: {frames: Frame[]}, profiles: Profile[]}} */
const file = JSON.parse(source.textContent || "");
const methods = file.shared.frames;
const profile = file.profiles[0];
const {frameAt, stackAt} = flatten();
const kinds = methods.map(kindOf);
const colours = methods.map((method, frame) => colourOf(kinds[frame], method.name));

const callees = makeRoot(EDGE, 1, edges(1));
let root = callees;
let zoomed = root;
/** @type {Box | null} */
let pointed = null;
/** @type {boolean[] | null} */
let matches = null;

// ---- The tree ----

/** Puts the stacks end to end, from their roots, with an EDGE on both sides of each. */
function flatten() {
  const length = profile.samples.reduce((sum, stack) => sum + stack.length + 1, 1);
  const flat = {frameAt: new Int32Array(length).fill(EDGE), stackAt: new Int32Array(length)};
  let place = 1;
  profile.samples.forEach((stack, number) => {
    flat.frameAt.set(stack, place);
    flat.stackAt.fill(number, place, place + stack.length);
    place += stack.length + 1;
  });
  return flat;
}

/** @param {number} step @returns {number[]} the places from which that step enters a stack */
function edges(step) {
  let place = 0;
  return profile.samples.map(stack => (place += stack.length + 1) - (step > 0 ? stack.length + 1 : 0));
}

/** @param {number} frame @returns {number[]} its innermost place in each stack, so that recursion counts once */
function placesOf(frame) {
  const places = [];
  for (let place = 0; (place = frameAt.indexOf(frame, place + 1)) >= 0;) {
    if (places.length > 0 && stackAt[places[places.length - 1]] === stackAt[place]) places.pop();
    places.push(place);
  }
  return places;
}

/** @param {number[]} places */
function weigh(places) {
  return places.reduce((sum, place) => sum + profile.weights[stackAt[place]], 0);
}

/** @param {number} frame @param {number} step @param {number[]} places @returns {Box} */
function makeRoot(frame, step, places) {
  const value = frame === EDGE ? profile.endValue : weigh(places);
  return {frame, value, start: 0, row: 0, parent: null, step, places, children: null};
}

/** @param {Box} box @returns {Box[]} the largest first */
function childrenOf(box) {
  if (box.children) return box.children;
  /** @type {Map<number, number[]>} */
  const groups = new Map();
  for (const place of box.places) {
    const next = place + box.step;
    const group = groups.get(frameAt[next]);
    if (group) group.push(next);
    else if (frameAt[next] !== EDGE) groups.set(frameAt[next], [next]);
  }
  box.children = Array.from(groups, ([frame, places]) => makeRoot(frame, box.step, places));
  box.children.sort((one, other) => other.value - one.value || one.frame - other.frame);
  let start = box.start;
  for (const child of box.children) {
    Object.assign(child, {start, row: box.row + 1, parent: box});
    start += child.value;
  }
  box.places = [];
  return box.children;
}

// ---- Words and colours ----

/** @param {Frame} method @returns {Kind} */
function kindOf(method) {
  if (/^\[(incomplete|unsampled): /.test(method.name)) return "incomplete";
  if (method.file) return "native";
  return method.name.startsWith("[") ? "runtime" : "managed";
}

/** @param {Kind} kind @param {string} name gives the shade, so that a method keeps its colour */
function colourOf(kind, name) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  const [hue, saturation] = PALETTE[kind];
  return `hsl(${hue - 8 + hash % 17}, ${saturation}%, ${68 + hash % 11}%)`;
}

/** @param {number} value */
function amount(value) {
  const isTime = profile.unit in SECONDS;
  const base = isTime ? value * SECONDS[profile.unit] : value;
  const scales = isTime ? TIME_SCALES : profile.unit === "bytes" ? SIZE_SCALES : [];
  const [size, symbol] = scales.find(scale => base >= scale[0]) || [1, ""];
  return `${(base / size).toLocaleString("en", {maximumFractionDigits: 2})} ${symbol}`.trim();
}

/** @param {number} value */
function share(value) {
  return `${(100 * value / (profile.endValue || 1)).toFixed(1)}%`;
}

/** @param {Box} box */
function nameOf(box) {
  return box.frame === EDGE ? "all" : methods[box.frame].name;
}

/** @param {string} name @param {number} width @returns {string} what fits, dropping the namespace first */
function fit(name, width) {
  if (context.measureText(name).width <= width) return name;
  const short = name.replace(/^[^<!]*!/, "");
  const needed = context.measureText(short).width;
  return needed <= width ? short : `${short.slice(0, Math.max(1, short.length * width / needed - 2))}…`;
}

/** @param {string} tag @param {string} text @param {string} [colour] */
function make(tag, text, colour = "") {
  const made = document.createElement(tag);
  made.textContent = text;
  made.style.background = colour;
  return made;
}

// ---- Drawing ----

/** @param {Box} box @returns {[left: number, width: number]} */
function spanOf(box) {
  const scale = scroller.clientWidth / (zoomed.value || 1);
  return box.row <= zoomed.row ? [0, scroller.clientWidth] : [(box.start - zoomed.start) * scale, box.value * scale];
}

/** @returns {Box[]} the zoomed box, its ancestors, and the descendants that are wide enough to see */
function visibleBoxes() {
  const least = NARROWEST_BOX * zoomed.value / scroller.clientWidth;
  const boxes = [zoomed];
  for (const box of boxes) {
    for (const child of childrenOf(box)) {
      if (child.value < least) break;
      boxes.push(child);
    }
  }
  for (let box = zoomed.parent; box; box = box.parent) boxes.push(box);
  return boxes;
}

/** @param {Box} box @param {number} top */
function drawBox(box, top) {
  const [left, width] = spanOf(box);
  const isMatch = matches !== null && matches[box.frame];
  const isFaded = box.row < zoomed.row || (matches !== null && !isMatch);
  context.globalAlpha = isFaded ? FADED : 1;
  context.fillStyle = isMatch ? MATCH_COLOUR : colours[box.frame] || WHOLE_COLOUR;
  context.fillRect(left, top, width > 3 ? width - 1 : width, ROW_HEIGHT - 1);
  context.globalAlpha = 1;
  context.fillStyle = isFaded ? context.strokeStyle : LABEL_COLOUR; // the page shows through, and may be dark
  const room = width - 2 * PADDING;
  if (width >= NARROWEST_LABEL) context.fillText(fit(nameOf(box), room), left + PADDING, top + ROW_HEIGHT / 2, room);
  if (box === pointed) context.strokeRect(left + 0.5, top + 0.5, Math.max(width - 2, 1), ROW_HEIGHT - 2);
}

function draw() {
  const boxes = visibleBoxes();
  const rows = boxes.reduce((most, box) => Math.max(most, box.row + 1), 0);
  const {clientWidth: width, clientHeight: height} = scroller;
  element("extent").style.height = `${Math.max((rows + 1) * ROW_HEIGHT, height)}px`;
  Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
  Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  context.strokeStyle = getComputedStyle(canvas).color;
  const scrolled = scroller.scrollTop;
  for (const box of boxes) {
    const top = box.row * ROW_HEIGHT - scrolled;
    if (top > -ROW_HEIGHT && top < height) drawBox(box, top);
  }
  describe(pointed || zoomed);
}

/** @param {Box} box */
function describe(box) {
  const facts = [`${amount(box.value)} (${share(box.value)})`];
  const method = methods[box.frame];
  if (method && box.step > 0) {
    facts.push(`self ${amount(childrenOf(box).reduce((rest, child) => rest - child.value, box.value))}`);
  }
  if (method) facts.push(method.file ? `native, in ${method.file}` : kinds[box.frame]);
  else facts.push("click a frame to zoom");
  element("name").textContent = element("name").title = nameOf(box);
  element("numbers").textContent = facts.join(" · ");
}

// ---- Actions ----

/** @param {Box} box */
function zoom(box) {
  zoomed = box;
  pointed = null;
  const subject = root.frame === EDGE ? "every innermost frame" : nameOf(root);
  element("heading").textContent = root === callees ? "Flame graph" : `Callers of ${subject}`;
  element("callers").setAttribute("aria-pressed", String(root !== callees));
  element("reset").toggleAttribute("disabled", zoomed === callees);
  draw();
}

/** @param {Box} box */
function showTree(box) {
  root = box;
  scroller.scrollTop = 0;
  zoom(box);
}

/** @param {number} frame */
function showCallers(frame) {
  showTree(makeRoot(frame, -1, frame === EDGE ? edges(-1) : placesOf(frame)));
}

function toggleCallers() {
  if (root === callees) showCallers(zoomed.frame);
  else showTree(callees);
}

/** @param {string} query @returns {(name: string) => boolean} */
function matcher(query) {
  if (!/^\/.+\/$/.test(query)) return name => name.toLowerCase().includes(query.toLowerCase());
  const pattern = new RegExp(query.slice(1, -1), "i");
  return name => pattern.test(name);
}

function search() {
  matches = null;
  element("matched").textContent = "";
  try {
    if (searchField.value) {
      const found = matches = methods.map(method => method.name).map(matcher(searchField.value));
      const value = profile.samples.reduce(
        (sum, stack, number) => sum + (stack.some(frame => found[frame]) ? profile.weights[number] : 0), 0);
      element("matched").textContent = value ? `Matched ${amount(value)} (${share(value)})` : "No match";
    }
  } catch (error) {
    element("matched").textContent = "Not a valid regular expression";
  }
  draw();
}

/** @param {MouseEvent} event @returns {Box | null} */
function boxAt(event) {
  const row = Math.floor((event.offsetY + scroller.scrollTop) / ROW_HEIGHT);
  const at = zoomed.start + zoomed.value * event.offsetX / scroller.clientWidth;
  /** @type {Box | null} */
  let box = zoomed;
  while (box && box.row > row) box = box.parent;
  while (box && box.row < row) box = childrenOf(box).find(child => at < child.start + child.value) || null;
  return box;
}

/** @param {Box | null} box */
function point(box) {
  if (box === pointed) return;
  pointed = box;
  canvas.style.cursor = box ? "pointer" : "";
  draw();
}

/** @param {Box} box @param {string} key @returns {Box | null | undefined} */
function neighbour(box, key) {
  const siblings = box.parent && box.row > zoomed.row ? childrenOf(box.parent) : [box];
  if (key === "ArrowUp") return box.parent;
  if (key === "ArrowDown") return box.row < zoomed.row ? zoomed : childrenOf(box)[0];
  return siblings[siblings.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)];
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") {
    searchField.value = "";
    search();
    showTree(callees);
  } else if (event.target === searchField) {
    return;
  } else if (event.key === "/") {
    searchField.focus();
  } else if (event.key === "c") {
    toggleCallers();
  } else if (event.key === "Enter" && pointed && event.target === canvas) {
    zoom(pointed);
  } else if (event.key.startsWith("Arrow")) {
    const box = neighbour(pointed || zoomed, event.key) || pointed || zoomed;
    const top = box.row * ROW_HEIGHT;
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
    canvas.focus();
    point(box);
  } else {
    return;
  }
  event.preventDefault();
}

function listHottest() {
  for (const box of childrenOf(makeRoot(EDGE, -1, edges(-1))).slice(0, HOTTEST_COUNT)) {
    const button = make("button", "");
    button.append(make("b", share(box.value)), make("i", "", colours[box.frame]),
                  make("span", nameOf(box).replace(/^[^<!]*!/, "")));
    button.title = `Show the callers of ${nameOf(box)}`;
    button.onclick = () => showCallers(box.frame);
    element("hottest").append(button);
  }
}

function listTypes() {
  for (const {id} of sources.length > 1 ? sources : []) {
    const button = make("button", id);
    button.setAttribute("aria-pressed", String(id === source.id));
    button.onclick = () => { location.hash = `type=${id}`; };
    element("types").append(button);
  }
  onhashchange = () => location.reload();
}

function openPage() {
  document.title = `${profile.name} · jitunwind`;
  element("total").textContent = profile.samples.length === 0 ? `${profile.name}: no samples`
    : `${profile.name}: ${amount(profile.endValue)} in ${profile.samples.length.toLocaleString("en")} distinct stacks`;
  for (const kind of /** @type {Kind[]} */ (Object.keys(PALETTE)).filter(used => kinds.includes(used))) {
    const entry = make("span", ` ${kind}`);
    entry.prepend(make("i", "", `hsl(${PALETTE[kind][0]}, ${PALETTE[kind][1]}%, 70%)`));
    element("legend").append(entry);
  }
  listTypes();
  listHottest();
  canvas.onmousemove = event => point(boxAt(event));
  canvas.onmouseleave = () => point(null);
  canvas.onclick = event => zoom(boxAt(event) || zoomed);
  element("callers").onclick = toggleCallers;
  element("reset").onclick = () => showTree(callees);
  searchField.oninput = search;
  scroller.onscroll = draw;
  document.onkeydown = onKey;
  zoom(root);
  new ResizeObserver(draw).observe(scroller);
}

openPage();
