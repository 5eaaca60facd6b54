// Every view is a URL: #/FILE/VIEW?QUERY.

/** @returns {Route} */
export function current() {
  const [path, search = ""] = location.hash.slice(2).split(/\?(.*)/s);
  const [file, view = ""] = path.split("/");
  return { file: Number(file) || 0, view, query: Object.fromEntries(new URLSearchParams(search)) };
}

/** @param {Query} query */
export function encoded(query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]]));
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * @param {string} view
 * @param {Query} query
 */
export function urlOf(view, query = {}, file = current().file) {
  return `#/${file}/${view}${encoded(query)}`;
}

/**
 * This view with other arguments, from its first page.
 * @param {Query} changes
 */
export function urlWith(changes) {
  const { view, query } = current();
  return urlOf(view, { ...query, offset: undefined, ...changes });
}
