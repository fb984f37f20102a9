// The list of rows. The address is its only state: a control changes the address, and `render` reads it.
const PAGE = 50;
const MOST_MARKS = 4;
const WORST_FIRST = ["failed", "flaky", "errored", "missing", "skipped", "passed"];
const FILTERS = ["all", ...WORST_FIRST, "changed", "broke", "broken", "fixed", "accepted"];
const FILTER_NAMES = { broken: "proved broken" };
const ORDERS = { latency: "Slowest first", tokens: "Most tokens first" };
// What each list box offers, by the name of its parameter. Null stands for the first option.
const CHOICES = {
  evaluator: [null, ...report.evaluators],
  slice: [null, ...report.slices],
  sort: [null, ...Object.keys(ORDERS).filter((key) => report.rows.some((row) => row.attempts.some((each) => each[key])))],
};
const NO_FILTER = { show: null, evaluator: null, slice: null, q: null, sort: null };
const rowsById = new Map(report.rows.map((row) => [row.id, row]));
const list = { filterKey: null, matches: [], nodes: new Map(), typing: false };

// `#rows?show=failed&row=ID`. What this report does not have is dropped, and named in `unknown`.
function readAddress(hash = location.hash) {
  const [section, ...query] = hash.slice(1).split("?");
  const parameters = new URLSearchParams(query.join("?"));
  const view = { section, q: parameters.get("q") || null, row: [], unknown: [] };
  for (const [name, choices] of Object.entries({ show: [null, ...FILTERS], ...CHOICES })) {
    const value = parameters.get(name);
    view[name] = choices.includes(value) ? value : null;
    if (view[name] !== value) view.unknown.push(`${name}=${value}`);
  }
  for (const id of parameters.getAll("row")) {
    if (rowsById.has(id)) view.row.push(id);
    else view.unknown.push(`row=${id}`);
  }
  return view;
}

function addressOf(view) {
  const filters = Object.keys(NO_FILTER).map((name) => [name, view[name] ?? null]).filter(([, value]) => value !== null);
  const query = String(new URLSearchParams([...filters, ...(view.row ?? []).map((id) => ["row", id])]));
  return `#${view.section}${query && "?"}${query}`;
}

const filterKeyOf = (view) => addressOf({ ...view, section: "", row: [] });

// The keystrokes of one search are one step for Back. Each step remembers how long the list was.
function go(changes, { typing = false } = {}) {
  const hash = addressOf({ ...readAddress(), section: "rows", ...changes });
  const method = hash === location.hash || (typing && list.typing) ? "replaceState" : "pushState";
  const shown = filterKeyOf(readAddress(hash)) === list.filterKey ? list.nodes.size : PAGE;
  history[method]({ visited: true, shown }, "", location.href.split("#")[0] + hash);
  list.typing = typing;
  render();
}

// Full-width and half-width forms become the usual ones.
const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/\s{2,}|[^\S ]/g, " ");

