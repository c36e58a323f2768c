// The table of all series, and the table of refusals.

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
  const last = (series, show) => (series.steps.length ? show(series.steps.at(-1)) : span("quiet", "–"));
  return card(table([
    { ...NAME, sort: "name" },
    { ...METRIC, sort: "metric" },
    { title: "Newest", style: "right", sort: "value", cell: ({ series }) => newest(series) },
    { title: "Last step", style: "right titled", sort: "step", cell: ({ series }) => last(series, stepSize) },
    { title: "At", style: "extra", sort: "when", cell: ({ series }) => last(series, (step) => commitLink(COMMITS[step.at])) },
    { title: "Jobs", style: "right extra", cell: ({ series }) => series.count.toLocaleString("en") },
    TREND,
  ], shown.map((series) => ({ series }))));
}

function newest(series) {
  const old = series.last < COMMITS.length - 1 && el("small", { class: "quiet" }, " at ", commitLink(COMMITS[series.last]));
  return [series.refusal ? refusalCode(series.refusal, series.failing) : quantity(series.value, series.unit), old];
}

const REFUSAL = [
  { title: "Refusal", cell: ({ found }) => refusalCode(found.note, found.failure) },
  { title: "Reason", style: "wide", cell: ({ found }) => found.note[1] },
  { title: "First at", style: "titled", cell: ({ found }) => commitLink(COMMITS[found.first]) },
  { title: "Last at", style: "titled", cell: ({ found }) => commitLink(COMMITS[found.last]) },
  { title: "Jobs", style: "right extra", cell: ({ found }) => found.jobs.toLocaleString("en") },
];

function refusals(now) {
  const shown = matching(now);
  const [refused, missing] = [rowsFor(OUTAGES.filter(({ whole }) => !whole), shown), rowsFor(MISSING, shown)];
  const problems = OUTAGES.filter(({ whole }) => whole).map((found) => ({ found }));
  if (!refused.length && !missing.length && !problems.length) return notice("Nothing was refused.");
  refused.sort((a, b) => b.found.failure - a.found.failure);
  const section = (title, stands) => {
    const [jobs, rows] = [problems, refused].map((list) => list.filter(({ found }) => found.stands === stands));
    return jobs.length + rows.length > 0 && [
      el("h2", {}, title),
      jobs.length > 0 && card(table([{ ...REFUSAL[0], title: "Problem of a job" }, ...REFUSAL.slice(1)], jobs)),
      rows.length > 0 && card(table([NAME, METRIC, ...REFUSAL], rows)),
    ];
  };
  return [section("Refused now", true), missingSection(missing), section("Refused earlier", false)];
}

function missingSection(rows) {
  const since = { title: "Missing since", style: "titled", cell: ({ found }) => commitLink(COMMITS[found.first]) };
  return rows.length > 0 && [el("h2", {}, "Stopped reporting"), card(
    el("p", { class: "quiet" }, "These were deleted or renamed, or they no longer run."),
    table([NAME, METRIC, since], rows, 10))];
}
