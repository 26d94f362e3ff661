// The three canvases: all cores in overview, one core's lanes, and the unified buffer.

const INK = "#222", FAINT = "#666", ACCENT = "#c2185b";
const GUTTER = 104, RULER = 24, PIPE_HEIGHT = 32, THIN_HEIGHT = 20, BARS_A_COLUMN = 200;

// A context in CSS pixels, on a cleared canvas of this height.
function prepare(canvas, height) {
  const width = canvas.clientWidth, scale = window.devicePixelRatio;
  canvas.style.height = `${height}px`;
  Object.assign(canvas, { width: Math.round(width * scale), height: Math.round(height * scale) });
  const pen = canvas.getContext("2d");
  pen.scale(scale, scale);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  return [pen, width];
}

function write(pen, text, x, y, colour = INK, align = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign: align });
  pen.fillText(text, x, y);
}

function fill(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

function outline(pen, colour, thickness, ...box) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
  pen.strokeRect(...box);
}

class Overview {
  static TOP = 18;
  static GAP = 14;

  constructor(canvas, shares) {
    this.canvas = canvas;
    this.height = Math.min(Math.max(CORES * 2, 22), 64);
    this.pictures = facts.pipes.map((_, pipe) => {
      const picture = element("canvas", { width: facts.columns, height: CORES }), image = new ImageData(facts.columns, CORES);
      const colour = [1, 3, 5].map(at => parseInt(facts.paints[pipe].colour.slice(at, at + 2), 16));
      for (let core = 0, at = 0; core < CORES; core++) {
        for (const share of shares(core, pipe)) {
          image.data.set(colour, at);
          image.data[at + 3] = 2 * share;
          at += 4;
        }
      }
      picture.getContext("2d").putImageData(image, 0, 0);
      return picture;
    });
  }

  get pitch() {
    return (this.canvas.clientWidth - GUTTER + Overview.GAP - 1) / facts.pipes.length;
  }

  draw({ core, view }) {
    const top = Overview.TOP, height = this.height, [pen] = prepare(this.canvas, top + height + 4);
    const width = this.pitch - Overview.GAP, scale = width / facts.cycles;
    write(pen, counted(CORES, "core"), GUTTER - 8, top + height / 2, INK, "right");
    pen.imageSmoothingEnabled = CORES > height;
    this.pictures.forEach((picture, pipe) => {
      const left = GUTTER + pipe * this.pitch;
      write(pen, `${facts.pipes[pipe].name} busy, over the whole run`, left, 8, FAINT);
      pen.drawImage(picture, left, top, width, height);
      outline(pen, "#bbb", 1, left, top, width, height);
      const x = left + view.start * scale, shown = Math.max((view.end - view.start) * scale, 2);
      if (shown < width - 1) fill(pen, `${ACCENT}30`, x, top, shown, height);
      outline(pen, ACCENT, 1.5, x, top + (core.number * height) / CORES, shown, Math.max(height / CORES, 2));
    });
  }

  at(x, y) {
    const share = ((x - GUTTER) % this.pitch) / (this.pitch - Overview.GAP);
    const core = Math.floor(((y - Overview.TOP) / this.height) * CORES);
    return share >= 0 && share <= 1 && core >= 0 && core < CORES ? { core, cycle: share * facts.cycles } : null;
  }
}

class Timeline {
  constructor(canvas, shares) {
    this.canvas = canvas;
    this.busy = shares;
  }

  get width() {
    return Math.max(this.canvas.clientWidth - GUTTER - 1, 1);
  }

  x(cycle) {
    return GUTTER + ((cycle - this.view.start) / (this.view.end - this.view.start)) * this.width;
  }

  cycleAt(x) {
    return this.view.start + ((x - GUTTER) / this.width) * (this.view.end - this.view.start);
  }

  laneAt(y) {
    return this.places.find(({ top, height }) => top <= y && y < top + height)?.lane;
  }

