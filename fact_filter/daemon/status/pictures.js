// The page's charts, and its pictures of the camera.
import { byId, element, number, utc } from "./text.js";

const REASONS = [[1, "selected"], [2, "off region"], [4, "sample"], [8, "calibration trigger"],
                 [16, "not judged"]];
const CUT_STEP_S = 120; // between the entries of cut_history

// Clears a chart, labels its axes, and returns a function that draws a box given in 0..1.
// It is laid out in the screen's own pixels, so its text is as large on a phone as on a desk.
function chart(id, xTitle, xLabels, yTitle, yLabels) {
  const svg = byId(id), left = 72, top = 10;
  const width = svg.clientWidth - left - 20, height = svg.clientHeight - top - 42;
  const add = (tag, attributes, text = "") => {
    const node = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.textContent = text;
  };
  const label = (x, y, text, anchor = "middle", more = {}) =>
    add("text", { x, y, "text-anchor": anchor, ...more }, text);
  svg.replaceChildren();
  for (const [x, text] of xLabels) label(left + x * width, top + height + 17, text);
  for (const [y, text] of yLabels) label(left - 6, top + (1 - y) * height + 4, text, "end");
  label(left + width / 2, top + height + 37, xTitle);
  label(-top - height / 2, 12, yTitle, "middle", { transform: "rotate(-90)" });
  add("rect", { x: left, y: top + height, width, height: 1 });
  return (from, to, low, high, kind = "bar") =>
    add("rect", { class: kind, x: left + from * width, y: top + (1 - high) * height,
                  width: Math.max((to - from) * width, 1), height: (high - low) * height });
}

export function showRate(history) {
  const span = 240;
  const steps = history.slice(1).map(([end, count], i) => {
    const [begin, before] = history[i];
    return { begin: Math.max(begin, -span), end, rate: (count - before) / (end - begin) };
  }).filter((step) => step.end > -span && step.rate < Infinity);
  const peak = Math.max(10, ...steps.map((step) => step.rate)), unit = 10 ** Math.floor(Math.log10(peak));
  const highest = Math.ceil(peak / unit) * unit;
  const box = chart("rate", "minutes ago", [[0, "4"], [0.5, "2"], [1, "0"]],
                    "events per second", [[0, "0"], [1, number(highest)]]);
  for (const step of steps) box(1 + step.begin / span, 1 + step.end / span, 0, step.rate / highest);
}

export function showScores(counts, cuts) {
  const decades = Math.max(1, Math.ceil(Math.log10(Math.max(1, ...counts))));
  const height = (count) => (count ? (Math.log10(count) + 0.5) / (decades + 0.5) : 0);
  const most = (10 ** decades).toLocaleString("en", { notation: "compact" });
  const box = chart("scores", "score, from background to gamma", [[0, "0"], [0.5, "0.5"], [1, "1"]],
                    "events (log scale)", [[height(1), "1"], [1, most]]);
  counts.forEach((count, i) => box(i / counts.length, (i + 0.9) / counts.length, 0, height(count)));
  for (const cut of cuts) box(cut - 0.003, cut + 0.003, 0, 1, "cut");
}

// `steps` are [Unix seconds, threshold].
export function showCuts(steps) {
  const times = steps.map(([time]) => time), first = Math.min(...times);
  const last = Math.max(...times) + CUT_STEP_S;
  const low = Math.min(0.9, ...steps.map(([, cut]) => Math.floor(10 * cut) / 10));
  const labels = last > first ? [[0, utc(first, 16)], [1, utc(last, 16)]] : [];
  const box = chart("cuts", "camera's time (UTC)", labels, "score", [[0, number(low, 1)], [1, "1"]]);
  for (const [time, cut] of steps) {
    const x = (time - first) / (last - first), y = (cut - low) / (1 - low);
    box(x, x + CUT_STEP_S / (last - first), y - 0.01, y + 0.01, "cut");
  }
}

// Returns the pen, in the camera's mm.
function drawCamera(canvas, camera, colourOf) {
  const pen = canvas.getContext("2d"), corner = camera.pitch_mm / Math.sqrt(3);
  const middle = canvas.width / 2, scale = middle / (Math.max(...camera.x_mm) + 2 * camera.pitch_mm);
  pen.setTransform(scale, 0, 0, -scale, middle, middle);
  camera.x_mm.forEach((x, pixel) => {
    pen.fillStyle = colourOf(pixel);
    pen.beginPath();
    for (let k = 0; k < 6; k++) {
      const angle = (k + 0.5) * Math.PI / 3;
      pen.lineTo(x + corner * Math.cos(angle), camera.y_mm[pixel] + corner * Math.sin(angle));
    }
    pen.fill();
  });
  return pen;
}

export function showMasks(camera, pixels, boards) {
  const onDeadBoard = (pixel) => boards.includes(Math.floor(pixel / camera.pixels_per_board));
  drawCamera(byId("masks"), camera, (pixel) =>
    pixels.includes(pixel) ? "#f2b84b" : onDeadBoard(pixel) ? "#d9434e" : "#2c3544");
}

export function picture(event, camera) {
  const canvas = Object.assign(element("canvas"), { width: 520, height: 520 });
  const selected = new Set(event.selected), brightest = Math.max(10, ...event.charge_pe);
  const pen = drawCamera(canvas, camera, (pixel) => {
    const level = Math.sqrt(Math.max(event.charge_pe[pixel], 0) / brightest);
    return selected.has(pixel)
      ? `hsl(${10 + 45 * level} 95% ${38 + 40 * level}%)`
      : `hsl(215 35% ${14 + 45 * level}%)`;
  });
  Object.assign(pen, { strokeStyle: "white", fillStyle: "white", lineWidth: 2 });
  if (event.source_position_x !== null) {
    pen.beginPath();
    pen.arc(event.source_position_x, event.source_position_y, 9, 0, 2 * Math.PI);
    pen.stroke();
  }
  if (event.source_x_prediction !== null) {
    pen.fillRect(event.source_x_prediction - 8, event.source_y_prediction - 1, 16, 2);
    pen.fillRect(event.source_x_prediction - 1, event.source_y_prediction - 8, 2, 16);
  }
  const reasons = REASONS.filter(([bit]) => event.reasons & bit).map(([, name]) => name).join(", ");
  const facts = event.size === null ? "no image" :
    `score ${number(event.score, 3)}, ${number(event.size)} p.e., ${number(event.gamma_energy_prediction, 0, " GeV")}`;
  const figure = element("figure");
  figure.append(
    canvas,
    element("figcaption", `Event ${event.event_num} at ${utc(event.time_ns / 1e9)} UTC: ${reasons}`),
    element("div", facts),
  );
  return figure;
}
