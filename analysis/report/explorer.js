// What is shown and selected, and the mouse and keys that change it.

const byId = id => document.getElementById(id);
const MIN_CYCLES = 8, MAX_OPEN_STEPS = 100_000;
const state = {
  core: null,
  view: { start: 0, end: facts.cycles },
  lanes: [],
  selected: null, // an item
  stall: null, // the stall that led to it
  line: null, // the id of a chosen source line
  marked: null, // by site: whether its stack holds that line
  sweep: null, // the cycles being dragged over
  hint: "",
};
const trail = []; // earlier selections, for going back
let overview, timeline, library, portNames, opened = {};

const itemAt = (lane, index, core = state.core) =>
  ({ core, lane, index, row: lane.row[index], start: lane.start[index], end: (lane.complete ?? lane.end)[index] });

function itemNear(lane, cycle, core = state.core) {
  const index = Math.max(countUpTo(lane.start, cycle) - 1, 0);
  return index < lane.row.length && core.holds(lane.row[index]) ? itemAt(lane, index, core) : null;
}

// A row's own bar. One that takes no time, or hides behind older work, has none.
function itemOfRow(core, row) {
  const { pipe, start, end } = core.instruction(row), bar = itemNear(core.pipes[pipe], end - 1, core);
  return end > start && bar?.row === row ? bar : { core, row, start, end };
}

// ---- Showing

function openFunctions() {
  const { core, view } = state, vector = core.pipes[1], calls = new Set();
  let steps = 0;
  for (let i = countUpTo(vector.end, view.start); vector.start[i] < view.end && steps <= MAX_OPEN_STEPS; i++) {
    const called = vector.paint[i] < FIRST_STALL ? core.templateOf(vector.row[i]).function : undefined;
    if (called === undefined) continue;
    calls.add(vector.row[i]);
    steps += library[`step${called}`].length;
  }
  if (steps > MAX_OPEN_STEPS && calls.size > 1) calls.clear();
  state.hint = steps && !calls.size ? "Zoom in to see the steps inside the register functions" : "";
  const key = [...calls].join();
  if (opened.key !== key) opened = { key, lanes: portLanes(core, calls, library, portNames) };
  return opened.lanes;
}

function draw() {
  const { core, view } = state;
  state.lanes = [...core.pipes.slice(0, 2), ...(portNames.length ? openFunctions() : []), ...core.pipes.slice(2), core.path];
  overview.draw(state);
  const swatches = [...timeline.draw(state)].sort((a, b) => a - b).map(paint => {
    const swatch = element("i");
    swatch.style.background = facts.paints[paint].colour;
    return element("span", {}, swatch, facts.paints[paint].name);
  });
  byId("legend").replaceChildren(...swatches);
  const microseconds = ((view.end - view.start) / facts.clock).toPrecision(3);
  const summarised = view.end > core.until ? `; summarised from cycle ${number(core.until)}` : "";
  byId("window").textContent = `Cycles ${number(view.start)} to ${number(view.end)} (${+microseconds} µs)${summarised}`;
}

let drawIsDue = false;
function drawSoon() {
  if (!drawIsDue) requestAnimationFrame(() => { drawIsDue = false; draw(); });
  drawIsDue = true;
}

function setView(start, end) {
  const length = Math.min(Math.max(end - start, MIN_CYCLES), facts.cycles);
  start = Math.min(Math.max((start + end - length) / 2, 0), facts.cycles - length);
  state.view = { start, end: start + length };
  drawSoon();
}

function zoom(factor, around) {
  const { view: { start, end }, selected } = state, middle = selected && (selected.start + selected.end) / 2;
  around ??= selected && start < middle && middle < end ? middle : (start + end) / 2;
  factor = Math.max(factor, MIN_CYCLES / (end - start));
  setView(around + (start - around) * factor, around + (end - around) * factor);
}

function pan(share) {
  const { start, end } = state.view;
  setView(start + share * (end - start), end + share * (end - start));
}

function centre(cycle, length = state.view.end - state.view.start) {
  setView(cycle - length / 2, cycle + length / 2);
}

async function showCore(wanted) {
  const core = Math.min(Math.max(Math.round(wanted) || 0, 0), CORES - 1);
  if (state.core?.number !== core) {
    Object.assign(state, { core: await Core.load(core), selected: null, stall: null });
    showSelection();
  }
  byId("core").value = core;
  return state.core;
}

