// The index, and the files that are read on demand. They are scripts, since a page opened from a file cannot fetch.

const COMMITS = INDEX.commits.map((commit, place) => ({
  ...commit, place, subject: commit.dirty ? `Uncommitted changes${commit.subject && ` on top of: ${commit.subject}`}` : commit.subject,
}));
const SERIES = INDEX.series.map((series, place) => {
  const machine = INDEX.environments[series.env];
  const words = [series.name, series.suite, series.metric, series.label, machine.label].join(" ").toLowerCase();
  return { ...series, place, machine, words, steps: [], failing: false };
});

// A step, a creep or an outage belongs to one series, or to several on machines that take turns.
const withSeries = (list) => list.map((found) => ({ ...found, series: found.series.map((place) => SERIES[place]) }));
const [STEPS, CREEP, OUTAGES, MISSING] = [INDEX.steps, INDEX.creep, INDEX.outages, INDEX.missing].map(withSeries);
const MOVED_JOBS = INDEX.movedJobs.map((job) => ({ ...job, steps: withSeries(job.steps) }));
for (const step of STEPS.toSorted((a, b) => a.at - b.at)) for (const series of step.series) series.steps.push(seenBy(series, step));
for (const creep of CREEP) for (const series of creep.series) series.creep = seenBy(series, creep);
for (const outage of OUTAGES) for (const series of outage.series) series.failing ||= outage.failure;

// A step or a creep, with the levels of one of its series.
function seenBy(series, found) {
  return { ...found, ...found.parts?.[found.series.indexOf(series)] };
}

const requests = new Map();

function loadScript(path) {
  if (!requests.has(path)) {
    requests.set(path, new Promise((resolve, reject) => {
      const script = el("script", { src: path, onload: () => resolve(script.content) });
      script.onerror = () => {
        requests.delete(path);
        reject(new Error(`${path} could not be read. If the site was built again, reload the page.`));
      };
      document.head.append(script);
    }));
  }
  return requests.get(path);
}

// The series that a link names, by today's id or by one that it had before.
async function seriesNamed(id) {
  return SERIES.find((series) => series.id === id) ?? SERIES[new Map(Object.entries(await loadScript(INDEX.linksFile))).get(id)];
}

// Every job of one series, oldest first. A refused one has a `refusal` and no `value`.
async function pointsOf(series) {
  const file = await loadScript(INDEX.seriesFiles[Math.floor(series.place / INDEX.seriesPerFile)]);
  return file.lists[series.place % INDEX.seriesPerFile].map((entry) => asPoint(entry, file.reasons));
}

// The newest point of each series at one commit, by the series' place.
async function pointsAt(commit) {
  const file = await loadScript(INDEX.commitFiles[Math.floor(commit.place / INDEX.commitsPerFile)]);
  const entries = file.lists[commit.place % INDEX.commitsPerFile];
  return new Map(entries.map((entry) => [entry[0], asPoint([commit.place, ...entry.slice(1)], file.reasons)]));
}

function asPoint([commit, value, width, n, reason], reasons) {
  return { commit: COMMITS[commit], value, width, n, refusal: reasons[reason] };
}

// By its whole name, its line in the list of commits, or the start of its hash. A build number is no start of another.
function findCommit(text) {
  const typed = text.trim();
  const named = COMMITS.findLast((commit) => typed === commitKey(commit) || typed === described(commit));
  const start = typed.toLowerCase().split(" ")[0].replace(/-dirty$/, "");
  return named ?? (start.length >= 4 ? COMMITS.findLast(({ hash, sha }) => hash && sha.startsWith(start)) : undefined);
}

// A tag, a branch or a hash as { commit } if it was measured. Otherwise `nearest` is a measured commit to offer, if any is known.
async function resolveCommit(text) {
  const { tags, branches, nearest } = await loadScript(INDEX.refsFile);
  const word = text.trim().split(" ")[0];
  const tagged = new Map([...branches, ...tags]).get(word);
  const hash = (tagged ?? word).toLowerCase();
  const named = COMMITS.findLast(({ sha }) => sha === text.trim());
  const found = named ?? findCommit(tagged ?? text) ?? COMMITS.findLast((commit) => commit.hash && hash.startsWith(commit.sha));
  if (found) return { commit: found, tag: tagged && !named && word };
  const ancestor = hash.length >= 4 && nearest.find(([start]) => start.startsWith(hash.slice(0, 12)));
  return { nearest: ancestor ? COMMITS[ancestor[1]] : tagged && COMMITS[0], isAncestor: Boolean(ancestor) };
}

function commitKey(commit) {
  return commit.hash ? commit.sha.slice(0, 12) : commit.sha || shortName(commit);
}
