// Tokens per turn, against resending everything. Only the lines stretch, so labels stay legible at any width.

import { h, svg } from "./dom.js";
import { number } from "./format.js";

const SERIES = [
  ["tokens_if_resent", "resent", "Resending everything"],
  ["tokens", "sent", "memkit"],
];

export function tokenChart(turns) {
  const highest = turns.reduce((most, turn) => Math.max(most, turn.tokens, turn.tokens_if_resent), 6);
  const step = roundStep(highest / 6);
  const steps = Math.ceil(highest / step);
  const y = (tokens) => 100 - (100 * tokens) / (step * steps);
  // One turn alone is drawn as a level line.
  const drawn = turns.length > 1 ? turns : [turns[0], turns[0]];
  const points = (key) => drawn.map((turn, n) => `${(100 * n) / (drawn.length - 1)},${y(turn[key])}`).join(" ");
  const total = (key) => number(turns.reduce((sum, turn) => sum + turn[key], 0));
  const ticks = Array.from({ length: steps + 1 }, (_, n) => step * (steps - n));

  const description = SERIES.map(([key, , label]) => `${label}: ${number(turns.at(-1)[key])} tokens on the last turn`);
  const plot = svg(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": description.join(". ") },
    ticks.map((tick) => svg("line", { x1: 0, x2: 100, y1: y(tick), y2: y(tick) })),
    svg("polygon", { points: `0,100 ${points("tokens")} 100,100` }),
    SERIES.map(([key, name]) => svg("polyline", { class: name, points: points(key) })),
  );
  const legend = SERIES.toReversed().map(([key, name, label]) =>
    h(
      `li.${name}`,
      {},
      h("span.muted", {}, label),
      h("b", {}, total(key)),
      h("span.muted", {}, `in all, ${number(turns.at(-1)[key])} on the last turn`),
    ),
  );
  return h(
    "figure.chart",
    {},
    h("ul.series", {}, legend),
    h(
      "div.y-axis",
      { "aria-hidden": "true" },
      ticks.map((tick) => h("span", {}, number(tick))),
    ),
    plot,
    h("div.x-axis", { "aria-hidden": "true" }, h("span", {}, "turn 1"), h("span", {}, `turn ${number(turns.length)}`)),
  );
}

/** The next of 1, 2, 5, 10, 20 and so on. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}
