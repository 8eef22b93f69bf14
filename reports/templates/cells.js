// Opens a cell and draws its timelines. Text only ever goes in as text nodes.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const dialog = document.querySelector("dialog");
const LANE = 24;
const MIDDLE = 14;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function marker(mark, x) {
  const path = (d) => shape("path", { class: "marker", d: `M${x} ${MIDDLE}${d}` });
  switch (mark) {
    case "kill": return path("m-6 -6l12 12m0 -12l-12 12");
    case "call": return path("m-6 -5h12l-6 10z");
    case "fault": return path("m-7 -2h14m-14 4h14");
    case "report": return path("m-5 -5h10v10h-10z");
    default: return shape("circle", { class: "marker", cx: x, cy: MIDDLE, r: mark === "duplicate" ? 7 : 5 });
  }
}

// One lane for each process, which lives from its first moment to its last.
function timeline({ title, moments }) {
  const processes = moments.map((moment) => moment[1]);
  const lanes = [...new Set(processes.filter(Boolean))];
  const width = LANE * lanes.length;
  const centre = (process) => LANE * lanes.indexOf(process) + LANE / 2;
  const names = element("span", "lanes", ...lanes.map((process) => element("b", "", `P${process}`)));
  const rows = moments.map(([milliseconds, process, mark, text], row) => {
    const drawing = shape("svg", { width, "aria-hidden": true });
    for (const lane of lanes) {
      const first = processes.indexOf(lane), last = processes.lastIndexOf(lane), x = centre(lane);
      if (first <= row && row <= last && first < last) {
        const ends = { y1: row === first ? MIDDLE : 0, y2: row === last ? MIDDLE : "100%" };
        drawing.append(shape("line", { class: "life", x1: x, x2: x, ...ends }));
      }
    }
    if (process) drawing.append(marker(mark, centre(process)));
    const lane = element("span", "lanes", drawing);
    lane.style.width = `${width}px`;
    const words = mark === "report" ? `reported: ${text}` : text;
    return element("li", mark, element("span", "ms", `${milliseconds}`), lane, element("span", "", words));
  });
  const heading = element("li", "muted", element("span", "ms", "ms"), names, element("span", "", title));
  return element("ol", "timeline", heading, ...rows);
}

function details(entry) {
  const paragraph = (...content) => element("p", "", ...content);
  const description = Object.hasOwn(data.scenarios, entry.scenario) ? data.scenarios[entry.scenario] : "";
  const parts = [element("p", "muted", description), ...entry.outcomes.map((text) => paragraph(text))];
  if (entry.effects) parts.push(paragraph(`Effects in the ledger: ${entry.effects}.`));
  if (entry.promise) {
    const link = element("a", "", "Read the page");
    link.href = entry.url;
    link.rel = "noreferrer";
    parts.push(paragraph(entry.promise, " ", entry.url ? link : ""));
  }
  if (entry.timeline !== null) {
    parts.push(timeline(data.timelines[entry.timeline]));
  } else if (entry.effects) {
    parts.push(element("p", "muted", "This timeline is not in the page. resume-conform explain shows it, given the run's folder."));
  }
  const summary = element("summary", "", entry.scenario, element("span", `tag ${entry.verdict}`, entry.label));
  return element("details", "", summary, ...parts);
}

document.addEventListener("click", (event) => {
  if (event.target === dialog) dialog.close();
  const button = event.target.closest("[data-cell]");
  if (!button) return;
  const entries = data.cells[button.dataset.cell];
  const items = entries.map(details);
  const chosen = items[Math.max(0, entries.findIndex((entry) => entry.scenario === button.dataset.scenario))];
  document.getElementById("cell-title").textContent = button.dataset.cell;
  document.getElementById("cell-body").replaceChildren(...items);
  chosen.open = true;
  dialog.showModal();
  chosen.scrollIntoView({ block: "nearest" });
});
