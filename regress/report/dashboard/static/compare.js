// Two commits side by side. It shows what was measured and the steps found; verdicts are `regress compare`'s.

async function compare(now) {
  const head = now.head ? await resolveCommit(now.head) : { commit: COMMITS.at(-1) };
  const base = now.base ? await resolveCommit(now.base) : { commit: await commitBefore(head.commit ?? COMMITS.at(-1)) };
  await fillCommitList();
  const { tags } = await loadScript(INDEX.refsFile);
  for (const side of [base, head]) side.tag ||= side.commit && tagOf(side.commit, tags);
  const sides = Object.entries({ base, head });
  for (const [id, { commit, tag }] of sides) showInField(byId(id), commit ? [tag, described(commit)].filter(Boolean).join(" ") : now[id]);
  const unknown = sides.filter(([, { commit }]) => !commit);
  if (unknown.length) return unknown.map(([id, side]) => unmeasured(id, now[id], side));
  const rows = await comparisons(matching(now), base.commit, head.commit);
  if (!rows.length) return notice("No benchmark that matches was measured at either commit.");
  return card(
    el("div", { class: "head" },
      el("h3", {}, sideName(base), " → ", sideName(head)),
      span("quiet", [
        rows.some(({ interval }) => interval) && "A change with a 95% interval is the sum of the lockstep ratios in between, which the runners do not affect.",
        rows.some(({ interval, change }) => change != null && !interval) && `${rows.some(({ interval }) => interval) ? "Others have o" : "O"}ne job a side, so a change without a step may be noise.`,
      ].filter(Boolean).join(" "))),
    el("p", { id: "tally" }, tally(rows)),
    table(SIDES, rows),
    notesFold(releaseNotes(base, head, rows)));
}

function tagOf({ sha }, tags) {
  return tags.filter(([, commit]) => sha.length >= 4 && commit.startsWith(sha)).map(([tag]) => tag).sort(byName).at(-1);
}

function sideName({ commit, tag }) {
  return [tag ? `${tag} ` : null, commitLink(commit)];
}

// The last one that lockstep links to it, or else that the same machine measured, since machines may take turns.
async function commitBefore(head) {
  const previous = COMMITS[Math.max(0, head.place - 1)];
  const [before, after] = await Promise.all([nodesAt(previous), nodesAt(head)]);
  if ([...after].some(([chain, node]) => chained(before.get(chain), node))) return previous;
  const [place] = (await pointsAt(head)).keys();
  const points = place === undefined ? [] : await pointsOf(SERIES[place]);
  return points.findLast(({ commit }) => commit.place < head.place)?.commit ?? previous;
}

function unmeasured(id, typed, { nearest, isAncestor }) {
  if (!nearest) return notice(`No job was stored for ${typed}. Choose a commit, a tag or a branch from the list.`);
  return notice(`No job was stored for ${typed}. The ${isAncestor ? "nearest measured commit before it" : "oldest measured commit"} is `,
    el("a", { href: changed({ [id]: commitKey(nearest) }) }, described(nearest)), ".");
}

const SIDES = [
  NAME,
  METRIC,
  { title: "Base", style: "right titled", cell: ({ old, earlier }) => reading(old, earlier.unit) },
  { title: "Head", style: "right titled", cell: ({ series, fresh }) => reading(fresh, series.unit) },
  { title: "Change", style: "right", cell: ({ change, interval }) => [percent(change), interval && [" ", el("small", { class: "quiet" }, intervalText(interval))]] },
  {
    title: "Between them",
    style: "note",
    cell: ({ series, earlier, steps, obstacle }) => [
      !obstacle && earlier.env !== series.env && span("quiet", `Base ran on ${earlier.machine.label}`),
      obstacle && span("warn", obstacle),
      steps.slice(-3).map((step) => el("div", {}, stepSize(step), step.suspects > 1 ? " by " : " at ", commitLink(COMMITS[step.at]))),
      steps.length > 3 && span("quiet", `and ${steps.length - 3} earlier`),
    ],
  },
];

// A row whose workload, protocol or machine changed is in one series at base and in another at head. It gets one line.
async function comparisons(shown, base, head) {
  const [before, after, oldNodes, nodes] = await Promise.all([pointsAt(base), pointsAt(head), nodesAt(base), nodesAt(head)]);
  const linked = (series, other) => CHAIN_OF.get(series) === CHAIN_OF.get(other)
    && chained(oldNodes.get(CHAIN_OF.get(series)), nodes.get(CHAIN_OF.get(series)));
  const rowOf = (series) => JSON.stringify([series.name, series.metric]);
  const unpaired = new Map();
  for (const series of shown.filter(({ place }) => before.has(place) && !after.has(place))) {
    (unpaired.get(rowOf(series)) ?? unpaired.set(rowOf(series), []).get(rowOf(series))).push(series);
  }
  const earlier = new Map(shown.filter(({ place }) => after.has(place)).map((series) => [series, before.has(series.place) && series]));
  for (const fits of [(series, other) => other.env === series.env, linked, () => true]) {
    for (const series of [...earlier.keys()].filter((series) => !earlier.get(series))) {
      const candidates = unpaired.get(rowOf(series)) ?? [];
      const index = candidates.findIndex((other) => fits(series, other));
      if (index >= 0) earlier.set(series, candidates.splice(index, 1)[0]);
    }
  }
  const pairs = [...earlier, ...[...unpaired.values()].flat().map((series) => [series, series])];
  return pairs
    .map(([series, other]) => comparison(series, other || series, before.get((other || series).place), after.get(series.place), base, head, linked(series, other || series)))
    .sort((a, b) => b.notable - a.notable || b.rank - a.rank);
}

