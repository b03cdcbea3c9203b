// Prints sums that were computed by generated code in worker threads, and by libuv's pool.
const crypto = require("crypto");
const { Worker, isMainThread, parentPort, workerData } = require("worker_threads");

function churn(seed) {
  for (let i = 0; i < 4e7; i++) seed = (seed * 31 + i) | 0;
  return seed;
}

if (isMainThread) {
  const sums = [1, 2].map(
    (seed) =>
      new Promise((done) => {
        new Worker(__filename, { workerData: seed }).on("message", done);
      }),
  );
  const key = new Promise((done) => {
    crypto.pbkdf2("word", "salt", 100000, 16, "sha256", (_, bytes) => done(bytes.toString("hex")));
  });
  Promise.all([...sums, key]).then(console.log);
} else {
  parentPort.postMessage(churn(workerData));
}
