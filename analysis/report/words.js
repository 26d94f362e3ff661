// Describe a bar. Everything from the run goes in as text, never as markup.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(child => child || child === 0));
  return node;
}

const number = value => Math.round(value).toLocaleString("en-US");
const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const hex = address => `0x${address.toString(16)}`;
const anchorOf = ([file, line]) => `L${file}-${line}`;
const labelOf = ([file, line]) => `${facts.files[file].split(/[\\/]/).pop()}:${line}`;
const sourceOf = frame => document.querySelector(`#${anchorOf(frame)} .line`)?.textContent.trim() ?? "";

function sizeOf(bytes) {
  const [unit, scale] = bytes >= 2 ** 20 ? ["MiB", 2 ** 20] : bytes >= 1024 ? ["KiB", 1024] : ["B", 1];
  return `${+(bytes / scale).toFixed(1)} ${unit}`;
}

function bankOf(address) {
  const { block, groups, perGroup, rows } = facts.ub, index = Math.floor(address / block);
  return { group: index % groups, bank: Math.floor(index / groups / rows) % perGroup };
}

const tensorAt = address => facts.tensors[Math.floor(address / 2 ** 40)] ?? "global memory";

// A copy goes by its tensor, as all copies often share one line.
function briefly(core, row) {
  const { op, element: elementSize, operands } = core.instruction(row), far = operands.find(operand => operand.global);
  return elementSize && far && facts.tensors.length ? `${far.write ? "store" : "load"} ${tensorAt(far.start)}` : op;
}

function operandInWords(core, { global, start, size }, elementSize) {
  if (global) {
    const name = tensorAt(start), offset = start % 2 ** 40;
    const inElements = elementSize && offset % elementSize === 0;
    return `${name}${inElements ? `[${offset / elementSize}]` : ` + ${number(offset)} B`}, ${sizeOf(size)}`;
  }
  if (start >= facts.ub.size) return "a special register";
  const buffer = core.buffers.findLast(b => b.start <= start && start < b.start + b.size * b.count);
  const { group, bank } = bankOf(start), where = `${hex(start)}, group ${group}, bank ${bank}`;
  if (!buffer) return `${sizeOf(size)} at ${where}`;
  const slot = Math.floor((start - buffer.start) / buffer.size), offset = (start - buffer.start) % buffer.size;
  const name = buffer.name + (buffer.count > 1 ? ` #${slot}` : "") + (offset ? ` + ${number(offset)} B` : "");
  return `${name}, ${sizeOf(size)} (${where})`;
}

const STALLS = {
  "flag": "waits on a flag",
  "barrier": "is held by a barrier",
  "auto-sync": "is held by compiler auto-sync",
  "cross-core": "waits for other cores",
  "queue-full": "is held by a full instruction queue",
  "scalar": "has nothing to do while S works",
  "not-issued": "has been given nothing yet",
  "finished": "has finished",
};

// An item is {core, row, start, end}, with the {lane, index} of its bar if it has one.
const isStall = ({ lane, index }) => lane?.pipe !== undefined && lane.paint[index] >= FIRST_STALL;
const siteOfItem = ({ core, lane, index, row }) => lane?.site?.[index] ?? core.siteOf(row);

function headingOf(item) {
  const { core, lane, index, row } = item, cycles = counted(item.end - item.start, "cycle");
  const { op, pipe } = core.templateOf(row), pipeName = facts.pipes[pipe].name;
  if (lane?.op) return `${lane.op[index]} on ${lane.name}, ${cycles}`;
  if (lane?.step) {
    const activity = facts.activities[lane.activity[index]];
    const what = { "busy": `${op} on ${pipeName}`, "issue": `issuing ${op}`, "start-up": "start-up" }[activity];
    const step = `step ${number(lane.step[index] + 1)} of ${number(facts.path.steps)}`;
    return `Critical path, ${step}: ${what ?? `the delay of ${op}`}, ${cycles}`;
  }
  if (isStall(item)) {
    const name = facts.paints[lane.paint[index]].name;
    return `${facts.pipes[lane.pipe].name} ${STALLS[name] ?? name.replace("flag: ", "")}, ${cycles}`;
  }
  if (lane && isIssuing(item)) return `S issues ${op}, ${cycles}`;
  const { start, end } = core.instruction(row);
  return `${op} on ${pipeName}, ${counted(end - start, "cycle")}`;
}

function isIssuing({ core, lane, row, end }) {
  return lane.pipe === 0 && end <= core.instruction(row).issue;
}

function factsOf(item) {
  const { core, lane, row } = item, instruction = core.instruction(row);
  const span = (start, end) => `${number(start)} to ${number(end)}`;
  if (isStall(item)) {
    const rows = [["cycles", span(item.start, item.end)], ["at", [instruction.op, instruction.what].filter(Boolean).join(", ")]];
    if (core.holds(instruction.awaited)) {
      const work = core.instruction(instruction.awaited);
      rows.push(["waits for", `${work.op} on ${facts.pipes[work.pipe].name}, ${labelOf(facts.stacks[work.site][0])}`]);
    } else if (instruction.awaited >= 0) rows.push(["waits for", `core ${coreOfRow(instruction.awaited)}`]);
    return rows;
  }
  if (lane?.op) return [["cycles", span(item.start, item.end)], ["in the call", span(instruction.start, instruction.end)]];
  const issued = `issued at ${number(instruction.issue)}, after ${number(instruction.scalar)} on S`;
  return [
    instruction.what && ["what", instruction.what],
    ...instruction.operands.map(operand => [
      `${operand.write ? "writes" : "reads"} ${operand.role}`, operandInWords(core, operand, instruction.element),
    ]),
    ["cycles", `${span(instruction.start, instruction.end)}; ${issued}`],
    instruction.queued && ["queue-full", `${counted(instruction.queued, "cycle")} of waiting for room`],
    instruction.shared && ["shared-bandwidth", `${counted(instruction.shared, "cycle")} lost to other traffic`],
    ...instruction.losses.map(([cause, cycles, advice]) => [cause, `${counted(cycles, "cycle")} lost${advice && `: ${advice}`}`]),
  ].filter(Boolean);
}

function describe(item, stackDepth = Infinity) {
  const frames = facts.stacks[siteOfItem(item)].slice(0, stackDepth).map((frame, depth) => [
    element("dt", {}, depth ? "called from" : "line"),
    element("dd", {}, element("a", { href: `#${anchorOf(frame)}` }, labelOf(frame)), " ", element("code", {}, sourceOf(frame))),
  ]);
  const rows = factsOf(item).map(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
  return [element("h4", {}, headingOf(item)), element("dl", {}, frames[0], rows.flat(), frames.slice(1).flat())];
}
