const cards = [...document.querySelectorAll(".card")];

// A take holds how many prompts are skipped before it, so one correction moves all later takes.
function guessed() {
  let due = 0;
  return sitting.guesses.map((guess) => {
    if (guess === null) return { dropped: true, skipped: 0 };
    const skipped = guess - due;
    due = guess + 1;
    return { dropped: false, skipped };
  });
}

// Corrections outlive a reload, and tabs share them. They belong to these very takes and prompts.
const STORE = `lipdata-sitting-${sitting.key}`;
let takes = guessed();

async function recall() {
  await storageReady;
  try {
    takes = JSON.parse(localStorage.getItem(STORE)) ?? guessed();
  } catch {
    warnOfForgetting();
  }
  show();
}

async function remember() {
  show();
  await storageReady;
  try {
    localStorage.setItem(STORE, JSON.stringify(takes));
  } catch {
    warnOfForgetting();
  }
}

function warnOfForgetting() {
  document.getElementById("memory").textContent =
    "This browser keeps no data for pages, so a reload loses your corrections.";
  window.onbeforeunload = (event) => event.preventDefault();
}

// Each take's prompt, or null.
function prompts() {
  let next = 0;
  return takes.map((take) => {
    next += take.skipped;
    if (take.dropped) return null;
    const prompt = next++;
    return prompt in sitting.labels ? prompt : null;
  });
}

// For each take, a prompt that has the word which it says, or null.
function spoken() {
  return prompts().map((prompt, number) => {
    const { misread } = takes[number];
    return prompt === null || misread === undefined ? prompt : misread;
  });
}

function show() {
  const [given, said] = [prompts(), spoken()];
  cards.forEach((card, number) => {
    const prompt = given[number];
    const lacking = takes[number].dropped ? "dropped" : "no prompt left";
    const remark = said[number] === prompt ? "" : said[number] === null ? ", left out" : ", misread";
    card.classList.toggle("dropped", said[number] === null);
    card.querySelector(".word").textContent = sitting.captions[said[number]] ?? "";
    card.querySelector(".prompt").textContent = prompt === null ? lacking : `prompt ${prompt + 1}${remark}`;
  });
  const answered = new Set(given.filter((prompt, number) => said[number] === prompt));
  const unanswered = sitting.captions
    .map((caption, prompt) => `${prompt + 1} ${caption}`)
    .filter((_, prompt) => !answered.has(prompt));
  const kept = said.filter((prompt) => prompt !== null).length;
  document.getElementById("tally").textContent =
    `Takes kept: ${kept} · dropped: ${takes.length - kept} · prompts without a take: ${unanswered.length}`;
  document.getElementById("unanswered").textContent = unanswered.length
    ? `Prompts without a take: ${unanswered.join(", ")}`
    : "Every prompt has a take.";
}

// One player, so that a sound stops the one before it.
const player = new Audio();

function listen(button) {
  player.src = button.dataset.sound;
  player.play().catch(() => {}); // It is refused when the next sound cuts it short.
}

// One list serves every card, since a sitting may have thousands of takes and hundreds of words.
const wordList = document.getElementById("misread");
const firstPrompts = new Map(sitting.labels.map((label) => [label, sitting.labels.indexOf(label)]));
for (const prompt of firstPrompts.values()) wordList.add(new Option(sitting.captions[prompt], prompt));

function askWord(card, number) {
  card.querySelector("figcaption").append(wordList);
  const { misread } = takes[number];
  wordList.value = misread === undefined ? "" : JSON.stringify(misread);
  wordList.hidden = false;
  wordList.focus();
  wordList.onchange = () => {
    takes[number].misread = wordList.value ? JSON.parse(wordList.value) : undefined;
    remember();
  };
}

const corrections = {
  earlier: (take) => take.skipped--,
  later: (take) => take.skipped++,
  drop: (take) => (take.dropped = !take.dropped),
};
cards.forEach((card, number) => {
  for (const button of card.querySelectorAll("button")) {
    button.onclick = () => {
      if (button.dataset.do === "listen") return listen(button);
      if (button.dataset.do === "word") return askWord(card, number);
      corrections[button.dataset.do](takes[number]);
      remember();
    };
  }
});

document.getElementById("reset").onclick = () => {
  takes = guessed();
  wordList.hidden = true;
  remember();
};

// A dropped take keeps its row, which sets it aside if an earlier manifest has been prepared.
document.getElementById("save").onclick = () => {
  const rows = spoken().map((prompt, number) => {
    const label = sitting.labels[prompt ?? sitting.guesses[number] ?? 0];
    const dropped = prompt === null ? "yes" : "";
    return [sitting.path, label, sitting.speaker, ...sitting.spans[number], dropped, ...Object.values(sitting.further)];
  });
  const header = ["path", "label", "speaker", "start", "end", "dropped", ...Object.keys(sitting.further)];
  downloadCsv(sitting.manifest, header, rows);
};

addEventListener("pageshow", recall);
addEventListener("storage", recall);
show();
recall();
