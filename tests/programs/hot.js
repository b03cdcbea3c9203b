// Spends 0.8 s of CPU time in jsOuter > jsInner. Run with --no-turbo-inlining.
function jsInner(seed) {
  for (let i = 0; i < 1000; i++) seed = (seed * 31 + i) | 0;
  return seed;
}

// It loops enough to be compiled too: an interpreted frame has the interpreter's name.
function jsOuter(seed) {
  for (let i = 0; i < 1000; i++) seed = jsInner(seed);
  return seed;
}

for (let seed = 1; process.cpuUsage().user < 800000;) seed = jsOuter(seed);
