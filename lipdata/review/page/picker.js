// Choosing a word or a speaker by typing part of it. Pinyin needs neither tones nor spaces.

const MOST_OPTIONS = 50;
const plain = (text) =>
  text.normalize("NFD").replace(/u\u0308/g, "v").replace(/[\p{M}\s']/gu, "").toLowerCase();

function closeness({ names }, typed) {
  const tests = [(name) => name === typed, (name) => name.startsWith(typed), (name) => name.includes(typed)];
  return tests.findIndex((test) => names.map(plain).some(test));
}

// An option has a `value`, its `text` and the `names` that find it. Resolves to null on Escape.
function pick(title, options, takesNew) {
  const [dialog, input] = [byId("picker"), byId("typed")];
  let offered, at, chosen = null;

  function choose(option) {
    chosen = option.value;
    dialog.close();
  }

  function highlight(index) {
    at = index;
    const items = [...byId("options").querySelectorAll("[role=option]")];
    items.forEach((item, own) => item.setAttribute("aria-selected", own === at));
    input.setAttribute("aria-activedescendant", items[at]?.id ?? "");
    items[at]?.scrollIntoView({ block: "nearest" });
  }

  input.oninput = () => {
    const name = input.value.trim();
    const ranked = options.map((option) => [closeness(option, plain(name)), option]);
    const found = ranked.filter(([rank]) => rank >= 0).sort(([one], [other]) => one - other);
    offered = found.slice(0, MOST_OPTIONS).map(([, option]) => option);
    if (takesNew && name && found[0]?.[0] !== 0) {
      offered.push({ value: name, text: say("picker.new", { name }) });
    }
    const items = offered.map((option, index) =>
      element("li", { id: `option${index}`, role: "option", onclick: () => choose(option) }, option.text));
    byId("options").replaceChildren(...(items.length ? items : [element("li", {}, say("picker.nothing"))]));
    // Enter alone must not turn a slip of the fingers into a new word or person.
    highlight(name && found.length ? 0 : -1);
  };

  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (step) highlight(clamp(at + step, 0, offered.length - 1));
    else if (offered[at]) choose(offered[at]);
  };

  byId("picker_title").textContent = title;
  input.value = "";
  input.oninput();
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(chosen)));
}

function pickWord({ words, takes_new_words: takesNew }) {
  const options = words.map(([label, text]) => ({
    value: label,
    text,
    names: [label, text.replace(label, "") || label],
  }));
  return pick(say("picker.word"), options, takesNew);
}

function pickSpeaker({ speakers }) {
  const options = speakers.map((names) => ({ value: names[0], text: names.join(" · "), names }));
  const unknown = { value: "", text: say("view.unknown"), names: [say("view.unknown")] };
  return pick(say("picker.speaker"), [...options, unknown], true);
}
