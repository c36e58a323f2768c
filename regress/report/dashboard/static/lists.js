// The table of all series, and the table of refusals.

const byName = new Intl.Collator("en", { numeric: true }).compare;

const ORDERS = new Map([
  ["name", (a, b) => byName(a.name, b.name)],
  ["metric", (a, b) => byName(a.label, b.label)],
  ["value", (a, b) => byName(a.unit, b.unit) || (b.value ?? -1) - (a.value ?? -1)],
  ["step", (a, b) => lastBadness(b) - lastBadness(a)],
  ["when", (a, b) => (b.steps.at(-1)?.at ?? -1) - (a.steps.at(-1)?.at ?? -1)],
]);

function lastBadness(series) {
  return series.steps.length ? badness(series, series.steps.at(-1).change) : 0;
}

function benchmarks(now) {
  const shown = matching(now).sort(ORDERS.get("name")).sort(ORDERS.get(now.sort) ?? (() => 0));
  if (!shown.length) return notice("No benchmark matches the filters.");
  const last = (series, show) => (series.steps.length ? show(series.steps.at(-1)) : span("quiet", "–"));
  return card(table([
    { ...NAME, sort: "name" },
    { ...METRIC, sort: "metric" },
    { title: "Newest", style: "right", sort: "value", cell: ({ series }) => newest(series) },
    { title: "Last step", style: "right", sort: "step", cell: ({ series }) => last(series, stepSize) },
    { title: "At", style: "extra", sort: "when", cell: ({ series }) => last(series, (step) => commitLink(COMMITS[step.at])) },
    { title: "Jobs", style: "right extra", cell: ({ series }) => series.count.toLocaleString("en") },
    TREND,
  ], shown.map((series) => ({ series }))));
}

function newest(series) {
  const old = series.last < COMMITS.length - 1 && el("small", { class: "quiet" }, " at ", commitLink(COMMITS[series.last]));
  return [series.refusal?.stands ? refusalCode(series.refusal.note) : quantity(series.value, series.unit), old];
}

function refusals(now) {
  const rows = matching(now).filter((series) => series.refusal).map((series) => ({ series, ...series.refusal }));
  if (!rows.length) return notice("Nothing was refused.");
  const failed = (row) => INDEX.failures.includes(row.note[0]);
  rows.sort((a, b) => b.at - a.at || failed(b) - failed(a));
  const columns = [
    NAME,
    METRIC,
    { title: "Refusal", cell: ({ note }) => refusalCode(note) },
    { title: "Reason", style: "wide", cell: ({ note }) => note[1] },
    { title: "Last at", cell: ({ at }) => commitLink(COMMITS[at]) },
    { title: "Jobs", style: "right extra", cell: ({ count }) => count.toLocaleString("en") },
  ];
  return [["Refused in the newest job", true], ["Refused earlier", false]].map(([title, stands]) => {
    const some = rows.filter((row) => row.stands === stands);
    return some.length > 0 && [el("h2", {}, title), card(table(columns, some))];
  });
}
