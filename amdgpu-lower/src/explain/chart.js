// The pressure of one register file along the program. Drawing takes one pass over the visible points.
class Chart {
  static MARGIN = { left: 40, right: 76, top: 20, bottom: 40 };

  // `limits` are { value, label, budget }; `events` are { point, kind }; `loops` are { points, header, label, depth }.
  constructor({ title, pressure, limits, loops, events, height }) {
    Object.assign(this, { title, pressure, limits, loops, events, height });
    this.budget = limits.find((limit) => limit.budget)?.value ?? Infinity;
    this.top = 1.06 * pressure.reduce((most, live) => Math.max(most, live), Number.isFinite(this.budget) ? this.budget : 1);
    this.canvas = document.createElement("canvas");
    this.canvas.style.height = `${height}px`;
    this.canvas.setAttribute("role", "img");
    this.canvas.setAttribute("aria-label", title);
    this.picture = document.createElement("canvas");
  }

  x(point) {
    const { left, right } = Chart.MARGIN;
    return left + ((point - this.view.start) / (this.view.end - this.view.start)) * (this.width - left - right);
  }

  y(value) {
    const { top, bottom } = Chart.MARGIN;
    return this.height - bottom - (value / this.top) * (this.height - top - bottom);
  }

  pointAt(x) {
    const { start, end } = this.view;
    const share = (x - this.x(start)) / (this.x(end) - this.x(start));
    return Math.max(start, Math.min(end - 1, Math.floor(start + share * (end - start))));
  }

  color(name) {
    this.canvas.style.color = `var(--${name})`;
    return getComputedStyle(this.canvas).color;
  }

  // Draws all but the cursor, once for each view.
  draw(view) {
    this.view = view;
    this.width = Math.max(this.canvas.clientWidth, 200);
    for (const canvas of [this.canvas, this.picture]) {
      canvas.width = this.width * devicePixelRatio;
      canvas.height = this.height * devicePixelRatio;
      canvas.getContext("2d").scale(devicePixelRatio, devicePixelRatio);
    }
    const pen = this.picture.getContext("2d");
    pen.font = "11px system-ui, sans-serif";
    this.drawLoops(pen);
    this.drawPressure(pen);
    this.drawLimits(pen);
    this.drawEvents(pen);
    pen.fillStyle = this.color("faint");
    pen.fillText(`#${view.start}`, this.x(view.start), this.height - 8);
    pen.textAlign = "right";
    pen.fillText(`#${view.end - 1}`, this.x(view.end), this.height - 8);
    pen.textAlign = "left";
    pen.font = "600 13px system-ui, sans-serif";
    pen.fillStyle = this.ink = this.color("ink");
    pen.fillText(this.title, Chart.MARGIN.left, 13);
  }

  drawLoops(pen) {
    const [shade, faint] = [this.color("loop"), this.color("faint")];
    for (const { points, header, label, depth } of this.loops) {
      const [from, to] = [Math.max(points.start, this.view.start), Math.min(points.end, this.view.end)];
      if (from >= to) continue;
      const width = this.x(to) - this.x(from);
      pen.fillStyle = shade;
      pen.fillRect(this.x(from), this.y(this.top), width, this.height - 4 - this.y(this.top));
      pen.fillStyle = faint;
      const room = (text) => width - pen.measureText(text).width;
      const text = [label, `Loop bb.${header}`].find((text) => room(text) > 80);
      if (depth === 1 && text) pen.fillText(text, this.x(from) + room(text) / 2, this.height - 8);
    }
  }

  // Each column of pixels shows the most that is live in it, so that no peak is lost.
  drawPressure(pen) {
    const [within, over] = [this.color("pressure"), this.color("over")];
    for (let x = this.x(this.view.start); x < this.x(this.view.end); x++) {
      let most = 0;
      for (let point = this.pointAt(x), last = this.pointAt(x + 1); point <= last; point++) {
        most = Math.max(most, this.pressure[point] ?? 0);
      }
      const fits = Math.min(most, this.budget);
      pen.fillStyle = within;
      pen.fillRect(x, this.y(fits), 1, this.y(0) - this.y(fits));
      pen.fillStyle = over;
      pen.fillRect(x, this.y(most), 1, this.y(fits) - this.y(most));
    }
  }

  drawLimits(pen) {
    const labelled = [];
    for (const { value, label, budget } of this.limits.filter((limit) => limit.value <= this.top)) {
      const y = Math.round(this.y(value)) + 0.5;
      if (labelled.some((other) => Math.abs(other - y) < 11)) continue;
      labelled.push(y);
      pen.strokeStyle = pen.fillStyle = this.color(budget ? "budget" : "faint");
      pen.lineWidth = budget ? 2 : 0.6;
      pen.setLineDash(budget ? [] : [4, 4]);
      pen.beginPath();
      pen.moveTo(this.x(this.view.start), y);
      pen.lineTo(this.x(this.view.end), y);
      pen.stroke();
      pen.fillText(label, this.x(this.view.end) + 6, y + 4);
      pen.fillText(value, this.x(this.view.start) - 6 - pen.measureText(value).width, y + 4);
    }
  }

  drawEvents(pen) {
    ["spill", "reload", "faint"].forEach((kind, row) => {
      pen.fillStyle = this.color(kind);
      const shown = this.events.filter((event) => event.kind === kind && event.point >= this.view.start && event.point < this.view.end);
      for (const x of new Set(shown.map((event) => Math.floor(this.x(event.point))))) {
        pen.fillRect(x, this.y(0) + 2 + 6 * row, 1.5, 5);
      }
    });
  }

  // Shows the cursor at `point`, or the range from `anchor` to it.
  mark(point, anchor = point) {
    const pen = this.canvas.getContext("2d");
    pen.clearRect(0, 0, this.width, this.height);
    pen.drawImage(this.picture, 0, 0, this.width, this.height);
    if (point < this.view.start || point >= this.view.end) return;
    const [from, to] = [this.x(Math.min(point, anchor) + 0.5), this.x(Math.max(point, anchor) + 0.5)];
    pen.fillStyle = this.ink;
    pen.globalAlpha = anchor === point ? 1 : 0.2;
    pen.fillRect(from, this.y(this.top), Math.max(to - from, 1), this.y(0) - this.y(this.top));
    pen.globalAlpha = 1;
  }
}
