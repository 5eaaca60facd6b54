// Questions go to the server, or in an offline report to the answers that it carries.

import { byId } from "./dom.js";
import { current, encoded } from "./route.js";

const QUIET_MS = 250;
const CACHED = 40;

/** The server's answer to a question that it cannot answer. */
export class Refusal extends Error {}

export class ServerGone extends Error {
  message = "The server does not answer. Is tenure serve still running?";
}

/** @type {Embedded | null} */
export const embedded = JSON.parse(document.getElementById("data")?.textContent ?? "null");

/** @type {Map<string, unknown>} */
const cache = new Map();
/** @type {Set<string>} */
const jobs = new Set();
let waiting = new AbortController();

/** The server stops work whose connection has closed. */
export function cancelAll() {
  waiting.abort();
  waiting = new AbortController();
}

/**
 * @template {keyof Api.Answers} Topic
 * @param {Topic} topic
 * @param {Query} query
 * @returns {Promise<Api.Answers[Topic]>}
 */
export async function ask(topic, query = {}, file = current().file) {
  const url = `api/${file}/${topic}${encoded(query)}`;
  const answer = embedded ? embedded.answers[topic] : (cache.get(url) ?? (await fetched(url)));
  if (!answer) throw new Error("This report does not have that view; tenure serve does.");
  cache.set(url, answer);
  if (cache.size > CACHED) cache.delete([...cache.keys()][0]);
  return /** @type {Api.Answers[Topic]} */ (answer);
}

/** @type {ServedFile[]} */
export const files = embedded ? [embedded.file] : /** @type {ServedFile[]} */ (await fetched("api/files"));

/** Neither a cached answer nor a frame would tell. */
export async function isServerGone() {
  return !embedded && fetch("api/files").then(() => false, () => true);
}

/**
 * @param {string} url
 * @returns {Promise<unknown>}
 */
async function fetched(url) {
  const { signal } = waiting;
  const job = Math.random().toString(36).slice(2);
  const timer = setInterval(() => showProgress(job), QUIET_MS);
  jobs.add(job);
  try {
    const response = await fetch(url, { signal, headers: { "Tenure-Job": job } });
    if (!response.ok) throw new Refusal((await response.text()) || "There is no such page.");
    return await response.json();
  } catch (error) {
    throw error instanceof TypeError ? new ServerGone() : error;
  } finally {
    clearInterval(timer);
    jobs.delete(job);
    if (jobs.size === 0) byId("busy", HTMLElement).hidden = true;
  }
}

/** @param {string} job */
async function showProgress(job) {
  /** @type {Api.Answers["progress"]} */
  const stage = await fetch(`api/progress/${job}`).then((it) => (it.ok ? it.json() : null), () => null);
  if (!jobs.has(job)) return;
  const bar = byId("done", HTMLProgressElement);
  byId("busy", HTMLElement).hidden = false;
  byId("phase", HTMLElement).textContent = stage?.phase ?? "Working";
  if (stage) bar.value = stage.done / Math.max(stage.total, 1);
  else bar.removeAttribute("value");
}
