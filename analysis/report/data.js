// Unpack what payload.py wrote, and answer questions about rows.

const facts = JSON.parse(document.getElementById("facts").textContent);
const CORES = facts.firstRows.length - 1;
const paintNamed = name => facts.paints.findIndex(paint => paint.name === name);
const FIRST_STALL = paintNamed("flag: waits for S"); // the paints before it are the pipes at work
const FINISHED = paintNamed("finished");

async function unpack(name) {
  const text = atob(document.getElementById(`blob-${name}`).textContent);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  let at = 4 + new DataView(bytes.buffer).getUint32(0, true);
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(4, at)));
  for (const [column, count, width, stepping] of data.layout) {
    data[column] = readColumn(bytes.subarray(at, (at += count * width)), count, width, stepping);
  }
  return data;
}

function readColumn(planes, count, width, stepping) {
  const values = new Float64Array(count);
  for (let plane = 1, scale = 128; plane < width; plane++, scale *= 256) {
    for (let i = 0, at = plane * count; i < count; i++) values[i] += planes[at + i] * scale;
  }
  for (let i = 0; width && i < count; i++) {
    const half = values[i] + (planes[i] >> 1);
    values[i] = planes[i] & 1 ? -1 - half : half;
  }
  for (let i = 1; stepping && i < count; i++) values[i] += values[i - 1];
  return values;
}

// How many of these rising values are at most `value`.
function countUpTo(values, value) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

const coreOfRow = row => countUpTo(facts.firstRows, row) - 1;
const coreOfStep = step => facts.path.cores[countUpTo(facts.path.turns, step) - 1];
const chunks = new Map();

async function loadChunk(entry) {
  const chunk = await unpack(`cores-${entry.first}`);
  const last = new Float64Array(chunk.templates.length);
  chunk.address = new Float64Array(entry.rows);
  for (let i = 0; i < entry.rows; i++) chunk.address[i] = last[chunk.template[i]] += chunk.stride[i];
  return chunk;
}

// A lane is a row of bars that do not overlap: {name, start, end, paint, row}, each but the name by bar.
class Core {
  static async load(number) {
    const entry = facts.chunks.find(({ first, stop }) => first <= number && number < stop);
    if (entry && !chunks.has(entry)) chunks.set(entry, loadChunk(entry));
    return new Core(number, entry, await chunks.get(entry));
  }

  constructor(number, entry, chunk) {
    this.number = number;
    this.chunk = chunk;
    this.until = entry ? entry.until : 0; // from this cycle on, only the summary is known
    this.base = entry ? facts.firstRows[entry.first] : 0;
    this.firstRow = facts.firstRows[number];
    this.stopRow = entry ? Math.min(facts.firstRows[number + 1], this.base + entry.rows) : this.firstRow;
    this.buffers = (chunk ? chunk.buffers[number - entry.first] : []).map(
      ([name, kind, start, size, count, site]) => ({ name, kind, start, size, count, site }),
    );
    this.pipes = facts.pipes.map((pipe, index) => ({ name: pipe.role, pipe: index, ...this.#pipeBars(index) }));
    this.path = { name: "critical path", ...this.#pathBars() };
  }

  #pipeBars(pipe) {
    if (!this.chunk) return noBars();
    const { lane, length, paint, row } = this.chunk, key = this.number * facts.pipes.length + pipe;
    const first = countUpTo(lane, key - 1), stop = countUpTo(lane, key);
    const edges = new Float64Array(stop - first + 1);
    for (let i = first; i < stop; i++) edges[i - first + 1] = edges[i - first] + length[i];
    const own = column => column.subarray(first, stop);
    return { start: edges.subarray(0, -1), end: edges.subarray(1), paint: own(paint), row: own(row) };
  }

  #pathBars() {
    if (!this.chunk) return { ...noBars(), step: [] };
    const { stepCore, step, stepRow, stepPaint, stepActivity, stepStart, stepCycles } = this.chunk;
    const own = column => column.subarray(countUpTo(stepCore, this.number - 1), countUpTo(stepCore, this.number));
    const start = own(stepStart), end = own(stepCycles).slice();
    for (let i = 0; i < end.length; i++) end[i] += start[i];
    return { start, end, paint: own(stepPaint), row: own(stepRow), step: own(step), activity: own(stepActivity) };
  }

  holds(row) {
    return this.firstRow <= row && row < this.stopRow;
  }

  templateOf(row) {
    return this.chunk.templates[this.chunk.template[row - this.base]];
  }

  siteOf(row) {
    return this.chunk.site[row - this.base];
  }

  instruction(row) {
    const chunk = this.chunk, i = row - this.base, start = chunk.issue[i] + chunk.delay[i];
    const template = this.templateOf(row);
    const operands = template.operands.map(([role, global, write, moving, first, stop, size, spans]) => {
      const base = moving ? chunk.address[i] : 0;
      return { role, global, write, size, start: base + first, spans: spans ?? [0, stop - first] };
    });
    const { site, issue, scalar, queued, shared, back } = chunk;
    return {
      ...template, row, operands, start, end: start + chunk.cycles[i], site: site[i], issue: issue[i],
      scalar: scalar[i], queued: queued[i], shared: shared[i], awaited: back[i] ? row - back[i] : -1,
    };
  }
}

function noBars() {
  return { start: [], end: [], paint: [], row: [] };
}

// A lane for each port of the vector unit, with the steps of these calls. A port starts a step before the last one is
// complete, so a bar ends where the next begins; `complete` has the real end.
function portLanes(core, calls, library, names) {
  const lanes = new Map(names.map(name => [name, { name, ...noBars(), op: [], site: [], complete: [] }]));
  for (const row of calls) {
    const call = core.instruction(row), { ports, steps } = library.functions[call.function];
    const [step, port, start, cycles] = ["step", "port", "start", "cycles"].map(name => library[name + call.function]);
    for (let i = 0; i < step.length; i++) {
      const lane = lanes.get(ports[port[i]]), begins = call.start + start[i];
      const [op, site] = steps[step[i]] ?? ["added by the compiler", call.site];
      if (lane.end.at(-1) > begins) lane.end[lane.end.length - 1] = Math.max(begins, lane.start.at(-1));
      lane.start.push(begins);
      lane.end.push(begins + cycles[i]);
      lane.complete.push(begins + cycles[i]);
      lane.paint.push(call.pipe);
      lane.row.push(row);
      lane.op.push(op);
      lane.site.push(site);
    }
  }
  return [...lanes.values()];
}
