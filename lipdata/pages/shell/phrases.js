// Shows a page in Chinese or English. The template passes `phrases` from `read_phrases`.
const PHRASES = {{ phrases | tojson }};
const LANGUAGE =
  navigator.languages.map((tag) => tag.split("-")[0]).find((tag) => ["zh", "en"].includes(tag)) ??
  "en";

// A name with no phrase, such as a flag from a later release, is shown as it is.
function say(name, values = {}) {
  const text = PHRASES[name]?.[LANGUAGE] ?? name;
  return text.replace(/\{(\w+)\}/g, (_, key) => values[key] ?? "");
}

// Fills in data-say as text, and data-say-title and the like as attributes.
function translate(root) {
  for (const node of root.querySelectorAll("[data-say]")) node.textContent = say(node.dataset.say);
  for (const attribute of ["title", "placeholder", "aria-label", "alt"]) {
    for (const node of root.querySelectorAll(`[data-say-${attribute}]`)) {
      node.setAttribute(attribute, say(node.getAttribute(`data-say-${attribute}`)));
    }
  }
  for (const template of root.querySelectorAll("template")) translate(template.content);
}

document.documentElement.lang = LANGUAGE === "zh" ? "zh-Hans" : "en";
translate(document);
