// Runs on the audio thread, and posts the microphone's level in decibels 50 times a second.
registerProcessor(
  "level",
  class extends AudioWorkletProcessor {
    energy = 0;
    samples = 0;

    process([channels]) {
      for (let at = 0; at < (channels[0]?.length ?? 0); at++) {
        for (const channel of channels) this.energy += channel[at] ** 2 / channels.length;
        if (++this.samples >= sampleRate / 50) {
          this.port.postMessage(10 * Math.log10(this.energy / this.samples + 1e-10));
          this.energy = this.samples = 0;
        }
      }
      return true;
    }
  },
);
