// Starts the page. Each of the reader's actions changes the view, and everything shown follows from the view.
import {describeBox, describeMatches, describeView} from "./captions.js";
import {legendOf} from "./colours.js";
import {element, field, make, onChoice, press, setText} from "./dom.js";
import {Graph} from "./graph.js";
import {listHottest, listLines} from "./lists.js";
import {whenChanged} from "./memo.js";
import {ALL, OWNER, decodeProfile} from "./profile.js";
import {MOST_STEPS, Searcher, matchNodes, matchingBoxes} from "./search.js";
import {select, threadsOf} from "./selection.js";
import {Strip, slicesOf} from "./strip.js";
import {treeOfCallees, treeOfCallers} from "./tree.js";
import {WHOLE_VIEW, readView, writeView} from "./view.js";

/** @typedef {import("./tree.js").Box} Box */

/** The page has one of these for each type of profile. */
const sources = [...document.querySelectorAll("script[type='application/json']")];
const searcher = new Searcher();
const graph = new Graph({zoom: zoomTo, describe: box => describeBox(currentSelection(), box)});
const strip = new Strip((from, to) => go({from, to}));
const NO_ZOOM = {zoom: "", callers: "", callersZoom: ""};
let view = readView();
/** @type {import("./search.js").Matches | string} The search's result, or what to say while there is none. */
let found = "";
/** Whether the reader asked for the first match while the search was still running. */
let isStepWaiting = false;

const profileFor = whenChanged((/** @type {Element} */ source) => decodeProfile(source.textContent || ""));
const selectionFor = whenChanged(selectAsViewed);
const calleesFor = whenChanged(treeOfCallees);
const callersFor = whenChanged(treeOfCallers);
const stepsFor = whenChanged(matchingBoxes);
const updateHottest = whenChanged(listHottest);
const updateProfile = whenChanged(showProfile);
const updateSearch = whenChanged(startSearch);
const matchedFor = whenChanged(describeMatches);

/**
 * @param {import("./profile.js").Profile} profile
 * @param {string} from @param {string} to @param {string} thread @param {string} idle
 */
function selectAsViewed(profile, from, to, thread, idle) {
  return select(profile, {slices: slicesOf(profile, from, to), includesIdle: idle === "shown",
                          thread: thread ? profile.encoded.texts.indexOf(thread) : ALL});
}

function currentSource() {
  return sources.find(({id}) => id === view.type) || sources[0];
}

function currentSelection() {
  return selectionFor(profileFor(currentSource()), view.from, view.to, view.thread, view.idle);
}

function currentMatches() {
  return typeof found === "string" ? null : found;
}

/** @returns {{root: Box, zoomed: Box}} */
function currentBoxes() {
  const selection = currentSelection();
  const isBaseShown = selection.profile.isComparison && view.widths === "base";
  const method = selection.profile.methods.findIndex(({key}) => key === view.callers);
  const isCallers = method !== ALL || view.callers === "all";
  const root = isCallers ? callersFor(selection, isBaseShown, method) : calleesFor(selection, isBaseShown);
  return {root, zoomed: root.follow(isCallers ? view.callersZoom : view.zoom)};
}

/** @param {import("./profile.js").Profile} profile */
function showProfile(profile) {
  const threads = threadsOf(profile).map(thread => profile.encoded.texts[thread]);
  const options = element("thread");
  options.replaceChildren(new Option("All threads", ""));
  for (const name of threads) options.append(new Option(name, name));
  options.hidden = threads.length < 2;
  element("idle").hidden = !profile.nodes.ownerOfStack.includes(OWNER.idle);
  element("widths").hidden = !profile.isComparison;
  element("legend").replaceChildren(...legendOf(profile));
}

/** @param {import("./profile.js").Profile} profile @param {string} query */
function startSearch(profile, query) {
  let isDeferred = false;
  searcher.stop();
  isStepWaiting = false;
  found = query ? "Searching…" : "";
  if (!query) return;
  searcher.start(query, profile.methods.map(({name, aliases}) => [name, ...aliases]), result => {
    found = typeof result === "string" ? result : matchNodes(profile.nodes, result);
    if (isDeferred) render();
    if (isStepWaiting) stepToMatch(1);
  });
  isDeferred = true;
}

/** @param {Box} root @param {Box} zoomed */
function showSearch(root, zoomed) {
  if (field("search").value !== view.search) field("search").value = view.search;
  setText("matched", typeof found === "string" ? found : matchedFor(currentSelection(), found));
  const matches = currentMatches();
  const steps = matches?.methods[zoomed.method] ? stepsFor(root, matches) : [];
  const place = steps.indexOf(zoomed) + 1;
  setText("step", place ? `${place} of ${steps.length}${steps.length === MOST_STEPS ? "+" : ""}` : "");
}

