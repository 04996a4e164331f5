// Everything from the input reaches the document as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const FILES = [["VGPR", "vgprs"], ["AGPR", "agprs"], ["SGPR", "sgprs"]];
const STORAGE = { Scratch: "scratch", Agpr: "AGPRs", Lane: "VGPR lanes" };
const LIVE_ROWS = 40;
let shown, charts, view, cursor, held, anchor;

function element(tag, ...children) {
  const node = document.createElement(tag);
  node.append(...children);
  return node;
}

// A row is a list of cells. One with a `point` leads there.
function table(head, rows) {
  const cell = (tag, value, column) => {
    const node = element(tag, String(value));
    if (typeof rows[0]?.[column] === "number") node.className = "number";
    return node;
  };
  const node = element("table", element("tr", ...head.map((name, column) => cell("th", name, column))));
  for (const row of rows) {
    const line = node.appendChild(element("tr", ...row.map((value, column) => cell("td", value, column))));
    if (row.point === undefined) continue;
    line.tabIndex = 0;
    line.onclick = () => goTo(row.point);
    line.onkeydown = (event) => event.key === "Enter" && goTo(row.point);
  }
  return node;
}

const lineText = (line) => `${line.inlined_at ? `${lineText(line.inlined_at)} > ` : ""}${line.file}:${line.line}`;
const opcodeAt = (point) => shown.timeline.opcode_names[shown.timeline.opcodes[point]];
const waves = (count) => `${count} wave${count === 1 ? "" : "s"}`;

function placeText(point) {
  const line = shown.timeline.source_lines[shown.timeline.lines[point]];
  return line ? lineText(line) : `bb.${shown.timeline.blocks[point]}`;
}

function regionText({ header, source, last_line }) {
  if (header === null) return "Outside loops";
  return `Loop bb.${header}${source ? ` (${lineText(source)}${last_line > source.line ? `-${last_line}` : ""})` : ""}`;
}

function actionText(action) {
  if (action.Spill) return `spilled to ${STORAGE[action.Spill]}`;
  if (action.Reload) return `reloaded from ${STORAGE[action.Reload]}`;
  return action === "Copy" ? "copied" : "recomputed";
}

function showLive(point) {
  const { timeline } = shown;
  const groups = new Map(FILES.map(([file]) => [file, new Map()]));
  for (const { file, reg, dwords, def, live } of timeline.values) {
    if (!live.some((range) => range[0] <= point && point < range[1])) continue;
    const name = def === null ? "arguments" : `${opcodeAt(def)} at ${placeText(def)}`;
    const group = groups.get(file).get(name) ?? { name, dwords: 0, regs: new Set() };
    groups.get(file).set(name, { ...group, dwords: group.dwords + dwords, regs: group.regs.add(`%${reg}`) });
  }
  byId("place").textContent = `Live after #${point}, ${opcodeAt(point)} at ${placeText(point)}${held ? " (held)" : ""}`;
  const tables = FILES.filter(([, key]) => timeline[key][point] > 0).map(([file, key]) => {
    const sorted = [...groups.get(file).values()].sort((a, b) => b.dwords - a.dwords);
    const rows = sorted.slice(0, LIVE_ROWS).map(({ name, dwords, regs }) => [dwords, `${name}: ${regs.size > 2 ? `${regs.size} values` : [...regs].join(", ")}`]);
    const rest = sorted.slice(LIVE_ROWS);
    if (rest.length) rows.push([rest.reduce((sum, group) => sum + group.dwords, 0), `in ${rest.length} smaller groups`]);
    return table([timeline[key][point], `${file}s, defined by`], rows);
  });
  byId("live").replaceChildren(...tables);
}

function moveCursor(point) {
  if (!shown.timeline.opcodes.length) return;
  cursor = Math.max(0, Math.min(shown.timeline.opcodes.length - 1, point));
  charts.forEach((chart) => chart.mark(cursor));
  showLive(cursor);
}

function zoom(start = 0, end = Math.max(shown.timeline.opcodes.length, 1)) {
  view = { start, end };
  charts.forEach((chart) => chart.draw(view));
  moveCursor(cursor);
}

function goTo(point) {
  [held, cursor] = [true, point];
  point < view.start || point >= view.end ? zoom() : moveCursor(point);
  byId("charts").scrollIntoView({ block: "nearest" });
}

