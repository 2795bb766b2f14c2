// The plan, and what the search and the filters leave of it.

const { clusters, placements, losses, unsettled, regionLabel, zoneLabel, time } = JSON.parse(byId("data").textContent);
const NEARLY_FULL = 90;

for (const cluster of clusters) {
  const labels = new Map(cluster.labels);
  cluster.region = labels.get(regionLabel);
  cluster.zone = labels.get(zoneLabel);
  cluster.shares = [];
  cluster.resources = cluster.resources.map(([name, percent, others, figures]) => ({ name, percent, others, figures }));
  cluster.words = [cluster.name, cluster.state, ...cluster.labels.map((it) => it.join("="))].join(" ").toLowerCase();
}
for (const placement of placements) {
  placement.strandedBy = [];
  placement.shares = placement.shares.map(([target, before, after, reserved]) => {
    const cluster = typeof target === "number" ? clusters[target] : undefined;
    const share = { placement, cluster, name: cluster?.name ?? target, before, after, reserved };
    cluster?.shares.push(share);
    return share;
  });
  const { name, phase, remarks, trouble } = placement;
  const reasons = trouble ? [trouble.reason, trouble.headline, ...trouble.rejected.flatMap((it) => [it[0], it[3]])] : [];
  placement.words = [name, phase, ...remarks, ...reasons].join(" ").toLowerCase();
}
for (const loss of losses) {
  loss.stranded = loss.stranded.map((index) => placements[index]);
  loss.stranded.forEach((placement) => placement.strandedBy.push(loss.region));
}

// The gauge of one resource, or with no name the fullest.
function load(cluster, resource) {
  if (resource) return cluster.resources.find((it) => it.name === resource);
  return cluster.resources.reduce((most, it) => (most && most.percent >= it.percent ? most : it), undefined);
}

const changes = (share) => share.before !== share.after;

const CLUSTER_FILTERS = {
  all: () => true,
  full: (cluster, resource) => load(cluster, resource)?.percent >= NEARLY_FULL,
  unusual: (cluster) => cluster.state !== "Ready",
  changing: (cluster) => cluster.shares.some(changes),
};
const PLACEMENT_FILTERS = {
  all: () => true,
  changing: (placement) => placement.change !== "None",
  trouble: (placement) => placement.trouble,
  stranded: (placement) => placement.strandedBy.length > 0,
};

// What has every word, and what has a share in common with that. Words may also be split between
// the two, so that "web eu-west" finds the shares of web in that region.
function search(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const lacks = (item) => words.filter((word) => !item.words.includes(word));
  const found = new Set(clusters.filter((cluster) => lacks(cluster).length === 0));
  for (const placement of placements) {
    const lacking = lacks(placement);
    if (lacking.length === 0) found.add(placement);
    for (const { cluster } of placement.shares) {
      if (cluster && lacking.every((word) => cluster.words.includes(word))) found.add(placement).add(cluster);
    }
  }
  return found;
}

// Groups in the order of their first items.
function groupBy(items, key) {
  const groups = new Map();
  for (const item of items) {
    const name = key(item);
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(item);
  }
  return [...groups];
}
