// Draws the view that the address names, and wires the filters, the theme and the keys.

const TABS = [["", "Regressions"], ["benchmarks", "Benchmarks"], ["compare", "Compare"], ["refusals", "Refusals"]];
const VIEWS = new Map(Object.entries({ benchmarks, compare, refusals, series: seriesView }));
const MOST_PARAMS = 6;

let turn = 0;
let shownAt = null; // The view and series on the page.
let lastList = null;

function go(target) {
  location.hash = target;
}

async function render() {
  const [now, mine, main] = [state(), ++turn, byId("view")];
  const view = VIEWS.has(now.view) ? now.view : "";
  if (view !== "series") lastList = location.hash || "#";
  main.setAttribute("aria-busy", "true");
  const draw = view === "series" || matching(now).length ? VIEWS.get(view) ?? overview : noMatch;
  byId("sides").hidden = view !== "compare";
  const content = await Promise.resolve(draw(now)).catch((error) => notice(error.message));
  if (mine !== turn) return;
  const focused = document.activeElement.id;
  drawFrame(view, now);
  for (const node of main.querySelectorAll(".chart")) Plotly.purge(node);
  main.replaceChildren(el("div", {}, content));
  if (shownAt !== null && shownAt !== `${view} ${now.id}`) scrollTo(0, 0);
  if (shownAt !== null) (byId(focused)?.offsetParent ? byId(focused) : main).focus({ preventScroll: true });
  shownAt = `${view} ${now.id}`;
  await Promise.all([...main.querySelectorAll(".chart")].map((node) => node.draw()));
  if (mine === turn) main.removeAttribute("aria-busy");
}

function noMatch() {
  const unfiltered = address(Object.fromEntries(Object.entries(state()).filter(([name]) => !isFilter(name))));
  return notice("No benchmark matches the search and filters. ", el("a", { href: unfiltered }, "Clear them"));
}

function drawFrame(view, now) {
  byId("tabs").replaceChildren(...TABS.map(([name, title]) =>
    el("a", { id: `tab-${name}`, href: addressOf(name), "aria-current": name === (view === "series" ? "benchmarks" : view) && "page" }, title)));
  byId("filters").hidden = view === "series";
  if (byId("q").value !== (now.q ?? "")) byId("q").value = now.q ?? "";
  byId("choices").replaceChildren(...filterChoices({ ...now, env: machineNamed(now.env)?.id ?? now.env }));
}

// The parameters on offer are the commonest among the series that the search leaves.
function filterChoices(now) {
  const params = new Map(Object.keys(now).filter((name) => name.startsWith("p.")).map((name) => [name.slice(2), []]));
  for (const [name, value] of matching({ q: now.q }).flatMap((series) => series.params)) {
    (params.get(name) ?? params.set(name, []).get(name)).push([value, `${name} = ${value}`]);
  }
  const inUse = (name) => `p.${name}` in now;
  const offered = [...params].sort((a, b) => b[1].length - a[1].length).filter(([name], rank) => rank < MOST_PARAMS || inUse(name));
  return [
    ["env", "Environment", "All environments", INDEX.environments.map(({ id, label }) => [id, label])],
    ["metric", "Metric", "All metrics", SERIES.map((series) => [series.metric, series.label])],
    ...offered.map(([name, options]) => [`p.${name}`, name, `Any ${name}`, options]),
  ].flatMap(([name, label, all, options]) => {
    const distinct = [...new Map([...(now[name] ? [[now[name], now[name]]] : []), ...options])].sort((a, b) => byName(a[1], b[1]));
    const onchange = (value) => go(changed({ [name]: value }));
    return distinct.length > 1 || now[name] ? [choice(`filter-${name}`, label, [["", all], ...distinct], now[name], onchange)] : [];
  });
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light mode" : "Dark mode";
}

// Some browsers deny storage to a page opened from a file.
function remembered(theme) {
  try {
    if (theme) localStorage.setItem("regress-theme", theme);
    return localStorage.getItem("regress-theme");
  } catch {
    return theme;
  }
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") byId("view").focus();
  } else if (event.key === "/") {
    event.preventDefault();
    if (byId("filters").hidden) history.pushState(null, "", addressOf("benchmarks"));
    byId("filters").hidden = false;
    byId("q").focus();
    byId("q").select();
    render();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll(".row, .chart")];
    rows[Math.max(0, rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1))]?.focus();
  } else if (event.key === "Escape" && state().view === "series") {
    go(lastList ?? addressOf("benchmarks"));
  }
}

function start() {
  const last = COMMITS.at(-1);
  if (INDEX.repository) document.title = byId("home").textContent = `${INDEX.repository} benchmarks`;
  byId("about").append(`${counted(COMMITS.length, "commit")}, up to `, commitLink(last), day(last) && ` on ${day(last)}`);
  if (INDEX.uncommitted) byId("about").append(` · ${counted(INDEX.uncommitted, "run")} of uncommitted changes left out`);
  setTheme(remembered() ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light"));
  byId("theme").onclick = () => {
    setTheme(remembered(document.documentElement.dataset.theme === "dark" ? "light" : "dark"));
    render();
  };
  byId("q").oninput = () => {
    history.replaceState(null, "", changed({ q: byId("q").value }));
    render();
  };
  byId("filters").onsubmit = (event) => {
    event.preventDefault();
    document.querySelector(".row")?.focus();
  };
  for (const side of ["base", "head"]) wireCommitField(byId(side));
  addEventListener("hashchange", render);
  addEventListener("keydown", onKey);
  render();
}

start();
