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

function show() {
  const given = prompts();
  cards.forEach((card, number) => {
    const prompt = given[number];
    const lacking = takes[number].dropped ? "dropped" : "no prompt left";
    card.classList.toggle("dropped", prompt === null);
    card.querySelector(".word").textContent = prompt === null ? "" : sitting.captions[prompt];
    card.querySelector(".prompt").textContent = prompt === null ? lacking : `prompt ${prompt + 1}`;
  });
  const answered = new Set(given);
  const unanswered = sitting.captions
    .map((caption, prompt) => `${prompt + 1} ${caption}`)
    .filter((_, prompt) => !answered.has(prompt));
  const kept = given.filter((prompt) => prompt !== null).length;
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

const corrections = {
  earlier: (take) => take.skipped--,
  later: (take) => take.skipped++,
  drop: (take) => (take.dropped = !take.dropped),
};
cards.forEach((card, number) => {
  for (const button of card.querySelectorAll("button")) {
    button.onclick = () => {
      if (button.dataset.do === "listen") return listen(button);
      corrections[button.dataset.do](takes[number]);
      remember();
    };
  }
});

document.getElementById("reset").onclick = () => {
  takes = guessed();
  remember();
};

// A dropped take keeps its row, which sets it aside if an earlier manifest has been prepared.
document.getElementById("save").onclick = () => {
  const rows = prompts().map((prompt, number) => {
    const label = sitting.labels[prompt ?? sitting.guesses[number] ?? 0];
    return [sitting.path, label, sitting.speaker, ...sitting.spans[number], prompt === null ? "yes" : ""];
  });
  downloadCsv(sitting.manifest, ["path", "label", "speaker", "start", "end", "dropped"], rows);
};

addEventListener("pageshow", recall);
addEventListener("storage", recall);
show();
recall();
