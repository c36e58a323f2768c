// The chain of lockstep ratios: a row's history on all processor models at once. `judge/history/chain.py` builds it.

const CHAINS = INDEX.chains.map((places) => places.map((place) => SERIES[place]));
const CHAIN_OF = new Map(CHAINS.flatMap((members, chain) => members.map((series) => [series, chain])));

// One commit's node in each chain, by the chain's place.
async function nodesAt(commit) {
  const path = INDEX.levelFiles[Math.floor(commit.place / INDEX.commitsPerFile)];
  const entries = path ? (await loadScript(path)).lists[commit.place % INDEX.commitsPerFile] : [];
  return new Map(entries.map(([chain, segment, reach, level, along, spine, off, errors]) =>
    [chain, { segment, reach, level, along, spine, off, errors }]));
}

// The change between two nodes with its 95% interval, if links join them.
function chained(old, fresh) {
  if (!old || old.segment !== fresh?.segment) return null;
  const chance = Math.min(Math.abs(fresh.along - old.along), Math.abs(fresh.spine - old.spine) + old.off + fresh.off);
  const margin = old.reach * Math.sqrt(chance + (INDEX.leaning * (fresh.errors - old.errors)) ** 2);
  const shift = fresh.level - old.level;
  const more = Math.min(INDEX.shrinkage * Math.abs(fresh.errors - old.errors), Math.abs(shift) / 2);
  return { change: Math.expm1(shift), interval: [shift - margin - more * (shift < 0), shift + margin + more * (shift > 0)].map(Math.expm1) };
}

// The steps of a row, on whichever processor model each was measured.
function stepsOfRow(series) {
  const steps = (CHAINS[CHAIN_OF.get(series)] ?? [series]).flatMap((each) => each.steps);
  return [...new Map(steps.map((step) => [step.parts, step])).values()].sort((a, b) => a.at - b.at);
}

async function chainCard(series, now) {
  const chain = CHAIN_OF.get(series);
  if (chain === undefined) return null;
  const file = await loadScript(INDEX.chainFiles[Math.floor(chain / INDEX.seriesPerFile)]);
  const points = file.lists[chain % INDEX.seriesPerFile].map(([commit, value, width, segment]) =>
    ({ commit: COMMITS[commit], value, width, segment }));
  if (points.length < 2) return null;
  const steps = stepsOfRow(series).filter(({ status }) => status !== "cleared")
    .map((step) => ({ ...step, x: points.findIndex(({ commit }) => commit.place === step.at) })).filter(({ x }) => x >= 0);
  const drawn = { ...series, id: `${series.id}-chain`, unit: "%", value: 100, steps };
  const picked = el("p", { class: "picked", "aria-live": "polite" });
  const show = (index) => picked.replaceChildren(span(null,
    commitLink(points[index].commit), " ", points[index].commit.subject, span("quiet", " · "), reading(points[index], "%"),
    index > 0 && [span("quiet", " · against the commit before: "), rangeLinks(points[index - 1].commit, points[index].commit)]));
  const gaps = new Set(points.map(({ segment }) => segment)).size - 1;
  const facts = ["on all processor models, in percent of the start", gaps > 0 && `${counted(gaps, "gap")} drawn as no change`];
  return card(
    el("div", { class: "head" }, el("h3", {}, `${series.label} in lockstep`), span("quiet", facts.filter(Boolean).join(" · "))),
    chart(drawn, points, now, show), picked);
}
