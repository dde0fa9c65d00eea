const cards = [...document.querySelectorAll(".card")];

// A take holds how many prompts are skipped before it, so one correction moves all later takes.
let due = 0;
const takes = sitting.guesses.map((guess) => {
  if (guess === null) return { dropped: true, skipped: 0 };
  const skipped = guess - due;
  due = guess + 1;
  return { dropped: false, skipped };
});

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

const actions = {
  listen: (_, button) => new Audio(button.dataset.sound).play(),
  earlier: (take) => take.skipped--,
  later: (take) => take.skipped++,
  drop: (take) => (take.dropped = !take.dropped),
};
cards.forEach((card, number) => {
  for (const button of card.querySelectorAll("button")) {
    button.onclick = () => {
      actions[button.dataset.do](takes[number], button);
      show();
    };
  }
});

document.getElementById("save").onclick = () => {
  const rows = prompts().flatMap((prompt, number) =>
    prompt === null
      ? []
      : [[sitting.path, sitting.labels[prompt], sitting.speaker, ...sitting.spans[number]]],
  );
  downloadCsv(sitting.manifest, ["path", "label", "speaker", "start", "end"], rows);
};

show();
