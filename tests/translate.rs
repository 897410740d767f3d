//! `translate` and its recipes, on real models.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const T5: &str = "google-t5/t5-small";
const ENGLISH: &str = include_str!("../examples/translate/english.jsonl");
const SCHOOL: &str = "The school has 240 pupils.";

/// What the recipe of that name writes, all of which must have the `method`.
fn recipe(desk: &Desk, name: &str, method: &str) -> Vec<Value> {
    desk.ok(&format!("run $ROOT/examples/translate/{name}.toml"));
    let made = records(&desk.read(&format!("{name}.jsonl")));
    assert_eq!(BTreeSet::from_iter(field(&made, "method")), [method.to_owned()].into(), "{name}");
    made
}

/// The text that is paired with `text`.
fn beside(pairs: &[Value], text: &str) -> String {
    let (sources, targets) = (field(pairs, "src_text"), field(pairs, "tgt_text"));
    let mut both = sources.iter().zip(&targets).flat_map(|(a, b)| [(a, b), (b, a)]);
    both.find(|(own, _)| *own == text).unwrap_or_else(|| panic!("{pairs:?}")).1.clone()
}

#[test]
fn monolingual_text_becomes_pairs() {
    let desk = Desk::for_recipes();
    for (name, method, langs, start) in [
        ("copy", "copied", ["eng", "eng"], SCHOOL),
        ("back-translation", "back-translated", ["deu", "eng"], "Die Schule hat 240 Schüler"),
        ("tagged", "back-translated-tagged", ["deu", "eng"], "<BT> Die Schule"),
        ("sampled", "back-translated-sampled", ["deu", "eng"], ""),
        ("forward", "forward-translated", ["eng", "deu"], "Die Schule"),
        ("related", "back-translated-related", ["fra", "eng"], "L"),
    ] {
        let pairs = recipe(&desk, name, method);
        assert_eq!(pairs.len(), 7, "{name}");
        let made = beside(&pairs, SCHOOL);
        assert!(made.starts_with(start) && made.contains("240"), "{name}: {made}");
        let [src, tgt] = langs.map(|code| format!("{code}_Latn"));
        assert_eq!([&pairs[0]["src_lang"], &pairs[0]["tgt_lang"]], [&src, &tgt]);
        assert_eq!(pairs[0]["tgt_url"], "https://village.example/market");
        assert_eq!(pairs[0]["models"], if name == "copy" { json!([]) } else { json!([T5]) });
    }
    assert_ne!(
        field(&records(&desk.read("sampled.jsonl")), "src_text"),
        field(&records(&desk.read("forward.jsonl")), "tgt_text")
    );
}

#[test]
fn a_sample_depends_on_its_seed_and_not_on_its_batch() {
    let sample = |input: &str, seed: u8| {
        let line = format!(
            "apply translate --set model={T5} --set to=de --set top_p=0.95 --set seed={seed}"
        );
        field(&Desk::new().pipe(input, &line).records(), "text")
    };
    let all = sample(ENGLISH, 1);
    assert_eq!(sample(ENGLISH.lines().next().unwrap(), 1)[0], all[0]);
    assert_ne!(sample(ENGLISH, 2), all);
}

#[test]
fn pivots_say_what_they_went_through() {
    let desk = Desk::for_recipes();
    let pairs = recipe(&desk, "pivot-corpus", "pivot-translated");
    assert_has(&beside(&pairs, "Pe y ho'ysã."), "eau est froide");
    assert_eq!(
        [&pairs[0]["pivot_text"], &pairs[0]["tgt_lang"]],
        ["The water is cold.", "grn_Latn"]
    );

    let pairs = recipe(&desk, "via-pivot", "back-translated-via-pivot");
    assert_has(&beside(&pairs, "Das Wasser ist sehr kalt."), "eau");
    assert_eq!(pairs[0]["models"], json!(["google/flan-t5-small", T5]));
    assert_eq!(
        (&pairs[0]["pivot_lang"], &pairs[0]["synthetic"]),
        (&json!("eng_Latn"), &json!(["fra_Latn"]))
    );
}

#[test]
fn a_round_trip_keeps_some_and_rejects_others() {
    let desk = Desk::for_recipes();
    let kept = recipe(&desk, "round-trip", "back-translated-round-trip").len();
    let reasons = field(&desk.rejects(), "reason");
    assert!(
        !reasons.is_empty() && reasons.iter().all(|reason| reason == "round_trip"),
        "{reasons:?}"
    );
    assert_eq!(kept + reasons.len(), 7);
}

#[test]
fn only_the_gaps_of_rows_are_filled() {
    let desk = Desk::for_recipes();
    let rows = recipe(&desk, "fill-gaps", "gap-filled");
    desk.ok("sets --langs en,de,fr --synthetic fill-gaps.jsonl --out sets");
    let methods = field(&records(&desk.read("sets/synthetic.jsonl")), "method");
    assert_eq!(methods, ["imported", "gap-filled", "gap-filled", "imported"]);
    assert_eq!(rows[0]["texts"]["deu_Latn"], "Das Wasser ist sehr kalt.");
    assert_has(rows[0]["texts"]["fra_Latn"].as_str().unwrap(), "froide");
    assert_has(rows[1]["texts"]["deu_Latn"].as_str().unwrap(), "Stadt");
    assert_eq!(
        [&rows[0]["synthetic"], &rows[1]["synthetic"]],
        [&json!(["fra_Latn"]), &json!(["deu_Latn"])]
    );
}

