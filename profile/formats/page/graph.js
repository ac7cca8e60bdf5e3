// Draws the flame graph, and follows the mouse and the keys in it.
import {LABEL_COLOUR, MATCH_COLOUR, colourOfBox} from "./colours.js";
import {element, startDrawing, themeColour} from "./dom.js";
import {shorterNames} from "./words.js";

/** @typedef {import("./tree.js").Box} Box */

const ROW_HEIGHT = 20;
const NARROWEST_BOX = 0.5;
const NARROWEST_LABEL = 28;
const LABEL_PADDING = 4;
const FADED = 0.35;
/** How many of the zoomed box's callers stay in view when the graph scrolls to show its callees. */
const ROWS_ABOVE_ZOOM = 2;

/** @param {CanvasRenderingContext2D} context @param {string} name @param {number} room */
function fitName(context, name, room) {
  const forms = shorterNames(name);
  const last = forms[forms.length - 1];
  return forms.find(form => context.measureText(form).width <= room)
    || `${last.slice(0, Math.max(1, last.length * room / context.measureText(last).width - 2))}…`;
}

export class Graph {
  /** @param {{zoom: (box: Box) => void, describe: (box: Box) => void}} actions */
  constructor(actions) {
    this.actions = actions;
    this.scroller = element("scroller");
    this.canvas = element("graph");
    this.width = 0;
    /** The value of the narrowest box that is drawn. */
    this.least = 0;
    /** @type {Box | null} */
    this.zoomed = null;
    /** @type {Box | null} The box under the mouse. */
    this.hovered = null;
    /** @type {Box | null} The box that the arrow keys have reached. */
    this.reached = null;
    /** @type {Box[][]} The boxes that are wide enough to see, by row. */
    this.rows = [];
    /** @type {boolean[] | null} */
    this.matches = null;
    this.canvas.onmousemove = event => this.hover(this.boxAt(event));
    this.canvas.onmouseleave = () => this.hover(null);
    this.canvas.onclick = event => {
      // The first click of a double click has already zoomed, so another frame is under the mouse by now.
      const box = event.detail <= 1 && this.boxAt(event);
      if (box) actions.zoom(box);
    };
    this.canvas.ondblclick = () => this.hover(null);
    this.scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.layOut()).observe(this.scroller);
  }

  /** The box that the page describes, and that Enter zooms to. */
  get current() {
    return this.hovered || this.reached || this.zoomed;
  }

  /** @param {Box} zoomed @param {boolean[] | null} matches by method */
  show(zoomed, matches) {
    const hasMoved = zoomed !== this.zoomed;
    Object.assign(this, {zoomed, matches}, hasMoved && {hovered: null, reached: null});
    this.layOut(hasMoved);
  }

  /** @param {boolean} mayScroll whether to bring the zoomed box and its children into view */
  layOut(mayScroll = false) {
    const {zoomed, scroller} = this;
    if (!zoomed) return;
    this.width = scroller.clientWidth;
    this.least = NARROWEST_BOX * zoomed.value / this.width;
    this.rows = [];
    for (let box = zoomed.parent; box; box = box.parent) this.rows.push([box]);
    this.rows.reverse();
    let row = [zoomed];
    while (row.length > 0) {
      this.rows.push(row);
      row = row.flatMap(box => box.children.filter(child => child.value >= this.least));
    }
    const height = (this.rows.length + 1) * ROW_HEIGHT;
    element("extent").style.height = `${Math.max(height, scroller.clientHeight)}px`;
    if (mayScroll) {
      scroller.scrollTop = Math.min((zoomed.row - ROWS_ABOVE_ZOOM) * ROW_HEIGHT, height - scroller.clientHeight);
    }
    this.draw();
    this.markCurrent();
  }

  /** @param {Box} box @returns {[left: number, width: number]} */
  spanOf(box) {
    const {zoomed, width} = this;
    if (!zoomed || box.row <= zoomed.row) return [0, width];
    return [(box.start - zoomed.start) * width / zoomed.value, box.value * width / zoomed.value];
  }

  draw() {
    const {zoomed, matches, scroller: {clientWidth, clientHeight, scrollTop}} = this;
    if (!zoomed) return;
    const context = startDrawing("graph", clientWidth, clientHeight);
    const [ink, faint] = ["ink", "line"].map(themeColour);
    const firstRow = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 1);
    const inView = this.rows.slice(firstRow, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT));
    for (const box of inView.flat()) {
      if (box.row >= zoomed.row) this.drawNarrowChildren(context, box, scrollTop, faint);
      const [left, width] = this.spanOf(box);
      const top = box.row * ROW_HEIGHT - scrollTop;
      const isMatch = matches?.[box.method];
      const isFaded = box.row < zoomed.row || (matches && !isMatch);
      context.globalAlpha = isFaded ? FADED : 1;
      context.fillStyle = isMatch ? MATCH_COLOUR : colourOfBox(box);
      context.fillRect(left, top, width > LABEL_PADDING ? width - 1 : width, ROW_HEIGHT - 1);
      if (width < NARROWEST_LABEL) continue;
      const room = width - 2 * LABEL_PADDING;
      context.globalAlpha = 1;
      context.fillStyle = isFaded ? ink : LABEL_COLOUR; // the page shows through a faded box, and may be dark
      context.fillText(fitName(context, box.name, room), left + LABEL_PADDING, top + ROW_HEIGHT / 2, room);
    }
  }

  /**
   * Draws one grey block for the children that are too narrow to see, since a gap would look like the box's own time.
   * @param {CanvasRenderingContext2D} context @param {Box} box @param {number} scrollTop @param {string} colour
   */
  drawNarrowChildren(context, {children, row}, scrollTop, colour) {
    const first = children.find(child => child.value < this.least);
    if (!first) return;
    const [left] = this.spanOf(first);
    const [lastLeft, lastWidth] = this.spanOf(children[children.length - 1]);
    context.globalAlpha = 1;
    context.fillStyle = colour;
    context.fillRect(left, (row + 1) * ROW_HEIGHT - scrollTop, lastLeft + lastWidth - left, ROW_HEIGHT - 1);
  }

  markCurrent() {
    const box = this.current;
    if (!box) return;
    const [left, width] = this.spanOf(box);
    Object.assign(element("outline").style, {left: `${left}px`, top: `${box.row * ROW_HEIGHT}px`, width: `${width}px`});
    this.canvas.classList.toggle("pointing", this.hovered !== null);
    this.actions.describe(box);
  }

  /** @param {MouseEvent} event @returns {Box | null} */
  boxAt({offsetX, offsetY}) {
    const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    return row.find(box => {
      const [left, width] = this.spanOf(box);
      return offsetX + 1 > left && offsetX < left + width;
    }) || null;
  }

  /** @param {Box | null} box */
  hover(box) {
    if (box === this.hovered) return;
    this.hovered = box;
    this.markCurrent();
  }

  /** @param {string} key the name of an arrow key */
  move(key) {
    const {zoomed, scroller} = this;
    const from = this.reached || zoomed;
    if (!from || !zoomed) return;
    const siblings = from.parent && from.row > zoomed.row ? from.parent.children : [from];
    /** @type {Record<string, Box | null | undefined>} */
    const neighbours = {
      ArrowUp: from.parent,
      ArrowDown: from.row < zoomed.row ? this.rows[from.row + 1][0] : from.children[0],
      ArrowLeft: siblings[siblings.indexOf(from) - 1],
      ArrowRight: siblings[siblings.indexOf(from) + 1],
    };
    this.reached = neighbours[key] || from;
    this.hovered = null;
    const top = this.reached.row * ROW_HEIGHT;
    this.markCurrent();
    scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + 2 * ROW_HEIGHT - scroller.clientHeight));
    this.canvas.focus({preventScroll: true});
  }
}
