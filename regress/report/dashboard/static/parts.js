// What the views are made of. Text only ever enters the page as text nodes, never as HTML.

const PAGE = 100;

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

function notice(text) {
  return card(el("p", { class: "quiet" }, text));
}

// A column is { title, cell, style?, sort? }. Rows beyond `first` wait behind a button.
function table(columns, rows, first = PAGE) {
  const body = el("tbody");
  const more = el("button", { type: "button", onclick: () => extend(PAGE).querySelector("a")?.focus() });
  const foot = el("p", { class: "right" }, more, "\u2003");
  function extend(count) {
    const start = body.children.length;
    body.append(...rows.slice(start, start + count).map((row) =>
      el("tr", {}, columns.map((column) => el("td", { class: column.style }, column.cell(row))))));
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
  return el("th", { class: style, scope: "col", "aria-sort": on && "other" }, text);
}

function choice(id, label, options, chosen, onchange) {
  return el("select", { id, "aria-label": label, onchange: (event) => onchange(event.target.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));
}

const NAME = {
  title: "Benchmark",
  style: "wide",
  cell: ({ series }) => [
    el("a", { class: "name row", href: addressOf("series", { id: series.id }) },
      series.name.split(/(?<=[,[])/).map((part) => [part, el("wbr")])),
    INDEX.environments.length > 1 && el("small", { class: "quiet" }, INDEX.environments[series.env]),
  ],
};
const METRIC = { title: "Metric", cell: ({ series }) => [series.label, !series.gated && el("small", { class: "quiet" }, "not gated")] };
const TREND = { title: "Recent history", style: "extra", cell: ({ series }) => sparkline(series) };

function toneOf(step) {
  return step.accepted || step.worse == null ? "quiet" : step.worse ? "bad" : "good";
}

function stepSize(step) {
  return [span(toneOf(step), step.change == null ? "from 0" : percent(step.change)), step.accepted && span("quiet", " accepted")];
}

function sparkline(series) {
  const { heights, marks } = series.spark;
  const x = (index) => (2 + (146 * index) / Math.max(1, heights.length - 1)).toFixed(1);
  const points = heights.map((height, index) => `${x(index)},${(24 - height * 0.22).toFixed(1)}`);
  return el("svg", { class: "spark", viewBox: "0 0 150 26", role: "img", "aria-label": `The last ${counted(heights.length, "value")}` },
    marks.map(([index, step]) =>
      el("line", { class: toneOf(series.steps[step]), x1: x(index - 0.5), x2: x(index - 0.5), y1: 0, y2: 26 })),
    el("polyline", { points: [points[0], ...points].join(" ") }));
}

function commitLink(commit) {
  const name = el("code", {}, shortName(commit));
  return INDEX.web && commit.sha ? el("a", { href: `${INDEX.web}/commit/${encodeURIComponent(commit.sha)}` }, name) : name;
}

// Commits between two measured ones may have gone unmeasured, so a step belongs to a range.
function rangeLinks(before, after) {
  const range = [before, after].map((commit) => encodeURIComponent(commit.sha)).join("...");
  if (before === after) return [];
  return [
    el("a", { href: addressOf("compare", { base: commitKey(before), head: commitKey(after) }) }, "side by side"),
    INDEX.web && before.sha && after.sha && [" · ", el("a", { href: `${INDEX.web}/compare/${range}` }, "diff")],
  ].filter(Boolean);
}

function refusalCode([code]) {
  return span(INDEX.failures.includes(code) ? "bad" : "warn", code.replaceAll("_", " "));
}

function reading(point, unit) {
  if (!point) return span("quiet", "not measured");
  if (point.refusal) return el("span", { title: point.refusal[1] }, refusalCode(point.refusal));
  return [quantity(point.value, unit), point.width != null && span("quiet", ` ${spread(point)}`)];
}
