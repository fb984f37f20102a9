// What an open row shows.
const TURN_TITLES = { call: "calls ", result: "tool result" };

// In the direction of its own language.
function prose(className, content) {
  return Object.assign(element("p", className, content), { dir: "auto" });
}

// The turn at `answerAt` shows `answer` in place of its text.
function conversation(turns, answerAt = -1, answer = null) {
  const items = turns.map(([kind, label, text], index) => {
    const role = kind === "message" && ["user", "assistant"].includes(label) ? label : "aside";
    const title = element("span", "label", TURN_TITLES[kind], label);
    return element("li", `turn ${kind} ${role}`, title, prose("", index === answerAt ? answer : text));
  });
  return element("ol", "conversation", ...items);
}

function inputList(input) {
  const entries = input.flatMap(([name, value]) => [
    element("dt", "", name),
    element("dd", "", Array.isArray(value) ? conversation(value) : prose("", value)),
  ]);
  return element("dl", "facts", ...entries);
}

function verdictBlock([name, outcome, score, threshold, reason, parts], remark) {
  const figures = [
    score !== null && `score ${scoreText(score, threshold)}`,
    threshold !== null && `threshold ${threshold}`,
    report.advisory.includes(name) && "advisory",
    remark,
  ];
  const lines = parts.map(([id, mark, why]) => element("li", "", element("b", "", `${id} ${scoreText(mark) || "n/a"} `), why));
  return element(
    "div", "judged",
    pill(outcome),
    element(
      "div", "",
      element("b", "", name), " ", element("span", "muted", figures.filter(Boolean).join(", ")),
      reason && prose("muted", reason),
      lines.length && element("ul", "muted small", ...lines),
    ),
  );
}

function seenBlock(evaluator, seen, threshold, remark) {
  const share = seen.attempts > 1 && `passed ${seen.passes} of ${seen.attempts}`;
  return verdictBlock([evaluator, seen.outcome, seen.score, threshold, seen.reason, []], [share, remark].filter(Boolean).join(", "));
}

const answerBox = (content) => (content ? prose("answer", content) : prose("answer muted", "No answer."));

function panel(title, facts, ...body) {
  const heading = element("h4", "", element("b", "", title), ...facts.filter(Boolean).map((fact) => ` \u00b7 ${fact}`));
  return element("div", "panel", heading, ...body);
}

// `marked` is the answer with its difference from the baseline's.
function attemptPanel(attempt, flips = [], marked = null) {
  const usage = report.hasTarget && !attempt.error ? [
    attempt.latency ? durationText(attempt.latency) : "latency not reported",
    attempt.tokens ? `${numberText(attempt.tokens)} tokens` : "tokens not reported",
  ] : [];
  const stored = report.answerColumn && attempt.answer && `column ${report.answerColumn}`;
  const changeOf = (name) => flips.find((flip) => flip.evaluator === name)?.change;
  const answer = marked ?? attempt.answer;
  const answerAt = (attempt.turns ?? []).findLastIndex(([, label, text]) => label === "assistant" && text === attempt.answer);
  return panel(
    report.repeated ? `Run ${attempt.run + 1} of ${report.runs.length}` : "This run",
    [`item ${attempt.item}`, stored, ...usage, attempt.retry && `retried in ${attempt.retry}`],
    attempt.input && inputList(attempt.input),
    attempt.turns && conversation(attempt.turns, answerAt, answer),
    answerAt < 0 && answerBox(answer),
    ...(attempt.error
      ? [element("div", "judged", pill("errored"), prose("", attempt.error))]
      : attempt.verdicts.map((verdict) => verdictBlock(verdict, changeOf(verdict[0])))),
  );
}

// The baseline's answer beside the attempt that the comparison chose. `flips` all share these two answers.
function changePanels(flips, attempt) {
  const { before, after, sameAnswer } = flips[0];
  const [old, now] = before.answer && after.answer ? markDifference(before.answer, after.answer) : [before.answer, after.answer];
  // Evaluators are only compared where their settings are the same, so the threshold is also the baseline's.
  const thresholdOf = (flip) => attempt?.verdicts.find(([name]) => name === flip.evaluator)?.[3] ?? null;
  const baseline = panel(
    "Baseline", [sameAnswer && "the same answer"],
    answerBox(old), ...flips.map((flip) => seenBlock(flip.evaluator, flip.before, thresholdOf(flip))),
  );
  const current = attempt
    ? attemptPanel(attempt, flips, now)
    : panel("This run", [], answerBox(now), ...flips.map((flip) => seenBlock(flip.evaluator, flip.after, null, flip.change)));
  return element("div", "panels", baseline, current);
}

function detail(row, link) {
  const pairs = new Map();
  for (const flip of row.flips ?? []) {
    const key = JSON.stringify([flip.before.answer, flip.after.answer, flip.after.run]);
    pairs.set(key, [...(pairs.get(key) ?? []), flip]);
  }
  const others = new Set(row.attempts);
  const changes = [...pairs.values()].map((flips) => {
    const { run, answer } = flips[0].after;
    const attempt = row.attempts.find((each) => report.runs[each.run] === run && each.answer === answer);
    others.delete(attempt);
    return changePanels(flips, attempt);
  });
  const absent = report.repeated && row.attempts.length ? report.runs.length - row.attempts.length : 0;
  return element(
    "div", "detail",
    inputList(row.input),
    ...changes,
    others.size && element("div", "panels", ...[...others].map((attempt) => attemptPanel(attempt))),
    absent && element("p", "note", `${absent} of the ${report.runs.length} runs returned no result for this row.`),
    Object.assign(element("a", "permalink small", "Link to this row"), { href: link }),
  );
}
