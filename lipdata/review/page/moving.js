// Moving the window. The reviewer marks the word, and the server crops around it as `prepare` would.

// `span` is the frames marked, and `stored` those it began with.
// `crop` is the latest preview, and `cropped` the span that gave it.
let trial = null;

// The small addition keeps a time inside its frame for readers that round down.
const inSeconds = (span) =>
  span.map((frame) => Math.max(0, +(source.origin + frame / FPS + 0.001).toFixed(3)));
const isPreviewed = () => Boolean(trial?.crop) && trial.cropped === trial.span;

function showMode() {
  byId("trial").hidden = byId("moving").hidden = !trial;
  byId("deciding").hidden = Boolean(trial);
  if (source) drawBands();
}

function startMoving() {
  const [first, stop] = source.word ?? source.window;
  trial = { stored: [first, stop] };
  tell("");
  byId("trial_crop").replaceChildren();
  trySpan(first, stop - first);
  showMode();
}

function stopMoving() {
  trial = null;
  showMode();
}

function trySpan(wantedFirst, wantedLength) {
  const [least, most] = source.whole;
  const length = clamp(wantedLength, 1, most - least);
  const first = clamp(wantedFirst, least, most - length);
  trial.span = [first, first + length];
  drawBands();
  trial.work ??= preview(trial);
}

function shiftSpan(frames) {
  const [first, stop] = trial.span;
  trySpan(first + frames, stop - first);
}

function stretchSpan(frames) {
  const [first, stop] = trial.span;
  if (stop - first + 2 * frames > 0) trySpan(first - frames, stop - first + 2 * frames);
}

// One request is under way at a time, and the next asks for wherever the span has got to.
async function preview(own) {
  byId("trial").setAttribute("aria-busy", true);
  byId("trial_flags").replaceChildren(badge("", say("view.cropping")));
  let answer;
  while (own === trial && own.cropped !== own.span) {
    const { span } = own;
    answer = await api(`clips/${clip.id}/preview`, { span: inSeconds(span) }).catch((error) => ({ error }));
    Object.assign(own, { cropped: span, crop: answer.error ? null : answer });
  }
  own.work = null;
  if (own !== trial) return;
  byId("trial").setAttribute("aria-busy", false);
  byId("trial_crop").replaceChildren(own.crop ? mouthOf(own.crop) : "");
  if (!own.crop) return byId("trial_flags").replaceChildren(badge("bad", answer.error.message));
  const flags = own.crop.flags.length ? flagBadges(own.crop.flags) : [badge("good", say("view.no_flags"))];
  byId("trial_flags").replaceChildren(...flags);
  drawBands();
  const [first, stop] = own.crop.window;
  if (first < source.shown[0] || stop > source.shown[1]) await loadSource((first + stop) >> 1);
  if (own === trial && source) play([first, stop]);
}

async function saveSpan() {
  const own = trial;
  if (`${own.span}` === `${own.stored}`) return stopMoving();
  await own.work;
  if (own === trial && isPreviewed()) await decide({ span: inSeconds(own.span) });
}
