// The whole view is in the address, so that a link or the back button restores it.

const FILTERS = ["q", "env", "metric"];

function state() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

function address(values) {
  return `#${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`;
}

function isFilter(name) {
  return FILTERS.includes(name) || name.startsWith("p.");
}

// Another view, with the same filters.
function addressOf(view, values = {}) {
  const filters = Object.entries(state()).filter(([name]) => isFilter(name));
  return address({ view, ...values, ...Object.fromEntries(filters) });
}

function changed(values) {
  return address({ ...state(), ...values });
}

// Older links name a machine by the label that it had then.
function machineNamed(name) {
  const machines = INDEX.environments;
  return machines.find(({ id, label }) => name === id || name === label) ?? machines.find(({ former }) => former.includes(name));
}

// A word matches anywhere, but a parameter's name and value are matched whole: rows=256 is not rows=2560.
function searchFor(word) {
  const start = /^\w+=/.test(word) ? "(?<!\\w)" : "";
  const end = /=[^=,]*\w$/.test(word) ? "(?![\\w.])" : "";
  return new RegExp(start + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + end);
}

function matching(now) {
  const words = (now.q ?? "").toLowerCase().split(/\s+/).map(searchFor);
  const params = Object.entries(now).filter(([name]) => name.startsWith("p."));
  const machine = machineNamed(now.env);
  return SERIES.filter((series) =>
    words.every((word) => word.test(series.words))
    && (!now.env || series.machine === machine)
    && (!now.metric || series.metric === now.metric)
    && params.every(([name, value]) => series.params.some((pair) => pair[0] === name.slice(2) && pair[1] === value)));
}

// Table rows for those of the steps or outages that concern one of the `shown` series.
function rowsFor(list, shown) {
  const wanted = new Set(shown);
  return list.flatMap((found) => {
    const series = found.series.find((each) => wanted.has(each));
    return series ? [{ series, found: seenBy(series, found) }] : [];
  });
}
