// Before the first prompt: who is recorded and how, and what to mend in the room.
const GLIMPSE_SECONDS = 0.8;
const NEWCOMER = "+";

let volunteers = [];
// Options hold positions, since a volunteer's code may be any text.
const chosen = () => volunteers[byId("volunteer").value];
const sleep = (seconds) => wait(seconds, new AbortController().signal);

async function loadRoster() {
  notify(say("setup.loading"));
  const roster = await api("roster");
  volunteers = roster.volunteers;
  byId("volunteer").replaceChildren(
    new Option(say("setup.choose"), ""),
    ...volunteers.map((one, position) => new Option(say("setup.owes", one), position)),
    new Option(say("setup.newcomer"), NEWCOMER),
  );
  notify("");
  if (!volunteers.length) byId("volunteer").value = NEWCOMER;
  if (roster.unfinished) {
    byId("volunteer").value = volunteers.findIndex((one) => one.code === roster.unfinished.speaker);
    byId(roster.unfinished.camera ? "with-camera" : "prompts-only").checked = true;
    notify(say("setup.unfinished", roster.unfinished), "warn");
  }
  showVolunteer();
  byId("start").disabled = false;
}

function showVolunteer() {
  const noted = chosen()?.consent;
  byId("code").required = byId("volunteer").value === NEWCOMER;
  byId("newcomer").hidden = !byId("code").required;
  byId("consent").checked = Boolean(noted);
  byId("noted").textContent = noted ? say("setup.noted", { noted }) : "";
}

function showMode() {
  const withCamera = byId("with-camera").checked;
  byId("view").hidden = !withCamera;
  byId("pacing").hidden = byId("pace").disabled = withCamera;
  byId("instructions").textContent = say(withCamera ? "setup.to_say" : "setup.to_film");
  if (withCamera) openDevices();
  else devices.close();
}

async function openDevices() {
  showAdvice(["advice.looking"]);
  await devices.open().catch((error) => showAdvice([error.phrase ?? "devices.unusable"]));
}

// The advice comes from the same cropper as the verdicts. It rests while takes are filmed.
async function keepAdvising() {
  for (;;) {
    await sleep(0.2);
    const stream = devices.stream;
    const isWanted = () => phase === "paused" && devices.isLive && devices.stream === stream;
    if (phase !== "paused") showAdvice([]);
    if (!isWanted() || document.hidden) continue;
    const advice = await devices
      .film(() => sleep(GLIMPSE_SECONDS))
      .then(([, video]) => isWanted() && api("advice", video))
      .catch((error) => [error.phrase?.match(/no_server|old_address/) ? error.phrase : "advice.no_picture"]);
    if (!advice || !isWanted()) continue;
    if (devices.detector && !devices.detector.hasHeardVoice) advice.push("advice.no_sound");
    showAdvice(advice.length ? advice : ["advice.good"]);
  }
}

async function begin() {
  const camera = byId("with-camera").checked;
  if (camera && !devices.isLive) await devices.open();
  const speaker = chosen()?.code ?? byId("code").value;
  sitting = await api("begin", { speaker, is_new: !chosen(), consent: byId("consent").checked, camera });
  document.body.classList.add("sitting");
  byId("setup").hidden = true;
  for (const id of ["stage", "controls", "attempts"]) byId(id).hidden = false;
  scrollTo(0, 0);
  goOn();
}

const showError = (error) => notify(error.message, "bad");

byId("setup").onsubmit = async (event) => {
  event.preventDefault();
  byId("start").disabled = true;
  await begin().catch(showError);
  byId("start").disabled = false;
};
byId("volunteer").onchange = showVolunteer;
byId("with-camera").onchange = byId("prompts-only").onchange = showMode;
byId("camera").onchange = byId("microphone").onchange = byId("height").onchange = openDevices;
// A browser may keep sound off until the user has touched the page.
document.addEventListener("pointerdown", () => devices.audio?.resume());
devices.onLost = () => {
  showAdvice(["devices.lost"]);
  if (sitting) pause(`${say("devices.lost")} ${say("sitting.lost_take")}`, "bad");
};
navigator.mediaDevices.ondevicechange = async () => {
  await listDevices();
  if (!sitting && byId("with-camera").checked && !devices.isLive) openDevices();
};

loadRoster().catch(showError).then(showMode).then(keepAdvising);
