// The index, and the files that are read on demand. They are scripts, since a page opened from a file cannot fetch.

const COMMITS = INDEX.commits.map((commit, place) => ({ ...commit, place }));
const SERIES = INDEX.series.map((series, place) => ({
  ...series,
  place,
  words: [series.name, series.suite, series.metric, series.label, INDEX.environments[series.env]].join(" ").toLowerCase(),
}));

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

function findCommit(text) {
  const word = text.trim().toLowerCase();
  const run = /^run (\d+)/.exec(word);
  if (run) return COMMITS[run[1] - 1];
  const start = word.split(" ")[0];
  return start ? COMMITS.findLast((commit) => commit.sha.toLowerCase().startsWith(start)) : undefined;
}

function commitKey(commit) {
  return commit.sha.slice(0, 12) || shortName(commit);
}
