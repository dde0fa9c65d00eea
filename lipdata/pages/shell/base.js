"use strict";

// Chromium often gives a local file a throwaway localStorage if the page asks for it while it is
// still loading. Once the browser has answered another request, it gives the real one.
const storageReady = Promise.allSettled([navigator.permissions?.query({ name: "notifications" })]);

// The same cells as lipdata/tables/writing.py writes: text that looks like a formula stays text.
function csvCell(value) {
  const formula = typeof value === "string" && /^'*\s*[=+\-@＝＋－＠]/.test(value);
  const text = (formula ? "'" : "") + (value ?? "");
  return /[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function downloadCsv(name, header, rows) {
  const lines = [header, ...rows].map((row) => row.map(csvCell).join(",") + "\r\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", ...lines], { type: "text/csv" }));
  link.download = name;
  link.click();
}
