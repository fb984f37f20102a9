// What an open row shows.
const TURN_TITLES = { call: "calls ", result: "tool result" };

// In the direction of its own language.
function prose(className, content) {
  return Object.assign(element("p", className, content), { dir: "auto" });
}

// A turn's text may be a fragment with its differences marked.
function conversation(turns) {
  const items = turns.map(([kind, label, text]) => {
    const role = kind === "message" && ["user", "assistant"].includes(label) ? label : "aside";
    return element("li", `turn ${kind} ${role}`, element("span", "label", TURN_TITLES[kind], label), prose("", text));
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
    report.lowerIsBetter.includes(name) && "lower is better",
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

// What was said, in order. `marks` has the answer and the calls with their differences from the other side's.
function exchange(row, { turns = [], answer }, marks = {}) {
  if (!row.asked) return answerBox(marks.answer ?? answer);
  const calls = [...(marks.calls ?? [])];
  const own = turns.map(([kind, label, text]) => [kind, label, (kind === "call" && calls.shift()) || text]);
  const at = turns.findLastIndex(([kind, label, text]) => kind === "message" && label === "assistant" && text === answer);
  if (answer) own[at < 0 ? own.length : at] = ["message", "assistant", marks.answer ?? answer];
  return element("div", "", conversation([...row.asked, ...own]), !answer && answerBox(null));
}

// The marks of the baseline's side and of this run's. Each call is paired with the next one of the same tool.
function differences(before, after) {
  const [old, now] = before.answer && after.answer ? markDifference(before.answer, after.answer) : [];
  const [oldCalls, newCalls] = [before, after].map(({ turns = [] }) => turns.filter(([kind]) => kind === "call"));
  const marks = [{ answer: old, calls: oldCalls.map(() => null) }, { answer: now, calls: newCalls.map(() => null) }];
  oldCalls.forEach(([, tool, text], index) => {
    const other = newCalls.findIndex(([, name], place) => name === tool && !marks[1].calls[place]);
    if (other >= 0) [marks[0].calls[index], marks[1].calls[other]] = markDifference(text, newCalls[other][2]);
  });
  return marks;
}

// Its marked words take the colour of `tone`.
function panel(title, facts, tone, ...body) {
  const heading = element("h4", "", element("b", "", title), ...facts.filter(Boolean).map((fact) => ` \u00b7 ${fact}`));
  return element("div", `panel ${tone}`, heading, ...body);
}

// The better side of a change is green and the worse one red, whichever came first.
const toneOf = (flip, side) => ((flip.change === "fixed") === (side === "after") ? "good" : "bad");

function attemptPanel(row, attempt, flips = [], marks = {}) {
  const usage = report.hasTarget && !attempt.error ? [
    attempt.latency ? durationText(attempt.latency) : "latency not reported",
    attempt.tokens ? `${numberText(attempt.tokens)} tokens` : "tokens not reported",
  ] : [];
  const stored = report.answerColumn && attempt.answer && `column ${report.answerColumn}`;
  const changeOf = (name) => flips.find((flip) => flip.evaluator === name && flip.change !== "errored")?.change;
  const retry = attempt.verdicts.some(([, outcome]) => outcome === "errored") && report.retry[attempt.run];
  return panel(
    report.repeated ? `Run ${attempt.run + 1} of ${report.runs.length}` : "This run",
    [`item ${attempt.item}`, stored, ...usage, attempt.retry && `retried in ${attempt.retry}`],
    flips.length ? toneOf(flips[0], "after") : "",
    attempt.input && inputList(attempt.input),
    exchange(row, attempt, marks),
    ...(attempt.error
      ? [element("div", "judged", pill("errored"), prose("", attempt.error))]
      : attempt.verdicts.map((verdict) => verdictBlock(verdict, changeOf(verdict[0])))),
    retry && element("p", "small notice", "To run it again: ", element("code", "command", retry)),
  );
}

// The baseline's panel, and that of the attempt which the comparison chose. `flips` all share these two answers.
function changePanels(row, flips, attempt) {
  const { before, after, sameAnswer } = flips[0];
  const [old, now] = differences(before, attempt ?? after);
  // Evaluators are only compared where their settings are the same, so the threshold is also the baseline's.
  const thresholdOf = (flip) => attempt?.verdicts.find(([name]) => name === flip.evaluator)?.[3] ?? null;
  const baseline = panel(
    "Baseline", [sameAnswer && "the same answer"], toneOf(flips[0], "before"),
    exchange(row, before, old), ...flips.map((flip) => seenBlock(flip.evaluator, flip.before, thresholdOf(flip))),
  );
  if (attempt) return [baseline, attemptPanel(row, attempt, flips, now)];
  const verdicts = flips.map((flip) => seenBlock(flip.evaluator, flip.after, null, flip.change));
  return [baseline, panel("This run", [], toneOf(flips[0], "after"), exchange(row, after, now), ...verdicts)];
}

// What the gate proved or excused, and how the tool calls differ from the baseline's.
function findings(row) {
  const calls = new Set((row.flips ?? []).flatMap((flip) => flip.calls));
  const facts = [
    ...(row.accepted === undefined ? [] : [["Accepted", row.accepted]]),
    ...[...calls].map((text, index) => [index ? "" : "Tool calls", text]),
    ...(row.proofs ?? []),
    ...(row.history ?? []),
  ].map(([name, text]) => [name, text.replaceAll(" -> ", " \u2192 ")]);
  return facts.length && Object.assign(inputList(facts), { className: "facts history" });
}

function detail(row, link) {
  const pairs = new Map();
  for (const flip of row.flips ?? []) {
    const key = JSON.stringify([flip.before.answer, flip.after.answer, flip.after.run]);
    pairs.set(key, [...(pairs.get(key) ?? []), flip]);
  }
  const baselines = [];
  const attempts = new Map(row.attempts.map((attempt) => [attempt, attemptPanel(row, attempt)]));
  for (const flips of pairs.values()) {
    const { run, answer } = flips[0].after;
    const attempt = row.attempts.find((each) => report.runs[each.run] === run && each.answer === answer);
    const [baseline, current] = changePanels(row, flips, attempt);
    baselines.push(baseline);
    attempts.set(attempt ?? flips, current);
  }
  const absent = report.repeated && row.attempts.length ? report.runs.length - row.attempts.length : 0;
  return element(
    "div", "detail",
    inputList(row.input),
    findings(row),
    element("div", "panels", ...baselines, ...attempts.values()),
    absent && element("p", "note", `${absent} of the ${report.runs.length} runs returned no result for this row.`),
    Object.assign(element("a", "permalink small", "Link to this row"), { href: link }),
  );
}
