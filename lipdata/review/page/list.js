// The list of clips. It stays as it was loaded, so a clip that is decided can be visited again.
// The address holds the filters and the clip, so a reload comes back to the same place.

const ENTRIES_SHOWN = 15;
const RETRY_MS = 500;
const filters = byId("filters").elements;
const FILTERS = ["list", "label", "speaker", "flag"];
const list = { entries: [], at: -1, loads: 0 };
let choices = null; // The words and speakers that a clip can be given.
let captions = new Map();

const captionOf = (label) => captions.get(label) ?? label;
const speakerOf = (clip) => clip.speaker ?? say("view.unknown");
const badge = (tone, text) => element("span", { className: `badge ${tone}` }, text);
const verdictBadge = ({ review }) =>
  review ? badge(review === "accepted" ? "good" : "bad", say(`verdict.${review}`)) : "";

function tell(text, tone = "") {
  Object.assign(byId("message"), { textContent: text, className: `note ${tone}`, hidden: !text });
}

async function loadChoices() {
  choices = await api("choices");
  captions = new Map(choices.words);
}

function offer(menu, options, chosen) {
  menu.replaceChildren(menu.options[0], ...options.map(([value, text]) => new Option(text, value)));
  menu.value = options.some(([value]) => value === chosen) ? chosen : "";
}

function currentPlace() {
  const place = new URLSearchParams(FILTERS.map((name) => [name, filters[name].value]));
  if (filters.done.checked) place.set("done", "1");
  if (list.entries[list.at]) place.set("clip", list.entries[list.at].id);
  return place;
}

async function loadList(place) {
  const load = ++list.loads;
  const name = place.get("list");
  if ([...filters.list.options].some(({ value }) => value === name)) filters.list.value = name;
  filters.done.checked = place.has("done");
  Object.assign(list, { entries: [], at: -1 });
  byId("obstacle").hidden = true;
  showNoClip(say("list.loading"));
  await loadChoices();
  let answer;
  while ((answer = await api(`lists/${filters.list.value}`)) && load === list.loads) {
    if (answer.clips) return showList(answer, place);
    showNoClip(say("list.searching"));
    await new Promise((resume) => setTimeout(resume, RETRY_MS));
  }
}

function showList({ clips, obstacle, goes_on: goesOn }, place) {
  const { words, speakers } = choices;
  const flags = [...new Set(clips.flatMap((entry) => entry.flags))];
  offer(filters.label, words, place.get("label"));
  offer(filters.speaker, speakers.map(([code]) => [code, code]), place.get("speaker"));
  offer(filters.flag, flags.map((flag) => [flag, say(`flag.${flag}`)]), place.get("flag"));
  const [label, speaker, flag] = [filters.label.value, filters.speaker.value, filters.flag.value];
  const matching = clips.filter(
    (entry) =>
      (!label || entry.label === label) &&
      (!speaker || entry.speaker === speaker) &&
      (!flag || entry.flags.includes(flag)),
  );
  list.entries = matching.filter((entry) => filters.done.checked || !entry.done);
  byId("obstacle").textContent = say(goesOn ? "list.goes_on" : "list.obstacle", { detail: obstacle });
  byId("obstacle").hidden = !(obstacle || goesOn);
  if (!list.entries.length) {
    history.replaceState(null, "", `#${currentPlace()}`);
    return showNoClip(say(matching.length ? "list.all_done" : "list.empty", { count: matching.length }));
  }
  return goTo(Math.max(0, list.entries.findIndex(({ id }) => id === place.get("clip"))));
}

function drawEntries() {
  const count = list.entries.length;
  const first = Math.max(0, Math.min(list.at - (ENTRIES_SHOWN >> 1), count - ENTRIES_SHOWN));
  const items = list.entries.slice(first, first + ENTRIES_SHOWN).map((entry, offset) => {
    const button = element(
      "button",
      { tabIndex: -1, onclick: () => attempt(() => goTo(first + offset)) },
      element("b", {}, entry.label),
      element("span", { className: "muted" }, entry.speaker ?? ""),
      verdictBadge(entry),
    );
    button.setAttribute("aria-current", first + offset === list.at);
    return element("li", {}, button);
  });
  byId("entries").replaceChildren(...items);
  byId("progress").textContent = count ? say("list.progress", { number: list.at + 1, count }) : "";
}

function goTo(at) {
  list.at = at;
  history.replaceState(null, "", `#${currentPlace()}`);
  drawEntries();
  return showClip(list.entries[at]);
}

// A clip that the list lacks is put in front of the present one, so Next comes back to that.
function visit(id) {
  const at = list.entries.findIndex((entry) => entry.id === id);
  if (at >= 0) return goTo(at);
  list.entries.splice(Math.max(0, list.at), 0, { id, label: "" });
  return goTo(Math.max(0, list.at));
}