function comparison(series, earlier, old, fresh, base, head, lockstep) {
  const obstacle = !lockstep && earlier !== series && difference(earlier, series);
  const both = lockstep || (!obstacle && old?.value != null && fresh?.value != null);
  const change = lockstep ? lockstep.change : !both ? null : old.value === fresh.value ? 0 : fresh.value / old.value - 1;
  const [first, last] = [base.place, head.place].sort((a, b) => a - b);
  const steps = stepsOfRow(series).filter((step) => first < step.at && step.at <= last);
  const failed = INDEX.failures.includes(fresh?.refusal?.[0]);
  const rank = both ? Math.min(badness(series, change), 1e9) : failed ? 1e9 : -1e9;
  return { series, earlier, old, fresh, change, interval: lockstep?.interval, steps, obstacle, rank, notable: failed || steps.length > 0 };
}

function intervalText([low, high]) {
  return `(${percent(low)} to ${percent(high)})`.replaceAll("%", "").replaceAll(" ", "\u00a0");
}

// Beyond the threshold, and either its interval excludes no change or a step in its direction lies in between.
function hasChanged({ series, change, interval, steps }) {
  if (change == null || Math.abs(Math.log1p(change)) <= Math.log1p(series.threshold)) return false;
  return interval ? interval[0] * interval[1] > 0 : steps.some((step) => step.status !== "cleared" && (step.change == null || step.change * change > 0));
}

function releaseNotes(base, head, rows) {
  const code = (text) => {
    const fence = "`".repeat(Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length)) + 1);
    return fence.length > 1 ? `${fence} ${text} ${fence}` : `${fence}${text}${fence}`;
  };
  const line = ({ series, change, interval }) => `| ${[code(series.name), /^[\w ]+$/.test(series.label) ? series.label : code(series.label),
    [percent(change), interval && intervalText(interval)].filter(Boolean).join(" ")].map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  const moved = rows.filter(hasChanged).sort((a, b) => Math.abs(b.rank) - Math.abs(a.rank));
  const groups = [["Better", ({ series, rank }) => series.better && rank < 0], ["Worse", ({ series, rank }) => series.better && rank > 0],
    ["Changed", ({ series }) => !series.better]].map(([title, test]) => [title, moved.filter(test)]).filter(([, some]) => some.length);
  const compared = rows.filter(({ change }) => change != null).length;
  const counts = [...groups.map(([title, some]) => [some.length, title.toLowerCase()]), [compared - moved.length, "without a clear change"],
    [rows.length - compared, "not compared"]].filter(([count]) => count).map(([count, words]) => `${count.toLocaleString("en")} ${words}`);
  return [
    `### Performance: ${[head, base].map(({ commit, tag }) => code(tag || shortName(commit))).join(" against ")}`,
    `Of ${counted(rows.length, "result")}: ${counts.join(", ")}.`,
    ...groups.flatMap(([title, some]) => [
      [`| ${title} | Metric | Change (95% interval) |`, "|---|---|--:|", ...some.slice(0, MOST_NOTES).map(line)].join("\n"),
      ...(some.length > MOST_NOTES ? [`And ${(some.length - MOST_NOTES).toLocaleString("en")} more.`] : []),
    ]),
  ].join("\n\n") + "\n";
}

const MOST_NOTES = 20;

function notesFold(markdown) {
  const text = el("textarea", { id: "notes", readonly: "", rows: 10, "aria-label": "Markdown for release notes" }, markdown);
  const copy = () => {
    text.select();
    navigator.clipboard?.writeText(markdown).catch(() => {}); // Where that is denied, the text is selected for the user to copy.
  };
  return el("details", { class: "notes" }, el("summary", {}, "Markdown for release notes"), text, el("button", { type: "button", onclick: copy }, "Copy"));
}

// Why two series of one row are not the same series.
function difference(old, fresh) {
  const version = (series) => series.version?.slice(0, 12) ?? "none";
  if (old.version !== fresh.version) return `The workload's version changed from ${version(old)} to ${version(fresh)}`;
  if (old.env !== fresh.env) return `Base ran on ${old.machine.label}`;
  return old.unit === fresh.unit ? "The way of measuring changed" : "The unit changed";
}

function tally(rows) {
  return [
    ["on both sides", ({ old, fresh, obstacle }) => old && fresh && !obstacle],
    ["not comparable", ({ obstacle }) => obstacle],
    ["only in base", ({ fresh }) => !fresh],
    ["only in head", ({ old }) => !old],
  ].map(([words, test]) => [rows.filter(test).length, words]).filter(([count]) => count)
    .map(([count, words]) => `${count.toLocaleString("en")} ${words}`).join(", ");
}

function described(commit) {
  return [commitKey(commit), day(commit), commit.subject].filter(Boolean).join(" ");
}

async function fillCommitList() {
  const { tags, branches } = await loadScript(INDEX.refsFile);
  const names = [...branches.map(([name]) => name).sort(byName), ...tags.map(([tag]) => tag).sort(byName).reverse(), ...COMMITS.toReversed().map(described)];
  if (!byId("commits").children.length) byId("commits").append(...names.map((value) => el("option", { value })));
}

// The two fields outlive the view, which is drawn again while the other one is being typed into.
function showInField(field, text) {
  field.placeholder = text;
  if (document.activeElement !== field) field.value = text;
}

function wireCommitField(field) {
  field.onfocus = () => field.value === field.placeholder && (field.value = ""); // A filled field would narrow its list to itself.
  field.onblur = () => (field.value ||= field.placeholder);
  field.onchange = () => {
    const typed = field.value.trim();
    const listed = COMMITS.findLast((commit) => typed === described(commit) || typed === commitKey(commit));
    if (typed) go(changed({ [field.id]: listed ? commitKey(listed) : typed.split(" ")[0] }));
  };
}
