// The fleet by region and zone. It is one stop for Tab, and the arrow keys move within it.

const LOAD_STEPS = [25, 50, 75, NEARLY_FULL];
const tileSize = clusters.length <= 60 ? "large" : clusters.length <= 800 ? "medium" : "small";
const collator = new Intl.Collator("en", { numeric: true });
// Each zone's clusters, in the order of the page.
const zones = [];
let tabStop;

// What has no label comes last.
const sorted = (groups) => groups.sort(([a], [b]) => (a === undefined) - (b === undefined) || collator.compare(a, b));

function buildMap() {
  const map = byId("map");
  map.className = tileSize;
  if (clusters.length === 0) map.append(el("p.empty", "There is no cluster that a placement may use."));
  for (const [region, members] of sorted(groupBy(clusters, (it) => it.region))) {
    const card = el("div.region", el("div.head", el("h3", region ?? "No region"), el("span", count(members.length, "cluster"))));
    const groups = sorted(groupBy(members, (it) => it.zone));
    for (const [zone, inZone] of groups) {
      zones.push(inZone.sort((a, b) => collator.compare(a.name, b.name)));
      const title = zone ?? (groups.length > 1 ? "No zone" : "");
      card.append(el("div.zone", el("p", title), el("div.tiles", inZone.map(buildTile))));
    }
    map.append(card);
  }
}

function buildTile(cluster) {
  cluster.tile = button("tile", "", () => showCluster(cluster));
  cluster.tile.tabIndex = -1;
  cluster.tile.addEventListener("focus", () => setTabStop(cluster));
  cluster.tile.addEventListener("keydown", (event) => moveFocus(event, cluster));
  return cluster.tile;
}

function paintMap(resource) {
  for (const cluster of clusters) {
    const { tile, name, state } = cluster;
    const gauge = load(cluster, resource);
    const step = !gauge ? "none" : gauge.percent > 100 ? "over" : LOAD_STEPS.filter((it) => gauge.percent >= it).length;
    const chosen = tile.classList.contains("chosen") ? " chosen" : "";
    tile.className = `tile load-${step}${state === "Ready" ? "" : " unusual"}${chosen}`;
    tile.title = `${name}, ${state}, ${gauge ? `${gauge.name} ${gauge.percent}%` : `no ${resource || "resources"}`}`;
    if (tileSize === "large") {
      const note = state === "Ready" ? gauge?.name.split("/").pop() : state;
      tile.replaceChildren(el("span", name), el("span", el("b", gauge ? `${gauge.percent}% ` : "– ", el("small", note))));
    }
  }
}

function filterMap(shown) {
  for (const cluster of clusters) {
    if (cluster.tile.disabled === shown.has(cluster)) cluster.tile.disabled = !shown.has(cluster);
  }
  // In a large fleet, what is found would be lost among what is not.
  if (tileSize !== "large") {
    for (const group of byId("map").querySelectorAll(".region, .zone")) group.hidden = !group.querySelector(":enabled");
  }
  if (!shown.has(tabStop)) setTabStop(zones.flat().find((it) => shown.has(it)));
}

function markOnMap(chosen) {
  document.querySelectorAll(".tile.chosen").forEach((tile) => tile.classList.remove("chosen"));
  chosen.forEach((cluster) => cluster.tile.classList.add("chosen"));
}

function setTabStop(cluster) {
  if (tabStop) tabStop.tile.tabIndex = -1;
  tabStop = cluster;
  if (cluster) cluster.tile.tabIndex = 0;
}

function moveFocus(event, from) {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const rows = zones.map((zone) => zone.filter((it) => !it.tile.disabled)).filter((zone) => zone.length > 0);
  const all = rows.flat();
  const [row, place] = [rows.findIndex((zone) => zone.includes(from)), all.indexOf(from)];
  const moves = {
    ArrowLeft: all[place - 1],
    ArrowRight: all[place + 1],
    ArrowUp: rows[row - 1]?.[0],
    ArrowDown: rows[row + 1]?.[0],
    Home: all[0],
    End: all.at(-1),
  };
  if (!(event.key in moves)) return;
  event.preventDefault();
  moves[event.key]?.tile.focus();
}
