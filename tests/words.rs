//! Transliteration, word alignment and what is made of them, on real models.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const HINDI: &str = "मैं स्कूल जाता हूं और किताब पढ़ता हूं।";

fn translit(desk: &Desk, record: Value, settings: &str) -> Vec<Value> {
    let settings = settings.replace(' ', " --set ");
    desk.pipe(&record.to_string(), &format!("apply translit --set {settings}")).records()
}

#[test]
fn the_built_in_models_spell_as_people_type() {
    let desk = Desk::new();
    for (text, lang, to, expected) in [
        ("भारत में स्कूल है।", "hi", "Latn", "bharat mein school hai."),
        ("Yeh kitab mere dost ki hai", "hi-Latn", "Deva", "यह किताब मेरे दोस्त की है"),
        ("சென்னை", "ta", "Latn", "chennai"),
        ("bangladesh", "bn-Latn", "Beng", "বাংলাদেশ"),
        ("pakistan", "ur-Latn", "Arab", "پاکستان"),
    ] {
        let made =
            translit(&desk, json!({"text": text, "lang": lang}), &format!("to={to} scheme=typed"));
        assert_eq!(field(&made, "text"), [expected]);
        assert!(field(&made, "lang")[0].ends_with(to));
    }
    let best = translit(&desk, json!({"text": "kamal"}), "to=Deva scheme=typed best=3");
    assert_eq!(BTreeSet::from_iter(field(&best, "text")).len(), 3);
    assert!(field(&best, "text").contains(&"कमल".to_owned()) && best[2]["rank"] == 3);

    let english = json!({"text": "The weather is nice today."});
    assert_eq!(translit(&desk, english.clone(), "to=Deva scheme=typed"), [english]);
    let other = "{\"text\": \"ನಮಸ್ಕಾರ\", \"lang\": \"kn\"}";
    assert_has(
        &desk.pipe(other, "apply translit --set to=Latn --set scheme=typed").stderr,
        "no_model",
    );
}

#[test]
fn a_pair_changes_the_side_that_can_and_says_so() {
    let pair = json!({"src_lang": "en", "src_text": "India", "tgt_lang": "hi", "tgt_text": "भारत", "method": "mined"});
    let made = &translit(&Desk::new(), pair, "to=Taml")[0];
    assert_eq!(
        [&made["src_text"], &made["tgt_text"], &made["tgt_lang"]],
        ["India", "பாரத", "hin_Taml"]
    );
    assert_eq!(
        (&made["method"], &made["synthetic"]),
        (&json!("mined+transliterated"), &json!(["hin_Taml"]))
    );
}

/// Words of syllables, each in Latin letters and in Georgian ones.
fn georgian(count: usize, seed: u64) -> Vec<(String, String)> {
    let consonants = [
        ("b", "ბ"),
        ("d", "დ"),
        ("kh", "ხ"),
        ("l", "ლ"),
        ("m", "მ"),
        ("sh", "შ"),
        ("r", "რ"),
        ("z", "ზ"),
    ];
    let vowels = [("a", "ა"), ("e", "ე"), ("i", "ი"), ("o", "ო"), ("u", "უ")];
    let mut rng = fastrand::Rng::with_seed(seed);
    let word = |_| {
        (0..rng.usize(3..5))
            .flat_map(|_| [consonants[rng.usize(..8)], vowels[rng.usize(..5)]])
            .unzip()
    };
    (0..count).map(word).collect()
}

fn table(pairs: &[(String, String)]) -> String {
    pairs.iter().map(|(first, second)| format!("{first}\t{second}\n")).collect()
}

fn rows(tsv: &str) -> BTreeSet<(String, String)> {
    let cells = tsv.lines().skip(1).map(|row| Vec::from_iter(row.split('\t')));
    cells.map(|row| (row[0].to_owned(), row[1].to_owned())).collect()
}

