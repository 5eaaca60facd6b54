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
  return line ? `${name}:${line}` : name;
}

/** @type {Record<string, string>} */
const ROOT_WORDS = {
  jni_global: "a JNI global reference",
  jni_local: "a JNI local reference",
  java_frame: "a local variable",
  native_stack: "a native stack",
  thread_block: "a native stack",
  sticky_class: "a class of the JDK",
  monitor_used: "a held lock",
  jni_monitor: "a held lock",
  thread_object: "a thread",
  unknown: "an unknown root",
};

/** @type {Record<string, string>} */
const INFERRED_ROOTS = {
  class_field: "a field of some Class object",
  hidden_class: "a hidden class of the JDK",
  virtual_thread: "a local variable of some parked virtual thread",
};

/** @param {Path["root"]} root */
export function rootWords({ kind, inferred, thread, frame }) {
  if (inferred) return `${INFERRED_ROOTS[inferred]} (inferred: the dump does not list this root)`;
  if (kind === "thread_object" && thread) return `thread "${thread}"`;
  const where = frame ? ` of ${frame.function} (${sourcePlace(frame)})` : "";
  return (ROOT_WORDS[kind] ?? kind.replaceAll("_", " ")) + where + (thread ? ` in thread "${thread}"` : "");
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
