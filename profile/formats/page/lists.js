// The tables beside the graph: the hottest methods or lines, and the lines of one method.
import {colourOfChange, colourOfMethod, swatch} from "./colours.js";
import {element, make, press, setText} from "./dom.js";
import {OWNER} from "./profile.js";
import {amount, fileAndLine, share, shortName, signed} from "./words.js";

/**
 * @typedef {import("./selection.js").Selection} Selection
 * @typedef {import("./selection.js").Sums} Sums
 * @typedef {{method: number, label: string, title: string}} Entry
 *
 * @typedef {object} Table
 * @property {Sums} now
 * @property {Sums} base
 * @property {"self" | "total"} order
 * @property {(row: number) => boolean} includes
 * @property {(row: number) => Entry} entryOf
 */

const MOST_ROWS = 50;

/** @param {Selection} selection @param {Table} table @param {number} row */
function cellsOf({profile, now, base}, table, row) {
  const {method, label} = table.entryOf(row);
  const numbers = /** @type {const} */ (["self", "total"]).map(column => {
    const value = table.now[column][row] - (profile.isComparison ? table.base[column][row] : 0);
    const cell = make(column === table.order ? "b" : "small",
                      profile.isComparison ? signed(value, share(value, base.sum)) : share(value, now.sum));
    cell.title = `${column}: ${amount(value, profile.encoded.unit)}`;
    return cell;
  });
  const colour = profile.isComparison ? colourOfChange(table.now[table.order][row], table.base[table.order][row])
    : colourOfMethod(profile.methods[method]);
  const pieces = label.split(/(?=[.<])/).flatMap(piece => [piece, make("wbr")]); // a long name wraps at these
  return [...numbers, swatch(colour), make("span", ...pieces)];
}

/**
 * Fills a table with its largest rows, or in a comparison with those that changed most. It reuses the rows'
 * elements, so that the one with the focus keeps it.
 * @param {string} id @param {string} tag of a row @param {Selection} selection @param {Table} table
 */
function fillTable(id, tag, selection, table) {
  const [now, base] = [table.now[table.order], table.base[table.order]];
  const sizes = selection.profile.isComparison ? now.map((value, row) => Math.abs(value - base[row])) : now;
  const rows = [...sizes.keys()].filter(row => sizes[row] > 0 && table.includes(row));
  const shown = rows.sort((one, other) => sizes[other] - sizes[one]).slice(0, MOST_ROWS);
  const list = element(id);
  while (list.children.length > shown.length) list.lastChild?.remove();
  shown.forEach((row, place) => {
    const item = /** @type {HTMLElement} */ (list.children[place] || list.appendChild(make(tag)));
    const {method, title} = table.entryOf(row);
    item.replaceChildren(...cellsOf(selection, table, row));
    item.title = title;
    item.dataset.key = selection.profile.methods[method].key;
  });
}

/** @param {Selection} selection @param {string} wanted the value of one of the buttons above the list */
export function listHottest(selection, wanted) {
  const {profile, now, base} = selection;
  const {methods, lines} = profile;
  /** @type {Record<string, boolean>} */
  const isOffered = {self: true, total: true, lines: lines.some(line => line.number > 0),
                     application: profile.nodes.ownerOfStack.some(owner => owner >= OWNER.firstMethod)};
  const choice = [wanted, profile.encoded.firstList].find(list => isOffered[list] === true) || "self";
  for (const button of element("lists").querySelectorAll("button")) button.hidden = !isOffered[button.value];
  press("lists", choice);
  setText("first-column", choice === "application" ? "Nearest" : "Self");
  /** @type {Table} */
  const table = {
    now: now.methods, base: base.methods, order: choice === "total" ? "total" : "self", includes: () => true,
    entryOf: method => ({method, label: shortName(methods[method].name), title: methods[method].name}),
  };
  if (choice === "application") {
    Object.assign(table, {now: now.application, base: base.application});
  } else if (choice === "lines") {
    Object.assign(table, {now: now.lines, base: base.lines});
    table.includes = row => lines[row].number > 0;
    table.entryOf = row => {
      const {method, file} = lines[row];
      return {method, label: `${fileAndLine(lines[row])} ${shortName(methods[method].name)}`,
              title: `${methods[method].name}\n${file}`};
    };
  }
  fillTable("hottest", "button", selection, table);
}

/** @param {Selection} selection @param {number} method */
export function listLines(selection, method) {
  const {profile: {methods, lines}, now, base} = selection;
  const hasLines = lines.some(line => line.method === method && line.number > 0);
  element("method").hidden = !hasLines;
  if (!hasLines) return;
  setText("method-heading", `Lines of ${shortName(methods[method].name)}, from all callers`);
  fillTable("lines", "div", selection, {
    now: now.lines, base: base.lines, order: "total", includes: row => lines[row].method === method,
    entryOf: row => ({method, label: lines[row].number ? fileAndLine(lines[row]) : "no line", title: lines[row].file}),
  });
}
