// Decisions, and the buttons and keys that make them.

let isSaving = false;

// This tab's decisions, which outlast a reload. The dataset keeps each clip's own history.
const undoKey = `lipdata undo ${location.pathname}`;
const made = JSON.parse(sessionStorage.getItem(undoKey)) ?? [];

async function attempt(work) {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    tell(error.message, "bad");
  }
}

// Returns the clip's new version. After a refusal the clip is shown as it now stands.
async function save(id, route, body) {
  isSaving = true;
  try {
    return (await api(`clips/${id}/${route}`, body)).version;
  } catch (error) {
    if (error.phrase === "refusal.changed") await visit(id);
    throw error;
  } finally {
    isSaving = false;
  }
}

async function decide(decision) {
  const [{ id, version }, where, entry] = [clip, whereIs(clip), list.entries[list.at]];
  made.push({ id, version: await save(id, "decide", { ...decision, version }) });
  sessionStorage.setItem(undoKey, JSON.stringify(made));
  const kind = ["label", "speaker", "span"].find((name) => name in decision) ?? decision.verdict;
  const value = kind === "label" ? captionOf(decision.label) : decision.speaker || say("view.unknown");
  const saved = say(`saved.${kind}`, { source: where, value });
  const isLast = decision.verdict && entry === list.entries.at(-1);
  tell(isLast ? `${saved} ${say("list.end")}` : saved, "good");
  Object.assign(entry, { label: decision.label ?? entry.label, review: decision.verdict ?? entry.review });
  if (entry !== list.entries[list.at]) return drawEntries();
  if (kind === "label" || kind === "speaker") attempt(loadChoices);
  await goTo(decision.verdict && !isLast ? list.at + 1 : list.at);
}

function forget({ id, version }) {
  const at = made.findLastIndex((decision) => decision.id === id && decision.version === version);
  if (at >= 0) made.splice(at, 1);
  sessionStorage.setItem(undoKey, JSON.stringify(made));
}

async function undo(decided) {
  const { id, version } = decided;
  try {
    await save(id, "undo", { version });
  } catch (error) {
    // A decision that cannot be undone must not stand in the way of earlier decisions.
    if (error.phrase?.startsWith("refusal.")) forget(decided);
    throw error;
  }
  forget(decided);
  tell(say("saved.undone"), "good");
  await visit(id);
}

function step(direction) {
  tell("");
  return goTo(list.at + direction);
}

function judge(verdict) {
  if (clip.review !== verdict) return decide({ verdict });
  if (list.entries[list.at + 1]) return step(1);
}

async function correct(name, picker) {
  const asked = clip;
  const value = await picker(choices);
  if (value !== null && asked === clip && value !== (clip[name] ?? "")) await decide({ [name]: value });
}

const canDecide = () => clip && !trial;
const canPlay = () => clip && source;
const isMoving = () => trial && source;
const stride = (event) => (event.shiftKey ? 5 : 1);

// By the id of its button, if it has one: each action's key, when it is possible, and what it does.
const ACTIONS = {
  previous: ["ArrowLeft", () => !trial && list.at > 0, () => step(-1)],
  next: ["ArrowRight", () => !trial && list.entries[list.at + 1], () => step(1)],
  accept: ["a", canDecide, () => judge("accepted")],
  set_aside: ["x", canDecide, () => judge("set_aside")],
  word: ["w", canDecide, () => correct("label", pickWord)],
  speaker: ["s", canDecide, () => correct("speaker", pickSpeaker)],
  take_suggestion: [
    "t",
    () => canDecide() && clip.suggested,
    () => decide({ label: clip.suggested, verdict: "accepted" }),
  ],
  undo: ["z", () => !trial && made.length, () => undo(made.at(-1))],
  undo_clip: ["u", () => canDecide() && clip.decisions, () => undo(clip)],
  play: [" ", canPlay, () => (video.paused ? play(shownCrop().window) : stepTo(shownFrame()))],
  play_all: ["p", canPlay, () => play(source.shown)],
  frame_back: [",", canPlay, () => stepTo(shownFrame() - 1)],
  frame_on: [".", canPlay, () => stepTo(shownFrame() + 1)],
  earlier: ["[", () => canPlay() && source.shown[0] > source.whole[0], () => lookAround(-1)],
  later: ["]", () => canPlay() && source.shown[1] < source.whole[1], () => lookAround(1)],
  move: ["m", () => canDecide() && source, startMoving],
  sooner: ["ArrowLeft", isMoving, (event) => shiftSpan(-stride(event))],
  further: ["ArrowRight", isMoving, (event) => shiftSpan(stride(event))],
  longer: ["ArrowUp", isMoving, (event) => stretchSpan(stride(event))],
  shorter: ["ArrowDown", isMoving, (event) => stretchSpan(-stride(event))],
  save: ["Enter", isMoving, saveSpan],
  cancel: ["Escape", () => trial, stopMoving],
};
const REPEATING = /^(Arrow.*|[,.])$/;

function enableActions() {
  for (const [id, [, isPossible]] of Object.entries(ACTIONS)) {
    if (byId(id)) byId(id).disabled = !isPossible();
  }
  const accept = clip?.review === "set_aside" ? "action.restore" : "action.accept";
  byId("accept").firstElementChild.textContent = say(accept);
}

async function perform([, isPossible, act], event) {
  if (isSaving || !isPossible()) return;
  const work = attempt(() => act(event));
  enableActions();
  await work;
  enableActions();
}

for (const [id, action] of Object.entries(ACTIONS)) {
  byId(id)?.addEventListener("click", (event) => perform(action, event));
}

// A control that the mouse has used gives the keys back. One that Tab has reached keeps its own.
let usesPointer = false;
document.addEventListener("pointerdown", () => (usesPointer = true));
document.addEventListener("click", ({ target }) => usesPointer && target.closest("button")?.blur());

document.addEventListener("keydown", (event) => {
  usesPointer = false;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isShortcut = event.altKey || ((event.ctrlKey || event.metaKey) && key !== "z");
  const activates = [" ", "Enter"].includes(key) && event.target.closest("button, input");
  if (isShortcut || activates || event.target.closest("select, dialog[open]")) return;
  const action = Object.values(ACTIONS).find(([own, isPossible]) => own === key && isPossible());
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || REPEATING.test(key)) perform(action, event);
});

byId("filters").onchange = ({ target }) => {
  if (usesPointer) target.blur();
  tell("");
  attempt(() => loadList(currentPlace()));
};

attempt(() => loadList(new URLSearchParams(location.hash.slice(1))));
