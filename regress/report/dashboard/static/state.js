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

function matching(now) {
  const words = (now.q ?? "").toLowerCase().split(/\s+/);
  const params = Object.entries(now).filter(([name]) => name.startsWith("p."));
  return SERIES.filter((series) =>
    words.every((word) => series.words.includes(word))
    && (!now.env || INDEX.environments[series.env] === now.env)
    && (!now.metric || series.metric === now.metric)
    && params.every(([name, value]) => series.params.some((pair) => pair[0] === name.slice(2) && pair[1] === value)));
}