function render() {
  const selection = currentSelection();
  const {root, zoomed} = currentBoxes();
  updateProfile(selection.profile);
  updateSearch(selection.profile, view.search.trim());
  press("types", currentSource().id);
  press("widths", root.tree.isBaseShown ? "base" : "");
  field("thread").value = selection.thread === ALL ? "" : view.thread;
  element("callers").setAttribute("aria-pressed", String(root.tree.isCallers));
  element("idle").setAttribute("aria-pressed", String(selection.includesIdle));
  describeView(selection, root);
  showSearch(root, zoomed);
  updateHottest(selection, view.list);
  listLines(selection, zoomed.method);
  strip.show(selection, currentMatches());
  graph.show(zoomed, currentMatches()?.methods || null);
}

/** @param {Partial<import("./view.js").View>} changes @param {boolean} isNewStep in the browser's history */
function go(changes, isNewStep = true) {
  view = {...view, ...changes};
  render();
  writeView(view, isNewStep);
}

/** @param {Box} box @param {boolean} isNewStep */
function zoomTo(box, isNewStep = true) {
  go(box.tree.isCallers ? {callersZoom: box.path} : {...NO_ZOOM, zoom: box.path}, isNewStep);
}

function toggleCallers() {
  const {zoomed: {tree, method}} = currentBoxes();
  const subject = method === ALL ? "all" : tree.profile.methods[method].key;
  go({callers: tree.isCallers ? "" : subject, callersZoom: ""});
}

/** @param {number} direction 1 for the next narrower match, or -1 for the next wider one */
function stepToMatch(direction) {
  const matches = currentMatches();
  const {root, zoomed} = currentBoxes();
  const steps = matches ? stepsFor(root, matches) : [];
  const place = steps.indexOf(zoomed);
  isStepWaiting = searcher.worker !== null;
  if (steps.length === 0) return;
  const next = place < 0 ? Math.min(direction, 0) : place + direction;
  zoomTo(steps[(next + steps.length) % steps.length], place < 0);
}

/** @param {KeyboardEvent} event @returns {Record<string, () => void>} what each key does where the focus is */
function keysFor({target, key, shiftKey}) {
  if (target === field("search")) {
    return {Enter: () => stepToMatch(shiftKey ? -1 : 1),
            Escape: () => view.search ? go({search: ""}) : graph.canvas.focus()};
  }
  if (!(target instanceof Element) || target.matches("input, select")) return {};
  /** @type {Record<string, () => void>} */
  const keys = {"/": () => field("search").select(), c: toggleCallers, n: () => stepToMatch(1),
                N: () => stepToMatch(-1), Escape: resetView};
  if (key.startsWith("Arrow") && !target.closest("aside")) keys[key] = () => graph.move(key);
  if (target === graph.canvas) keys.Enter = () => graph.current && zoomTo(graph.current);
  return keys;
}

function resetView() {
  go({...WHOLE_VIEW, type: view.type, list: view.list, widths: view.widths, idle: view.idle});
}

function listen() {
  onChoice("types", type => go({...NO_ZOOM, type}));
  onChoice("lists", list => go({list}, false));
  onChoice("widths", widths => go({widths}));
  onChoice("steps", direction => stepToMatch(Number(direction)));
  element("callers").onclick = toggleCallers;
  element("idle").onclick = () => go({idle: view.idle ? "" : "shown"});
  element("reset").onclick = resetView;
  field("thread").onchange = () => go({thread: field("thread").value});
  // One search is one step in the history, however many keys it took.
  field("search").oninput = () => go({search: field("search").value}, !view.search || !field("search").value);
  element("hottest").onclick = ({target}) => {
    const key = target instanceof Element && target.closest("button")?.dataset.key;
    if (!key) return;
    go({callers: key, callersZoom: ""});
    element("column").scrollIntoView({block: "nearest"}); // in a narrow window, the list is below the graph
  };
  element("copy").onclick = () => {
    getSelection()?.selectAllChildren(element("name"));
    document.execCommand("copy"); // unlike navigator.clipboard, this also works on a page that is served over HTTP
  };
  document.oncopy = event => {
    if (document.activeElement?.matches("input") || getSelection()?.toString()) return;
    event.clipboardData?.setData("text/plain", graph.current?.name || "");
    event.preventDefault();
  };
  document.onkeydown = event => {
    const action = !event.ctrlKey && !event.metaKey && !event.altKey && keysFor(event)[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  };
  onpopstate = () => {
    view = readView();
    render();
  };
  matchMedia("(prefers-color-scheme: dark)").onchange = render;
}

for (const {id} of sources.length > 1 ? sources : []) {
  element("types").append(Object.assign(make("button", id), {value: id}));
}
listen();
render();
graph.canvas.focus({preventScroll: true});
