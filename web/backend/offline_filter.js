// The command line's filters, applied to the samples of an offline file.
/** @import {Query} from "./backend.js" */
/** @import {OfflineDocument, OfflineThread} from "./documents.js" */
/** @import {Filter} from "../model/filters.js" */
import { markDescendants } from "../model/call_tree.js";
import { valuesOf } from "../model/filters.js";
import { milliseconds } from "../model/time.js";
import { Problem } from "./backend.js";

const POSIX_CLASSES = new Map([
  ["alnum", "A-Za-z0-9"],
  ["alpha", "A-Za-z"],
  ["blank", " \\t"],
  ["cntrl", "\\x00-\\x1f\\x7f-\\x9f"],
  ["digit", "0-9"],
  ["graph", "!-~\\xa0-\\uffff"],
  ["lower", "a-z"],
  ["print", " -~\\xa0-\\uffff"],
  ["punct", "!-/:-@\\[-`{-~"],
  ["space", "\\s"],
  ["upper", "A-Z"],
  ["xdigit", "0-9A-Fa-f"],
]);

/** An escaped character, or a bracket expression with its members as the group. */
const BRACKETS = /\\.|\[(\^?\]?(?:\[:\w+:\]|[^\]])*)\]/g;

/**
 * Between POSIX's brackets, a backslash and a leading ] stand for themselves.
 * @param {string} members
 */
function translateMembers(members) {
  return members.replace(/\[:(\w+):\]|[\\\]]/g, (all, name) => {
    const translated = name ? POSIX_CLASSES.get(name) : `\\${all}`;
    if (!translated) throw new SyntaxError(`unknown class ${all}`);
    return translated;
  });
}

/** @param {string} pattern  a POSIX extended expression */
function compile(pattern) {
  try {
    return new RegExp(
      pattern.replace(BRACKETS, (all, set) => (set ? `[${translateMembers(set)}]` : all)),
    );
  } catch {
    throw new Problem(`'${pattern}' is not a regular expression`, "Put \\ before ( [ * + and ?.");
  }
}

/**
 * Passing a filter means fitting any of its values, if it has some.
 * @param {string[]} values
 * @param {(value: string) => boolean} fits
 */
const allows = (values, fits) => values.length === 0 || values.some(fits);

/**
 * @param {Filter[]} filters
 * @param {string} key
 * @param {string | number} actual
 */
const listAllows = (filters, key, actual) =>
  allows(valuesOf(filters, key), (list) => list.split(",").includes(String(actual)));

/** A cgroup is often named by its folder. */
const CGROUP_MOUNT = /^\/sys\/fs\/cgroup(\/unified)?(?=\/|$)/;

/**
 * @param {OfflineThread} thread
 * @param {Filter[]} filters
 */
function threadPasses(thread, filters) {
  const labels = valuesOf(filters, "label");
  const labelKeys = labels.map((label) => label.split("=")[0]);
  const own = new Map(Object.entries(thread.labels));
  const isUnder = (/** @type {string} */ path) =>
    thread.cgroup !== "" &&
    `${thread.cgroup}/`.startsWith(
      path.replace(CGROUP_MOUNT, "").replace(/^\/*/, "/").replace(/\/*$/, "/"),
    );
  return (
    listAllows(filters, "pid", thread.pid) &&
    listAllows(filters, "tid", thread.tid) &&
    listAllows(filters, "host", thread.host) &&
    allows(valuesOf(filters, "comm"), (comm) => comm === thread.comm) &&
    allows(valuesOf(filters, "cgroup"), isUnder) &&
    labelKeys.every((key) => labels.includes(`${key}=${own.get(key) ?? ""}`))
  );
}

/**
 * For each node, whether its stack has a frame that fits; null without patterns.
 * @param {OfflineDocument} data
 * @param {string[]} patterns
 */
function stacksFitting({ functions, tree }, patterns) {
  if (patterns.length === 0) return null;
  const expressions = patterns.map(compile);
  const fits = functions.name.map((name, id) => id > 0 && expressions.some((e) => e.test(name)));
  return markDescendants(tree.parent, (node) => fits[tree.function[node]]);
}

/**
 * Calls `visit` with the index and the time of each sample that passes.
 * @param {OfflineDocument} data
 * @param {Query} query
 * @param {(sample: number, time: number) => void} visit
 */
export function forEachPassing(data, { range, filters }, visit) {
  const { samples } = data;
  const threads = data.threads.map((thread) => threadPasses(thread, filters));
  const states = data.states.map((state) => listAllows(filters, "state", state));
  const paths = valuesOf(filters, "object");
  const objects = data.objects.map((path) => allows(paths, (text) => path.includes(text)));
  const matched = stacksFitting(data, valuesOf(filters, "match"));
  const excluded = stacksFitting(data, valuesOf(filters, "exclude"));
  const start = milliseconds(data.start_ns);

  for (let i = 0; i < samples.node.length; i++) {
    const time = start + (samples.interval[i] * data.interval_ns) / 1e6;
    const node = samples.node[i];
    if (range && (time < range.since || time >= range.until)) continue;
    if (!threads[samples.thread[i]] || !states[samples.state[i]]) continue;
    if (!objects[samples.object[i]] || (matched && !matched[node]) || excluded?.[node]) continue;
    visit(i, time);
  }
}
