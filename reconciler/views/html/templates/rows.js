"use strict";
// Text only ever reaches the page through textContent.
const PAGE = 50;
const OUTCOMES = ["failed", "errored", "skipped", "passed"];
const CHANGES = ["changed", "broke", "fixed"];
const byId = (id) => document.getElementById(id);
const rows = JSON.parse(byId("data").textContent);
const view = { filter: "all", matches: [], shown: 0 };

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child !== null));
  return node;
}

const scoreText = (score) => (score === null ? "" : String(Number(score.toPrecision(3))));

function haystack(row) {
  const reasons = row.verdicts.flatMap(([, , , reason, dimensions]) => [reason, ...dimensions.map((part) => part[2])]);
  return [row.row, ...row.input.map(([, text]) => text), row.answer, ...reasons].join("\n").toLowerCase();
}

function kindsOf(row, evaluator) {
  const outcome = evaluator ? row.verdicts.find(([name]) => name === evaluator)?.[1] : row.outcome;
  const changes = (row.changes ?? []).filter(([name]) => !evaluator || name === evaluator).map(([, change]) => change);
  return new Set(["all", outcome, ...changes, ...(changes.length ? ["changed"] : [])]);
}

function verdictBlock([name, outcome, score, reason, dimensions]) {
  const parts = dimensions.map(([id, mark, why]) => element("li", "", element("b", "", `${id} ${scoreText(mark)} `), why));
  return element(
    "div", "judged",
    element("div", "", element("span", `pill ${outcome}`, `${outcome} ${scoreText(score)}`.trim()), " ", element("b", "", name)),
    reason ? element("p", "muted", reason) : null,
    parts.length ? element("ul", "muted small", ...parts) : null,
  );
}

function side(title, answer, verdicts) {
  return element("div", "", element("h4", "", title), element("p", "answer", answer || "(none)"), ...verdicts.map(verdictBlock));
}

function detail(row) {
  const input = row.input.flatMap(([name, text]) => [element("dt", "", name), element("dd", "", text)]);
  const sides = [side("Answer", row.answer, row.verdicts)];
  if (row.before) sides.push(side("In the baseline", row.answerBefore, row.before));
  return element("div", "detail", element("dl", "facts small", ...input), element("div", "sides", ...sides));
}

function entry(row) {
  const marks = row.verdicts.map(([name, outcome, score]) =>
    Object.assign(element("span", `mark ${outcome}`, scoreText(score) || "-"), { title: `${name}: ${outcome}` }));
  const changes = [...new Set((row.changes ?? []).map(([, change]) => change))];
  const summary = element(
    "summary", "",
    element("span", `pill ${row.outcome}`, row.outcome),
    element("span", "key", row.row),
    element("span", "said", element("span", "", row.question), element("span", "muted", row.answer.slice(0, 300))),
    element("span", "marks", ...changes.map((change) => element("span", "pill plain", change)), ...marks),
  );
  const node = element("details", "row", summary);
  node.addEventListener("toggle", () => node.append(detail(row)), { once: true });
  return node;
}

function showMore() {
  byId("list").append(...view.matches.slice(view.shown, view.shown + PAGE).map(entry));
  view.shown = Math.min(view.shown + PAGE, view.matches.length);
  byId("shown").textContent = view.matches.length
    ? `Showing ${view.shown.toLocaleString("en")} of ${view.matches.length.toLocaleString("en")}`
    : "No row matches.";
  byId("more").hidden = view.shown === view.matches.length;
}

function refresh() {
  const terms = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const evaluator = byId("evaluator").value;
  const totals = new Map();
  view.matches = rows.filter((row) => {
    if (!terms.every((term) => (row.haystack ??= haystack(row)).includes(term))) return false;
    const kinds = kindsOf(row, evaluator);
    kinds.forEach((kind) => totals.set(kind, (totals.get(kind) ?? 0) + 1));
    return kinds.has(view.filter);
  });
  for (const button of byId("filters").children) {
    const total = totals.get(button.value) ?? 0;
    button.lastChild.textContent = total.toLocaleString("en");
    button.hidden = !total && button.value !== view.filter && button.value !== "all";
    button.setAttribute("aria-pressed", button.value === view.filter);
  }
  view.shown = 0;
  byId("list").replaceChildren();
  showMore();
}

function choose(filter) {
  view.filter = filter;
  refresh();
}

for (const kind of ["all", ...OUTCOMES, ...CHANGES]) {
  const button = Object.assign(element("button", "", kind, element("span", "")), { type: "button", value: kind });
  button.addEventListener("click", () => choose(kind));
  byId("filters").append(button);
}
byId("search").addEventListener("input", refresh);
byId("evaluator").addEventListener("change", refresh);
byId("more").addEventListener("click", showMore);
byId("see-changed")?.addEventListener("click", () => choose("changed"));
refresh();