  // Returns the paints that it used.
  draw({ core, view, lanes, marked, selected, stall, sweep, hint }) {
    this.view = view;
    let bottom = RULER;
    this.places = lanes.map(lane => {
      const height = lane.pipe === undefined ? THIN_HEIGHT : PIPE_HEIGHT;
      return { lane, height, top: (bottom += height) - height };
    });
    const [pen] = prepare(this.canvas, bottom + 2);
    Object.assign(this, { pen, core, marked, used: new Set() });
    for (const { lane, top, height } of this.places) {
      write(pen, lane.name, GUTTER - 8, top + height / 2, lane.op ? FAINT : INK, "right");
      fill(pen, "#eee", GUTTER, top + height - 0.5, this.width, 1);
    }
    write(pen, "cycles", GUTTER - 8, 10, FAINT, "right");
    pen.beginPath();
    pen.rect(GUTTER, 0, this.width + 1, bottom + 2);
    pen.clip();
    this.#ruler(bottom);
    for (const place of this.places) {
      this.#bars(place);
      if (place.lane.pipe !== undefined && view.end > core.until) this.#summary(place);
    }
    const ports = this.places.filter(({ lane }) => lane.op);
    if (hint) write(pen, hint, GUTTER + this.width / 2, (ports[0].top + ports.at(-1).top + THIN_HEIGHT) / 2, FAINT, "center");
    const [from, to] = [stall, selected].map(item => item?.core.number === core.number && this.#frame(item));
    if (from && to) this.#arrow(to.right, to.middle, from.right, from.middle);
    if (sweep) fill(pen, `${ACCENT}30`, this.x(sweep[0]), 0, this.x(sweep[1]) - this.x(sweep[0]), bottom);
    return this.used;
  }

  #ruler(bottom) {
    const rough = ((this.view.end - this.view.start) * 110) / this.width, power = 10 ** Math.floor(Math.log10(rough));
    const step = Math.max([1, 2, 5, 10].find(factor => factor * power >= rough) * power, 1);
    for (let cycle = Math.ceil(this.view.start / step) * step; cycle <= this.view.end; cycle += step) {
      fill(this.pen, "#e4e4e4", this.x(cycle), 4, 1, bottom - 4);
      write(this.pen, number(cycle), this.x(cycle) + 4, 10, FAINT);
    }
  }

  #isFaded(lane, index) {
    return this.marked !== null && !this.marked[siteOfItem({ core: this.core, lane, index, row: lane.row[index] })];
  }

  #bars(place) {
    const { pen, view } = this, { lane, top, height } = place, scale = this.width / (view.end - view.start);
    const first = countUpTo(lane.end, view.start), stop = countUpTo(lane.start, view.end), middle = top + height / 2;
    if (stop - first > this.width * 4) return this.#shares(place);
    for (let i = first; i < stop; i++) {
      const paint = lane.paint[i], faded = this.#isFaded(lane, i);
      if (paint === FINISHED) continue;
      const left = Math.max((lane.start[i] - view.start) * scale, 0);
      const width = Math.min((lane.end[i] - view.start) * scale, this.width) - left;
      const thickness = (height - 6) * (paint < FIRST_STALL || lane.step ? 1 : 0.55);
      this.#paint(paint, faded, GUTTER + left, middle - thickness / 2, width > 4 ? width - 0.8 : width, thickness);
      if (width > 22) this.#name(lane, i, GUTTER + left, width, middle, faded);
    }
  }

  // Where bars are thinner than a pixel, each column of pixels stacks the shares of its time. Its first bars stand
  // for the rest, so that a million cost no more than a screenful.
  #shares({ lane, top, height }) {
    const kinds = facts.paints.length, cycles = new Float64Array(2 * kinds);
    for (let column = 0; column < this.width; column++) {
      const start = this.cycleAt(GUTTER + column), first = countUpTo(lane.end, start);
      const end = Math.min(this.cycleAt(GUTTER + column + 1), lane.start[first + BARS_A_COLUMN] ?? Infinity);
      cycles.fill(0);
      for (let i = first; i < lane.start.length && lane.start[i] < end; i++) {
        cycles[this.#isFaded(lane, i) * kinds + lane.paint[i]] += Math.min(lane.end[i], end) - Math.max(lane.start[i], start);
      }
      for (let slot = 0, floor = top + height - 3; slot < 2 * kinds; slot++) {
        const tall = (cycles[slot] / (end - start)) * (height - 6);
        if (tall && slot % kinds !== FINISHED) this.#paint(slot % kinds, slot >= kinds, GUTTER + column, (floor -= tall), 1, tall);
      }
    }
  }

  #paint(paint, faded, ...box) {
    this.used.add(paint);
    fill(this.pen, facts.paints[paint].colour + (faded ? "33" : ""), ...box);
  }

  #name(lane, index, left, width, middle, faded) {
    const site = siteOfItem({ core: this.core, lane, index, row: lane.row[index] });
    const paint = facts.paints[lane.paint[index]], line = `:${facts.stacks[site][0][1]}`;
    const startsUp = lane.step && facts.activities[lane.activity[index]] === "start-up";
    const op = lane.paint[index] < FIRST_STALL ? (lane.op?.[index] ?? briefly(this.core, lane.row[index])) : paint.name.replace("flag: ", "");
    const text = (startsUp ? ["start-up"] : [`${op} ${line}`, op, op.replace(/^(load|store) /, ""), line]).find(words => this.pen.measureText(words).width < width - 6);
    if (text) write(this.pen, text, left + width / 2, middle + 0.5, faded ? FAINT : paint.ink, "center");
  }

  #summary({ lane, top, height }) {
    const cycles = facts.cycles / facts.columns, full = height - 6;
    this.busy(this.core.number, lane.pipe).forEach((share, column) => {
      const left = this.x(Math.max(column * cycles, this.core.until)), right = this.x((column + 1) * cycles), tall = (share / 127) * full;
      if (right > left) this.#paint(lane.pipe, false, left, top + 3 + full - tall, right - left + 0.5, tall);
    });
  }

  // Outline an item. Work is outlined from its start to its end, also where older work owns its lane.
  #frame(item) {
    const instruction = item.core.instruction(item.row), name = item.lane?.name ?? facts.pipes[instruction.pipe].role;
    const { top, height } = this.places.find(({ lane }) => lane.name === name);
    const whole = item.lane?.pipe !== undefined && !isStall(item) && !isIssuing(item);
    const [left, right] = (whole ? [instruction.start, instruction.end] : [item.start, item.end]).map(cycle => this.x(cycle));
    const clipped = [Math.max(left, GUTTER - 5), Math.min(right, GUTTER + this.width + 5)];
    if (clipped[1] >= clipped[0]) outline(this.pen, ACCENT, 2, clipped[0], top + 2, Math.max(clipped[1] - clipped[0], 2), height - 4);
    return { right, middle: top + height / 2 };
  }

  #arrow(x, y, toX, toY) {
    const pen = this.pen, angle = Math.atan2(toY - y, toX - x);
    Object.assign(pen, { strokeStyle: ACCENT, lineWidth: 2 });
    pen.beginPath();
    pen.moveTo(x, y);
    pen.lineTo(toX, toY);
    for (const side of [-0.5, 0.5]) {
      pen.moveTo(toX, toY);
      pen.lineTo(toX - 8 * Math.cos(angle + side), toY - 8 * Math.sin(angle + side));
    }
    pen.stroke();
  }
}

