// Polls the server for its status and pictures, except while the page is hidden or paused.

const STATUS_PERIOD_MS = 1000;
const MIN_PICTURE_PERIOD_MS = 60;
// A browser opens six connections to a server, and the status must not queue behind pictures.
const PICTURES_AT_ONCE = 4;

let stages = [];
let isConnected = false;
const editor = new Editor();
const wall = new Wall((tile) => editor.open(tile.source, stages, tile.canvas));

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const isPaused = () => byId("pause").getAttribute("aria-pressed") === "true";
const isWatched = () => !document.hidden && !isPaused() && !byId("login").open;

/** `path` is relative, so that a proxy may put the server below a path of its own. */
async function ask(path) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    headers: token ? {Authorization: `Bearer ${token}`} : {},
    signal: AbortSignal.timeout(10_000),
  });
  if (response.status === 401 && !byId("login").open) {
    byId("wrong-token").hidden = !token;
    byId("login").showModal();
  }
  if (!response.ok) {
    throw new Error((await response.json()).error);
  }
  return response;
}

function notify(text) {
  byId("notice").textContent = text;
  byId("notice").hidden = !text;
}

function showFigures({sources, devices, outputs, level}) {
  const sum = (list, key) => list.reduce((total, item) => total + item[key], 0);
  const count = (...states) => sources.filter((source) => states.includes(source.state)).length;
  const all = (key) => devices.length > 0 && devices.every((device) => key in device);
  const lost = sum(outputs, "lost");
  const rows = [
    ["Sources up", `${count("up")} of ${sources.length}`, count("down", "failed") ? "fault" : ""],
    ["Frames a second", figure(sum(sources, "fps"), 1)],
    ["Dropped", figure(sum(sources, "dropped_frames"))],
    outputs.length > 0 && ["Lost at outputs", figure(lost), lost ? "fault" : ""],
    all("load") && ["GPU load", `${figure(100 * sum(devices, "load") / devices.length)}%`],
    all("watts") && ["Power", `${figure(sum(devices, "watts"), 1)} W`],
    all("celsius") && ["Heat", `${figure(Math.max(...devices.map((one) => one.celsius)))} °C`],
    level < 1 && ["Slowed to", `${figure(100 * level)}%`, "warning"],
  ];
  byId("figures").replaceChildren(...rows.filter(Boolean).map(([name, value, tone = ""]) =>
    element("div", "", element("dt", "", name), element("dd", tone, value))));
}

function eventItem(event) {
  const {object} = event;
  const what = [object?.label, object?.track, event.type, event.direction,
    event.type === "occupancy" ? event.count : undefined];
  const item = element("li", "",
    element("span", "", what.filter((word) => word !== undefined).join(" ")),
    element("time", "hint", new Date(event.timestamp).toLocaleTimeString([], {hourCycle: "h23"})),
    element("span", "hint", [event.source, event.rule, event.reason].filter(Boolean).join(" · ")));
  Object.assign(item.dataset, {type: event.type, id: event.id});
  return item;
}

function showEvents(events) {
  // Redrawing an unchanged list of events would clear the user's text selection.
  if (events.at(-1)?.id !== byId("events").firstChild?.dataset.id) {
    byId("events").replaceChildren(...events.map(eventItem).reverse());
  }
  byId("no-events").hidden = events.length > 0;
}

function showStatus(status) {
  stages = [...new Set(status.stages.map((stage) => stage.name))];
  showFigures(status);
  wall.describe(status.sources);
  editor.describe(wall.tiles.get(editor.name)?.source);
  showEvents(status.events);
  const problems = status.outputs.filter((output) => output.error || !output.connected)
    .map((output) => `${output.error ?? `Not connected to ${output.name}`}.`);
  notify(status.stopping ? "The run is stopping." : problems.join(" "));
}

async function followStatus() {
  for (;; await sleep(STATUS_PERIOD_MS)) {
    if (isWatched()) {
      const status = await ask("status").then((response) => response.json()).catch(() => null);
      isConnected = status !== null;
      byId("wall").classList.toggle("stale", !isConnected);
      if (isConnected) {
        showStatus(status);
      } else if (!byId("login").open) {
        notify("The server does not answer. Trying again.");
      }
    }
  }
}

/** When each tile, or the editor, last asked for a picture: infinity while it waits for one. */
const askedAt = new WeakMap();

function viewThatIsDue() {
  const isUp = (view) => wall.tiles.get(view.name)?.source.state === "up";
  const time = (view) => askedAt.get(view) ?? 0;
  const views = editor.isOpen ? [editor] : [...wall.tiles.values()].filter((one) => one.isOnScreen);
  const latest = performance.now() - MIN_PICTURE_PERIOD_MS;
  return views.filter((view) => isUp(view) && time(view) < latest)
    .sort((one, other) => time(one) - time(other))[0];
}

async function fetchPicture(view) {
  const {name} = view;
  const shown = Math.round(view.canvas.clientWidth * devicePixelRatio);
  const width = Math.min(Math.max(shown, 320), 1920);
  const response = await ask(`frame?${new URLSearchParams({source: name, width})}`);
  const bitmap = await createImageBitmap(await response.blob());
  if (view.name === name) {  // The editor may have gone on to another source.
    view.show(bitmap);
  }
  bitmap.close();
}

async function followPictures() {
  for (;;) {
    const view = isConnected && isWatched() && viewThatIsDue();
    if (!view) {
      await sleep(isWatched() ? 20 : 250);
      continue;
    }
    const now = performance.now();
    askedAt.set(view, Infinity);
    // On failure, retry in a second without a message: the source's status shows the cause.
    askedAt.set(view, await fetchPicture(view).then(() => now, () => performance.now() + 1000));
  }
}

byId("pause").onclick = () => byId("pause").setAttribute("aria-pressed", !isPaused());
byId("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  byId("token").value = "";
  byId("login").close();
};

followStatus();
for (let i = 0; i < PICTURES_AT_ONCE; ++i) {
  followPictures();
}