#[test]
fn translationese_is_filtered_and_never_passes_for_found_text() {
    let desk = Desk::for_recipes();
    desk.ok("train lm $ROOT/examples/translate/german.txt --out de.arpa");
    desk.ok("run $ROOT/examples/translate/translationese.toml");
    assert_eq!(field(&desk.rejects(), "reason"), ["high_perplexity"]);
    assert_has(&desk.read("translationese/README.md"), "A machine wrote 2 of these");
    let shard = desk.path("translationese/deu_Latn").read_dir().unwrap().next().unwrap().unwrap();
    assert_has(&std::fs::read_to_string(shard.path()).unwrap(), "translationese");

    let made = desk.pipe(ENGLISH, &format!("apply translate --set model={T5} --set to=de")).stdout;
    assert_has(&desk.pipe(&(made + ENGLISH), "mine - --langs en,de").stderr, "synthetic");
    assert_eq!(desk.pairs("--min-score 0"), BTreeSet::new());
}

#[test]
fn chat_keeps_its_markdown() {
    let desk = Desk::for_recipes();
    let made = recipe(&desk, "chat", "translated");
    let answer = made[0]["messages"][1]["content"].as_str().unwrap();
    for part in
        ["Schritte:\n\n1. ", "**neues Fenster**", "\n2. ", "`ls -l`", "\n\n```sh\nls -l\n```"]
    {
        assert_has(answer, part);
    }
    assert_has(made[1]["chosen"].as_str().unwrap(), "Wasser");
    assert_eq!(field(&desk.rejects(), "reason"), ["language_bound"]);
}

#[test]
fn back_translation_runs_from_topic_to_topic() {
    let broker = Broker::start();
    let desk = Desk::new().env("BROKER", &broker.address());
    desk.pipe(ENGLISH, &format!("publish - --to kafka://{}/monolingual", broker.address()));
    for _ in 0..2 {
        desk.ok("run $ROOT/examples/translate/topics.toml --until-idle");
    }
    let (keys, pairs): (Vec<_>, Vec<_>) =
        broker.messages("synthetic").into_iter().map(|(key, pair)| (key, pair.unwrap())).unzip();
    assert_eq!((keys.len(), keys), (7, field(&pairs, "id")));
    assert_has(&beside(&pairs, SCHOOL), "240 Schüler");
}

#[test]
fn another_round_replaces_the_last_under_the_same_ids() {
    let pipeline = include_str!("../examples/translate/back-translation.toml");
    let desk = Desk::for_recipes().with("english.jsonl", ENGLISH).with("bt.toml", pipeline);
    desk.ok("run bt.toml");
    let first = records(&desk.read("back-translation.jsonl"));
    desk.write("bt.toml", pipeline.replace(T5, "google/flan-t5-small"));
    desk.ok("run bt.toml --from-start");
    let second = records(&desk.read("back-translation.jsonl"));
    assert!(second.len() >= 5);
    for pair in &second {
        let old = first.iter().find(|old| old["id"] == pair["id"]).unwrap();
        assert_eq!(
            (&pair["tgt_text"], &pair["models"]),
            (&old["tgt_text"], &json!(["google/flan-t5-small"]))
        );
    }
}

#[test]
fn hard_text_ends_whole_or_with_a_reason() {
    let people = ["boy", "girl", "doctor", "teacher", "farmer", "driver", "child", "woman"];
    let deeds =
        ["crossed the river", "bought some bread", "read a book", "went home", "sang a song"];
    let clause = |at: usize| format!("the {} {}, ", people[at % 8], deeds[at % 5]);
    let long = String::from_iter((0..40).map(clause)) + "and 4217 people waited.";
    let texts = [format!("Results {} follow.", "-".repeat(3000)), "x".repeat(200_000), long];
    let line = format!(
        "apply translate --set model={T5} --set from=en --set to=de --set beams=1 --annotate"
    );
    let made = Desk::new().pipe(&documents(&texts), &line).records();
    let text = field(&made, "text");
    assert_has(&text[0], &"-".repeat(3000));
    assert_eq!(text[1], texts[1]);
    assert_has(&text[2], "4217");
    assert_has(&text[2], "Fluss");
}

#[test]
fn what_cannot_be_translated_is_said_before_any_work() {
    let desk = Desk::new().with("gpt/config.json", "{\"model_type\": \"gpt2\"}");
    let marian = "$ROOT/host/models/tests/translators/marian";
    for (settings, message) in [
        ("model=gpt --set to=de".to_owned(), "of the gpt2 family"),
        (format!("model={marian} --set to=ta"), "no token for tam_Taml; it has deu_Latn, hin_Deva"),
        (format!("model={T5} --set to=de --set beams=4 --set top_k=5"), "sampling takes one beam"),
        (format!("model={T5}"), "to"),
    ] {
        assert_has(&desk.fails(&format!("apply translate --set {settings}")), message);
    }
    let french = "{\"text\": \"Bonjour à tous.\", \"lang\": \"fr\"}";
    let log =
        desk.pipe(french, &format!("apply translate --set model={marian} --set to=de")).stderr;
    assert_has(&log, "translates from eng_Latn, not fra_Latn");
}
