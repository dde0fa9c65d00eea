// What the page shows of a sitting.
const TONES = { kept: "good", doubtful: "warn", rejected: "bad" };

function notify(text, tone = "") {
  byId("notice").textContent = text;
  byId("notice").className = `note ${tone}`;
}

// Without a prompt, the place is blank. That shows the volunteer that the next word is a new one.
function showPrompt(prompt, isResting = false) {
  const word = prompt?.word ?? "";
  byId("word").textContent = word;
  byId("word").style.setProperty("--letters", Math.max(2, word.length));
  byId("pinyin").textContent = prompt?.pinyin ?? "";
  byId("prompt").classList.toggle("resting", isResting);
}

const showRest = (word, pinyin = "") => showPrompt({ word, pinyin }, true);
const explained = (attempt) => (attempt.verdict?.problems ?? []).map((name) => say(name)).join(" ");

function showAttempts(attempts, redo) {
  const cards = attempts.map((attempt) => {
    const { number, word, outcome, verdict } = attempt;
    const button = element("button", { onclick: () => redo(number) }, say("sitting.redo_this"));
    const caption = element(
      "figcaption",
      {},
      element("b", {}, word),
      element("span", { className: "badge" }, say(`outcome.${outcome}`)),
      element("p", {}, explained(attempt)),
      outcome === "kept" ? button : "",
    );
    const crop = verdict?.crop ? playing(verdict.crop, word) : "";
    return element("figure", { className: `card ${TONES[outcome] ?? ""}` }, crop, caption);
  });
  byId("attempts").replaceChildren(...cards.reverse());
}

function showAdvice(names) {
  const tone = { "advice.good": "good", "advice.looking": "" }[names[0]] ?? "warn";
  const notes = names.map((name) => element("p", { className: `note ${tone}` }, say(name)));
  // A screen reader would read the same advice again whenever it was replaced.
  const text = notes.map((note) => note.textContent).join("");
  if (text !== byId("advice").textContent) byId("advice").replaceChildren(...notes);
}
