// Verdicts on pairs that are drawn by lot, and ratings of generated examples.

import { button, div, download, faint, get, h, heading, paged, pairCard, send, table, text } from "./parts.js";

const KEYS = { a: "accept", r: "reject", c: "correct", s: "skip", b: "back" };
const NOT_SHOWN = ["id", "lang", "url", "method", "models", "meta", "fetched_at", "synthetic", "messages"];

export async function review({ langs, signal }) {
  const [desk, estimate] = [div("desk"), div("precision")];
  const [skipped, seen] = [new Set(), []];
  let isDrawing = false;

  // From the band with the fewest verdicts. Ids are hashes, so a band's first pairs are a fair sample.
  async function draw(bands) {
    for (const band of bands.toSorted((a, b) => a.reviewed - b.reviewed || b.min_score - a.min_score)) {
      const range = { min_score: band.min_score, below: band.max_score < 1 ? band.max_score : 2 };
      let cursor;
      do {
        const page = await get("pairs", { langs, ...range, unreviewed: true, cursor }, signal);
        const pair = page.items.find((own) => !skipped.has(own.id));
        if (pair) return pair;
        cursor = page.next;
      } while (cursor);
    }
  }

  function lay(pair) {
    const hadFocus = desk.contains(document.activeElement);
    seen.push(pair);
    desk.replaceChildren(pair ? pairCard(pair, { sampled: true, after: next }) : h("p", {}, "No pair is left."));
    if (hadFocus) desk.closest("main").focus();
  }

  async function next() {
    isDrawing = true;
    try {
      const bands = await get("precision", { langs }, signal);
      const pair = await draw(bands);
      estimate.replaceChildren(precision(bands));
      lay(pair);
    } finally {
      isDrawing = false;
    }
  }

  const skip = Object.assign(button("Skip", () => (skipped.add(seen.at(-1)?.id), next())), { name: "skip" });
  const back = Object.assign(button("Back", () => seen.length > 1 && lay(seen.splice(-2)[0])), { name: "back" });
  const keys = Object.entries(KEYS).map(([key, name]) => faint(h("kbd", {}, key), ` ${name}`));
  const area = div("", desk, div("row", skip, back, keys));
  function press(event) {
    const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat || isDrawing);
    if (isPlain && KEYS[event.key] && !event.target.matches("textarea, select, input")) {
      event.preventDefault();
      area.querySelector(`button[name=${KEYS[event.key]}]`)?.click();
    }
  }
  addEventListener("keydown", press, { signal });
  await next();

  const gold = download("Export the gold set", "export", () => ({ langs, gold: true }));
  const files = h("p", { className: "row" }, gold, download("Export all verdicts and ratings", "reviews"));
  return [heading("Do these translate each other?"), area, heading("Precision by score"), estimate, files];
}

function precision(bands) {
  const percent = (share) => `${Math.round(100 * share)}%`;
  const row = ({ min_score, max_score, reviewed, right, interval }) => [
    `${min_score} to ${max_score}`,
    reviewed,
    reviewed ? percent(right / reviewed) : "",
    reviewed ? interval.map(percent).join(" to ") : "",
  ];
  return table(["Score", "Reviewed", "Right", "95% interval"], bands.toReversed().map(row));
}

export async function examples({ signal }) {
  const nothing = "No examples. `sangam serve --examples FILE.jsonl` shows those that a pipeline wrote.";
  return [await paged("examples", { limit: 10 }, signal, exampleCard, nothing)];
}

function exampleCard({ example, naturalness, logic }) {
  const ratings = { naturalness, logic };
  const state = h("output", { className: "faint" }, naturalness ? "Saved" : "Rate both, from 1 (very poor) to 5");
  const scale = (name) => {
    const buttons = [1, 2, 3, 4, 5].map((value) => {
      const own = button(value, async () => {
        ratings[name] = value;
        buttons.forEach((other) => (other.ariaPressed = other === own));
        if (!ratings.naturalness || !ratings.logic) return;
        state.value = "Saving";
        await send("POST", "ratings", { example, ...ratings });
        state.value = "Saved";
      });
      return Object.assign(own, { ariaLabel: `${name} ${value}`, ariaPressed: ratings[name] === value });
    });
    return div("row", name[0].toUpperCase() + name.slice(1), buttons);
  };
  const turns = (example.messages ?? []).map((own) => [own.role, own.content ?? own]);
  const fields = Object.entries(example).filter(([key]) => !NOT_SHOWN.includes(key));
  const line = ([label, value]) => [faint(label), text(typeof value === "string" ? value : JSON.stringify(value), example.lang)];
  const about = faint([example.method, ...(example.models ?? [])].join(" · "));
  const foot = div("row", scale("naturalness"), scale("logic"), div("grow", state), about);
  return h("article", { className: "card" }, [...turns, ...fields].map(line), foot);
}
