// Pairs of pages, side by side.

import { div, faint, h, language, paged, score, source, table, text } from "./parts.js";

export async function documents({ langs, signal }) {
  const list = await paged("documents", { langs }, signal, card, "No two pages translate each other.");
  list.querySelector("summary")?.click();
  return [list];
}

function card(pair) {
  const about = `${language(pair.src_lang)} and ${language(pair.tgt_lang)}, found by ${pair.found_by.join(", ")}`;
  const summary = h("summary", {}, score(pair.score), " ", h("bdi", {}, pair.src_sentences[0]), " ", faint(about));
  const details = h("details", { className: "card" }, summary, div("halves", source(pair.src_url), source(pair.tgt_url)));
  const heads = [language(pair.src_lang), "Cosine", language(pair.tgt_lang)];
  summary.addEventListener("click", () => details.append(table(heads, rows(pair), "aligned")), { once: true });
  return details;
}

// Each chunk on a row, and between them what either page has alone.
function rows(pair) {
  const [all, next] = [[], { src: 0, tgt: 0 }];
  function row(ends, cosine) {
    const [src, tgt] = ["src", "tgt"].map((side) => {
      const own = pair[`${side}_sentences`].slice(next[side], (next[side] = ends[side]));
      return own.map((sentence) => text(sentence, pair[`${side}_lang`]));
    });
    const cells = [src, faint(cosine?.toFixed(2)), tgt].map((own) => h("td", {}, own));
    if (src.length + tgt.length) all.push(h("tr", { className: cosine === undefined ? "alone" : "" }, cells));
  }
  for (const { src, tgt, cosine } of pair.alignment) {
    row({ src: src[0], tgt: tgt[0] });
    row({ src: src.at(-1) + 1, tgt: tgt.at(-1) + 1 }, cosine);
  }
  row({ src: Infinity, tgt: Infinity });
  return all;
}
