// The camera and the microphone.
const VIDEO_TYPE = "video/webm";
const BITS_PER_PIXEL = 0.3;
const CAMERA_TROUBLE = { NotAllowedError: "devices.refused", NotFoundError: "devices.none" };

const devices = {
  stream: null,
  audio: null,
  detector: null,
  // Called with each level, once the detector has heard it.
  onLevel: null,
  onLost: null,
  opening: Promise.resolve(),

  get isLive() {
    return Boolean(this.stream?.getTracks().every((track) => track.readyState === "live"));
  },

  // One request at a time, or an earlier one could leave its camera on.
  inTurn(step) {
    this.opening = this.opening.catch(() => {}).then(step);
    return this.opening;
  },

  open() {
    return this.inTurn(async () => {
      this.release();
      if (!window.MediaRecorder?.isTypeSupported(VIDEO_TYPE)) throw new ApiError("devices.browser");
      try {
        this.stream = await navigator.mediaDevices.getUserMedia(wantedDevices());
      } catch (error) {
        throw new ApiError(CAMERA_TROUBLE[error.name] ?? "devices.unusable");
      } finally {
        await listDevices();
      }
      for (const track of this.stream.getTracks()) track.onended = () => this.onLost();
      byId("preview").srcObject = this.stream;
      if (this.stream.getAudioTracks().length) await this.listen();
    });
  },

  close() {
    return this.inTurn(() => this.release());
  },

  release() {
    for (const track of this.stream?.getTracks() ?? []) track.stop();
    this.audio?.close();
    this.stream = this.audio = this.detector = null;
    byId("level").value = byId("level").min;
  },

  async listen() {
    const audio = (this.audio = new AudioContext());
    const detector = (this.detector = new VoiceDetector());
    await audio.audioWorklet.addModule("level.js");
    const meter = new AudioWorkletNode(audio, "level");
    const withoutHum = new BiquadFilterNode(audio, { type: "highpass", frequency: 120 });
    // The meter's output is silent. A browser may not run a node that leads nowhere.
    audio.createMediaStreamSource(this.stream).connect(withoutHum).connect(meter).connect(audio.destination);
    meter.port.onmessage = ({ data: level }) => {
      byId("level").value = level;
      detector.hear(level);
      this.onLevel?.(level);
    };
  },

  // Films until `during` settles. Returns its result and the video.
  async film(during) {
    const { width, height, frameRate } = this.stream.getVideoTracks()[0].getSettings();
    const recorder = new MediaRecorder(this.stream, {
      mimeType: VIDEO_TYPE,
      videoBitsPerSecond: Math.max(4e6, BITS_PER_PIXEL * width * height * frameRate || 0),
      audioBitsPerSecond: 256_000,
    });
    const parts = [];
    recorder.ondataavailable = ({ data }) => parts.push(data);
    const stopped = new Promise((resolve) => (recorder.onstop = resolve));
    recorder.start();
    const result = await during().finally(() => recorder.stop());
    await stopped;
    return [result, new Blob(parts, { type: VIDEO_TYPE })];
  },
};

function wantedDevices() {
  const chosen = (id) => (byId(id).value ? { deviceId: { exact: byId(id).value } } : {});
  const height = Number(byId("height").value);
  const picture = { height, width: Math.round((height * 16) / 9), frameRate: 30, resizeMode: "none" };
  // These filters are made for calls. They would change the voice, and cut off its start.
  const sound = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  return {
    video: { ...picture, ...chosen("camera") },
    audio: byId("microphone").value !== "none" && { ...sound, ...chosen("microphone") },
  };
}

// Browsers give the devices' names only once the user has allowed them.
async function listDevices() {
  const all = await navigator.mediaDevices.enumerateDevices();
  for (const [id, kind] of [["camera", "video"], ["microphone", "audio"]]) {
    const found = all.filter((device) => device.kind === `${kind}input`);
    const options = found.map((device) => new Option(device.label || say(`devices.${id}`), device.deviceId));
    if (kind === "audio") options.push(new Option(say("devices.no_microphone"), "none"));
    const track = devices.stream?.getTracks().find((one) => one.kind === kind);
    const wanted = track?.getSettings().deviceId ?? byId(id).value;
    byId(id).replaceChildren(...options);
    if (options.some((option) => option.value === wanted)) byId(id).value = wanted;
  }
}