// Addresses run down each column and then across, so a row of the picture is one bank group (on 3510, one bank).
// Operands that collide lie in the same rows.
function drawBuffer(canvas, core, instruction, extent) {
  const { block, groups, perGroup, rows } = facts.ub, period = rows > 1 ? groups : groups * perGroup;
  const cell = Math.max(Math.floor(96 / period), 1), height = period * cell, [pen, full] = prepare(canvas, height + 18);
  const left = 44, width = full - left - 44, columnBytes = period * block, x = address => left + (address / extent) * width;
  fill(pen, "#fafafa", left, 0, width, height);
  for (const { start, size, count } of core.buffers) {
    for (let slot = 0; slot < count; slot++) {
      fill(pen, "#e6e6e6", x(start + slot * size), 0, Math.max(x(size) - left - 1, 0.5), height);
    }
  }
  const operands = (instruction?.operands ?? []).filter(operand => !operand.global).sort((a, b) => a.write - b.write);
  const reads = operands.some(operand => !operand.write);
  for (const { write: writes, start, spans } of operands) {
    for (let i = 0; i < spans.length; i += 2) {
      for (let at = Math.floor((start + spans[i]) / block); at * block < Math.min(start + spans[i + 1], extent); at++) {
        const column = Math.floor(at / period) * columnBytes, inset = writes && reads ? cell / 2 : 0; // so that both show
        fill(pen, writes ? "#D55E00" : "#0072B2", x(column), (at % period) * cell + inset, Math.max(x(columnBytes) - left, 2), cell - inset - 1);
      }
    }
  }
  const lost = new Float64Array(period);
  for (const [, , , banks] of instruction?.losses ?? []) {
    for (const [group, bank, cycles] of banks) lost[(group + (rows > 1 ? 0 : bank * groups)) % period] += cycles;
  }
  const most = Math.max(...lost);
  lost.forEach((cycles, row) => cycles && fill(pen, ACCENT, left + width + 4, row * cell, (38 * cycles) / most, cell - 1));
  pen.font = "11px system-ui, sans-serif";
  if (most) write(pen, "lost", full - 4, height + 10, ACCENT, "right");
  [["0", 6], [rows > 1 ? "group" : "bank", height / 2], [period - 1, height - 6]].forEach(([text, y]) => write(pen, text, left - 5, y, FAINT, "right"));
  for (let bank = 0; rows > 1 && bank * rows * columnBytes < extent; bank++) {
    const start = bank * rows * columnBytes;
    fill(pen, FAINT, x(start), 0, 1, height + 16);
    if (x(start) < left + width - 150) write(pen, `${hex(start)}: bank ${bank}`, x(start) + 4, height + 10, FAINT);
  }
  if (rows === 1) write(pen, "0x0", left, height + 10, FAINT);
  write(pen, hex(extent), left + width, height + 10, FAINT, "right");
}
