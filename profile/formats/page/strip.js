// Draws the strip of load over time, with the GC's pauses, and lets the reader select a range in it.
import {MATCH_COLOUR} from "./colours.js";
import {element, field, setText, startDrawing, themeColour} from "./dom.js";
import {whenChanged} from "./memo.js";
import {SAMPLE, rowsOf} from "./profile.js";
import {shareWithin, sumByBar} from "./selection.js";
import {SECOND, amount, counted, numeral, rate} from "./words.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").Slices} Slices
 */

const [LOAD_HEIGHT, PAUSE_HEIGHT, AXIS_HEIGHT] = [44, 7, 17];
const NARROWEST_BAR = 4;
/** A shorter bar would mostly show where the sampler's ticks happened to fall. */
const SHORTEST_BAR = SECOND / 20;
const NARROWEST_TICK = 70;
const SHORTEST_DRAG = 3;
const FAINTEST_PAUSE = 0.45;
const VEIL = 0.7;

/**
 * @param {Profile} profile @param {string} from @param {string} to both in seconds, or empty
 * @returns {Slices | null} the nearest range of whole slices, or null for the whole run
 */
export function slicesOf(profile, from, to) {
  const count = profile.sliceCount;
  const ends = [parseFloat(from) || 0, Number.isNaN(parseFloat(to)) ? Infinity : parseFloat(to)];
  const [low, high] = ends.map(seconds => Math.round(seconds * SECOND / profile.encoded.slice)).sort((a, b) => a - b);
  const first = Math.max(0, Math.min(low, count - 1));
  const end = Math.max(first + 1, Math.min(high, count));
  return count === 0 || end - first === count ? null : {first, end};
}

/** @param {number} least @returns {number} the first of 1, 2, 5, 10, 20 and so on that is no smaller, at any scale */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find(digit => digit * power >= least) || 10);
}

/** @param {Selection} selection @param {number} length of a bar, in slices @param {Uint8Array} [matched] nodes */
function barsOf(selection, length, matched) {
  return {load: sumByBar(selection, length), matched: matched ? sumByBar(selection, length, matched) : []};
}

/** @param {{count: number, start: number, length: number, time: number}[]} pauses @param {Slices} range */
function describePauses(pauses, range) {
  let [count, time] = [0, 0];
  for (const pause of pauses) {
    const part = shareWithin(pause.start, pause.length, range);
    count += Math.ceil(part * pause.count);
    time += part * pause.time;
  }
  element("pause-key").hidden = pauses.length === 0;
  setText("pauses", `${counted(count, "GC pause")}, ${amount(time, "nanoseconds")}`);
}