#[test]
fn mined_transliterations_train_a_model_that_matches_new_words() {
    let (true_pairs, others) = (georgian(300, 1), georgian(1000, 2));
    let unrelated = others.iter().zip(&others[1..]).map(|(a, b)| (a.0.clone(), b.1.clone()));
    let inflected = (format!("{}m", true_pairs[0].0), true_pairs[0].1.clone());
    let mixed = [true_pairs.clone(), unrelated.collect(), vec![inflected.clone()]].concat();
    let desk = Desk::new().with("mixed.tsv", table(&mixed));
    desk.ok("words translits mixed.tsv --langs en,ka --out mined.tsv");
    let mined = rows(&desk.read("mined.tsv"));
    assert!(
        mined.symmetric_difference(&true_pairs.into_iter().collect()).count() < 15
            && !mined.contains(&inflected)
    );

    desk.ok("train translit mined.tsv --lang ka --out ka.translit");
    let new = georgian(40, 3);
    let (latin, native): (Vec<_>, Vec<_>) = new.iter().cloned().unzip();
    let apply = "apply translit --set to=Geor --set scheme=typed --grant spellings=ka.translit";
    let made = field(&desk.pipe(&documents(&latin), apply).records(), "text");
    assert!(made.iter().zip(&native).filter(|(a, b)| a == b).count() >= 38, "{made:?}");

    desk.write("latin.txt", latin[10..].join(" ") + " " + &latin[0] + "s");
    desk.write("native.txt", native[..30].join(", "));
    let matched = desk.ok("words match native.txt latin.txt --lang ka --model ka.translit").stdout;
    assert_eq!(rows(&matched), new[10..30].iter().cloned().collect());
}

fn recipe(desk: &Desk, name: &str) {
    desk.ok(&format!("run $ROOT/examples/words/{name}.toml"));
}

#[test]
fn entities_go_over_to_the_other_side() {
    let desk = Desk::for_recipes();
    recipe(&desk, "entities");
    let conll = desk.read("entities.conll");
    assert!(
        conll.starts_with("आशा\tB-PER\nवर्मा\tI-PER\nदिल्ली\tB-LOC\nमें\tO\nरहती\tO\nहैं\tO\n।\tO\n\n"),
        "{conll}"
    );
    assert_has(&conll, "संयुक्त\tB-ORG\nराष्ट्र\tI-ORG\nने\tO\nनेपाल\tB-LOC\n");
    let first = &records(&desk.read("entities.jsonl"))[0];
    assert_eq!(
        [&first["method"], &first["lang"], &first["models"][1]],
        ["projected", "hin_Deva", "dslim/bert-base-NER"]
    );
}

#[test]
fn links_give_a_dictionary_and_that_gives_new_pairs() {
    let desk = Desk::for_recipes();
    recipe(&desk, "align");
    assert_has(&desk.read("aligned.tsv"), "The doctor drinks water .\tडॉक्टर पानी पीता है ।\t");
    desk.ok("words dictionary aligned.jsonl --langs en,hi --out dictionary.tsv");
    assert_has(&desk.read("dictionary.tsv"), "\nmilk\tदूध\t2\t1.000\t1.000\t");

    recipe(&desk, "word-by-word");
    let made = records(&desk.read("word-by-word.jsonl"));
    assert_has(made[0]["src_text"].as_str().unwrap(), "दूध बेचता");
    assert_eq!(
        [&made[0]["tgt_text"], &made[0]["method"]],
        ["The doctor sells milk.", "word-by-word-reordered"]
    );

    desk.ok("train lm $ROOT/examples/words/english.txt --out en.arpa");
    desk.ok("train lm $ROOT/examples/words/hindi.txt --out hi.arpa");
    recipe(&desk, "rare-words");
    let made = records(&desk.read("rare-words.jsonl"));
    let both = Vec::from_iter(field(&made, "src_text").into_iter().zip(field(&made, "tgt_text")));
    assert!(
        both.contains(&("The manager drinks tea.".into(), "मैनेजर चाय पीता है।".into())),
        "{both:?}"
    );
}

