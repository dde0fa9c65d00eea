// The source video and its time line. Frames are numbered as in the source, at 25 a second.

const FPS = 25;
const LINGER_MS = 150;
const video = byId("video");
let source = null; // The server's excerpt, with the place of the stored crop in it.
let fetched = { key: null }; // The next clip's excerpt, asked for ahead of time.
let stopAt = Infinity;
let isStepping = false;
let sourceLoads = 0;

const clamp = (value, least, most) => Math.max(least, Math.min(value, most));
const shownFrame = () => source.shown[0] + Math.floor(video.currentTime * FPS + 0.01);
const shownCrop = () => trial?.crop ?? source;

function fetchExcerpt({ id, crc32 }, around) {
  const key = `${id} ${crc32} ${around}`;
  if (fetched.key !== key) {
    const query = around === undefined ? "" : `?around=${around}`;
    fetched = { key, answer: api(`clips/${id}/excerpt${query}`).catch((error) => ({ error })) };
  }
  return fetched.answer;
}

async function loadSource(around) {
  const [showing, load] = [showings, ++sourceLoads];
  const isWanted = () => showing === showings && load === sourceLoads;
  if (around === undefined) {
    showSource(null, say("list.loading"));
    // Someone who skims the list must not queue up videos that they will never see.
    if (!fetched.key?.startsWith(clip.id)) await new Promise((resume) => setTimeout(resume, LINGER_MS));
    if (!isWanted()) return;
  }
  const answer = await fetchExcerpt(clip, around);
  if (!isWanted()) return;
  fetched = { key: null };
  if (answer.error) showSource(null, answer.error.message);
  else showSource(answer, answer.loudness ? "" : say("view.no_sound"));
  if (around !== undefined) return source && seek(around);
  if (source) play(source.window);
  if (list.entries[list.at + 1]) fetchExcerpt(list.entries[list.at + 1]);
}

function showSource(excerpt, note) {
  source = excerpt;
  isStepping = false;
  byId("source_note").textContent = note;
  byId("player").style.visibility = byId("screen").style.visibility = source ? "" : "hidden";
  enableActions();
  if (!source) return;
  const [first, stop] = source.shown;
  video.src = source.uri;
  video.style.aspectRatio = `${source.width} / ${source.height}`;
  byId("overlay").setAttribute("viewBox", `0 0 ${source.width} ${source.height}`);
  byId("timeline").setAttribute("viewBox", `${first} 0 ${stop - first} 1`);
  const bar = (level, offset) => `M${first + offset + 0.15} ${0.44 - level / 2}h.7v${level + 0.01}h-.7z`;
  byId("waveform").setAttribute("d", (source.loudness ?? []).map(bar).join(""));
  drawBands();
}

function drawBands() {
  const bands = { window_band: shownCrop().window, word_band: trial?.span ?? source.word ?? [0, 0] };
  for (const [id, [first, stop]] of Object.entries(bands)) {
    byId(id).setAttribute("x", first);
    byId(id).setAttribute("width", stop - first);
  }
}

function seek(frame) {
  const [first, stop] = source.shown;
  video.pause();
  video.currentTime = (clamp(frame, first, stop - 1) - first + 0.5) / FPS;
}

function play([first, stop]) {
  seek(first);
  [stopAt, isStepping] = [stop, false];
  // Until the first key or click, a browser may refuse to play sound.
  video.play().catch(() => {});
}

function stepTo(frame) {
  isStepping = true;
  seek(frame);
}

function lookAround(direction) {
  const [first, stop] = source.shown;
  return loadSource(clamp(direction < 0 ? first : stop, source.whole[0], source.whole[1] - 1));
}

// A crop keeps pace with the video while that plays or is stepped, and otherwise loops by itself.
function follow(image, crop, frame) {
  if (!image || !crop) return;
  if (video.paused && !isStepping) return image.style.removeProperty("animation");
  const frames = +image.style.getPropertyValue("--frames");
  const length = Math.round(parseFloat(image.style.getPropertyValue("--seconds")) * FPS);
  const shown = Math.floor((frame - crop.window[0]) / Math.ceil(length / frames));
  hold(image, clamp(shown, 0, frames - 1) / Math.max(1, frames - 1));
}

function drawMouth(frame) {
  const { mouths, window: [first] } = shownCrop();
  const [left, top, right, bottom] = mouths?.[frame - first] ?? [0, 0, 0, 0];
  const margin = (right - left) / 3;
  const box = { x: left - margin, y: top - margin, width: 5 * margin, height: bottom - top + 2 * margin };
  for (const [name, value] of Object.entries(box)) byId("mouth").setAttribute(name, value);
}

function animate() {
  requestAnimationFrame(animate);
  if (!source || !clip) return;
  const frame = Math.min(shownFrame(), source.shown[1] - 1);
  if (!video.paused && frame >= stopAt) seek(stopAt - 1);
  byId("playhead").setAttribute("x", frame);
  const [time, length] = [frame, source.whole[1]].map((n) => (source.origin + n / FPS).toFixed(2));
  const clock = say("view.clock", { time, length });
  if (byId("clock").textContent !== clock) byId("clock").textContent = clock;
  drawMouth(frame);
  follow(byId("stored").querySelector("img"), source, frame);
  follow(byId("trial_crop").querySelector("img"), trial?.crop, frame);
}
requestAnimationFrame(animate);

function frameUnder({ clientX }) {
  const { left, width } = byId("timeline").getBoundingClientRect();
  const [first, stop] = source.shown;
  return clamp(first + Math.floor(((clientX - left) / width) * (stop - first)), first, stop - 1);
}

byId("timeline").onpointerdown = (down) => {
  if (!source || !clip) return;
  const [timeline, anchor] = [down.currentTarget, frameUnder(down)];
  timeline.setPointerCapture(down.pointerId);
  stepTo(anchor);
  timeline.onpointermove = (moved) => {
    const frame = frameUnder(moved);
    stepTo(frame);
    if (trial && frame !== anchor) trySpan(Math.min(anchor, frame), Math.abs(frame - anchor) + 1);
  };
  timeline.onlostpointercapture = () => (timeline.onpointermove = null);
};
