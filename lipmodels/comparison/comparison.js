// Pointing at a row anywhere picks it out in every chart.
document.addEventListener("pointerover", ({ target }) => {
  const row = target.closest("[data-row]")?.dataset.row;
  for (const series of document.querySelectorAll("g[data-row]")) {
    series.classList.toggle("faded", row !== undefined && series.dataset.row !== row);
  }
});
