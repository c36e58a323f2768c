// Numbers and dates as people read them. The scales come with the data, so that they are the comment's.

const byName = new Intl.Collator("en", { numeric: true }).compare;

function quantity(value, unit) {
  if (value == null) return "–";
  const [factor, name] = scaleOf(value, unit);
  const scaled = value / factor;
  const digits = Math.abs(scaled) >= 999.5 || (!name && Number.isInteger(scaled))
    ? Math.round(scaled).toLocaleString("en")
    : scaled.toPrecision(3);
  return `${digits}\u00a0${name}`.trim();
}

function scaleOf(value, unit) {
  const scales = Object.hasOwn(INDEX.scales, unit) ? INDEX.scales[unit] : [[1, unit]];
  return scales.find(([factor]) => Math.abs(value || 1) >= factor * 0.9995) ?? scales.at(-1);
}

function percent(change) {
  if (change == null || !Number.isFinite(change)) return "–";
  if (change >= 9) return `${Math.round(1 + change).toLocaleString("en")}×`;
  const size = Math.abs(change * 100);
  if (size < 0.05) return "0.0%";
  return `${change < 0 ? "−" : "+"}${size < 99.95 ? size.toFixed(1) : Math.round(size).toLocaleString("en")}%`;
}

function counted(number, noun, plural = `${noun}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;
}

// A point's `width` is half its interval, in logarithms.
function bounds({ value, width }) {
  return width == null ? [value, value] : [value * Math.exp(-width), value * Math.exp(width)];
}

function spread({ width }) {
  return !width ? "" : `±${(Math.expm1(width) * 100).toFixed(1)}%`;
}

function confidence({ confidence }) {
  if (confidence == null) return "–";
  return confidence >= 0.999 ? ">99.9%" : `${(Math.floor(confidence * 1000) / 10).toFixed(1)}%`;
}

function day(commit) {
  return commit.created.slice(0, 10);
}

function shortName(commit) {
  return (commit.hash ? commit.sha.slice(0, 7) : commit.sha || `run ${commit.place + 1}`) + (commit.dirty ? "-dirty" : "");
}

// How bad a change is, as a factor of time: half the throughput is as bad as twice the latency.
function badness(series, change) {
  if (change == null) return Number.MAX_VALUE;
  return Math.log1p(Math.max(change, -0.999999)) * (series.better === "higher" ? -1 : 1);
}
