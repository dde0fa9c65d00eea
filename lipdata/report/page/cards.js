// The clips, their cards, and the list of marked ones.

const data = JSON.parse(byId("data").textContent);
const captions = new Map(data.words);
const clips = data.rows.map(([position, ...cells]) => {
  const clip = Object.fromEntries(data.columns.map((name, column) => [name, cells[column]]));
  return {
    ...clip,
    ...data.shown[position],
    position,
    caption: captions.get(clip.label),
    reading: captions.get(clip.label).replace(clip.label, ""),
    who: [clip.speaker, clip.split].filter(Boolean).join(" · "),
    where: clip.source + (clip.start === null ? "" : ` at ${+clip.start.toFixed(2)} s`),
  };
});

// Marks

// Each mark has an entry of its own, so two tabs never write over each other's.
const markPrefix = `lipdata mark ${data.key} `;
let marked = new Set();
const markedClips = () => clips.filter((clip) => marked.has(clip.id));

async function withStorage(use) {
  await storageReady;
  try {
    use(localStorage);
  } catch {
    // Some browsers give a local file no storage. Marks then last until the page is closed.
  }
}

function showMarks() {
  for (const box of document.querySelectorAll("input[data-id]")) {
    box.checked = marked.has(box.dataset.id);
  }
  const count = markedClips().length;
  byId("marked").textContent = count;
  byId("download").disabled = !count;
}

async function loadMarks() {
  await withStorage((storage) => {
    const keys = Object.keys(storage).filter((key) => key.startsWith(markPrefix));
    marked = new Set(keys.map((key) => key.slice(markPrefix.length)));
  });
  showMarks();
}

addEventListener("storage", loadMarks);
document.addEventListener("change", ({ target }) => {
  const { id } = target.dataset;
  if (!id) return;
  marked[target.checked ? "add" : "delete"](id);
  withStorage((storage) => storage[target.checked ? "setItem" : "removeItem"](markPrefix + id, ""));
  showMarks();
});

byId("download").onclick = () =>
  downloadCsv("marked-clips.csv", ["id", "source"], markedClips().map((c) => [c.id, c.source]));

// Pictures

function drawn({ uri, width, height, landmarks, crop }) {
  const svg = shape("svg", { class: "frame", viewBox: `0 0 ${width} ${height}` });
  svg.append(
    shape("image", { href: uri, width, height }),
    shape("polygon", { points: crop.join(" ") }),
    shape("path", { d: landmarks.map((point) => `M${point}h0`).join("") }),
  );
  return svg;
}

byId("pause").onclick = ({ target }) => {
  target.ariaPressed = document.body.classList.toggle("paused");
  target.textContent = target.ariaPressed === "true" ? "Play" : "Pause";
};
if (matchMedia("(prefers-reduced-motion: reduce)").matches) byId("pause").click();

// Cards

function describe(root, clip) {
  for (const part of root.querySelectorAll("[data-text]")) part.textContent = clip[part.dataset.text];
  const box = root.querySelector("[type=checkbox]");
  box.dataset.id = clip.id;
  box.checked = marked.has(clip.id);
}

function card(clip, picture = clip.sprite && playing(clip.sprite)) {
  const figure = byId("card").content.firstElementChild.cloneNode(true);
  describe(figure, clip);
  const badges = clip.flags.map((flag) => element("span", { className: "badge warn" }, flag));
  if (clip.review) badges.push(element("span", { className: "badge good" }, "accepted"));
  figure.querySelector(".flags").append(...badges);
  const button = figure.querySelector(".picture");
  button.append(picture ?? "not pictured");
  button.disabled = !picture;
  button.onclick = () => lookCloser(clip);
  return figure;
}

function lookCloser(clip) {
  describe(byId("closer"), clip);
  const image = playing(clip.sprite);
  byId("large").replaceChildren(image, ...(clip.frame ? [drawn(clip.frame)] : []));
  const rows = data.checks.flatMap(([flag, meaning], index) => {
    if (clip.quality[index] === null) return [];
    const badge = clip.flags.includes(flag) ? element("span", { className: "badge warn" }, flag) : "";
    const value = element("td", { className: "number" }, badge, " ", clip.quality[index]);
    return element("tr", {}, element("td", {}, meaning), value);
  });
  byId("numbers").replaceChildren(...rows);
  const last = clip.sprite.frames - 1;
  Object.assign(byId("step"), { max: last, value: 0 });
  byId("stepped").value = "drag to step";
  byId("step").oninput = ({ target }) => {
    hold(image, target.value / last);
    byId("stepped").value = `${+target.value + 1} of ${last + 1}`;
  };
  byId("closer").showModal();
}

const byPosition = new Map(clips.map((clip) => [clip.position, clip]));
for (const group of document.querySelectorAll("[data-clips]")) {
  group.append(...JSON.parse(group.dataset.clips).map((position) => card(byPosition.get(position))));
}
byId("frames")?.append(...clips.filter((c) => c.frame).map((c) => card(c, drawn(c.frame))));
loadMarks();
