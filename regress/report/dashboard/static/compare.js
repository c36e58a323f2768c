// Two commits side by side. It shows what was measured and the steps found; verdicts are `regress compare`'s.

async function compare(now) {
  const head = now.head ? findCommit(now.head) : COMMITS.at(-1);
  const base = now.base ? findCommit(now.base) : COMMITS[Math.max(0, (head?.place ?? 0) - 1)];
  const bar = el("div", { class: "bar" },
    commitField("base", "Base", base, now.base), commitField("head", "Head", head, now.head),
    el("datalist", { id: "commits" }, COMMITS.toReversed().map((commit) => el("option", { value: described(commit) }))));
  if (!base || !head) return [bar, notice(`No job was stored for ${base ? now.head : now.base}. Choose a commit from the list.`)];
  const [before, after] = await Promise.all([pointsAt(base), pointsAt(head)]);
  const rows = matching(now)
    .filter((series) => before.has(series.place) || after.has(series.place))
    .map((series) => comparison(series, before.get(series.place), after.get(series.place), base, head))
    .sort((a, b) => b.notable - a.notable || b.rank - a.rank);
  return [bar, rows.length ? card(
    el("div", { class: "head" },
      el("h3", {}, commitLink(base), " → ", commitLink(head)),
      span("quiet", "One job a side, so a change without a step may be noise.")),
    table(SIDES, rows)) : notice("No benchmark matches the filters.")];
}

const SIDES = [
  NAME,
  METRIC,
  { title: "Base", style: "right", cell: ({ series, old }) => reading(old, series.unit) },
  { title: "Head", style: "right", cell: ({ series, fresh }) => reading(fresh, series.unit) },
  { title: "Change", style: "right", cell: ({ change }) => percent(change) },
  {
    title: "Steps between",
    cell: ({ steps }) => [
      steps.slice(-3).map((step) => el("div", {}, stepSize(step), " at ", commitLink(COMMITS[step.at]))),
      steps.length > 3 && span("quiet", `and ${steps.length - 3} earlier`),
    ],
  },
];

function comparison(series, old, fresh, base, head) {
  const both = old?.value != null && fresh?.value != null;
  const change = !both ? null : old.value === fresh.value ? 0 : fresh.value / old.value - 1;
  const [first, last] = [base.place, head.place].sort((a, b) => a - b);
  const steps = series.steps.filter((step) => first < step.at && step.at <= last);
  const failed = INDEX.failures.includes(fresh?.refusal?.[0]);
  const rank = both ? Math.min(badness(series, change), 1e9) : failed ? 1e9 : -1e9;
  return { series, old, fresh, change, steps, rank, notable: failed || steps.length > 0 };
}

function described(commit) {
  return [commitKey(commit), day(commit), commit.subject].filter(Boolean).join(" ");
}

function commitField(id, label, commit, typed) {
  const field = el("input", { id, list: "commits", value: commit ? described(commit) : typed, autocomplete: "off" });
  // A filled field would narrow its list to itself.
  field.onfocus = () => ([field.placeholder, field.value] = [field.value || field.placeholder, ""]);
  field.onblur = () => (field.value ||= field.placeholder);
  field.onchange = () => {
    const found = findCommit(field.value);
    if (field.value.trim()) go(changed({ [id]: found ? commitKey(found) : field.value.trim() }));
  };
  return el("label", { class: "side" }, span("quiet", label), field);
}
