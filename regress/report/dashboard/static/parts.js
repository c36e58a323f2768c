// What the views are made of. Text only ever enters the page as text nodes, never as HTML.

const PAGE = 100;
const byId = (id) => document.getElementById(id);

function el(tag, attributes = {}, ...children) {
  const drawn = ["svg", "polyline", "line"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

function span(style, ...children) {
  return el("span", { class: style }, children);
}

function card(...children) {
  return el("section", { class: "card" }, children);
}

function notice(...children) {
  return card(el("p", { class: "quiet" }, children));
}

// A column is { title, cell, style?, sort? }. Rows beyond `first` wait behind a button. A narrow screen has no headings,
// so there the style "titled" puts the title before each cell, and "extra" hides the column.
function table(columns, rows, first = PAGE) {
  const body = el("tbody");
  const more = el("button", { type: "button", onclick: () => extend(PAGE).querySelector("a")?.focus() });
  const foot = el("p", { class: "right" }, more, "\u2003");
  function extend(count) {
    const start = body.children.length;
    body.append(...rows.slice(start, start + count).map((row) =>
      el("tr", {}, columns.map((column) => el("td", { class: column.style, "data-title": column.title }, column.cell(row))))));
    const left = rows.length - body.children.length;
    more.textContent = `Show ${Math.min(left, PAGE)} more${left > PAGE ? ` of ${left.toLocaleString("en")}` : ""}`;
    foot.hidden = !left;
    return body.children[start];
  }
  extend(first);
  return el("div", { class: "scroll" }, el("table", {}, el("thead", {}, el("tr", {}, columns.map(heading))), body), foot);
}

function heading({ title, style, sort }) {
  const on = sort && (state().sort ?? "name") === sort;
  const text = sort ? el("a", { id: `sort-${sort}`, href: changed({ sort }) }, title, on && " ▾") : title;
  return el("th", { class: [style, sort && "sorts"].filter(Boolean).join(" "), scope: "col", "aria-sort": on && "other" }, text);
}

function choice(id, label, options, chosen, onchange) {
  return el("select", { id, class: chosen && "chosen", "aria-label": label, onchange: (event) => onchange(event.target.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));
}

const NAME = {
  title: "Benchmark",
  style: "wide",
  cell: ({ series, found }) => [
    el("a", { class: "name row", href: addressOf("series", { id: series.id }) },
      series.name.split(/(?<=[,[])/).map((part) => [part, el("wbr")])),
    series.variant && el("small", { class: "quiet" }, series.variant),
    INDEX.environments.length > 1 && el("small", { class: "quiet" },
      [...new Set((found?.series ?? [series]).map(({ machine }) => machine.label))].sort(byName).join("; ")),
  ],
};
const METRIC = { title: "Metric", cell: ({ series }) => [series.label, !series.gated && el("small", { class: "quiet" }, "not gated")] };
const TREND = { title: "Recent history", style: "extra", cell: ({ series }) => sparkline(series) };

const STATUSES = { unconfirmed: "unconfirmed", accepted: "accepted", recovered: "recovered", ended: "no longer measured", cleared: "not the code" };

// Red is kept for what is slow now.
function toneOf(step) {
  return step.regression ? "bad" : step.worse === false ? "good" : "quiet";
}

function stepSize(step) {
  const status = step.worse && STATUSES[step.status];
  return [span(toneOf(step), step.change == null ? "from 0" : percent(step.change)), status ? [" ", span("quiet status", status)] : null];
}

function sparkline({ spark, steps }) {
  const x = (index) => (2 + (146 * index) / Math.max(1, spark.length - 1)).toFixed(1);
  const points = spark.map((height, index) => `${x(index)},${(24 - height * 0.22).toFixed(1)}`);
  return el("svg", { class: "spark", viewBox: "0 0 150 26", role: "img", "aria-label": `The last ${counted(spark.length, "value")}` },
    steps.filter(({ age }) => age < spark.length).map((step) => {
      const at = x(spark.length - step.age - 0.5);
      return el("line", { class: toneOf(step), x1: at, x2: at, y1: 0, y2: 26 });
    }),
    el("polyline", { points: [points[0], ...points].join(" ") }));
}

// The commit that brought a step, or the range where that is all that is known.
function culprit(step) {
  const [before, after] = [COMMITS[step.from], COMMITS[step.at]];
  if (step.suspects > 1) return [`Somewhere in these ${counted(step.suspects, "commit")}: `, commitLink(before), "..", commitLink(after)];
  return before === after && !step.suspects ? ["Between two jobs of ", commitLink(after)] : [commitLink(after), " ", after.subject];
}

function bisectHint({ bisect }) {
  return bisect && el("p", { class: "quiet" }, "To find the commit: ", el("code", { class: "command" }, bisect));
}

function commitLink(commit) {
  const name = el("code", {}, shortName(commit));
  return INDEX.web && commit.hash ? el("a", { href: `${INDEX.web}/commit/${encodeURIComponent(commit.sha)}` }, name) : name;
}

// Where machines take turns, the commits of one machine's two jobs (`sides`) lie further apart than the range itself.
function rangeLinks(before, after, sides = [before.place, after.place]) {
  const range = [before, after].map((commit) => encodeURIComponent(commit.sha)).join("...");
  const [base, head] = sides.map((place) => commitKey(COMMITS[place]));
  if (before === after) return [];
  return [
    el("a", { href: addressOf("compare", { base, head }) }, "side by side"),
    INDEX.web && before.hash && after.hash && [" · ", el("a", { href: `${INDEX.web}/compare/${range}` }, "diff")],
  ].filter(Boolean);
}

function refusalCode([code], isFailure = INDEX.failures.includes(code)) {
  return span(isFailure ? "bad" : "warn", code.replaceAll("_", " "));
}

function reading(point, unit) {
  if (!point) return span("quiet", "not measured");
  if (point.refusal) return el("span", { title: point.refusal[1] }, refusalCode(point.refusal));
  return [quantity(point.value, unit), point.width > 0 && span("quiet", ` ${spread(point)}`)];
}