function showBuffers() {
  const { core, selected } = state, instruction = selected && !isStall(selected) ? core.instruction(selected.row) : null;
  const local = (instruction?.operands ?? []).filter(operand => !operand.global && operand.start < facts.ub.size);
  const top = Math.max(1, ...core.buffers.map(b => b.start + b.size * b.count), ...local.map(o => o.start + o.spans.at(-1)));
  const extent = Math.min(Math.ceil(top / 4096) * 4096, facts.ub.size);
  byId("buffers").replaceChildren(...core.buffers.map(({ name, kind, start, size, count, site }) => {
    const title = `${name}: ${kind}, ${count} × ${sizeOf(size)} at ${hex(start)}`;
    const link = element("a", { href: `#${anchorOf(facts.stacks[site][0])}`, title }, name);
    link.classList.toggle("used", local.some(operand => start <= operand.start && operand.start < start + size * count));
    Object.assign(link.style, { left: `${(100 * start) / extent}%`, width: `${(100 * size * count) / extent}%` });
    return link;
  }));
  byId("extent").textContent = `the first ${sizeOf(extent)} of ${sizeOf(facts.ub.size)}`;
  drawBuffer(byId("banks"), core, instruction, extent);
}

function showSelection() {
  const { core, selected, stall } = state, parts = [];
  if (stall) parts.push(element("div", { className: "waiting" }, describe(stall, 1)));
  if (selected) parts.push(...describe(selected));
  else if (!core.until) parts.push(element("p", {}, `Core ${core.number} is summarised: this page lacks its instructions.`));
  else parts.push(element("p", { className: "quiet" }, "Click a bar or a source line. A click on a stall goes to the work that it waits for."));
  byId("details").replaceChildren(...parts);

  for (const line of document.querySelectorAll(".listing :is(.current, .caller, .waiting)")) line.classList.remove("current", "caller", "waiting");
  if (stall) byId(anchorOf(facts.stacks[siteOfItem(stall)][0]))?.classList.add("waiting");
  const lines = selected ? facts.stacks[siteOfItem(selected)].map(frame => byId(anchorOf(frame))) : [];
  lines.forEach((line, depth) => line?.classList.add(depth ? "caller" : "current"));
  revealLine(state.line ? byId(state.line) : lines[0]);
  byId("follow").disabled = !selected || !isStall(selected);
  byId("back").disabled = !trail.length;
  byId("fit").disabled = !selected;
  showBuffers();
  drawSoon();
}

// Only the source pane scrolls, so that the timeline stays where it is.
function revealLine(line) {
  const pane = byId("listings"), offset = line ? line.getBoundingClientRect().top - pane.getBoundingClientRect().top : 60;
  if (offset < 40 || offset > pane.clientHeight - 40) pane.scrollTop += offset - pane.clientHeight / 2;
}

// ---- Selecting

function markLine(id) {
  byId(state.line)?.classList.remove("chosen");
  byId(id)?.classList.add("chosen");
  state.line = id;
  state.marked = id && facts.stacks.map(stack => stack.some(frame => anchorOf(frame) === id));
}

function select(item, { stall = null, line = null } = {}) {
  markLine(line);
  Object.assign(state, { selected: item, stall, core: item?.core ?? state.core });
  byId("core").value = state.core.number;
  if (item && (item.end < state.view.start || item.start >= state.view.end)) centre((item.start + item.end) / 2);
  showSelection();
}

function fit() {
  const { selected } = state;
  if (selected) centre((selected.start + selected.end) / 2, (selected.end - selected.start) * 1.5);
}

async function follow(stall = state.selected) {
  if (!stall || !isStall(stall)) return;
  const { core, lane, index, row, end } = stall, { awaited, pipe } = core.instruction(row);
  const cause = facts.paints[lane.paint[index]].name;
  let work = null;
  if (cause === "queue-full") work = itemNear(core.pipes[pipe], end - 1, core);
  else if (cause === "scalar") work = itemNear(core.pipes[0], stall.start, core);
  else if (awaited >= 0 && cause !== "finished" && cause !== "not-issued") {
    const other = core.holds(awaited) ? core : await Core.load(coreOfRow(awaited));
    work = other.holds(awaited) ? itemOfRow(other, awaited) : null;
  }
  if (work) trail.push(stall);
  select(work ?? stall, { stall: work && stall });
}

async function walkPath(direction) {
  const { core, selected, view } = state, path = core.path;
  let step = direction > 0 ? 0 : facts.path.steps - 1;
  if (selected?.lane?.step) step = selected.lane.step[selected.index] + direction;
  else if (path.step.length && (selected || view.end - view.start < facts.cycles)) {
    const cycle = selected ? selected.end - 1 : (view.start + view.end) / 2;
    step = path.step[Math.max(countUpTo(path.start, cycle) - 1, 0)];
  }
  if (step < 0 || step >= facts.path.steps) return;
  const owner = await showCore(coreOfStep(step)), index = countUpTo(owner.path.step, step) - 1;
  if (owner.path.step[index] === step) select(itemAt(owner.path, index, owner));
}

