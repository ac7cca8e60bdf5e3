// What the reader has chosen to see. All of it is kept in the fragment of the page's address, so that reloading,
// Back and a shared link all give the same view.

/** Every part is text, and is empty until the reader chooses otherwise. */
export const WHOLE_VIEW = {
  type: "",
  thread: "",
  /** "shown" to include idle threads in wall time. */
  idle: "",
  /** In seconds from the profile's start. */
  from: "",
  to: "",
  /** The path of the zoomed box among the callees. It is kept while the callers are shown. */
  zoom: "",
  /** The key of the method whose callers are shown, or "all". */
  callers: "",
  callersZoom: "",
  search: "",
  list: "",
  /** "base" to draw a comparison with its base's widths. */
  widths: "",
};

/** @typedef {typeof WHOLE_VIEW} View */

/** @returns {View} */
export function readView() {
  const given = new URLSearchParams(location.hash.slice(1));
  return /** @type {View} */ (Object.fromEntries(Object.keys(WHOLE_VIEW).map(name => [name, given.get(name) || ""])));
}

/** @param {View} view @param {boolean} isNewStep whether Back should return to the view before it */
export function writeView(view, isNewStep) {
  const fragment = new URLSearchParams(Object.entries(view).filter(([, value]) => value)).toString();
  if (fragment === location.hash.slice(1)) return;
  const address = `${location.href.split("#")[0]}#${fragment}`;
  if (isNewStep) history.pushState(null, "", address);
  else history.replaceState(null, "", address);
}
