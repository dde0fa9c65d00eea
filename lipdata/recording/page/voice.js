// Hearing when a word begins and ends. Time is counted in the microphone's own blocks of sound,
// so a busy computer does not cut a take short.
const BLOCK_SECONDS = 0.02;
const blocks = (seconds) => Math.round(seconds / BLOCK_SECONDS);
const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(share * values.length)];

const QUIETEST_VOICE_DB = -55;
const ABOVE_NOISE_DB = 12;
// A breath or a chair is this much softer than the volunteer's earlier words.
const BELOW_USUAL_DB = 20;
const SHORTEST_WORD = blocks(0.12);
const LEAD_IN = blocks(0.3);
// Nobody answers this soon, so such a voice belongs to the prompt before.
const SOONEST_ANSWER = blocks(0.14);
const TAIL = blocks(Math.max(0.55, WINDOW_SECONDS / 2 - 0.1));
const LONGEST_WAIT = blocks(5);
const LONGEST_TAKE = blocks(8);

// Tells a voice from the room's noise, which it keeps measuring.
class VoiceDetector {
  levels = [];
  peaks = [];
  // Blocks in a row that are loud enough for a voice.
  run = 0;
  hasHeardVoice = false;

  hear(level) {
    this.levels = [...this.levels.slice(-blocks(5)), level];
    const usual = quantile(this.peaks, 0.5) ?? -Infinity;
    const noise = quantile(this.levels, 0.15);
    const least = Math.max(QUIETEST_VOICE_DB, noise + ABOVE_NOISE_DB, usual - BELOW_USUAL_DB);
    this.run = level > least ? this.run + 1 : 0;
    this.hasHeardVoice ||= this.run >= SHORTEST_WORD;
  }

  // Without a peak nothing was heard, perhaps because the voice has become softer.
  learn(peak) {
    this.peaks = peak === undefined ? [] : [...this.peaks.slice(-4), peak];
  }
}

// Follows one take. `hear` returns "prompt" when the word is to be shown, and then how it ended.
class TakeTimer {
  elapsed = 0;
  quiet = 0;
  peak = undefined;

  constructor(detector) {
    this.detector = detector;
  }

  hear(level) {
    const { run } = this.detector;
    this.elapsed++;
    this.quiet = run > 1 ? 0 : this.quiet + 1;
    if (run >= SHORTEST_WORD) {
      if (this.elapsed - run < LEAD_IN + SOONEST_ANSWER) return "early";
      this.peak = Math.max(level, this.peak ?? level);
    }
    if (this.elapsed === LEAD_IN) return "prompt";
    const isHeard = this.peak !== undefined;
    const isOver = isHeard ? this.quiet >= TAIL : this.elapsed >= LEAD_IN + LONGEST_WAIT && !run;
    if (!isOver && this.elapsed < LONGEST_TAKE) return null;
    this.detector.learn(this.peak);
    return isHeard ? "spoken" : "silent";
  }
}