function makeChart(file, key, height) {
  const scalar = file === "SGPR";
  const steps = shown.steps.map((step) => ({ value: scalar ? step.sgpr_budget : step.vector_budget, label: waves(step.waves) }));
  const kind = (action) => (action.Spill === "Scratch" ? "spill" : action.Reload === "Scratch" ? "reload" : "faint");
  const chart = new Chart({
    title: `${file}s live: at most ${shown.peaks.find((peak) => peak.file === file)?.dwords ?? 0}`,
    pressure: shown.timeline[key],
    limits: [{ value: shown.budget[key], label: "budget", budget: true }, ...steps.reverse()],
    loops: shown.regions.slice(1).map((region) => ({ ...region, label: regionText(region) })),
    events: shown.timeline.events.filter((event) => event[3] === file).map(([point, action]) => ({ point, kind: kind(action) })),
    height,
  });
  const { canvas } = chart;
  canvas.onpointerdown = (event) => (anchor = event.offsetX);
  canvas.onpointerleave = () => {
    anchor = undefined;
    chart.mark(cursor);
  };
  canvas.onpointermove = (event) => {
    if (anchor !== undefined) chart.mark(chart.pointAt(event.offsetX), chart.pointAt(anchor));
    else if (!held) moveCursor(chart.pointAt(event.offsetX));
  };
  canvas.onpointerup = (event) => {
    const [from, to] = [anchor ?? event.offsetX, event.offsetX].sort((a, b) => a - b);
    anchor = undefined;
    if (to - from > 4) return zoom(chart.pointAt(from), chart.pointAt(to) + 1);
    held = !held;
    moveCursor(chart.pointAt(to));
  };
  canvas.ondblclick = () => zoom();
  return chart;
}

function registerTable() {
  const { budget, peak_pressure, registers, overhead } = shown;
  const items = [
    ["budget", budget], ["live at most in the input", peak_pressure], ["used", registers], ["= lower bound", overhead.bound],
    ["+ whole-wave", overhead.whole_wave], ["+ fixed", overhead.fixed], ["+ alignment and spare", overhead.alignment],
  ];
  return table(["", ...FILES.map(([file]) => file)], items.map(([name, counts]) => [name, ...FILES.map(([, key]) => counts[key])]));
}

function stepTable() {
  const rows = shown.steps.map(({ waves, vector_budget, spills, note }) => [
    waves,
    vector_budget,
    ...["scratch_stores", "scratch_loads", "scratch_in_loops", "agpr_moves"].map((key) => spills?.[key] ?? ""),
    spills ? note || "now" : `out of reach: ${note}`,
  ]);
  return table(["waves", "vector budget", "scratch stores", "loads", "in loops", "AGPR moves", ""], rows);
}

// A region's rows are made when it is opened: a large kernel has thousands.
function regionDetails(region, index) {
  const dwords = region.added.reduce((sum, added) => sum + added.dwords, 0);
  const details = element("details", element("summary", `${regionText(region)}: ${dwords} dwords of added code`));
  const row = (added) => Object.assign([added.dwords, actionText(added.action), placeText(added.at.point), added.reason], { point: added.at.point });
  const fill = () => details.children.length > 1 || details.append(table(["dwords", "", "at", "because"], region.added.map(row)));
  details.ontoggle = fill;
  if (index === 0) details.open = true;
  return details;
}

function show(index) {
  shown = data.functions[index];
  document.title = `${shown.name}: registers`;
  byId("name").textContent = shown.name;
  byId("summary").textContent = `${shown.processor} · ${shown.timeline.opcodes.length} instructions · ${waves(shown.occupancy)} per EU · ${data.input}`;
  byId("advice").replaceChildren(...shown.advice.map((sentence) => element("li", sentence)));
  byId("advice").className = shown.spills.scratch_stores ? "spills" : "";
  const used = FILES.filter(([file]) => file !== "AGPR" || shown.peaks.some((peak) => peak.file === file));
  charts = used.map(([file, key]) => makeChart(file, key, file === "VGPR" ? 270 : 160));
  byId("charts").replaceChildren(...charts.map((chart) => chart.canvas));
  const section = (title, content) => element("section", element("h2", title), content);
  const regions = shown.regions.filter((region) => region.added.length).sort((a, b) => b.depth - a.depth);
  byId("tables").replaceChildren(
    section("Registers", registerTable()),
    ...(shown.steps.length ? [section("Occupancy steps, in dwords", stepTable())] : []),
    ...regions.map(regionDetails),
  );
  [held, cursor] = [false, shown.peaks[0]?.at.point ?? 0];
  zoom();
}

byId("charts").onkeydown = (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) goTo(cursor + step * (event.shiftKey ? 100 : 1));
  if (event.key !== "Escape") return;
  held = false;
  zoom();
};
const chooser = byId("functions");
data.functions.forEach((entry) => chooser.append(element("option", entry.name)));
chooser.hidden = data.functions.length < 2;
chooser.onchange = () => show(chooser.selectedIndex);
if (data.functions.length) {
  const traffic = data.functions.map(({ spills }) => spills.scratch_stores + spills.scratch_loads);
  show((chooser.selectedIndex = traffic.indexOf(Math.max(...traffic))));
  onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => zoom(view.start, view.end);
} else {
  byId("name").textContent = `${data.input} has no functions`;
}
