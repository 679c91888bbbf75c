/** Quotes a string for a pipeline file: as JSON does, but so that `${NAME}` is not expanded. */
const quoted = (text) => JSON.stringify(text).split("${").join("$${");

/** One source at full size, on which a line or a zone is drawn to get its rule. */
class Editor {
  name = null;
  canvas = byId("large");
  #kind = "line";
  #points = [];  // Fractions of the frame.
  #dragged = null;

  constructor() {
    const sketch = byId("sketch");
    sketch.onpointerdown = (event) => {
      if (event.button === 0) {
        this.#dragged = event.target.dataset.point ?? this.#points.length;
        sketch.setPointerCapture(event.pointerId);
        this.#drag(event);
      }
    };
    sketch.onpointermove = (event) => this.#drag(event);
    sketch.onlostpointercapture = () => { this.#dragged = null; };

    const onClick = (id, change) => { byId(id).onclick = () => { change(); this.#redraw(); }; };
    onClick("line", () => { this.#kind = "line"; });
    onClick("zone", () => { this.#kind = "zone"; });
    onClick("undo", () => this.#points.pop());
    onClick("clear", () => { this.#points = []; });
    byId("editor").oninput = () => this.#redraw();
    byId("copy").onclick = () => this.#copy();
    byId("close").onclick = () => byId("editor").close();
    new ResizeObserver(() => this.#redraw()).observe(byId("sheet"));
  }

  get isOpen() { return byId("editor").open; }

  open(source, stages, thumbnail) {
    if (source.name !== this.name) {
      this.#points = [];
      // Off for an unnamed source: its name in the pipeline file is a URL whose login is hidden.
      byId("rule-here").checked = source.name !== source.uri;
    }
    this.name = source.name;
    byId("editor-name").textContent = source.name;
    byId("rule-stage").replaceChildren(
      new Option("The tracked one", ""), ...stages.map((stage) => new Option(stage, stage)));
    this.show(thumbnail);
    this.describe(source);
    byId("editor").showModal();
    this.#redraw();
  }

  show(bitmap) {
    paint(this.canvas, bitmap);
    byId("sheet").style.setProperty("--aspect", bitmap.width / bitmap.height);
  }

  describe(source) {
    byId("sheet").classList.toggle("stale", source?.state !== "up");
    byId("editor-facts").textContent = !source ? "It has been removed." : [
      source.error ?? source.state,
      `${source.width}×${source.height}`,
      `${figure(source.fps, 1)} fps on ${source.device}`,
      `${figure(source.dropped_frames)} dropped`,
      `${figure(source.skipped_frames)} skipped`,
    ].join(" · ");
  }

  #drag(event) {
    if (this.#dragged === null) {
      return;
    }
    // Snap to the frame's edge, which a click cannot hit exactly.
    const fraction = (value) => (value < 0.01 ? 0 : value > 0.99 ? 1 : Number(value.toFixed(3)));
    const area = byId("sketch").getBoundingClientRect();
    this.#points[this.#dragged] = [
      fraction((event.clientX - area.left) / area.width),
      fraction((event.clientY - area.top) / area.height),
    ];
    this.#redraw();
  }

  /** Explains why the points do not form a valid rule yet. Empty if they do. */
  #fault() {
    const points = this.#points;
    const minPoints = this.#kind === "line" ? 2 : 3;
    if (points.length < minPoints) {
      return `Click ${minPoints} points or more on the picture. Drag one to move it.`;
    }
    if (new Set(points.map(String)).size < points.length) {
      return "Two points lie on each other.";
    }
    return this.#kind === "zone" ? zoneFault(points) : "";
  }

  #yaml() {
    const stage = byId("rule-stage").value;
    return [
      "rules:",
      `  - name: ${quoted(byId("rule-name").value.trim() || this.#kind)}`,
      stage && `    stage: ${quoted(stage)}`,
      byId("rule-here").checked && `    sources: [${quoted(this.name)}]`,
      `    ${this.#kind}:`,
      ...this.#points.map(([x, y]) => `      - [${x}, ${y}]`),
    ].filter(Boolean).join("\n") + "\n";
  }

  #redraw() {
    const area = byId("sketch").getBoundingClientRect();
    const pixels = this.#points.map(([x, y]) => [x * area.width, y * area.height]);
    const isLine = this.#kind === "line";
    const fault = this.#fault();
    byId("sketch").replaceChildren(
      shape(isLine ? "polyline" : "polygon", {points: pixels.join(" ")}),
      ...(isLine && !fault ? arrowFor(pixels[0], pixels[1]) : []),
      ...pixels.map(([cx, cy], point) => shape("circle", {cx, cy, r: 7, "data-point": point})));
    byId("line").setAttribute("aria-pressed", isLine);
    byId("zone").setAttribute("aria-pressed", !isLine);
    byId("advice").textContent = fault || "Add this to the pipeline file:";
    byId("yaml").textContent = fault ? "" : this.#yaml();
    byId("yaml").hidden = byId("copy").hidden = Boolean(fault);
    byId("copy").textContent = "Copy";
  }

  /** Beyond loopback, plain HTTP has no navigator.clipboard. */
  #copy() {
    getSelection().selectAllChildren(byId("yaml"));
    byId("copy").textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
}

function zoneFault(corners) {
  const turn = (a, b, c) => (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0]);
  const parts = ([a, b], [c, d]) => turn(a, b, c) * turn(a, b, d) < 0;
  const sides = corners.map((corner, i) => [corner, corners[(i + 1) % corners.length]]);
  if (sides.some((one) => sides.some((other) => parts(one, other) && parts(other, one)))) {
    return "The zone's sides cross each other.";
  }
  const area = sides.reduce((sum, [a, b]) => sum + turn(corners[0], a, b), 0) / 2;
  return Math.abs(area) < 1e-4 ? "The zone has no area." : "";
}

/** For a line drawn from left to right, `in` is downwards. */
function arrowFor([x1, y1], [x2, y2]) {
  const length = Math.hypot(x2 - x1, y2 - y1) || 1;
  const [dx, dy] = [(x2 - x1) / length, (y2 - y1) / length];
  const at = (along, across) =>
    [(x1 + x2) / 2 + along * dx - across * dy, (y1 + y2) / 2 + along * dy + across * dx];
  const [x, y] = at(0, 46);
  return [
    shape("polyline", {points: [at(0, 0), at(0, 30), at(-8, 21), at(0, 30), at(8, 21)].join(" ")}),
    shape("text", {x, y}, "in"),
  ];
}
