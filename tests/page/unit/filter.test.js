// The offline file's filters, against what POSIX and the command line say that they mean.
import assert from "node:assert/strict";
import { it } from "node:test";
import { forEachPassing } from "../../../web/backend/offline_filter.js";

const ASCII = Array.from({ length: 127 }, (_, i) => String.fromCharCode(i + 1));

/** Those of the names that pass, in a file with one sample for each, all of one thread. */
function passing(filter, names, thread) {
  const ids = names.map((_, i) => i + 1);
  const zeros = names.map(() => 0);
  const data = {
    functions: { name: ["", ...names] },
    tree: { parent: [0, ...zeros], function: [0, ...ids] },
    samples: { node: ids, interval: zeros, thread: zeros, state: zeros, object: zeros },
    threads: [{ cgroup: "", labels: {}, ...thread }],
    states: [""],
    objects: [""],
    start_ns: "0",
    interval_ns: 1,
  };
  let found = "";
  forEachPassing(data, { filters: [filter] }, (i) => (found += names[i]));
  return found;
}

const matching = (pattern, names = ASCII) => passing(["match", pattern], names);
const passes = (thread, ...filter) => passing(filter, ["f"], thread) === "f";

it("takes a missing label to be empty", () => {
  const labelled = { labels: { tenant: "acme" } };
  assert.equal(passes(labelled, "label", "tenant=acme"), true);
  assert.equal(passes(labelled, "label", "tenant="), false);
  assert.equal(passes({}, "label", "tenant="), true);
  assert.equal(passes({}, "label", "tenant=undefined"), false);
  assert.equal(passes({}, "label", "constructor="), true);
});

it("puts a thread without a cgroup under none", () => {
  assert.equal(passes({ cgroup: "/a/b" }, "cgroup", "a"), true);
  assert.equal(passes({ cgroup: "/" }, "cgroup", "/"), true);
  assert.equal(passes({}, "cgroup", "/"), false);
});

it("takes a cgroup's folder for the cgroup", () => {
  for (const path of ["/sys/fs/cgroup", "/sys/fs/cgroup/a", "/sys/fs/cgroup/unified/a/"])
    assert.equal(passes({ cgroup: "/a/b" }, "cgroup", path), true, path);
  assert.equal(passes({ cgroup: "/a/b" }, "cgroup", "/sys/fs/cgroupa"), false);
});

it("knows every class of characters", () => {
  const all = ASCII.join("");
  assert.equal(matching("[[:blank:]]"), "\t ");
  assert.equal(matching("[[:cntrl:]]"), all.slice(0, 31) + "\x7f");
  assert.equal(matching("[[:graph:]]"), all.slice(32, 126));
  assert.equal(matching("[[:print:]]"), all.slice(31, 126));
  assert.equal(matching("[[:punct:]]"), "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~");
  assert.equal(matching("[^[:cntrl:][:punct:][:alpha:] ]"), "0123456789");
  assert.equal(matching("^[[:print:]]+$", ["größe", "a\tb"]), "größe");
  assert.throws(() => matching("[[:constructor:]]"), /not a regular expression/);
});

it("reads brackets as POSIX does", () => {
  assert.equal(matching("[]a]"), "]a");
  assert.equal(matching("[\\d]"), "\\d");
  assert.equal(matching("[:digit:]"), ":dgit");
  assert.equal(matching("^f\\[\\]$", ["f[]", "f"]), "f[]");
});
