// Choosing which clips the gallery shows.

const CARDS_AT_A_TIME = 48;
const form = byId("filters");
const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
const choice = (text, value, accepts) => Object.assign(new Option(text, value), { accepts });

const reviewChoices = [
  choice("flagged, not accepted", " open", (c) => c.flags.length > 0 && !c.review),
  choice("accepted", " accepted", (c) => c.review === "accepted"),
];

// A value is the name itself, so that the tables can set it. No name starts with a space.
const choices = {
  word: data.words.map(([label, caption]) => choice(caption, label, (c) => c.label === label)),
  speaker: data.speakers.map((name) =>
    choice(name ?? "unknown", name ?? " unknown", (c) => c.speaker === name)),
  flag: [
    choice("flagged", " flagged", (c) => c.flags.length > 0),
    choice("not flagged", " clean", (c) => c.flags.length === 0),
    ...(clips.some((c) => c.review) ? reviewChoices : []),
    ...distinct(clips.flatMap((c) => c.flags)).map((flag) =>
      choice(flag, flag, (c) => c.flags.includes(flag))),
  ],
  split: distinct(clips.map((c) => c.split)).map((side) => choice(side, side, (c) => c.split === side)),
};
for (const [name, options] of Object.entries(choices)) {
  form.elements[name].append(...options);
  form.elements[name].hidden = !options.length;
}

let matches = [];

function showMore() {
  const shown = byId("gallery").childElementCount;
  byId("gallery").append(...matches.slice(shown, shown + CARDS_AT_A_TIME).map((c) => card(c)));
  byId("more").hidden = byId("gallery").childElementCount === matches.length;
}

function filter() {
  const text = form.elements.text.value.trim().toLowerCase();
  const found = Object.keys(choices)
    .map((name) => form.elements[name].selectedOptions[0].accepts ?? (() => true))
    .reduce((kept, accepts) => kept.filter(accepts), clips)
    .filter((c) => c.source.toLowerCase().includes(text) || c.id.startsWith(text))
    .filter((c) => !form.elements.marked.checked || marked.has(c.id));
  const pictured = found.filter((c) => c.sprite);
  matches = [...pictured, ...found.filter((c) => !c.sprite)];
  byId("matches").textContent =
    `${found.length.toLocaleString("en")} ${found.length === 1 ? "clip" : "clips"}` +
    (pictured.length < found.length ? `, ${pictured.length.toLocaleString("en")} playing` : "");
  byId("gallery").replaceChildren();
  showMore();
}

function filterBy(values) {
  for (const name of Object.keys(choices)) {
    if (values[name]) form.elements[name].value = values[name];
    else form.elements[name].selectedIndex = 0;
  }
  form.elements.text.value = "";
  form.elements.marked.checked = false;
  filter();
}

form.oninput = filter;
form.onsubmit = () => false;
form.onreset = () => filterBy({});
byId("more").onclick = showMore;
for (const link of document.querySelectorAll("[data-flag]")) {
  link.onclick = () => filterBy({ flag: link.dataset.flag });
}
filter();
