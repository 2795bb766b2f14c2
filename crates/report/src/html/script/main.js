// Starts the page, and keeps it in step with the search and the filters.

const controls = ["search", "resource", "cluster-filter", "placement-filter"].map(byId);

function refresh() {
  const [query, resource, clusterFilter, placementFilter] = controls.map((it) => it.value);
  const found = search(query);
  const shownClusters = clusters.filter((it) => found.has(it) && CLUSTER_FILTERS[clusterFilter](it, resource));
  const shown = placements.filter((it) => found.has(it) && PLACEMENT_FILTERS[placementFilter](it));
  const troubled = shown.filter(PLACEMENT_FILTERS.trouble);
  const tally = (some, all, noun) => (some.length < all.length ? `${number(some.length)} of ` : "") + count(all.length, noun);

  filterMap(new Set(shownClusters));
  byId("cluster-count").textContent = tally(shownClusters, clusters, "cluster");
  byId("placement-count").textContent = tally(shown, placements, "placement");
  byId("placements").replaceChildren(...listPlacements(shown));
  byId("trouble").replaceChildren(...listTrouble(troubled));
  byId("trouble-section").hidden = troubled.length === 0;
  byId("losses").replaceChildren(...listLosses(new Set(shown)));
}

document.addEventListener("keydown", (event) => {
  const isTyping = event.target === byId("search");
  if (event.key === "/" && !isTyping && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").focus();
    byId("search").select();
  } else if (event.key === "Escape" && !isTyping && !panel.hidden) {
    closePanel();
  }
});
byId("resource").addEventListener("input", (event) => paintMap(event.target.value));
controls.forEach((control) => control.addEventListener("input", refresh));

for (const name of new Set(clusters.flatMap((it) => it.resources.map(({ name }) => name)))) {
  byId("resource").append(new Option(name, name));
}
byId("time").textContent = time;
showUnsettled();
showSummary();
buildMap();
paintMap(byId("resource").value);
refresh();
