// Pairs by meaning, score, site and method.

import { div, download, h, paged, pairCard } from "./parts.js";

export async function search({ langs, signal }) {
  const field = (label, properties) => h("label", {}, `${label} `, h("input", properties));
  const options = (values) => values.map((value) => h("option", { value }, value || "any"));
  const words = h("input", { name: "q", type: "search", className: "grow", dir: "auto", autofocus: true });
  words.placeholder = words.ariaLabel = "Search by meaning, in any language";
  const form = h(
    "form",
    { className: "row", role: "search" },
    words,
    field("From score", { name: "min_score", type: "number", min: 0, max: 1, step: "any", value: 0.5 }),
    field("Site", { name: "site", size: 14, placeholder: "paper.example" }),
    h("label", {}, "Method ", h("select", { name: "method" }, options(["", "mined", "imported"]))),
    h("button", {}, "Search"),
  );
  const query = () => ({ langs, ...Object.fromEntries(new FormData(form)) });
  const results = div("results");
  let latest;
  async function run() {
    const asked = (latest = query());
    results.ariaBusy = true;
    const list = await paged("pairs", asked, signal, (pair) => pairCard(pair), "No pair matches.");
    if (asked !== latest) return;
    results.replaceChildren(list);
    results.ariaBusy = false;
  }
  form.onsubmit = (event) => (event.preventDefault(), run());
  await run();

  const formats = ["jsonl", "parquet", "tmx", ...(langs ? ["tsv"] : [])];
  const save = (format) => download(format, "export", () => ({ ...query(), q: "", format }));
  return [form, results, h("p", { className: "row" }, "Export all that pass the filters as", formats.map(save))];
}