/// English of a small grammar, and a language that no encoder knows: its words are made up, and its
/// verb comes last.
fn unknown_language(count: usize, seed: u64) -> Vec<(String, String)> {
    let words = [
        "doctor teacher farmer child driver singer neighbour student soldier cook",
        "sells buys finds hides paints loses carries washes breaks wants",
        "red old small heavy wet cheap clean round black broken",
        "boats chairs baskets shoes knives lamps drums ropes pots hats",
    ];
    let (made_up, mut rng) = (georgian(40, 9), fastrand::Rng::with_seed(seed));
    let pair = |_| {
        let chosen = [0, 1, 2, 3].map(|slot| (slot, rng.usize(..10)));
        let english = chosen.map(|(slot, at)| words[slot].split(' ').nth(at).unwrap());
        let own = [0, 3, 2, 1].map(|slot| made_up[10 * slot + chosen[slot].1].0.as_str());
        (format!("The {}.", english.join(" ")), format!("{}.", own.join(" ")))
    };
    (0..count).map(pair).collect()
}

#[test]
fn seed_pairs_teach_the_miner_and_the_aligner_an_unknown_language() {
    let new = unknown_language(12, 2);
    let (english, own): (Vec<_>, Vec<_>) = new.iter().cloned().unzip();
    let sentences = |lang: &str, texts: &[String]| {
        event(&format!("https://{lang}.example/"), lang, "1", &texts.join("\n"))
    };
    let crawl = sentences("en", &english) + &sentences("bzd", &own);
    let desk =
        Desk::new().with("seeds.tsv", table(&unknown_language(300, 1))).with("crawl.jsonl", crawl);
    assert_has(&desk.ok("mine crawl.jsonl --langs en,bzd --store plain").stderr, "train encoder");
    assert!(desk.pairs("--store plain").len() < 3);

    desk.ok("train encoder seeds.tsv --langs en,bzd --out adapted");
    assert!(!desk.ok("mine crawl.jsonl --langs en,bzd --model adapted").stderr.contains("weak"));
    assert_eq!(desk.pairs(""), new.iter().cloned().collect());
    assert_has(
        &desk.fails("mine crawl.jsonl --langs en,bzd --model adapted --store plain"),
        "encoder",
    );

    desk.ok("words dictionary seeds.tsv --langs en,bzd --out dictionary.tsv");
    let pair =
        json!({"src_lang": "bzd", "src_text": own[0], "tgt_lang": "en", "tgt_text": english[0]});
    let aligned =
        desk.pipe(&pair.to_string(), "apply align --grant dictionary=dictionary.tsv").records();
    assert_eq!(aligned[0]["alignment"], "0-1 1-4 2-3 3-2 4-5");
}

#[test]
fn a_corpus_and_chat_data_get_romanised_copies() {
    let desk = Desk::for_recipes();
    recipe(&desk, "romanise");
    assert_has(&field(&records(&desk.read("romanised.jsonl")), "text")[0], "bechta hai.");

    // No model that writes Hindi can be had everywhere, so a server stands in for it.
    let url = Scripted::start(|_, _| Reply::Text(HINDI.into())).url;
    let endpoint =
        format!("[endpoints.'facebook/nllb-200-distilled-600M']\nurl = '{url}'\nkey = '{KEY}'\n");
    desk.write("chat.toml", include_str!("../examples/words/chat.toml").to_owned() + &endpoint);
    desk.write(
        "in.jsonl",
        json!({"id": "a", "prompt": "I go to school and read a book."}).to_string(),
    );
    desk.ok("run chat.toml in.jsonl");
    let made = records(&desk.read("chat.jsonl"));
    assert_eq!([field(&made, "id"), field(&made, "lang")], [["a", "a"], ["hin_Deva", "hin_Latn"]]);
    assert_eq!(field(&made, "method"), ["translated", "translated+transliterated"]);
    assert_has(&field(&made, "prompt")[1], "school");
}
