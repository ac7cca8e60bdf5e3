// Copies what a browser shows into SVG, so that the README's picture of the page is text that comes from the real page.
// flame_graph.py runs this before the page's own script, so that it sees what is drawn on each canvas.

/** @type {Map<HTMLCanvasElement, string[]>} */
const drawings = new Map();

/** @param {string} tag @param {Record<string, string | number>} attributes @param {string} content */
function shape(tag, attributes, content = "") {
  const written = Object.entries(attributes).filter(([, value]) => value !== "")
    .map(([name, value]) => ` ${name}="${typeof value === "number" ? Number(value.toFixed(2)) : value}"`);
  return `<${tag}${written.join("")}${content ? `>${content}</${tag}>` : "/>"}`;
}

/**
 * The width is given, since the reader's fonts may differ from this browser's.
 * @param {string} words @param {number} x @param {number} middle @param {number} width
 * @param {Record<string, string | number>} style
 */
function label(words, x, middle, width, style) {
  const escaped = words.replace(/[&<>]/g, character => `&#${character.charCodeAt(0)};`);
  return shape("text", {x, y: middle, dy: ".35em", textLength: width, lengthAdjust: "spacingAndGlyphs", ...style},
               escaped);
}

/** Makes every canvas note what is drawn on it. The page scales a canvas each time that it starts afresh. */
function watchCanvases() {
  const methods = CanvasRenderingContext2D.prototype;
  const {scale, fillRect, fillText} = methods;
  methods.scale = function (x, y) {
    drawings.set(this.canvas, []);
    scale.call(this, x, y);
  };
  methods.fillRect = function (x, y, width, height) {
    const style = {fill: String(this.fillStyle), opacity: this.globalAlpha < 1 ? this.globalAlpha : ""};
    if (width > 0 && height > 0) drawings.get(this.canvas)?.push(shape("rect", {x, y, width, height, ...style}));
    fillRect.call(this, x, y, width, height);
  };
  methods.fillText = function (words, x, y, room) {
    const width = Math.min(this.measureText(words).width, room || Infinity);
    drawings.get(this.canvas)?.push(label(words, x, y, width, {fill: String(this.fillStyle)}));
    fillText.call(this, words, x, y, room);
  };
}

/** @param {CSSStyleDeclaration} style */
function fontOf({color, fontSize, fontWeight}) {
  return {fill: color, "font-size": fontSize, "font-weight": fontWeight === "400" ? "" : fontWeight};
}

/** @param {Text} text @param {CSSStyleDeclaration} style @returns {string[]} a label for each line that it wraps to */
function linesOf(text, style) {
  /** @type {Map<number, {words: string, x: number, right: number}>} */
  const lines = new Map();
  const range = new Range();
  for (const {0: character, index = 0} of text.data.matchAll(/\S/g)) {
    range.setStart(text, index);
    range.setEnd(text, index + 1);
    const {x, y, right, height} = range.getBoundingClientRect();
    const line = lines.get(y + height / 2);
    const space = /\s/.test(text.data[index - 1]) ? " " : "";
    lines.set(y + height / 2, {words: line ? line.words + space + character : character, x: line?.x ?? x, right});
  }
  return [...lines].filter(([middle]) => middle < innerHeight)
    .map(([middle, {words, x, right}]) => label(words, x, middle, right - x, fontOf(style)));
}

/** @param {DOMRect} box @param {CSSStyleDeclaration} style @returns {string[]} an element's background and border */
function frameOf({x, y, width, height}, style) {
  const fill = style.backgroundColor === "rgba(0, 0, 0, 0)" ? "none" : style.backgroundColor;
  const sides = {top: `M${x} ${y}h${width}`, bottom: `M${x} ${y + height}h${width}`, left: `M${x} ${y}v${height}`};
  const borders = Object.entries(sides).filter(([side]) => style.getPropertyValue(`border-${side}-width`) !== "0px");
  const stroke = borders.length === 3 ? style.borderColor : "";
  const rx = parseFloat(style.borderRadius) || "";
  const lines = borders.map(([side, d]) => shape("path", {d, stroke: style.getPropertyValue(`border-${side}-color`)}));
  return [fill !== "none" || stroke ? shape("rect", {x, y, width, height, rx, fill, stroke}) : "",
          ...stroke ? [] : lines];
}

/** @param {Element} element @returns {string[]} */
function shapesOf(element) {
  const box = element.getBoundingClientRect();
  const style = getComputedStyle(element);
  if (!box.width || !box.height || box.y >= innerHeight) return [];
  const {x, y, width, height} = box;
  const shapes = frameOf(box, style);
  if (element instanceof HTMLCanvasElement) {
    return [shape("svg", {x, y, width, height}, drawings.get(element)?.join("\n"))];
  }
  if (element instanceof HTMLInputElement || element instanceof HTMLSelectElement) {
    const words = element instanceof HTMLInputElement ? element.value || element.placeholder
      : element.selectedOptions[0].text;
    const place = {x: x + parseFloat(style.paddingLeft), y: y + height / 2, dy: ".35em"};
    return [...shapes, shape("text", {...place, ...fontOf(style)}, words)];
  }
  return [...shapes, ...[...element.childNodes].flatMap(
    child => child instanceof Text ? linesOf(child, style) : child instanceof Element ? shapesOf(child) : [])];
}

function picture() {
  const size = {width: innerWidth, height: innerHeight};
  const shapes = [...shapesOf(document.body), shape("rect", {...size, fill: "none", stroke: "#d5dae0"})];
  return `${shape("svg", {xmlns: "http://www.w3.org/2000/svg", ...size, viewBox: `0 0 ${innerWidth} ${innerHeight}`,
                          "font-family": "DejaVu Sans, Verdana, sans-serif", "font-size": 12},
                  shapes.filter(written => written).join("\n"))}\n`;
}

watchCanvases();
Object.assign(window, {picture});
