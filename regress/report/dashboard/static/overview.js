// The first view: what got worse lately, by commit.

const WINDOWS = [["10", "Last 10 commits"], ["50", "Last 50 commits"], ["200", "Last 200 commits"], ["all", "All commits"]];

function overview(now) {
  const within = WINDOWS.some(([value]) => value === now.within) ? now.within : "50";
  const start = within === "all" ? 0 : COMMITS.length - within;
  const shown = matching(now);
  const steps = shown.flatMap((series) => series.steps.filter((step) => step.at >= start).map((step) => ({ series, step })));
  const worse = steps.filter(({ step }) => step.worse);
  const better = steps.filter(({ step }) => step.worse === false);
  const stands = ({ series, step }) => series.gated && !step.accepted && !step.recovered;
  const fresh = INDEX.unconfirmed.map((step) => ({ series: SERIES[step.series], step })).filter(({ series }) => shown.includes(series));
  const standing = [...fresh, ...worse.filter(stands)];
  const settled = worse.filter((row) => !stands(row));
  const creeping = shown.filter((series) => series.creep?.worse && series.last >= start);
  const failing = shown.filter(({ refusal, last }) => refusal?.stands && last >= start && INDEX.failures.includes(refusal.note[0]));
  const tooShort = shown.length > 0 && shown.every((series) => series.count < INDEX.shortest);
  return [
    el("div", { class: "bar" },
      el("h2", {}, standing.length ? span("bad", `${counted(standing.length, "regression")} lately`) : tooShort ? "Too few jobs to tell" : "No regression found lately"),
      span("quiet", `in ${counted(shown.length, "series", "series")}`),
      span("push", choice("within", "How far back", WINDOWS, within, (value) => go(changed({ within: value }))))),
    failing.length > 0 && card(el("p", {}, span("bad", `${counted(failing.length, "series", "series")} failed in the newest job. `),
      el("a", { href: addressOf("refusals") }, "See the reasons"))),
    standing.length ? stepCards(standing) : notice(allQuiet(shown)),
    creeping.length > 0 && [el("h2", {}, "Creeping"), creepCard(creeping)],
    settled.length > 0 && [el("h2", {}, "Accepted, recovered or not gated"), stepCards(settled)],
    better.length > 0 && [el("h2", {}, "Improved"), stepCards(better)],
    !standing.length && shown.length > 0 && [el("h2", {}, "All benchmarks"), benchmarks(now)],
  ];
}

function allQuiet(shown) {
  if (!shown.length) return "No benchmark matches the filters.";
  const short = shown.filter((series) => series.count < INDEX.shortest).length;
  return "No gated series has stepped to a worse level and stayed there."
    + (short ? ` ${counted(short, "series has", "series have")} too few jobs to tell.` : "");
}

// A card for each range of commits, newest first.
function stepCards(rows) {
  const groups = new Map();
  rows.sort((a, b) => b.step.at - a.step.at || size(b) - size(a));
  for (const row of rows) {
    const key = `${row.step.from} ${row.step.at}`;
    (groups.get(key) ?? groups.set(key, []).get(key)).push(row);
  }
  const all = [...groups.values()];
  const list = el("div", { class: "aligned" }, all.splice(0, 20).map(stepCard));
  const more = el("button", { type: "button", hidden: !all.length }, "Show earlier commits");
  more.onclick = () => {
    list.append(...all.splice(0, 20).map(stepCard));
    more.hidden = !all.length;
  };
  return [list, more];
}

function size({ series, step }) {
  return Math.abs(badness(series, step.change));
}

const LEVELS = [
  { title: "Before", style: "right extra", cell: ({ series, step }) => quantity(step.before, series.unit) },
  { title: "After", style: "right extra", cell: ({ series, step }) => quantity(step.after, series.unit) },
  { title: "Change", style: "right", cell: ({ step }) => [stepSize(step), step.recovered && span("quiet", " recovered")] },
  { title: "Confidence", style: "right extra", cell: ({ step }) => confidence(step) },
];

function stepCard(rows) {
  const [before, after] = [COMMITS[rows[0].step.from], COMMITS[rows[0].step.at]];
  return card(
    el("div", { class: "head" },
      el("h3", {}, commitLink(after), " ", after.subject),
      span("quiet", day(after), day(after) && " · ", "since ", commitLink(before)),
      span("push", rangeLinks(before, after))),
    table([NAME, METRIC, ...LEVELS, TREND], rows, 10));
}

function creepCard(shown) {
  const rows = shown.map((series) => ({ series, step: series.creep })).sort((a, b) => size(b) - size(a));
  const now = { title: "Newest", style: "right extra", cell: ({ series }) => quantity(series.value, series.unit) };
  const since = { title: "Since", style: "right extra", cell: ({ step }) => commitLink(COMMITS[step.from]) };
  return el("div", { class: "aligned" }, card(
    el("p", { class: "quiet" }, "Worse by small amounts that no single commit explains."),
    table([NAME, METRIC, now, since, ...LEVELS.slice(2), TREND], rows, 10)));
}
