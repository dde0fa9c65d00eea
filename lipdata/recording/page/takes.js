// One prompt, from showing it to its end. Each function stops early once `signal` is aborted.
const SILENT_TAKE_SECONDS = Math.max(2.5, WINDOW_SECONDS + 1);
const BLANK_SECONDS = 0.4;
// An uneven pace lets `segment` see where in the video the log begins.
const PACE_SPREAD_SECONDS = 1.8;
// Few words need more unevenness, so each follows a random wait of up to its share of these.
const WAITING_SECONDS = 90;
const LONGEST_WAIT_SECONDS = 6;

// Resolves with the value that `start` passes on, or with "stopped".
function unlessStopped(signal, start) {
  return new Promise((resolve) => {
    if (signal.aborted) return resolve("stopped");
    signal.addEventListener("abort", () => resolve("stopped"));
    start(resolve);
  });
}

const wait = (seconds, signal) => unlessStopped(signal, (done) => setTimeout(done, 1000 * seconds, "over"));

// Returns "spoken", "silent", "early" or "stopped", and the video.
async function filmTake(prompt, signal) {
  if (!devices.detector) return devices.film(() => forFixedTime(prompt, signal));
  // Talk that is still going on would be taken for the answer.
  const before = await listenUntil(signal, () => !devices.detector.run && "quiet");
  if (before !== "quiet") return [before];
  const timer = new TakeTimer(devices.detector);
  return devices.film(() =>
    listenUntil(signal, (level) => {
      const event = timer.hear(level);
      return event === "prompt" ? showPrompt(prompt) : event;
    }),
  );
}

// Passes each level to `hear`, until that returns an ending.
async function listenUntil(signal, hear) {
  let watchdog;
  const ending = await unlessStopped(signal, (done) => {
    // A microphone that has failed sends no levels at all.
    const watch = () => (watchdog = setTimeout(done, 5000, "silent"));
    watch();
    devices.onLevel = (level) => {
      clearTimeout(watchdog);
      watch();
      const event = hear(level);
      if (event) done(event);
    };
  });
  clearTimeout(watchdog);
  devices.onLevel = null;
  return ending;
}

async function forFixedTime(prompt, signal) {
  if ((await wait(BLANK_SECONDS, signal)) === "stopped") return "stopped";
  showPrompt(prompt);
  return (await wait(SILENT_TAKE_SECONDS, signal)) === "stopped" ? "stopped" : "spoken";
}

// Returns the entry for the log, or null if the word never appeared.
async function showForAWhile(prompt, total, signal) {
  const extra = Math.random() * Math.min(LONGEST_WAIT_SECONDS, WAITING_SECONDS / total);
  if ((await wait(BLANK_SECONDS + extra, signal)) === "stopped") return null;
  const seconds = byId("pace").valueAsNumber + (Math.random() - 0.5) * PACE_SPREAD_SECONDS;
  showPrompt(prompt);
  const shown = Date.now() / 1000;
  const ending = await wait(seconds - BLANK_SECONDS, signal);
  return { shown, hidden: Date.now() / 1000, outcome: ending === "over" ? "kept" : signal.reason };
}