// Words, and phrases in straight or curly quotes. A quote that is still open runs to the end.
function searchTerms(query) {
  const found = folded(query).matchAll(/["\u201c\u201d]([^"\u201c\u201d]*)["\u201c\u201d]?|\S+/g);
  return [...found].map(([word, phrase]) => phrase ?? word);
}

function searchText(row) {
  const texts = (value) => (Array.isArray(value) ? value.flatMap(([, label, text]) => [label, text]) : [value ?? ""]);
  const inputs = (input = []) => input.flatMap(([, value]) => texts(value));
  const attempts = row.attempts.flatMap((attempt) => [
    attempt.answer, ...texts(attempt.turns), ...inputs(attempt.input),
    ...attempt.verdicts.flatMap(([, , , , reason, parts]) => [reason, ...parts.map((part) => part[2])]),
  ]);
  const baseline = (row.flips ?? []).flatMap((flip) => [flip.before.answer, flip.before.reason]);
  return folded([row.id, ...inputs(row.input), ...texts(row.asked), ...attempts, ...baseline].join("\0"));
}

const counts = (name, evaluator) => (evaluator === null ? !report.advisory.includes(name) : name === evaluator);

function outcomeOf(attempt, evaluator) {
  return evaluator === null ? attempt.outcome : (attempt.verdicts.find(([name]) => name === evaluator)?.[1] ?? "errored");
}

// How a row did by one evaluator, or by all that are not advisory, and the filters that it passes.
function standing(row, evaluator) {
  const outcomes = row.attempts.map((attempt) => outcomeOf(attempt, evaluator));
  const outcome = row.standings[CHOICES.evaluator.indexOf(evaluator)];
  const kinds = new Set(["all", outcome]);
  const flips = (row.flips ?? []).filter((flip) => evaluator === null || flip.evaluator === evaluator);
  const changes = flips.filter((flip) => counts(flip.evaluator, evaluator)).map((flip) => flip.change);
  const change = ["broke", "fixed"].find((each) => changes.includes(each)) ?? changes[0] ?? (flips.length ? "changed" : null);
  if (change) kinds.add("changed").add(change);
  if (row.proofs?.some(([name]) => evaluator === null || name === evaluator)) kinds.add("broken");
  if (row.accepted !== undefined) kinds.add("accepted");
  return { row, outcome, outcomes, change: kinds.has("accepted") ? "accepted" : change, kinds };
}

// Among rows with the same outcome, from 0 to 3.
function urgency({ kinds }) {
  const place = ["broken", "broke", "changed"].findIndex((kind) => kinds.has(kind));
  return place < 0 || kinds.has("accepted") ? 3 : place;
}

const highest = (row, key) => Math.max(0, ...row.attempts.map((attempt) => attempt[key] ?? 0));

function marks(attempt, evaluator) {
  const verdicts = attempt.verdicts.filter(([name]) => evaluator === null || name === evaluator);
  const shown = verdicts.length > MOST_MARKS ? verdicts.filter(([, outcome]) => outcome !== "passed") : verdicts;
  const nodes = shown.map(([name, outcome, score, threshold]) => {
    let figure = scoreText(score, threshold) || outcome;
    if (outcome === "failed" && score !== null && threshold !== null && score !== threshold) {
      figure += ` ${score < threshold ? "<" : ">"} ${threshold}`;
    }
    const tone = outcome === "failed" && !counts(name, evaluator) ? "plain" : outcome;
    const title = `${name}: ${outcome}${threshold === null ? "" : `, threshold ${threshold}`}`;
    return Object.assign(element("span", `mark ${tone}`, `${name} `, element("b", "", figure)), { title });
  });
  const rest = verdicts.length - shown.length;
  return rest ? [...nodes, element("span", "mark passed", `${rest} passed`)] : nodes;
}

function entry({ row, outcome, outcomes, change }, view) {
  // The line shows the row's worst attempt, which is the one that a reader is looking for.
  const worst = WORST_FIRST.find((each) => outcomes.includes(each));
  const attempt = row.attempts[outcomes.indexOf(worst)];
  const said = attempt ? attempt.error ?? attempt.answer.slice(0, 300) : "The run returned no result for this row.";
  const passes = outcomes.filter((each) => each === "passed").length;
  const figure = view.sort && highest(row, view.sort);
  const facts = [
    report.repeated && `passed ${passes} of ${report.runs.length}`,
    view.sort && (!figure ? "not reported" : view.sort === "latency" ? durationText(figure) : `${numberText(figure)} tokens`),
  ];
  const summary = element(
    "summary", "",
    element("span", "standing", pill(outcome), change && change !== outcome && element("span", "change", change)),
    element("span", "name", element("span", "key", row.id), ...facts.map((fact) => fact && element("span", "fact", fact))),
    element("span", "said", element("span", "", row.question), element("span", attempt?.error ? "error" : "muted", said)),
    element("span", "marks", ...(attempt && !attempt.error ? marks(attempt, view.evaluator) : [])),
  );
  const node = element("details", "row", summary);
  summary.addEventListener("click", (event) => {
    event.preventDefault();
    const others = readAddress().row.filter((id) => id !== row.id);
    go({ row: node.open ? others : [...others, row.id] });
  });
  list.nodes.set(row.id, node);
  return node;
}

function showMore(view) {
  const nodes = list.matches.slice(list.nodes.size, list.nodes.size + PAGE).map((match) => entry(match, view));
  byId("list").append(...nodes);
  byId("shown").textContent = list.matches.length
    ? `Showing ${numberText(list.nodes.size)} of ${numberText(list.matches.length)}`
    : "No row matches.";
  byId("more").hidden = list.nodes.size === list.matches.length;
  return nodes;
}

function fillList(view) {
  const terms = searchTerms(view.q ?? "");
  // A row keeps its search text and its standings, so that a keystroke only has to filter.
  const chosenEvaluator = CHOICES.evaluator.indexOf(view.evaluator);
  const found = report.rows
    .filter((row) => view.slice === null || row.slices.includes(view.slice))
    .filter((row) => terms.every((term) => (row.searchText ??= searchText(row)).includes(term)))
    .map((row) => ((row.matches ??= [])[chosenEvaluator] ??= standing(row, view.evaluator)));
  const chosen = view.show ?? "all";
  for (const button of byId("filters").children) {
    const total = found.reduce((sum, match) => sum + match.kinds.has(button.value), 0);
    button.lastChild.textContent = numberText(total);
    button.hidden = !total && ![chosen, "all"].includes(button.value);
    button.setAttribute("aria-pressed", button.value === chosen);
  }
  const rank = view.sort
    ? (match) => -highest(match.row, view.sort)
    : (match) => 4 * WORST_FIRST.indexOf(match.outcome) + urgency(match);
  const matches = found.filter((match) => match.kinds.has(chosen)).sort((a, b) => rank(a) - rank(b));
  // An open row that is not among those shown goes to the top, so that a link to the last row opens at once.
  const shown = history.state?.shown ?? PAGE;
  const onPage = new Set(matches.slice(0, shown).map((match) => match.row.id));
  const lifted = new Set(view.row.filter((id) => !onPage.has(id)));
  list.matches = [
    ...[...lifted].map((id) => standing(rowsById.get(id), view.evaluator)),
    ...matches.filter((match) => !lifted.has(match.row.id)),
  ];
  list.nodes.clear();
  byId("list").replaceChildren();
  do showMore(view);
  while (list.nodes.size < Math.min(shown, list.matches.length) || view.row.some((id) => !list.nodes.has(id)));
}

function render() {
  const view = readAddress();
  const filterKey = filterKeyOf(view);
  if (filterKey !== list.filterKey || view.row.some((id) => !list.nodes.has(id))) fillList(view);
  list.filterKey = filterKey;
  for (const [id, node] of list.nodes) {
    node.open = view.row.includes(id);
    if (node.open && node.children.length === 1) node.append(detail(rowsById.get(id), addressOf({ section: "rows", row: [id] })));
  }
  if (byId("search").value !== (view.q ?? "")) byId("search").value = view.q ?? "";
  for (const [name, choices] of Object.entries(CHOICES)) byId(name).selectedIndex = choices.indexOf(view[name]);
  byId("clear").hidden = filterKey === "#";
  byId("unknown").hidden = !view.unknown.length;
  byId("unknown").textContent = `The address asks for ${view.unknown.join(", ")}, which this report does not have.`;
  for (const link of document.querySelectorAll("nav a")) {
    link.setAttribute("href", addressOf({ ...view, section: readAddress(link.getAttribute("href")).section }));
  }
}

// The keyboard goes where the eye does.
function reveal() {
  const view = readAddress();
  const row = view.section === "rows" && list.nodes.get(view.row.at(-1));
  const target = row ? row.firstChild : byId(view.section);
  if (!target) return;
  if (!row) target.tabIndex = -1;
  target.scrollIntoView();
  target.focus({ preventScroll: true });
}

// After Back, the browser restores the scroll position itself.
function arrive() {
  list.typing = false;
  render();
  if (!history.state?.visited) reveal();
}

function setUpControls() {
  for (const kind of FILTERS) {
    const button = Object.assign(element("button", "", FILTER_NAMES[kind] ?? kind, element("span")), { type: "button", value: kind });
    button.addEventListener("click", () => go({ show: kind === "all" ? null : kind, row: [] }));
    byId("filters").append(button);
  }
  const optionTexts = {
    evaluator: (name) => name ?? "All evaluators",
    slice: (value) => `${report.sliceColumn}: ${value === null ? "all" : value || "(none)"}`,
    sort: (key) => ORDERS[key] ?? "Failures first",
  };
  for (const [name, choices] of Object.entries(CHOICES)) {
    const box = byId(name);
    box.append(...choices.map((choice) => new Option(optionTexts[name](choice))));
    box.hidden = choices.length === 1;
    box.addEventListener("change", () => go({ [name]: choices[box.selectedIndex], row: [] }));
  }
  byId("search").addEventListener("input", ({ target }) => go({ q: target.value || null, row: [] }, { typing: true }));
  byId("clear").addEventListener("click", () => {
    go({ ...NO_FILTER, row: [] });
    byId("filters").firstChild.focus();
  });
  byId("more").addEventListener("click", () => {
    showMore(readAddress())[0].firstChild.focus();
    history.replaceState({ visited: true, shown: list.nodes.size }, "");
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest('a[href^="#"]');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(readAddress(link.getAttribute("href")));
    reveal();
  });
  addEventListener("popstate", arrive);
}

setUpControls();
arrive();
