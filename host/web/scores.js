// The scores' histogram, with a cut to drag and the pairs that lie nearest it.

import { div, download, get, h, heading, number, pairCard } from "./parts.js";

const SHOWN = 4;

export async function scores({ langs, signal }) {
  const { histogram, kept } = await get("scores", { langs }, signal);
  const bins = histogram.length;
  const tallest = Math.log1p(Math.max(1, ...histogram));
  const bars = histogram.map((count) => {
    const bar = h("i");
    bar.style.height = `${(9 * Math.log1p(count)) / tallest}rem`;
    return div("", count ? number(count) : "", bar);
  });
  const cut = h("input", { type: "range", min: 0, max: 1, step: 1 / bins, ariaLabel: "Cut", autofocus: true });
  cut.value = sessionStorage.getItem("cut") ?? 0.5;
  const [summary, below, above] = [h("output", { className: "grow" }), div("below"), div("above")];

  // From the nearest bins that have enough, as pairs come in no order of score.
  async function nearest(edge, step) {
    let end = edge;
    for (let count = 0; count < SHOWN && end + step >= 0 && end + step <= bins; end += step) {
      count += histogram[Math.min(end, end + step)];
    }
    if (end === edge) return [];
    const [low, high] = [Math.min(edge, end), Math.max(edge, end)];
    const range = { min_score: low / bins, below: high === bins ? 2 : high / bins };
    const { items } = await get("pairs", { langs, ...range, limit: 200 }, signal);
    return items.sort((a, b) => step * (a.score - b.score)).slice(0, SHOWN);
  }

  async function move() {
    // The last bin holds the scores of 1 too, so no cut lies beyond it.
    cut.value = Math.min(cut.value, 1 - 1 / bins);
    const value = cut.value;
    const edge = Math.round(value * bins);
    sessionStorage.setItem("cut", value);
    bars.forEach((bar, at) => (bar.className = at < edge ? "below" : ""));
    summary.value = `--min-score ${value} keeps ${number(kept[edge])} of ${number(kept[0])} pairs`;
    const sides = await Promise.all([nearest(edge, -1), nearest(edge, 1)]);
    if (cut.value !== value) return;
    [below, above].forEach((list, at) => {
      list.replaceChildren(...(sides[at].length ? sides[at].map((pair) => pairCard(pair)) : ["None."]));
    });
  }
  cut.oninput = move;
  await move();

  const axis = div("axis faint", [0, 0.25, 0.5, 0.75, 1].map((own) => h("span", {}, own)));
  const save = download("Export these", "export", () => ({ langs, min_score: cut.value }));
  return [
    heading("Pairs by score, on a log scale"),
    div("card", div("chart", div("bars", bars), cut), axis, div("row", summary, save)),
    div("halves", div("", heading("Just below the cut"), below), div("", heading("From the cut on"), above)),
  ];
}
