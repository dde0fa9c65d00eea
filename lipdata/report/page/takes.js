// The table of speakers and words. It is one stop for Tab, and the arrow keys move within it.

const takes = document.querySelector(".takes");

function focusCell(cell) {
  takes.querySelector("[tabindex]").removeAttribute("tabindex");
  cell.tabIndex = 0;
  cell.focus();
}

function showClipsOf(cell) {
  const { speaker } = cell.parentElement.dataset;
  const { word } = takes.rows[0].cells[cell.cellIndex].dataset;
  focusCell(cell);
  filterBy({ word, speaker: speaker === "" ? " unknown" : speaker });
  byId("matches").focus({ preventScroll: true });
  byId("clips").scrollIntoView();
}

takes.onclick = ({ target }) => {
  const cell = target.closest("td, th");
  if (cell) showClipsOf(cell);
};

takes.onkeydown = (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const cell = event.target;
  const row = cell.parentElement;
  const neighbours = {
    ArrowLeft: cell.previousElementSibling,
    ArrowRight: cell.nextElementSibling,
    ArrowUp: takes.rows[row.rowIndex - 1]?.cells[cell.cellIndex],
    ArrowDown: takes.rows[row.rowIndex + 1]?.cells[cell.cellIndex],
    Home: row.firstElementChild,
    End: row.lastElementChild,
  };
  if (event.key === "Enter" || event.key === " ") showClipsOf(cell);
  else if (event.key in neighbours) focusCell(neighbours[event.key] ?? cell);
  else return;
  event.preventDefault();
};
