// What the views share. Text reaches the page only as text nodes, through `h`.

const RIGHT_TO_LEFT = ["Adlm", "Arab", "Hebr", "Mand", "Nkoo", "Rohg", "Syrc", "Thaa"];
const NAMES = new Intl.DisplayNames("en", { type: "language" });

export function h(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const div = (className, ...children) => h("div", { className }, children);
export const faint = (...children) => h("span", { className: "faint" }, children);
export const heading = (title) => h("h2", {}, title);
export const button = (label, onclick) => h("button", { type: "button", onclick }, label);
export const number = (count) => count.toLocaleString("en");
export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

export function table(heads, rows, className = "") {
  const row = (cells) => (cells instanceof Node ? cells : h("tr", {}, cells.map((own) => h("td", {}, own))));
  const head = h("thead", {}, h("tr", {}, heads.map((own) => h("th", { scope: "col" }, own))));
  return h("table", { className }, head, h("tbody", {}, rows.map(row)));
}

function address(path, query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return `api/${path}?${new URLSearchParams(given)}`;
}

export async function request(path, query = {}, options = {}) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(address(path, query), { headers, ...options });
  if (!response.ok) {
    throw Object.assign(new Error((await response.json()).error), { status: response.status });
  }
  return response;
}

export const get = async (path, query, signal) => (await request(path, query, { signal })).json();

export async function send(method, path, body) {
  return (await request(path, {}, { method, body: JSON.stringify(body) })).json();
}

// A link can't carry the token, so with one the file passes through memory.
export function download(label, path, query = () => ({})) {
  return button(label, async () => {
    let link = { href: address(path, query()), download: "" };
    if (sessionStorage.getItem("token")) {
      const response = await request(path, query());
      const name = response.headers.get("Content-Disposition").split("=")[1];
      link = { href: URL.createObjectURL(await response.blob()), download: name };
    }
    h("a", link).click();
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
  });
}

export function language(lang) {
  const locale = new Intl.Locale(lang.replace("_", "-"));
  const usual = new Intl.Locale(locale.language).maximize().script === locale.script;
  return NAMES.of(usual ? locale.language : locale.baseName);
}

export function written(lang) {
  if (!lang) return { lang: "", dir: "auto" };
  const dir = RIGHT_TO_LEFT.includes(lang.split("_")[1]) ? "rtl" : "ltr";
  return { lang: new Intl.Locale(lang.replace("_", "-")).baseName, dir };
}

export const text = (own, lang) => h("p", { className: "text", ...written(lang) }, own);

export function source(url) {
  const properties = { className: "source faint", dir: "ltr", title: url ?? "" };
  const isWeb = /^https?:\/\//i.test(url);
  return h(isWeb ? "a" : "span", { ...properties, href: url, rel: "noreferrer", target: "_blank" }, url);
}

export const score = (value) => h("span", { className: "score", title: "Score" }, value?.toFixed(2) ?? "none");

// A pair with its buttons. `after` is told of each verdict.
export function pairCard(pair, { sampled = false, after = () => {} } = {}) {
  const sides = div("halves");
  const actions = ["accept", "reject", "correct"].map((verdict) => {
    const act = () => (verdict === "correct" ? edit() : judge({ verdict }));
    return Object.assign(button(verdict[0].toUpperCase() + verdict.slice(1), act), { name: verdict });
  });
  const current = (side) => pair.review?.[`${side}_text`] ?? pair[`${side}_text`];
  const side = (own, body) => div("", body, source(pair[`${own}_url`]));

  function show() {
    sides.replaceChildren(...["src", "tgt"].map((own) => side(own, text(current(own), pair[`${own}_lang`]))));
    actions.forEach((own) => (own.ariaPressed = own.name === pair.review?.verdict));
  }

  // The same verdict again takes it back.
  async function judge(review) {
    if (review.verdict !== "correct" && review.verdict === pair.review?.verdict) {
      await send("DELETE", "reviews", { id: pair.id });
      pair.review = null;
    } else {
      const saved = await send("POST", "verdicts", { id: pair.id, src_lang: pair.src_lang, sampled, ...review });
      pair.review = saved.verdict === review.verdict ? review : { verdict: saved.verdict };
    }
    show();
    after();
  }

  function edit() {
    const boxes = ["src", "tgt"].map((own) => {
      const lang = pair[`${own}_lang`];
      return h("textarea", { className: "text", value: current(own), ariaLabel: language(lang), ...written(lang) });
    });
    const save = () => judge({ verdict: "correct", src_text: boxes[0].value, tgt_text: boxes[1].value });
    const cancel = () => (show(), actions[2].focus());
    for (const box of boxes) {
      box.onkeydown = (event) => {
        if (event.key === "Escape") cancel();
        if (event.key === "Enter" && !event.shiftKey && !event.isComposing) event.preventDefault(), save();
      };
    }
    const keys = div("row", button("Save", save), button("Cancel", cancel));
    sides.replaceChildren(side("src", boxes[0]), div("", boxes[1], keys));
    boxes[1].focus();
  }

  show();
  const about = faint(`${language(pair.src_lang)} and ${language(pair.tgt_lang)}, ${pair.method}`);
  return h("article", { className: "card pair" }, sides, div("row", score(pair.score), div("grow", about), actions));
}

// A list that grows by the API's cursor.
export async function paged(path, query, signal, card, nothing) {
  const list = div("");
  const more = button("More", () => load().then((first) => first?.querySelector("a, button, summary")?.focus()));
  let cursor;
  async function load() {
    more.hidden = true;
    let page;
    do {
      page = await get(path, { ...query, cursor }, signal);
      cursor = page.next;
    } while (cursor && !page.items.length);
    const cards = page.items.map(card);
    list.append(...cards);
    if (!list.children.length) list.append(h("p", { className: "faint" }, nothing));
    more.hidden = !cursor;
    return cards[0];
  }
  await load();
  return div("", list, more);
}