function laneOf(item) {
  return item.lane ? state.lanes.find(lane => lane.name === item.lane.name) : item.core.pipes[item.core.templateOf(item.row).pipe];
}

function move(along, across) {
  const { selected, lanes, view } = state;
  if (!selected) return select(itemNear(lanes[1], (view.start + view.end) / 2) ?? itemNear(lanes[0], view.start));
  const lane = laneOf(selected);
  let next;
  if (across) {
    const others = across > 0 ? lanes.slice(lanes.indexOf(lane) + 1) : lanes.slice(0, lanes.indexOf(lane)).reverse();
    next = others.map(other => itemNear(other, (selected.start + selected.end) / 2)).find(Boolean);
  } else {
    const index = (selected.lane === lane ? selected.index : countUpTo(lane.start, selected.start) - 1) + along;
    next = state.core.holds(lane.row[index]) && itemAt(lane, index);
  }
  if (next) select(next);
}

function stepRow(direction) {
  const { core, selected } = state, row = selected ? selected.row + direction : core.firstRow;
  if (core.holds(row)) select(itemOfRow(core, row));
}

// The rows of this core that come from the marked line, or that run it inside a register function.
function rowsOfLine() {
  const { core, marked } = state, rows = [];
  const inside = library.functions.map(({ steps }) => steps.some(([, site]) => marked[site]));
  for (let row = core.firstRow; row < core.stopRow; row++) {
    if (marked[core.siteOf(row)] || inside[core.templateOf(row).function]) rows.push(row);
  }
  return rows;
}

// Select what a line runs: its longest instruction in view, or the next one in that direction.
function chooseLine(id, direction = 0) {
  markLine(id);
  const { core, selected, view, marked } = state, rows = rowsOfLine();
  let row;
  if (direction && selected) row = direction > 0 ? rows.find(r => r > selected.row) : rows.findLast(r => r < selected.row);
  else {
    const weight = r => {
      const i = r - core.base, start = core.chunk.issue[i] + core.chunk.delay[i], cycles = core.chunk.cycles[i];
      return cycles + (cycles && start + cycles > view.start && start < view.end ? facts.cycles : 0);
    };
    row = rows.reduce((best, r) => (weight(r) > weight(best) ? r : best), rows[0]);
  }
  if (row === undefined && direction) return;
  let item = row === undefined ? null : itemOfRow(core, row);
  if (item && !marked[core.siteOf(row)]) {
    centre((item.start + item.end) / 2, (item.end - item.start) * 1.2);
    const lane = portLanes(core, [row], library, portNames).find(port => port.site.some(site => marked[site]));
    if (lane) item = itemAt(lane, lane.site.findIndex(site => marked[site]));
  }
  select(item, { line: id });
  const words = rows.length ? `${counted(rows.length, "instruction")}. The rest are faded` : "no instruction";
  byId("details").prepend(element("p", { className: "quiet" }, `On core ${core.number}, this line is in ${words}.`));
}

function nextOfLine(direction) {
  const id = state.line ?? (state.selected && anchorOf(facts.stacks[siteOfItem(state.selected)][0]));
  if (id) chooseLine(id, direction);
}

// ---- Input

const ACTIONS = {
  "zoom-in": () => zoom(0.5),
  "zoom-out": () => zoom(2),
  "whole": () => setView(0, facts.cycles),
  "fit": fit,
  "follow": () => follow(),
  "back": () => trail.length && select(trail.pop()),
  "path-back": () => walkPath(-1),
  "path-on": () => walkPath(1),
};
const KEYS = {
  "w": ACTIONS["zoom-in"], "+": ACTIONS["zoom-in"], "=": ACTIONS["zoom-in"],
  "s": ACTIONS["zoom-out"], "-": ACTIONS["zoom-out"],
  "a": () => pan(-0.2), "d": () => pan(0.2), "0": ACTIONS.whole, "f": fit,
  "ArrowLeft": () => move(-1, 0), "ArrowRight": () => move(1, 0), "ArrowUp": () => move(0, -1), "ArrowDown": () => move(0, 1),
  "Enter": ACTIONS.follow, "Backspace": ACTIONS.back, "[": ACTIONS["path-back"], "]": ACTIONS["path-on"],
  ",": () => stepRow(-1), ".": () => stepRow(1), "n": () => nextOfLine(1), "p": () => nextOfLine(-1),
  "PageUp": () => showCore(state.core.number - 1), "PageDown": () => showCore(state.core.number + 1),
  "Escape": () => select(null),
};

// One after another, as some have to unpack a core first.
let pending = Promise.resolve();
function perform(action) {
  pending = pending.then(action).catch(reportError);
}

