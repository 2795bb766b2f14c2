// What the hub still waits for, the figures at the top, the placements, why some do not fit, and the loss of each region.

const ROWS = 25;
const PHASE_TONES = { Scheduled: "good", Degraded: "warn", Pending: "warn", Deleted: "quiet" };
const CHANGES = { Delete: ["bad", "− delete"], Update: ["warn", "~ update"], Create: ["good", "+ create"] };

const phaseBadge = ({ phase }) => el(`span.badge.${PHASE_TONES[phase] ?? "bad"}`, phase);
const changeBadge = ({ change }) => change in CHANGES && el(`span.badge.${CHANGES[change][0]}`, CHANGES[change][1]);
const placementLink = (placement) => button("link", placement.name, () => showPlacement(placement));
const replicasOf = (placement) => placement.replicas.replace("->", "→");
const empty = (text) => [el("p.empty", text)];

function shareChip(share, name = "") {
  const { before, after, placement } = share;
  if (!changes(share) || placement.change === "Create") return el("span.share", `${name} `, el("b", number(after)));
  const tone = before === null ? "good" : after === null ? "bad" : "warn";
  const [from, to] = [before, after].map((it) => (it === null ? "none" : number(it)));
  return el(`span.share.${tone}`, `${name} `, el("b", `${from} → ${to}`));
}

function showUnsettled() {
  const { listed, all } = unsettled;
  const more = (tag, left) => left > 0 && el(`${tag}.faint`, `and ${number(left)} more`);
  const items = listed.map(({ name, isPolicy, causes, moreCauses }) => el("li",
    el("b", isPolicy ? `The policy ${name} is braked` : name),
    causes.map((cause) => el("p", cause)),
    more("p", moreCauses),
  ));
  byId("unsettled").append(...[...items, more("li", all - listed.length)].filter(Boolean));
  byId("unsettled-section").hidden = all === 0;
}

function showSummary() {
  const tally = (items, key) => groupBy(items, key).map(([name, all]) => `${number(all.length)} ${name}`.replaceAll(" ", "\u00a0")).join(", ");
  const figure = (title, value, note, isBad) =>
    el(isBad ? "div.figure.bad" : "div.figure", title, el("b", value), el("small", note));
  const outOf = (some, all) => [number(some), el("small", ` of ${number(all)}`)];
  const present = placements.filter((it) => it.change !== "Delete");
  const troubled = present.filter(PLACEMENT_FILTERS.trouble);
  const changing = placements.filter(PLACEMENT_FILTERS.changing);
  const survived = losses.filter((it) => it.stranded.length === 0).length;
  const stranded = placements.filter(PLACEMENT_FILTERS.stranded).length;
  byId("summary").append(
    figure("Clusters", number(clusters.length), tally(clusters, (it) => it.state)),
    figure("Placements scheduled", outOf(present.length - troubled.length, present.length),
      tally(troubled, (it) => it.phase) || "nothing is left over", troubled.length > 0),
    figure("Changes", number(changing.length), tally(changing, (it) => `to ${it.change.toLowerCase()}`) || "nothing would change"),
  );
  if (losses.length > 0) {
    const note = stranded > 0 ? `${count(stranded, "placement")} at risk` : "nothing would be stranded";
    byId("summary").append(figure("Region losses survived", outOf(survived, losses.length), note, stranded > 0));
  }
}

// Trouble comes first, then what is taken away, then what is added.
function urgency({ trouble, change }) {
  return trouble ? 0 : 1 + [...Object.keys(CHANGES), "None"].indexOf(change);
}

function listPlacements(shown) {
  if (shown.length === 0) return empty(placements.length > 0 ? "No placement matches." : "There are no placements.");
  const rows = [...shown].sort((a, b) => urgency(a) - urgency(b));
  return table(["Placement", "Phase", "Change", "Replicas", "Shares"], rows, ROWS, (placement) => {
    const shares = [...placement.shares].sort((a, b) => changes(b) - changes(a));
    return [
      el("td", placementLink(placement)),
      el("td", phaseBadge(placement)),
      el("td", changeBadge(placement)),
      el("td.tight", replicasOf(placement)),
      el("td", el("div.flow", few(shares, 6, (share) => shareChip(share, share.name)))),
    ];
  });
}

function rejections({ rejected }) {
  return el("dl.rejections", rejected.flatMap(([reason, clusters, example, message]) => [
    el("dt", `${number(clusters)} ${reason}`),
    el("dd", `${clusters > 1 ? "such as " : ""}${example}: ${message}`),
  ]));
}

// One case for each set of reasons, the commonest first.
function listTrouble(troubled) {
  const reasons = ({ phase, trouble }) => [phase, trouble.reason, ...trouble.rejected.map((it) => it[0])].join();
  const cases = groupBy(troubled, reasons).map(([, all]) => all).sort((a, b) => b.length - a.length);
  const list = el("div");
  const more = paged(list, cases, 10, ([first, ...others]) => el("div.case",
    el("div.flow", placementLink(first), phaseBadge(first), el("span", first.trouble.headline)),
    rejections(first.trouble),
    others.length > 0 && el("div.flow.names", el("span.faint", "For the same reasons:"), few(others, 5, placementLink)),
  ));
  return [list, more];
}

function listLosses(shown) {
  if (losses.length === 0) return empty(`No cluster has the label ${regionLabel}.`);
  const rows = [...losses].sort((a, b) => b.stranded.length - a.stranded.length);
  const nodes = table(["Region", "Clusters", "What moves", "Outcome", "Stranded"], rows, ROWS, (loss) => {
    const { region, movedReplicas, movedPlacements, stranded } = loss;
    const [tone, outcome] = stranded.length > 0 ? ["bad", `strands ${number(stranded.length)}`] : ["good", "all survive"];
    return [
      el("td", el("b", region)),
      el("td", number(loss.clusters)),
      movedReplicas > 0 ? el("td", `${count(movedReplicas, "replica")} of ${count(movedPlacements, "placement")}`) : el("td.faint", "nothing"),
      el("td", el(`span.badge.${tone}`, outcome)),
      el("td", el("div.flow.names", few(stranded.filter((it) => shown.has(it)), 4, placementLink))),
    ];
  });
  const unlabelled = clusters.filter((it) => it.region === undefined).length;
  return unlabelled > 0 ? [...nodes, ...empty(`Never lost: ${count(unlabelled, "cluster")} without a region.`)] : nodes;
}
