// Helpers for the document. Text from a profile only ever enters it as text, never as markup.

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function field(id) {
  return /** @type {HTMLInputElement} */ (element(id));
}

/** @param {string} tag @param {(string | Node)[]} content */
export function make(tag, ...content) {
  const made = document.createElement(tag);
  made.append(...content);
  return made;
}

/** @param {string} id @param {string} text if it is there already, it is left alone, so that it stays selected */
export function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @param {string} id of a group of buttons @param {string} value of the one to show as pressed */
export function press(id, value) {
  for (const button of element(id).querySelectorAll("button")) {
    button.setAttribute("aria-pressed", String(button.value === value));
  }
}

/** @param {string} id of a group of buttons @param {(value: string) => void} choose */
export function onChoice(id, choose) {
  element(id).onclick = ({target}) => target instanceof HTMLButtonElement && choose(target.value);
}

/**
 * Clears a canvas, and gives it a size in CSS pixels.
 * @param {string} id @param {number} width @param {number} height
 */
export function startDrawing(id, width, height) {
  const canvas = /** @type {HTMLCanvasElement} */ (element(id));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  Object.assign(canvas.style, {width: `${width}px`, height: `${height}px`});
  Object.assign(canvas, {width: width * devicePixelRatio, height: height * devicePixelRatio});
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return context;
}

/** @param {string} name @returns {string} one of the style sheet's colours, which follow the light or dark theme */
export function themeColour(name) {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}