function itemUnder({ offsetX, offsetY }) {
  const lane = offsetX >= GUTTER && timeline.laneAt(offsetY), item = lane && itemNear(lane, timeline.cycleAt(offsetX));
  return item && timeline.x(item.start) - 2 <= offsetX && offsetX <= timeline.x(item.end) + 2 ? item : null;
}

function hover(event, parts) {
  const tip = byId("tip");
  tip.hidden = !parts;
  if (!parts) return;
  tip.replaceChildren(...parts);
  const below = event.clientY + 18, fits = below + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 12}px`;
}

function listenToTimeline(canvas) {
  let drag = null;
  canvas.onpointerdown = event => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    drag = { x: event.offsetX, view: state.view, sweeps: event.shiftKey || event.offsetY < RULER, moved: false };
  };
  canvas.onpointermove = event => {
    const item = drag ? null : itemUnder(event);
    hover(event, item && describe(item, 3));
    canvas.style.cursor = item ? "pointer" : "";
    if (!drag || !(drag.moved ||= Math.abs(event.offsetX - drag.x) > 3)) return;
    const { start, end } = drag.view, shift = ((drag.x - event.offsetX) / timeline.width) * (end - start);
    if (drag.sweeps) state.sweep = [drag.x, event.offsetX].map(x => timeline.cycleAt(x)).sort((a, b) => a - b);
    else setView(start + shift, end + shift);
    drawSoon();
  };
  canvas.onpointerup = event => {
    const item = itemUnder(event);
    if (state.sweep) setView(...state.sweep);
    if (drag && !drag.moved) perform(() => (item && isStall(item) ? follow(item) : select(item)));
    drag = state.sweep = null;
  };
  canvas.onpointercancel = () => (drag = state.sweep = null);
  canvas.ondblclick = () => perform(fit);
  canvas.onwheel = event => {
    event.preventDefault();
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan((event.deltaX || event.deltaY) / timeline.width);
    else zoom(Math.exp(event.deltaY * (event.deltaMode ? 0.08 : 0.003)), timeline.cycleAt(event.offsetX));
  };
}

function listen() {
  const lanes = byId("lanes"), cores = byId("overview");
  listenToTimeline(lanes);
  cores.onpointermove = event => {
    const spot = overview.at(event.offsetX, event.offsetY);
    hover(event, spot && [`Core ${spot.core}, cycle ${number(spot.cycle)}`]);
  };
  cores.onclick = event => {
    const spot = overview.at(event.offsetX, event.offsetY);
    if (spot) perform(() => showCore(spot.core).then(() => centre(spot.cycle)));
  };
  lanes.onpointerleave = cores.onpointerleave = event => hover(event, null);
  byId("core").onchange = event => perform(() => showCore(+event.target.value));
  for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => perform(action);
  byId("explorer").onkeydown = event => {
    // On a link, button or field, the keys that it has a use for are its own.
    const own = event.target !== lanes && (event.key.length > 1 || event.target.tagName === "INPUT");
    if (own || event.ctrlKey || event.metaKey || event.altKey || !KEYS[event.key]) return;
    event.preventDefault();
    hover(event, null);
    perform(KEYS[event.key]);
  };
  document.onclick = event => {
    const link = event.target.closest("a[href^='#L']");
    const id = link ? link.hash.slice(1) : getSelection().isCollapsed && event.target.closest(".listing tr[id]")?.id;
    if (!id || !byId(id)) return;
    event.preventDefault();
    if (!event.target.closest("#listings")) {
      byId("explorer").scrollIntoView({ block: "start" });
      lanes.focus({ preventScroll: true });
    }
    perform(() => chooseLine(id));
  };
  window.onresize = () => showSelection();
}

async function start() {
  const [busy, functions] = await Promise.all([unpack("busy"), unpack("functions")]);
  const shares = (core, pipe) => {
    const first = (core * facts.pipes.length + pipe) * facts.columns;
    return busy.share.subarray(first, first + facts.columns);
  };
  library = functions;
  portNames = [...new Set(library.functions.flatMap(({ ports }) => ports))];
  document.body.classList.add("live");
  overview = new Overview(byId("overview"), shares);
  timeline = new Timeline(byId("lanes"), shares);
  state.core = new Core(facts.slowest); // the summary shows while a long run is unpacked
  draw();
  state.core = null;
  const { pipes: [scalar] } = await showCore(facts.slowest);
  if (scalar.end[0] > facts.cycles * 0.75) setView(scalar.end[0] - (facts.cycles - scalar.end[0]) * 0.1, facts.cycles); // a late block
  revealLine(document.querySelector(".listing .hottest"));
  draw();
  listen();
  document.body.dataset.ready = "yes";
}

if (facts.path.steps) start();
