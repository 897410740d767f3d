// The run, the yield by language, and pairs as they are found.

import { div, faint, get, h, heading, language, number, pairCard, pause, request, table } from "./parts.js";

const LATEST = 5;
// Work is done in batches, so a rate is over this many seconds.
const WINDOW = 10;

export async function overview({ langs, signal, addLanguages }) {
  const [run, yields, latest] = [div("row nodes"), div(""), div("")];
  let [isStale, due] = [true, 0];
  // Counting a large store takes the miner's time, so it gets a fiftieth at most.
  async function showYield() {
    const start = performance.now();
    if (!isStale || start < due) return;
    const stats = await get("stats", {}, signal);
    [isStale, due] = [false, start + 50 * (performance.now() - start)];
    yields.replaceChildren(yieldTable(stats));
    addLanguages(stats);
  }
  await showYield();
  const history = [];
  async function showRun() {
    const pipeline = await get("pipeline", {}, signal);
    history.push({ time: performance.now(), nodes: pipeline?.nodes });
    history.splice(0, history.length - WINDOW - 1);
    const none = faint("To see a run's rates and lag here, start it with --serve PORT.");
    run.replaceChildren(...(pipeline ? nodeCards(pipeline, history) : [none]));
    return pipeline;
  }
  const some = await get("pairs", { langs, limit: LATEST }, signal);
  latest.append(...some.items.map((pair) => card(pair)));

  (async (pipeline) => {
    while (await pipeline) pipeline = pause(1000).then(showRun);
  })(await showRun());
  follow(langs, signal, async (event, data) => {
    const old = () => [...latest.children].find((own) => own.id === (data.id ?? data));
    if (event === "settled") return showYield();
    isStale = true;
    // Nothing moves under someone who is judging a pair.
    if (latest.contains(document.activeElement)) return;
    old()?.remove();
    if (event === "pair") latest.prepend(card(data));
    latest.children[LATEST]?.remove();
  });
  return [heading("Pipeline"), run, heading("Yield"), yields, heading("Pairs, live"), latest];
}

const card = (pair) => Object.assign(pairCard(pair), { id: pair.id });

function nodeCards({ nodes, lag }, history) {
  const seconds = (history.at(-1).time - history[0].time) / 1000;
  const box = (title, figure, ...notes) =>
    div("card", h("strong", {}, title), div("rate", figure), notes.map((own) => div("faint", own)));
  const node = ({ name, inputs, done, waiting }, at) => {
    const rate = seconds ? (done - history[0].nodes[at].done) / seconds : 0;
    const from = inputs.length ? `from ${inputs.join(", ")}` : "source";
    return box(name, `${rate.toFixed(rate < 10 ? 1 : 0)}/s`, `${number(done)} done, ${number(waiting)} here`, from);
  };
  const behind = ([topic, count]) => box("Lag", number(count), `messages in ${topic}`);
  return [...Object.entries(lag).map(behind), ...nodes.map(node)];
}

function yieldTable({ directions }) {
  if (!directions.length) return faint("Nothing has been mined into this store.");
  const max = Math.max(1, ...directions.map((own) => own.pairs));
  const row = ({ src_lang, tgt_lang, pairs, doubtful }) => [
    `${language(src_lang)} and ${language(tgt_lang)}`,
    number(pairs),
    h("meter", { max, value: pairs, ariaLabel: "Beside the largest" }),
    number(doubtful),
  ];
  return table(["Languages", "Pairs", "", "Below the cut"], directions.map(row), "yields");
}

// Not by EventSource, which can't send the token.
async function follow(langs, signal, each, since) {
  const response = await request("feed", { langs, since }, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const events = (rest + part.value).split("\n\n");
    rest = events.pop();
    for (const [event, data] of events.map((own) => own.match(/event: (.*)\ndata: ([^]*)/).slice(1))) {
      if (event === "settled") since = JSON.parse(data);
      await each(event, JSON.parse(data));
    }
  }
  pause(2000).then(() => follow(langs, signal, each, since));
}
