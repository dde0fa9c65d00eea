// Building blocks for pages that show clips. Users' text only ever enters as text.

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// From a `Sprite` of report/sprites.py.
function playing({ uri, frames, seconds, width, height }, alt = "Mouth clip") {
  const image = element("img", { className: "clip", src: uri, alt });
  image.style.cssText = `--frames:${frames}; --seconds:${seconds}s; aspect-ratio:${width}/${height}`;
  return image;
}

// Stops a playing clip at a share of its length, from 0 to 1.
function hold(image, share) {
  image.style.animation = "none";
  image.style.objectPosition = `0 ${100 * share}%`;
}
