// Shows the view that the address names. A view gets the chosen languages, and a signal for its end.

import { documents } from "./documents.js";
import { overview } from "./overview.js";
import { get, h, language } from "./parts.js";
import { rejects } from "./rejects.js";
import { examples, review } from "./review.js";
import { scores } from "./scores.js";
import { search } from "./search.js";

const VIEWS = { overview, scores, search, documents, rejects, review, examples };
const [main, choice, fault, login] = ["main", "#langs", "#fault", "#login"].map((own) => document.querySelector(own));
let showing = new AbortController();

async function show() {
  showing.abort();
  showing = new AbortController();
  const { signal } = showing;
  const name = Object.hasOwn(VIEWS, location.hash.slice(1)) ? location.hash.slice(1) : "overview";
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  }
  fault.hidden = login.hidden = true;
  main.ariaBusy = true;
  main.replaceChildren();
  if (choice.length === 1) addLanguages(await get("stats", {}, signal));
  const parts = await VIEWS[name]({ langs: choice.value, signal, addLanguages });
  signal.throwIfAborted();
  main.replaceChildren(...parts);
  main.ariaBusy = false;
}

function addLanguages({ directions }) {
  for (const { src_lang, tgt_lang } of directions) {
    const value = `${src_lang},${tgt_lang}`;
    if ([...choice.options].some((own) => own.value === value)) continue;
    choice.append(h("option", { value }, `${language(src_lang)} and ${language(tgt_lang)}`));
  }
}

const enter = () => show().then(() => (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true }));

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  if (event.reason.name === "AbortError") return;
  fault.textContent = event.reason instanceof TypeError ? "Sangam does not answer." : event.reason.message;
  fault.hidden = false;
  if (event.reason.status === 401) {
    fault.textContent = "This server needs its token.";
    login.hidden = false;
    login.token.focus();
  }
});
login.onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", login.token.value.trim());
  enter();
};
addEventListener("hashchange", enter);
choice.onchange = show;
show();
