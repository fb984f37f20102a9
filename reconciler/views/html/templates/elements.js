"use strict";
// What the other scripts share. They are joined into one, and text only ever reaches the page as text nodes.
const byId = (id) => document.getElementById(id);
const report = JSON.parse(byId("data").textContent);
const numberText = (number) => number.toLocaleString("en");

// Children that are empty or false are left out.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

const pill = (tone, text = tone) => element("span", `pill ${tone}`, text);

// With enough digits that a near miss does not read as a tie.
function scoreText(score, threshold = null) {
  if (score === null) return "";
  const rounded = Number(Math.abs(score) < 1 ? score.toPrecision(3) : score.toFixed(2));
  const misleads = threshold !== null && Math.sign(rounded - threshold) !== Math.sign(score - threshold);
  return String(misleads ? score : rounded);
}

function durationText(milliseconds) {
  return milliseconds >= 1000 ? `${(milliseconds / 1000).toFixed(2)} s` : `${milliseconds >= 10 ? Math.round(milliseconds) : Number(milliseconds.toPrecision(2))} ms`;
}
