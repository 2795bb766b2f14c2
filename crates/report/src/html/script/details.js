// All about one cluster or one placement, in a panel at the side.

const panel = byId("details");
// Where the focus goes back to.
let opener;

function openPanel(title, marked, ...content) {
  if (!panel.contains(document.activeElement)) opener = document.activeElement;
  panel.replaceChildren(el("div", el("div.head", el("h2", title), button("plain", "Close", closePanel)), ...content));
  panel.hidden = false;
  panel.scrollTop = 0;
  panel.focus({ preventScroll: true });
  markOnMap(marked);
}

function closePanel() {
  panel.hidden = true;
  markOnMap([]);
  opener?.focus();
}

function part(title, items, render) {
  if (items.length === 0) return [];
  const list = el("ul");
  return [el("h3", title), list, paged(list, items, 50, (item) => el("li", render(item)))];
}

const shareItem = (share, link) => [el("div.flow", link, shareChip(share)), el("small", share.reserved)];

function gaugeItem({ name, percent, others, figures }) {
  const segment = (kind, share) => {
    const node = el(`span.${kind}`);
    node.style.width = `${(100 * share) / Math.max(100, percent)}%`;
    return node;
  };
  const bar = el("div.bar", segment("others", others), segment("ours", percent - others));
  return [el("div.flow", name, el("b", `${percent}%`)), bar, el("small", figures)];
}

function showCluster(cluster) {
  openPanel(cluster.name, [cluster],
    el(`span.badge.${{ Ready: "good", NotReady: "bad" }[cluster.state] ?? "warn"}`, cluster.state),
    part("Load: other pods + berth's", cluster.resources, gaugeItem),
    part("Shares", cluster.shares, (share) => shareItem(share, placementLink(share.placement))),
    part("Labels", cluster.labels, ([key, value]) => [el("span.faint", `${key}=`), value]),
  );
}

function showPlacement(placement) {
  const { name, shares, trouble, mode, priority } = placement;
  const link = ({ cluster, name }) => (cluster ? button("link", name, () => showCluster(cluster)) : name);
  openPanel(name, shares.filter((it) => it.cluster && it.after !== null).map((it) => it.cluster),
    el("div.flow", phaseBadge(placement), changeBadge(placement)),
    placement.change !== "Delete" && el("p.empty", `Replicas ${replicasOf(placement)}, mode ${mode}, priority ${priority}`),
    trouble ? [el("h3", "Why it does not fit"), el("p", trouble.headline), rejections(trouble),
      el("small", `To see what would make it fit: berth explain ${name}`)] : [],
    part("Shares", shares, (share) => shareItem(share, link(share))),
    part("Remarks", placement.remarks, (remark) => `It ${remark}`),
    part("Stranded by the loss of", placement.strandedBy, (region) => region),
  );
}
