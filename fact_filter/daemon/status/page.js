// Shows /status.json, once a second if the link allows.
import { picture, showCuts, showMasks, showRate, showScores } from "./pictures.js";
import { byId, duration, isSelected, number, setChildren, setText, share, size, utc } from "./text.js";

const RECENT_S = 10, CUTS_EVERY_S = 60;
const clock = () => Date.now() / 1000;
const get = async (path, seconds = 15) =>
  (await fetch(path, { signal: AbortSignal.timeout(1000 * seconds) })).json();

function fill(id, rows) {
  setChildren(byId(id), Object.entries(rows).flatMap(([name, value]) => [["dt", name], ["dd", value]]));
}

// The bar that stays in view, and the tab's title.
function announce(kind, text) {
  byId("verdict").className = kind;
  byId("verdict").textContent = text;
  document.title = kind === "calm" ? "fact-filter" : `⚠ ${text} · fact-filter`;
}

function showAlarms(s) {
  // A link that is down is shown at once. The daemon's own alarms first wait for its return.
  const alarms = {
    ...(s.camera_connected ? {} : { silence: "the camera is not connected" }),
    ...(s.receiver_connected ? {} : { uplink: "the receiver is not connected" }),
    ...s.alarms,
  };
  const names = Object.keys(alarms), words = (name) => name.replaceAll("_", " ");
  const list = words(names.join(", "));
  if (!names.length) announce("calm", "No alarms");
  else if (list === "flare") announce("flare", "Flare");
  else announce("alarm", `Alarm: ${list}`);
  setChildren(byId("alarms"), names.map((name) => ["li", `${words(name)}: ${alarms[name]}`, name]));
}

// What was measured on the last event grows old while the camera is silent.
function showAge(s, live) {
  const age = s.history.length ? -s.history.at(-1)[0] : null, old = !(age !== null && age < RECENT_S);
  const text = age === null ? "no event yet" : `at the last event, ${duration(age)} ago`;
  for (const section of document.querySelectorAll(".latest")) {
    section.classList.toggle("old", old && live);
    setText(section.querySelector("small"), !live ? "when last heard" : old ? text : "now");
  }
}

// Without a source, the two thresholds are one.
const byShape = (s) => s.threshold === s.elsewhere_threshold;

function showFigures(s, live) {
  const { run, spool, source } = s, sent = Object.entries(spool.sent_bytes_by_kind);
  const link = (connected) => (!live ? "unknown" : connected ? "connected" : "not connected");
  const running = run && `${run.source_name || "No source"} · night ${run.night}, run ${run.run_id}` +
    `${run.simulated ? " (simulated)" : ""} · ${run.mode} mode`;
  setText(byId("run"), `${running ?? "Between runs"} · model ${s.model.slice(0, 12)}`);
  showAge(s, live);
  fill("source", {
    Name: source?.name || "–",
    Observed: source ? duration(source.live_time_s) : "–",
    ...(source?.events_repeat ? { Significance: "none: the same events repeat, as in a looped replay" } : {
      Significance: number(source?.likelihood_significance, 1, " σ"),
      "By counting alone": number(source?.significance, 1, " σ"),
      Flux: source?.flux_crab == null ? "–" : `${number(source.flux_crab, 2)} ± ${number(source.flux_crab_error, 2)} Crab`,
    }),
    "On, off (5 regions)": source ? `${number(s.on)}, ${number(s.off)}` : "–",
  });
  fill("selection", {
    "Background kept": share(s.kept_fraction),
    "Model set for": share(s.expected_kept_fraction),
    Threshold: number(s.threshold, 3, s.regulated ? ", regulated" : ", fixed"),
    "Away from the source":
      byShape(s) ? "–" : s.elsewhere_threshold == null ? "none kept" : number(s.elsewhere_threshold, 3),
    "99% judged within": number(s.latency_us.p99, 0, " µs"),
  });
  fill("sky", {
    "Zenith angle": number(s.zenith_deg, 0, "°"),
    "Noise in a pixel": number(s.noise_pe, 2, " p.e."),
    "Variance of its charge": number(s.sky_variance_pe2, 2, " p.e.²"),
    "Flashes since the start": number(s.flashes),
  });
  setText(byId("since"), `since the daemon's start, ${duration(s.uptime_s)} ago`);
  fill("camera", {
    Link: link(s.camera_connected),
    Rate: live ? `${number(s.events_per_second)} /s, ${number(s.megabytes_per_second)} MB/s` : "unknown",
    Received: number(s.received),
    Kept: number(s.forwarded),
    Lost: number(s.lost),
    Invalid: number(s.invalid),
    "Live time": duration(s.live_time_s),
  });
  fill("spool", {
    Kept: number(spool.forwarded),
    Confirmed: number(spool.confirmed),
    Pending: number(spool.pending),
    Evicted: number(spool.evicted),
    "Spool in use": `${size(spool.bytes)} of ${size(spool.limit_bytes)}`,
  });
  fill("uplink", {
    Link: link(s.receiver_connected),
    ...Object.fromEntries(sent.map(([kind, bytes]) => [
      kind[0].toUpperCase() + kind.slice(1),
      `${size(bytes)}, ${number(100 * bytes / (spool.sent_bytes || 1))}%`,
    ])),
  });
  const holes = s.dead_boards.length ? `holes in board ${s.dead_boards.join(", ")} (red)` : "no holes";
  setText(byId("holes"), `${s.masked_pixels.length || "none"} masked (amber), ${holes}`);
}

// A region about the source that is kept whole has no threshold; the one elsewhere then decides.
const decisive = (cuts) => cuts.threshold || cuts.elsewhere_threshold;

function showCharts(s) {
  const where = byShape(s) ? "" : s.threshold ? " if it points at the source" : " unless it points at the source";
  setText(byId("line"), `amber is the score that an event needs${where}`);
  showRate(s.history);
  showScores(s.score_histogram, decisive(s) ? [decisive(s)] : []);
  showCuts(cuts.filter(decisive).map((step) => [step.time_s, decisive(step)]));
}

let camera, last, heardAt, eventsShown, cuts = [], cutsAt = 0;
async function refresh() {
  const before = last;
  last = await get("status.json?brief", 4);
  heardAt = clock();
  showAlarms(last);
  showFigures(last, true);
  if (heardAt > cutsAt + CUTS_EVERY_S || last.started_s !== before.started_s || !before.received) {
    cuts = (await get("status.json")).cut_history;
    cutsAt = heardAt;
  }
  showCharts(last);
  camera ??= await get("camera.json");
  showMasks(camera, last.masked_pixels, last.dead_boards);
  const kept = `${last.forwarded} of ${last.spool.forwarded}`;
  if (kept !== eventsShown && !isSelected(byId("events"))) {
    const pictures = (await get("events.json")).map((event) => picture(event, camera));
    byId("events").replaceChildren(...(pictures.length ? pictures : ["None yet."]));
    eventsShown = kept;
  }
}

function showStale() {
  const age = last ? `: figures of ${utc(heardAt)} UTC, ${duration(clock() - heardAt)} old` : "";
  announce("alarm", `The daemon does not answer${age}`);
  if (!last) return;
  showFigures(last, false);
  showCharts(last);
}

for (;;) {
  const began = clock();
  const live = await refresh().then(() => true, () => false);
  document.body.classList.toggle("stale", !live);
  if (!live) showStale();
  // On a thin link, which the kept events need, most of the time is left to those.
  const pause = live ? Math.min(Math.max(3 * (clock() - began), 1), 5) : 1;
  await new Promise((resume) => setTimeout(resume, 1000 * pause));
}