export class Strip {
  /** @param {(from: string, to: string) => void} choose gets seconds, or empty text for the run's own ends */
  constructor(choose) {
    /** @type {Selection | null} */
    this.selection = null;
    this.count = 0;
    /** @type {Uint8Array | undefined} The nodes that a search has matched. */
    this.matched = undefined;
    this.barsFor = whenChanged(barsOf);
    /** @type {number | null} Where a drag began, in pixels. */
    this.anchor = null;
    const canvas = element("strip");
    canvas.onpointerdown = event => {
      if (event.button !== 0) return;
      this.anchor = event.offsetX;
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = event => this.anchor !== null && this.draw(this.dragged(event));
    canvas.onpointerup = event => {
      if (this.anchor === null) return;
      const slices = this.dragged(event);
      this.anchor = null;
      choose(slices ? this.seconds(slices.first) : "", slices ? this.seconds(slices.end) : "");
    };
    canvas.onpointercancel = () => {
      this.anchor = null;
      this.draw();
    };
    field("from").onchange = field("to").onchange = () => choose(field("from").value, field("to").value);
    new ResizeObserver(() => this.draw()).observe(element("strip-room"));
  }

  /** @param {number} slice @returns {string} when it starts */
  seconds(slice) {
    return String(slice * (this.selection?.profile.encoded.slice || 0) / SECOND);
  }

  /** @param {PointerEvent} event @returns {Slices | null} null for a click */
  dragged({offsetX}) {
    const anchor = this.anchor || 0;
    if (Math.abs(offsetX - anchor) < SHORTEST_DRAG) return null;
    const scale = this.count / element("strip").clientWidth;
    const step = Math.max(1, roundStep(scale));
    return {first: Math.max(0, step * Math.floor(Math.min(anchor, offsetX) * scale / step)),
            end: Math.min(this.count, step * Math.ceil(Math.max(anchor, offsetX) * scale / step))};
  }

  /** @param {Selection} selection @param {import("./search.js").Matches | null} matches */
  show(selection, matches) {
    this.selection = selection;
    this.count = selection.profile.sliceCount;
    element("time").hidden = this.count === 0;
    this.matched = matches?.isWithin;
    this.draw();
  }

  /** @param {Slices | null} [slices] */
  draw(slices = this.selection?.slices) {
    const width = element("strip-room").clientWidth;
    if (!this.selection || !this.count || !width) return;
    const {encoded} = this.selection.profile;
    const context = startDrawing("strip", width, LOAD_HEIGHT + PAUSE_HEIGHT + AXIS_HEIGHT);
    const scale = width / this.count;
    const {first, end} = slices || {first: 0, end: this.count};
    this.drawLoad(context, scale, this.selection);
    const pauses = rowsOf(encoded.pauses, SAMPLE.size,
                          ([count, , start, length, time]) => ({count, start, length, time}));
    context.fillStyle = themeColour("pause");
    for (const {start, length, time} of pauses) {
      const drawn = Math.max(1, length * scale);
      context.globalAlpha = Math.min(1, FAINTEST_PAUSE + scale * time / encoded.slice / drawn);
      context.fillRect(start * scale, LOAD_HEIGHT + 1, drawn, PAUSE_HEIGHT - 1);
    }
    context.globalAlpha = VEIL;
    context.fillStyle = themeColour("paper");
    context.fillRect(0, 0, first * scale, LOAD_HEIGHT + PAUSE_HEIGHT);
    context.fillRect(end * scale, 0, width - end * scale, LOAD_HEIGHT + PAUSE_HEIGHT);
    context.globalAlpha = 1;
    context.fillStyle = themeColour("ink");
    for (const edge of slices ? [first, end] : []) {
      context.fillRect(Math.min(edge * scale, width - 1), 0, 1, LOAD_HEIGHT + PAUSE_HEIGHT);
    }
    this.drawAxis(context, width, scale * SECOND / encoded.slice);
    describePauses(pauses, {first, end});
    field("from").value = slices ? this.seconds(first) : "";
    field("to").value = slices ? this.seconds(end) : "";
    field("to").placeholder = this.seconds(this.count);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} scale @param {Selection} selection */
  drawLoad(context, scale, selection) {
    const {slice, unit} = selection.profile.encoded;
    const perBar = Math.ceil(Math.max(NARROWEST_BAR / scale, SHORTEST_BAR / slice));
    const {load, matched} = this.barsFor(selection, perBar, this.matched);
    const peak = Math.max(...load);
    for (const {bars, colour} of [{bars: load, colour: themeColour("load")}, {bars: matched, colour: MATCH_COLOUR}]) {
      context.fillStyle = colour;
      bars.forEach((value, bar) => {
        const height = value && Math.max(1, LOAD_HEIGHT * value / peak);
        const [left, right] = [bar, bar + 1].map(edge => Math.round(edge * perBar * scale));
        context.fillRect(left, LOAD_HEIGHT - height, right - left, height);
      });
    }
    setText("peak", `Peak: ${rate(peak * SECOND / (perBar * slice), unit)}`);
  }

  /** @param {CanvasRenderingContext2D} context @param {number} width @param {number} pixelsPerSecond */
  drawAxis(context, width, pixelsPerSecond) {
    const step = roundStep(NARROWEST_TICK / pixelsPerSecond);
    const top = LOAD_HEIGHT + PAUSE_HEIGHT;
    context.fillStyle = themeColour("faint");
    for (let tick = 0; tick * step * pixelsPerSecond < width - NARROWEST_TICK / 2; tick++) {
      const left = Math.round(tick * step * pixelsPerSecond);
      context.fillRect(left, top + 2, 1, AXIS_HEIGHT - 4);
      context.fillText(step < 0.01 ? `${numeral(1000 * tick * step)} ms` : `${numeral(tick * step)} s`,
                       left + 4, top + AXIS_HEIGHT / 2 + 1);
    }
  }
}
