// Figures and names in words.

/** @param {number} number */
export function count(number) {
  return number.toLocaleString("en");
}

/**
 * @param {number} number
 * @param {string} one
 */
export function counted(number, one, many = `${one}s`) {
  return `${count(number)} ${number === 1 ? one : many}`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.floor(Math.log2(Math.max(size, 1)) / 10);
  return power === 0 ? `${size} B` : `${(size / 1024 ** power).toFixed(2)} ${" KMGTPE"[power]}iB`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return `${((100 * part) / (whole || 1)).toFixed(1)}%`;
}

/**
 * @param {number} delta
 * @param {(number: number) => string} unit
 */
export function signed(delta, unit) {
  return (delta < 0 ? "−" : delta > 0 ? "+" : "") + unit(Math.abs(delta));
}

/** @param {number} seconds */
export function timeSpan(seconds) {
  if (seconds < 120) return `${seconds.toFixed(1)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/**
 * Zero stands for a time that the file does not tell.
 * @param {number} unixMs
 */
export function utcTime(unixMs) {
  const time = unixMs > 0 && new Date(unixMs).toJSON();
  return time ? `${time.slice(0, 19).replace("T", " ")} UTC` : undefined;
}

/** @param {Scalar} value */
export function plain(value) {
  return typeof value === "object" ? value.digits : String(value);
}

/**
 * The package with its last dot, and the rest.
 * @param {string} name
 */
export function splitPackage(name) {
  const end = name.lastIndexOf(".") + 1;
  return [name.slice(0, end), name.slice(end)];
}

/** @param {StackFrame} frame */
export function sourcePlace({ file, line, native }) {
  if (native) return "native";
  const name = file?.split("/").pop() ?? "";
  if (!line) return name;
  return name ? `${name}:${line}` : `line ${line}`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
