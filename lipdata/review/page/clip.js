// Showing one clip, with the clips to compare it with.

// It is null until the clip is on the screen, so no key can decide on one that nobody has seen.
let clip = null;
let showings = 0;

const flagBadges = (flags) => flags.map((flag) => badge("warn", say(`flag.${flag}`)));
const whereIs = ({ source, start }) => source + (start === null ? "" : ` @ ${+start.toFixed(2)} s`);
const mouthOf = ({ sprite, fault }) =>
  sprite ? playing(sprite, say("view.mouth")) : say("view.unreadable", { detail: fault });

function forgetClip() {
  clip = null;
  stopMoving();
  byId("video").pause();
  return ++showings;
}

function showNoClip(text) {
  forgetClip();
  Object.assign(byId("empty"), { textContent: text, hidden: false });
  byId("clip").hidden = true;
  drawEntries();
  enableActions();
}

async function showClip(entry) {
  const showing = forgetClip();
  let loaded;
  try {
    loaded = await api(`clips/${entry.id}`);
  } catch (error) {
    if (showing === showings) showNoClip(error.message);
    return;
  }
  if (showing !== showings) return;
  clip = loaded;
  Object.assign(entry, { label: clip.label, speaker: clip.speaker, review: clip.review, crc32: clip.crc32 });
  drawEntries();
  drawClip();
  loadSource();
}

function drawClip() {
  const side = clip.review !== "set_aside" && clip.split;
  const sideName = side && (`side.${side}` in PHRASES ? say(`side.${side}`) : side);
  byId("caption").textContent = captionOf(clip.label);
  byId("who").textContent = [speakerOf(clip), sideName].filter(Boolean).join(" · ");
  byId("verdict").replaceChildren(verdictBadge(clip));
  byId("where").textContent = whereIs(clip);
  byId("flags").replaceChildren(...flagBadges(clip.flags));
  byId("suggestion").hidden = !clip.suggested;
  byId("suggested").textContent = say("view.suggested", { word: captionOf(clip.suggested) });
  byId("stored").replaceChildren(mouthOf(clip));
  const takesOf = (label, takes) => section(say("view.takes", { word: captionOf(label) }), takes);
  byId("others").replaceChildren(
    ...(clip.copies.length ? section(say("view.copies"), clip.copies) : []),
    ...takesOf(clip.label, clip.takes),
    ...(clip.suggested ? takesOf(clip.suggested, clip.suggested_takes) : []),
  );
  byId("empty").hidden = true;
  byId("clip").hidden = false;
  enableActions();
}

function section(title, others) {
  const cards = element("div", { className: "cards" }, ...others.map(card));
  return [element("h2", {}, title), others.length ? cards : element("p", {}, say("view.no_takes"))];
}

function card(other) {
  const isCopy = "is_sure" in other;
  const likeness = isCopy ? badge("warn", say(other.is_sure ? "view.copy" : "view.alike")) : "";
  return element(
    "button",
    { className: "card", title: whereIs(other), onclick: () => attempt(() => visit(other.id)) },
    other.sprite ? mouthOf(other) : "",
    element(
      "span",
      {},
      isCopy ? `${other.label} · ${speakerOf(other)} · ${whereIs(other)} ` : `${speakerOf(other)} `,
      likeness,
      " ",
      verdictBadge(other),
    ),
  );
}
