// The embedded data, indexed once.

const data = JSON.parse(document.getElementById("data").textContent);
const { tables, shortcuts } = data.catalog;
const { runs, trends } = data.history;

const SEVERITIES = ["error", "warning", "info"];
const STATES = [...SEVERITIES, "waived", "healthy"];
const stateOf = (finding) => (finding.waiver ? "waived" : finding.severity);
const rankOf = (finding) => STATES.indexOf(stateOf(finding));
const findings = data.findings.sort((a, b) => rankOf(a) - rankOf(b));
const countOf = (some, state) => sum(some, (finding) => stateOf(finding) === state);

const findingsBySubject = groupBy(findings, (finding) => finding.subject);
const tableByName = new Map(tables.map((table) => [table.name, table]));
const tableByLocation = new Map(tables.map((table) => [table.location, table]));
const shortcutNames = new Set(shortcuts.map((shortcut) => shortcut.name));
const shortcutsTo = groupBy(shortcuts, (shortcut) => shortcut.destination);
const isBroken = (shortcut) => toneOf(shortcut.state) === "bad";

for (const [position, table] of tables.entries()) {
  table.columns = data.columns[position];
  table.findings = findingsBySubject.get(table.name) ?? [];
  const [errors, warnings, notes] = SEVERITIES.map((it) => countOf(table.findings, it));
  table.state = errors ? "error" : warnings ? "warning" : "healthy";
  // One error outweighs any number of warnings. Small files break ties.
  table.trouble = errors * 1e6 + warnings * 1e3 + notes - 1 / (2 + table.health.small_files);
  table.home = table.lakehouse ? [table.workspace, table.lakehouse].filter(Boolean).join("/") : "";
}

for (const run of runs) {
  run.started = Date.parse(run.started_at);
  const byKind = groupBy(run.rows, (row) => row.kind);
  run.of = (kind) => byKind.get(kind) ?? [];
}

const tableLink = (table) => link("table", { at: table.location });
const runLink = (run) => link("run", { id: run.run_id });

/** Links a name to its table or shortcut, if the catalog has it. */
function subject(name, location) {
  const table = tableByLocation.get(location) ?? tableByName.get(name);
  if (table) return named(name, tableLink(table));
  return named(name, shortcutNames.has(name) ? link("shortcuts", { q: name }) : null);
}

/** What the address says of the present page. Changing it makes no new entry in the history. */
const address = {
  page: () => location.hash.slice(1).split("?")[0],
  state: () => new URLSearchParams(location.hash.split("?")[1]),
  get: (name) => address.state().get(name) ?? "",
  set(values) {
    const state = address.state();
    for (const [name, value] of Object.entries(values)) {
      if (value) state.set(name, value);
      else state.delete(name);
    }
    history.replaceState(null, "", link(address.page(), state.size ? state : null));
  },
};
