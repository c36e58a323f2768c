// One case over time: a chart for each of its metrics.

async function seriesView(now) {
  const chosen = await seriesNamed(now.id);
  if (!chosen) return notice("This series is not in the store any more.");
  const alike = SERIES.filter((series) => series.name === chosen.name && series !== chosen);
  const shown = [chosen, ...alike.filter((series) => series.env === chosen.env)];
  const elsewhere = alike.filter((series) => series.env !== chosen.env && series.metric === chosen.metric);
  const [points] = await Promise.all([Promise.all(shown.map(pointsOf)), loadScript(INDEX.plotly)]);
  return [
    el("div", { class: "bar" }, el("h2", {}, chosen.name), span("quiet", chosen.machine.label)),
    elsewhere.length > 0 && el("p", { class: "quiet" }, "Also on ", elsewhere.map((series, index) =>
      [index > 0 && "; ", el("a", { href: addressOf("series", { id: series.id }) }, series.machine.label)])),
    await chainCard(chosen, now),
    shown.map((series, index) => seriesCard(series, points[index], now)),
  ];
}

function seriesCard(series, points, now) {
  const picked = el("p", { class: "picked", "aria-live": "polite" });
  const direction = series.better ? `${series.better} is better` : "";
  const facts = [direction, series.variant, counted(points.length, "job")].filter(Boolean).join(" · ");
  const steps = series.steps.toReversed().map((found) => ({ series, found }));
  const refused = rowsFor(OUTAGES, [series]);
  const show = (index) => picked.replaceChildren(pointFacts(series, points, index));
  return card(
    el("div", { class: "head" }, el("h3", {}, series.label), span("quiet", facts),
      series.creep && span("push", "Creep ", stepSize(series.creep), " since ", commitLink(COMMITS[series.creep.from]))),
    series.count > 0 && [chart(series, points, now, show), picked],
    steps.length > 0 && table([
      { title: "Step at", style: "wide", cell: ({ found }) => [culprit(found), bisectHint(found)] },
      { title: "Date", cell: ({ found }) => day(COMMITS[found.at]) },
      ...LEVELS,
      { title: "Range", cell: ({ found }) => rangeLinks(COMMITS[found.from], COMMITS[found.at], found.sides) },
    ], steps, 10),
    refused.length > 0 && table(REFUSAL, refused, 5));
}

function pointFacts(series, points, index) {
  const point = points[index];
  const links = index > 0 ? rangeLinks(points[index - 1].commit, point.commit) : [];
  return span(null,
    commitLink(point.commit), " ", point.commit.subject, span("quiet", ` ${day(point.commit)} · `), reading(point, series.unit),
    span("quiet", point.refusal ? `: ${point.refusal[1]}` : ` from ${counted(point.n, "value")}`),
    links.length > 0 && [span("quiet", " · against the job before: "), links]);
}
