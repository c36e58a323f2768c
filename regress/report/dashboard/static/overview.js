// The first view: what is slow or broken now, by commit.

const WINDOWS = [["10", "Last 10 commits"], ["50", "Last 50 commits"], ["200", "Last 200 commits"], ["all", "All commits"]];

function overview(now) {
  const within = WINDOWS.some(([value]) => value === now.within) ? now.within : "50";
  const start = within === "all" ? 0 : COMMITS.length - within;
  const shown = matching(now);
  const steps = rowsFor(STEPS.filter((step) => step.at >= start || step.status === "unconfirmed"), shown);
  const creep = rowsFor(CREEP.filter((step) => step.at >= start), shown);
  const moved = MOVED_JOBS.map((job) => ({ job, rows: rowsFor(job.steps, shown) })).filter(({ rows }) => rows.length);
  const [undirected, drifting] = [steps, creep].map((rows) => rows.filter(({ found }) => found.worse == null));
  const [slow, creeping] = [steps, creep].map((rows) => rows.filter(({ found }) => found.regression));
  const settled = steps.filter(({ found }) => found.worse && !found.regression);
  const better = steps.filter(({ found }) => found.worse === false);
  const problems = OUTAGES.filter(({ whole, failure }) => whole && failure);
  const failing = rowsFor(OUTAGES.filter(({ whole, failure }) => !whole && failure), shown);
  const missing = rowsFor(MISSING.filter(({ first }) => first >= start), shown);
  const older = rowsFor(STEPS.filter((step) => step.regression), shown).length - slow.length;
  const counts = [
    slow.length > 0 && span("bad", counted(slow.length, "regression")),
    creeping.length > 0 && span("bad", `${counted(creeping.length, "series", "series")} creeping`),
    problems.length > 0 && span("bad", counted(problems.length, "problem")),
    failing.length > 0 && span("bad", `${counted(failing.length, "series", "series")} failing`),
    moved.length > 0 && span("warn", `${counted(moved.length, "job")} moved`),
  ].filter(Boolean);
  const isQuiet = !counts.length;
  if (isQuiet) counts.push(shown.every((series) => series.count < INDEX.shortest) ? "Too few jobs to tell" : "No regression found lately");
  if (missing.length) counts.push(span("warn", `${missing.length.toLocaleString("en")} stopped reporting`));
  const changes = undirected.length + drifting.length;
  if (changes) counts.push(span("warn", `${counted(changes, "change")} with no known direction`));
  return [
    el("div", { class: "bar" },
      el("h2", { id: "headline" }, counts.map((count, index) => [index > 0 && ", ", count])),
      span("quiet", `in ${counted(shown.length, "series", "series")}`),
      span("push", choice("within", "How far back", WINDOWS, within, (value) => go(changed({ within: value }))))),
    problems.map(problemCard),
    failing.length > 0 && card(table([NAME, METRIC, ...REFUSAL.slice(0, 3)], failing, 5)),
    slow.length > 0 && stepCards(slow),
    moved.map(movedJobCard),
    isQuiet && notice(allQuiet(shown)),
    older > 0 && notice(`${counted(older, "older regression")} never recovered. `, el("a", { href: changed({ within: "all" }) }, "Show all commits")),
    creeping.length > 0 && [el("h2", {}, "Creeping"), creepCard(creeping, "Worse")],
    changes > 0 && [
      el("h2", {}, "Changed, with no known direction"),
      el("p", { class: "quiet" }, "Nothing says whether higher or lower is better for these. A rule's ", el("code", {}, "better"), " can."),
      undirected.length > 0 && stepCards(undirected),
      drifting.length > 0 && creepCard(drifting, "Changed"),
    ],
    missingSection(missing),
    settled.length > 0 && [el("h2", {}, "Accepted, recovered, no longer measured or not gated"), stepCards(settled)],
    better.length > 0 && [el("h2", {}, "Improved"), stepCards(better)],
    isQuiet && [el("h2", {}, "All benchmarks"), benchmarks(now)],
  ];
}

function allQuiet(shown) {
  const short = shown.filter((series) => series.count < INDEX.shortest).length;
  return "No gated series has stepped to a worse level in these commits and stayed there."
    + (short ? ` ${counted(short, "series has", "series have")} too few jobs to tell.` : "");
}

function problemCard(problem) {
  const first = COMMITS[problem.first];
  return card(
    el("div", { class: "head" },
      el("h3", {}, refusalCode(problem.note, true), " since ", commitLink(first), " ", first.subject),
      span("quiet", day(first)),
      problem.series.length > 0 && span("quiet push", `${counted(problem.series.length, "series", "series")} stopped with it`)),
    el("p", {}, problem.note[1]));
}

function movedJobCard({ job, rows }) {
  const commit = COMMITS[job.at];
  return el("div", { class: "aligned" }, card(
    el("div", { class: "head" }, el("h3", {}, "The job at ", commitLink(commit), " moved as a whole"), span("quiet", day(commit))),
    el("p", {}, `${job.rows.toLocaleString("en")} of ${counted(job.timed, "timed row")} moved by about `, span("warn", percent(job.change)),
      ". The machine was slow, or the commit slowed everything. The next job will show which."),
    table([NAME, METRIC, ...LEVELS, TREND], rows.sort((a, b) => size(b) - size(a)), 3)));
}

// A card for each range of commits, newest first.
function stepCards(rows) {
  const groups = new Map();
  rows.sort((a, b) => b.found.at - a.found.at || size(b) - size(a));
  for (const row of rows) {
    const key = `${row.found.from} ${row.found.at}`;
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

function size({ series, found }) {
  return Math.abs(badness(series, found.change));
}

const LEVELS = [
  { title: "Before", style: "right extra", cell: ({ series, found }) => quantity(found.before, series.unit) },
  { title: "After", style: "right extra", cell: ({ series, found }) => quantity(found.after, series.unit) },
  { title: "Change", style: "right", cell: ({ found }) => stepSize(found) },
  { title: "Confidence", style: "right extra", cell: ({ found }) => confidence(found) },
];

// The rows come largest first, and the largest change is the easiest to bisect.
function stepCard(rows) {
  const step = rows[0].found;
  const [before, after] = [COMMITS[step.from], COMMITS[step.at]];
  const facts = [day(after), step.suspects === 1 && ["since ", commitLink(before)], step.suspects > 1 && !step.counted && "only measured commits are counted"];
  return card(
    el("div", { class: "head" },
      el("h3", {}, culprit(step)),
      span("quiet", facts.filter(Boolean).map((fact, index) => [index > 0 && " · ", fact])),
      span("push", rangeLinks(before, after, step.sides))),
    table([NAME, METRIC, ...LEVELS, TREND], rows, 10),
    step.regression && bisectHint(step));
}

function creepCard(rows, verb) {
  const now = { title: "Newest", style: "right extra", cell: ({ series }) => quantity(series.value, series.unit) };
  const since = { title: "Since", style: "right extra", cell: ({ found }) => commitLink(COMMITS[found.from]) };
  return el("div", { class: "aligned" }, card(
    el("p", { class: "quiet" }, `${verb} by small amounts that no single commit explains.`),
    table([NAME, METRIC, now, since, ...LEVELS.slice(2), TREND], rows.sort((a, b) => size(b) - size(a)), 10)));
}
