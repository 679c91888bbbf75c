/** One source: its latest picture, its state and its rate. */
class Tile {
  canvas = element("canvas", "");
  isOnScreen = false;
  #rate = element("span", "rate");
  #trouble = element("span", "trouble");

  constructor(source) {
    this.source = source;
    this.name = source.name;
    Object.assign(this.canvas, {width: 160, height: 90});
    const caption = element("span", "caption", element("span", "name", source.name), this.#rate);
    this.button = element("button", "tile", this.canvas, this.#trouble, caption);
  }

  show(bitmap) { paint(this.canvas, bitmap); }

  describe(source) {
    const isUp = source.state === "up";
    const loss = source.dropped_frames > this.source.dropped_frames ? "dropping frames"
      : source.skipped_frames > this.source.skipped_frames ? "slowed for power or heat" : "";
    this.source = source;
    this.button.dataset.state = source.state;
    this.button.title = [source.name, source.error, loss].filter(Boolean).join("\n");
    this.#trouble.textContent = isUp ? "" : source.error ?? source.state;
    this.#rate.textContent = isUp ? `${figure(source.fps, 1)} fps` : source.state;
    this.#rate.classList.toggle("warning", Boolean(loss));
  }
}

/** The grid of tiles, sized so that all of them fit. */
class Wall {
  tiles = new Map();
  #onChoice;
  #tileOf = new WeakMap();
  #watcher = new IntersectionObserver((entries) => {
    for (const entry of entries) {
      this.#tileOf.get(entry.target).isOnScreen = entry.isIntersecting;
    }
  });

  constructor(onChoice) {
    this.#onChoice = onChoice;
    byId("filter").oninput = () => this.#arrange();
    new ResizeObserver(() => this.#arrange()).observe(byId("wall"));
  }

  describe(sources) {
    const names = new Set(sources.map((source) => source.name));
    for (const [name, tile] of this.tiles) {
      if (!names.has(name)) {
        this.#watcher.unobserve(tile.button);
        tile.button.remove();
        this.tiles.delete(name);
      }
    }
    for (const source of sources) {
      (this.tiles.get(source.name) ?? this.#add(source)).describe(source);
    }
    this.#arrange();
  }

  #add(source) {
    const tile = new Tile(source);
    tile.button.onclick = () => this.#onChoice(tile);
    this.tiles.set(source.name, tile);
    this.#tileOf.set(tile.button, tile);
    this.#watcher.observe(tile.button);
    byId("tiles").append(tile.button);
    return tile;
  }

  #arrange() {
    const wanted = byId("filter").value.trim().toLowerCase();
    let count = 0;
    for (const {source, button} of this.tiles.values()) {
      button.hidden = !source.name.toLowerCase().includes(wanted) && source.state !== wanted;
      count += button.hidden ? 0 : 1;
    }
    byId("no-tiles").hidden = count > 0;
    byId("no-tiles").textContent =
      this.tiles.size > 0 ? "No source matches." : "No sources yet. POST one to /sources.";

    // These match style.css. Below the minimum tile width, the wall scrolls.
    const [padding, gap, caption, minWidth] = [12, 10, 30, 150];
    const width = byId("wall").clientWidth - 2 * padding + gap;
    const height = byId("wall").clientHeight - 2 * padding + gap;
    const maxColumns = Math.max(Math.floor(width / (minWidth + gap)), 1);
    let best = {columns: maxColumns, width: width / maxColumns - gap};
    for (let columns = 1; columns <= Math.min(count, maxColumns); ++columns) {
      const rowHeight = height / Math.ceil(count / columns) - gap - caption;
      const fitting = Math.min(width / columns - gap, rowHeight * 16 / 9);
      best = fitting > best.width ? {columns, width: fitting} : best;
    }
    byId("tiles").style.setProperty("--columns", best.columns);
    byId("tiles").style.setProperty("--tile-width", `${Math.floor(best.width)}px`);
  }
}
