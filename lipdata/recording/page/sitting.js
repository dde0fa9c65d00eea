// Running a sitting. The server holds its state, and the page asks for one change at a time.
const FAILURES_BEFORE_PAUSE = 3;

let sitting = null;
// "running", "paused", "storing" or "ended".
let phase = "paused";
let failures = 0;
let checksFailed = 0;
// What the keys have asked for. It is done before the next prompt.
const orders = [];
let currentPrompt = null;
let isDriving = false;

const hasCamera = () => !sitting.commands;
const lastAttempt = () => sitting.attempts.findLast((one) => !["redone", "interrupted"].includes(one.outcome));

async function change(action, body = {}) {
  sitting = await api(`${sitting.turn}/${action}`, body);
  showSitting();
}

function showSitting() {
  const { speaker, done, total, prompt } = sitting;
  byId("progress").textContent = say("sitting.progress", { speaker, done, total });
  byId("bar").value = done / Math.max(1, total);
  showAttempts(sitting.attempts, (attempt) => order(() => redo(attempt)));
  byId("pause").lastElementChild.textContent = say(phase === "running" ? "sitting.pause" : "sitting.go_on");
  for (const id of ["pause", "skip", "end"]) byId(id).hidden = phase === "ended";
  byId("keep").hidden = phase === "ended" || sitting.attempts.at(-1)?.outcome !== "doubtful";
  byId("controls").hidden = phase === "storing";
  byId("again").hidden = phase === "running";
  byId("devices").hidden = phase !== "paused";
  byId("commands").hidden = phase !== "ended" || hasCamera();
  byId("commands").textContent = sitting.commands;
  if (phase === "paused") showRest(say("sitting.paused"), prompt ? say("sitting.next", prompt) : "");
  if (phase === "ended") showRest(say("sitting.ended"));
}

function pause(text = "", tone = "warn") {
  if (phase !== "ended") phase = "paused";
  currentPrompt?.abort("interrupted");
  notify(text, tone);
  showSitting();
}

function goOn() {
  order(async (signal) => {
    if (hasCamera() && !devices.isLive) await devices.open();
    devices.audio?.resume();
    [phase, failures, checksFailed] = ["running", 0, 0];
    notify("");
    showSitting();
    showRest(say("sitting.ready"));
    await wait(1, signal);
  });
}

// `outcome` is what the log says of the prompt that the order cuts short.
function order(step, outcome = "interrupted") {
  currentPrompt?.abort(outcome);
  if (step) orders.push(step);
  drive();
}

async function drive() {
  if (isDriving) return;
  isDriving = true;
  while (orders.length || phase === "running") {
    const step = orders.shift() ?? (!sitting.prompt ? checkAndEnd : hasCamera() ? recordTake : logPrompt);
    currentPrompt = new AbortController();
    try {
      await step(currentPrompt.signal);
    } catch (error) {
      orders.length = 0;
      pause(error instanceof ApiError ? error.message : say("error.failed", { detail: error.message }), "bad");
    }
  }
  currentPrompt = null;
  isDriving = false;
}

async function recordTake(signal) {
  showPrompt(null);
  const [ending, video] = await filmTake(sitting.prompt, signal);
  if (phase === "running") showPrompt(null);
  if (ending === "early") notify(say("sitting.early"), "warn");
  if (ending === "silent") noteFailure(say("sitting.silent"));
  if (ending !== "spoken") return;
  await change("take", video).catch((error) => {
    error.message = `${say("sitting.not_saved")} ${error.message}`;
    throw error;
  });
  const attempt = sitting.attempts.at(-1);
  if (attempt.outcome !== "kept") return noteFailure(explained(attempt));
  failures = 0;
  if (phase === "running") notify("");
}

function noteFailure(problem) {
  if (phase !== "running") return;
  if (++failures < FAILURES_BEFORE_PAUSE) notify(say("sitting.once_more", { problem }), "warn");
  else pause(say("sitting.keeps_failing", { problem }));
}

async function logPrompt(signal) {
  showPrompt(null);
  const showing = await showForAWhile(sitting.prompt, sitting.total, signal);
  if (phase === "running") showPrompt(null);
  if (showing) await change("shown", showing);
}

async function redo(attempt) {
  await change("redo", { attempt });
  if (phase === "ended") goOn();
}

// A word is known by its other takes, so misreadings show best once all of them are there.
async function checkAndEnd() {
  if (!hasCamera()) return end();
  showRest(say("sitting.checking"));
  await change("check");
  if (!sitting.prompt) return end();
  if (++checksFailed < FAILURES_BEFORE_PAUSE) notify(say("sitting.once_more", { problem: say("sitting.misread") }), "warn");
  else pause(say("sitting.keeps_failing", { problem: say("sitting.misread") }));
}

async function end() {
  phase = "storing";
  showSitting();
  showRest(say("sitting.storing"), say("sitting.may_go"));
  notify("");
  await change("end").catch((error) => {
    error.message = `${say("sitting.not_stored")} ${error.message}`;
    throw error;
  });
  phase = "ended";
  const skipped = sitting.skipped ? say("sitting.skipped", sitting) : "";
  notify(`${say(hasCamera() ? "sitting.stored" : "sitting.logged", sitting)} ${skipped}`, "good");
  showSitting();
  await devices.close();
}

const controls = {
  pause: () => (phase === "running" ? pause() : goOn()),
  // The order waits for a verdict that is on its way, so it redoes the take that was just said.
  redo: () => order(() => lastAttempt()?.outcome === "kept" && redo(lastAttempt().number)),
  skip() {
    // Between two words, it would skip one that nobody has seen yet.
    if (phase === "paused") order(() => sitting.prompt && change("skip"));
    else if (!byId("word").textContent || byId("prompt").classList.contains("resting")) return;
    else order(hasCamera() && (() => change("skip")), "skipped");
  },
  keep() {
    const attempt = sitting.attempts.at(-1).number;
    order(() => change("keep", { attempt }).then(goOn));
  },
  end: () => order(end),
  again: () => location.reload(),
};
for (const [id, act] of Object.entries(controls)) byId(id).onclick = act;

// Keys are known by their place, so they also work while a Chinese input method is on.
const KEYS = { Space: "pause", KeyR: "redo", KeyS: "skip", KeyK: "keep" };
document.addEventListener("keydown", (event) => {
  const id = KEYS[event.code];
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"));
  if (!sitting || !id || !isPlain || byId(id).closest("[hidden]")) return;
  event.preventDefault();
  document.activeElement.blur();
  if (!event.repeat) controls[id]();
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden && phase === "running") pause(say("sitting.hidden"));
});
