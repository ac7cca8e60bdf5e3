// Turns values and methods' names into the text that the page shows.

/** @type {Map<string, number>} */
const SECONDS_IN = new Map([["nanoseconds", 1e-9], ["microseconds", 1e-6], ["milliseconds", 1e-3], ["seconds", 1]]);
/** @type {[number, string][]} */
const TIME_SCALES = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"], [1e-9, "ns"]];
/** @type {[number, string][]} */
const SIZE_SCALES = [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];
const NUMBER_FORMAT = new Intl.NumberFormat("en", {maximumFractionDigits: 2});
export const SECOND = 1e9;

/** @param {number} number */
export function numeral(number) {
  return NUMBER_FORMAT.format(number);
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${numeral(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} value @param {string} unit */
export function amount(value, unit) {
  const plain = value * (SECONDS_IN.get(unit) || 1);
  const scales = SECONDS_IN.has(unit) ? TIME_SCALES : unit === "bytes" ? SIZE_SCALES : [];
  const [size, symbol] = scales.find(scale => Math.abs(plain) >= scale[0]) || [1, ""];
  return `${numeral(plain / size)} ${symbol}`.trim();
}

/** @param {number} perSecond @param {string} unit */
export function rate(perSecond, unit) {
  const seconds = SECONDS_IN.get(unit);
  return seconds ? counted(Number((perSecond * seconds).toFixed(1)), "thread") : `${amount(perSecond, unit)}/s`;
}

/** @param {number} value @param {number} whole */
export function share(value, whole) {
  return `${(100 * value / (whole || 1)).toFixed(1)}%`;
}

/** @param {number} change @param {string} text the change, already formatted */
export function signed(change, text) {
  return change > 0 ? `+${text}` : text;
}

/** @param {string} name @returns {string} without namespaces: its own, before a "!", and its type arguments' */
export function shortName(name) {
  const short = name.replace(/^[^<![(]+!(?!=)/, "");
  return short === name ? name : short.replace(/(<|, )(?:\w+[.!])+(?=\w)/g, "$1");
}

/** @param {string} name @returns {string} with an ellipsis for each outermost list of type arguments */
function withoutTypeArguments(name) {
  let [result, depth] = ["", 0];
  for (const character of name) {
    if (character === ">" && depth > 0) depth--;
    if (depth === 0) result += character === "<" ? "<…" : character;
    if (character === "<") depth++;
  }
  return depth === 0 ? result : name;
}

/** @param {string} name @returns {string[]} ever shorter forms, down to a method's name without its type */
export function shorterNames(name) {
  const short = shortName(name);
  const plain = withoutTypeArguments(short);
  return short === name ? [name, plain] : [name, short, plain, plain.slice(plain.indexOf(".") + 1)];
}

/** @param {import("./profile.js").Line} line */
export function fileAndLine({file, number}) {
  return `${file.replace(/^.*[/\\]/, "")}:${number}`;
}
