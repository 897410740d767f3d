// What was set aside, by reason.

import { div, faint, get, h, language, number, text } from "./parts.js";

export async function rejects({ signal }) {
  const { reasons, whole } = await get("rejects", {}, signal);
  const example = (own) => {
    const about = [own.source, own.lang && language(own.lang), own.detail].filter(Boolean).join(" · ");
    return div("card", text(own.text, own.lang), div("faint", about));
  };
  const card = ({ stage, reason, count, examples }, at) => {
    const title = h("summary", {}, h("strong", {}, `${number(count)} ${reason}`), " ", faint(`at ${stage}`));
    return h("details", { className: "card", open: at === 0 }, title, examples.map(example));
  };
  const note = whole ? [] : [faint("There are rarer reasons too, which `sangam rejects` lists.")];
  return reasons.length ? [...note, ...reasons.map(card)] : [faint("Nothing was set aside.")];
}
