// A series drawn by Plotly. The x axis counts the series' own jobs.

function chart(series, points, now, onPick) {
  const label = `${series.label} of ${series.name} over ${counted(points.length, "job")}. The arrow keys move along it.`;
  const node = el("div", { class: "chart", tabindex: 0, role: "application", "aria-label": label });
  let place = linkedPlace(points, now[`at.${series.id}`] ?? now.at ?? "");
  function pick(index) {
    place = Math.max(0, Math.min(points.length - 1, index));
    onPick(place);
    history.replaceState(null, "", changed({ [`at.${series.id}`]: jobKey(points, place) }));
    Plotly.relayout(node, { "shapes[0].x0": place, "shapes[0].x1": place });
  }
  node.onkeydown = (event) => {
    const stride = event.shiftKey ? 10 : 1;
    const target = { ArrowLeft: place - stride, ArrowRight: place + stride, Home: 0, End: points.length }[event.key];
    if (target === undefined || event.altKey || event.metaKey) return;
    event.preventDefault();
    pick(target);
  };
  node.draw = async () => {
    const options = { responsive: true, displayModeBar: false, showTips: false, doubleClick: "reset" };
    await Plotly.newPlot(node, ...figure(series, points, place, node.clientWidth), options);
    node.on("plotly_click", (event) => pick(event.points[0].x));
    node.on("plotly_relayout", (change) => {
      if (Object.keys(change).some((name) => /^xaxis\.(auto)?range/.test(name))) {
        const { tickvals, ticktext } = ticks(points, node.layout.xaxis.range, node.clientWidth);
        Plotly.relayout(node, { "xaxis.tickvals": tickvals, "xaxis.ticktext": ticktext });
        history.replaceState(null, "", changed({ [`zoom.${series.id}`]: zoomKey(points, node.layout.xaxis.range) }));
      }
    });
    const range = linkedRange(points, now[`zoom.${series.id}`] ?? "");
    if (range) await Plotly.relayout(node, { "xaxis.range": range });
  };
  onPick(place);
  return node;
}

// A link names a job by its commit, and by its number among the series' jobs of that commit.
function jobKey(points, place) {
  const { commit } = points[place];
  return `${commitKey(commit)}~${points.slice(0, place + 1).filter((point) => point.commit === commit).length}`;
}

// Without a number it is the commit's newest job, and without a known commit the place `otherwise`.
function linkedPlace(points, key, otherwise = points.length - 1) {
  const [, name, number] = /^(.*?)(?:~(\d+))?$/s.exec(key);
  const commit = findCommit(name);
  const places = [...points.keys()].filter((place) => points[place].commit === commit);
  return places[number - 1] ?? places.at(-1) ?? otherwise;
}

// A zoom is named by its first and last job, so that it stays on them as the history grows. Empty for the whole chart.
function zoomKey(points, [low, high]) {
  const ends = [Math.ceil(low), Math.floor(high)].map((place) => Math.max(0, Math.min(points.length - 1, place))).sort((a, b) => a - b);
  return ends[0] === 0 && ends[1] === points.length - 1 ? "" : ends.map((place) => jobKey(points, place)).join("..");
}

function linkedRange(points, key) {
  const [, first, last] = /^(.*?~\d+)\.\.(.*)$/s.exec(key) ?? [];
  return first && [linkedPlace(points, first, 0) - 0.5, linkedPlace(points, last) + 0.5];
}

function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

// Plotly reads its labels as HTML.
function inert(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

function figure(series, points, place, width) {
  const placed = points.map((point, x) => ({ ...point, x }));
  const measured = placed.filter((point) => !point.refusal);
  const [factor, unit] = scaleOf(series.value || Math.max(...measured.map((point) => point.value)), series.unit);
  const along = (some, value) => ({ x: some.map((point) => point.x), y: some.map(value) });
  const tips = (some, text) => ({ hoverinfo: "text", text: some.map((point) => `${inert(shortName(point.commit))}  ${inert(text(point))}`) });
  const edge = (side) => ({ ...along(measured, (point) => bounds(point)[side] / factor), mode: "lines", line: { width: 0 }, hoverinfo: "skip" });
  const refused = placed.filter((point) => point.refusal);
  const traces = [
    edge(0),
    { ...edge(1), fill: "tonexty", fillcolor: colour("band") },
    {
      ...along(measured, (point) => point.value / factor),
      ...tips(measured, (point) => `${quantity(point.value, series.unit)} ${spread(point)}`),
      mode: measured.length > 150 ? "lines" : "lines+markers",
      line: { color: colour("line"), width: 1.5 },
      marker: { size: 4 },
    },
    {
      ...along(refused, () => 0.03),
      ...tips(refused, (point) => point.refusal[0]),
      yaxis: "y2",
      mode: "markers",
      marker: { symbol: "x", size: 8, color: colour("warn") },
    },
  ];
  const values = measured.map((point) => point.value / factor);
  return [traces, layout(series, points, place, width, { ticksuffix: ` ${inert(unit)} `, range: valueRange(values) })];
}

// At least a tenth of the level, so that a quiet series looks flat. One very wide interval does not stretch it.
function valueRange(values) {
  const [low, high] = [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const margin = Math.max((high - low) * 0.2, high * 0.05 - (high - low) / 2) || 1;
  return [Math.max(low - margin, -margin / 10), high + margin];
}

function layout(series, points, place, width, yaxis) {
  const upright = (x, line) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line });
  const axis = { gridcolor: colour("rule"), zeroline: false, ticklabelstandoff: 6, automargin: true };
  return {
    paper_bgcolor: colour("card"),
    plot_bgcolor: colour("card"),
    font: { color: colour("quiet"), family: getComputedStyle(document.body).fontFamily, size: 11 },
    margin: { l: 60, r: 30, t: 20, b: 40 },
    showlegend: false,
    hovermode: "x",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // A finger scrolls the page.
    xaxis: { ...axis, showgrid: false, range: [-0.5 - points.length / 100, points.length * 1.01 - 0.5], ...ticks(points, [0, points.length - 1], width) },
    yaxis: { ...axis, ...yaxis, fixedrange: true, exponentformat: "none", separatethousands: true },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: [
      { ...upright(place, { color: colour("quiet"), width: 1 }), opacity: 0.5 },
      ...series.steps.map((step) => upright(step.x - 0.5, { color: colour(toneOf(step)), width: 1.5, dash: "dot" })),
    ],
    annotations: series.steps.slice(-12).map((step) => ({
      x: step.x - 0.5, y: 1, yref: "paper", yanchor: "bottom", showarrow: false,
      text: percent(step.change), font: { color: colour(toneOf(step)), size: 12 },
    })),
  };
}

function ticks(points, [low, high], width) {
  const stride = Math.max(1, Math.ceil((high - low) / Math.max(2, width / 130)));
  const tickvals = [...points.keys()].filter((x) => x % stride === 0 && x >= low && x <= high);
  const ticktext = tickvals.map((x) => `${inert(shortName(points[x].commit))}<br>${inert(day(points[x].commit))}`);
  return { tickvals, ticktext, tickangle: 0 };
}
