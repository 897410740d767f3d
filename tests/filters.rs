//! The plugins that judge documents, in the sandbox and with real models.

use serde_json::{Value, json};

use crate::support::*;

/// Each text's reason, or nothing if it is kept.
fn reasons(desk: &Desk, lang: &str, texts: &[String], plugin: &str) -> Vec<String> {
    let lines = String::from_iter(
        texts.iter().map(|text| format!("{}\n", json!({"text": text, "lang": lang}))),
    );
    let found = desk.pipe(&lines, &format!("apply {plugin} --annotate")).records();
    let reason = |record: &Value| {
        Some(record["flags"].as_object()?.values().next()?.as_str()?.split(':').next()?.to_owned())
    };
    found.iter().map(|record| reason(record).unwrap_or_default()).collect()
}

#[test]
fn prose_is_kept_and_junk_from_it_is_not() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (lang, article) in ["en", "hi"].into_iter().zip(articles()) {
        let mut shuffled = |line: &String| {
            let mut words = Vec::from_iter(line.split(' '));
            let last = words.len() - 1;
            rng.shuffle(&mut words[..last]);
            words.join(" ")
        };
        let text = article.join("\n");
        let words =
            Vec::from_iter(text.split([' ', '\n', '.', '।']).filter(|word| !word.is_empty()));
        let cases = [
            ("", text.clone()),
            ("too_short", article[0].clone()),
            ("short_lines", text.replace(' ', "\n")),
            ("no_sentences", Vec::from_iter(words.chunks(6).map(|line| line.join(" "))).join("\n")),
            ("repeated_lines", format!("{text}\n{text}")),
            ("symbols", text.replace("e ", "e #").replace("े ", "े #")),
            ("word_salad", Vec::from_iter(article.iter().map(&mut shuffled)).join("\n")),
        ];
        let (expected, texts): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        assert_eq!(reasons(&Desk::new(), lang, &texts, "quality"), expected, "{lang}");
    }
}

#[test]
fn words_are_counted_without_spaces() {
    let thai = "เรือข้ามฟากออกจากฝั่งตะวันออกทุกชั่วโมงตั้งแต่เช้าจนถึงค่ำ เมื่อน้ำในแม่น้ำสูงเกินขีดสีแดงเรือจะหยุดให้บริการจนกว่าน้ำจะลดลง";
    let chinese = "渡船每天从早上六点到傍晚，每小时从东岸出发一次。河水涨过桥上的红线时，渡船就会停开，直到水位下降为止。";
    for (lang, text) in [("th", thai), ("zh", chinese)] {
        let texts = [text.to_owned(), text.chars().take(30).collect()];
        assert_eq!(reasons(&Desk::new(), lang, &texts, "quality"), ["", "too_short"]);
    }
}

#[test]
fn limits_come_from_fineweb_configs_and_from_settings() {
    let desk = Desk::new()
        .with(
            "configs/hin_Deva.yml",
            "min_avg_word_length: 5\r\nstopwords:\r\n- \"\\u0915\\u0947\"\r\n",
        )
        .with("configs/eng_Latn.yml", "top_n_grams:\n- - 2\n  - 0.2\n")
        .with("none/LICENSE", "");
    let [english, hindi] = articles().map(|article| [article.join("\n")]);
    let plugin = "quality --grant fineweb=configs";
    assert_eq!(reasons(&desk, "en", &english, plugin), [""]);
    assert_eq!(reasons(&desk, "hi", &hindi, plugin), ["word_length"]);
    assert_eq!(reasons(&desk, "hi", &hindi, &format!("{plugin} --set min_word_length=2")), [""]);
    assert_eq!(
        reasons(&desk, "hi", &hindi, r#"quality --set by_lang={"hi":{"min_words":500}}"#),
        ["too_short"]
    );
    assert_has(
        &desk.fails("apply quality --grant fineweb=none"),
        "no file with a name like hin_Deva.yml",
    );
}

#[test]
fn a_profile_can_be_learnt_for_any_language() {
    let mut rng = fastrand::Rng::with_seed(1);
    // Words go round a ring, one or two steps at a time.
    let mut sentence = |_| {
        let steps = (0..12)
            .scan(rng.u8(..20), |at, _| Some(std::mem::replace(at, (*at + rng.u8(1..3)) % 20)));
        Vec::from_iter(steps.map(|at| format!("k{}", char::from(b'a' + at)))).join(" ") + "."
    };
    let sentences = Vec::from_iter((0..606).map(&mut sentence));
    let desk = Desk::new().with("bzd.txt", sentences[6..].join("\n")).with("hch.txt", "Too few.");
    desk.ok("train quality bzd.txt --out own.jsonl");
    let backwards =
        |line: &String| Vec::from_iter(line.trim_end_matches('.').rsplit(' ')).join(" ") + ".";
    let texts = [
        sentences[..6].join("\n"),
        Vec::from_iter(sentences[..6].iter().map(backwards)).join("\n"),
    ];
    let plugin = "quality --grant profiles=own.jsonl --set min_variety=0 --set max_repeated_ngrams=1,1,1,1,1,1";
    assert_eq!(reasons(&desk, "bzd", &texts, plugin), ["", "word_salad"]);
    assert_has(&desk.fails("train quality hch.txt --out own.jsonl"), "needs 500");
}

#[test]
fn a_language_model_keeps_the_chosen_share() {
    let [article, _] = articles();
    let desk = Desk::new().with("clean.jsonl", documents(&article[..4]));
    desk.ok("train lm clean.jsonl --out own.arpa");
    let texts = [
        article[4].chars().rev().collect(),
        article[4].clone(),
        "Zwölf Boxkämpfer".into(),
        article[0].clone(),
    ];
    let plugin = "perplexity --grant model=own.arpa";
    assert_eq!(
        reasons(&desk, "en", &texts, &format!("{plugin} --set keep=0.5")),
        ["high_perplexity", "", "high_perplexity", ""]
    );
    let scored = desk.pipe(&documents(&texts), &format!("apply {plugin} --set max=8")).records();
    assert_eq!(field(&scored, "text"), [&*article[0]]);
    assert!(scored[0]["perplexity"].as_f64() > Some(1.0));
    assert_has(&desk.fails("apply perplexity"), "add --grant model=MODEL");
    assert_has(
        &desk.fails("apply perplexity --grant model=clean.jsonl"),
        "no fastText or ARPA file",
    );
}

#[test]
fn a_hub_classifier_gives_what_transformers_gives() {
    let texts = [
        "The ferry stops when the river rises.",
        "How many people live in Berlin? Berlin has 3.5 million people.",
    ];
    let (desk, plugin) =
        (Desk::new(), "classify --grant model=cross-encoder/ms-marco-MiniLM-L6-v2");
    let found = desk.pipe(&documents(texts), &format!("apply {plugin}")).records();
    for (found, expected) in found.iter().zip([0.00285, 0.0568]) {
        assert!(
            (found["scores"]["LABEL_0"].as_f64().unwrap() / expected - 1.0).abs() < 0.15,
            "{found}"
        );
    }
    let bounded = format!(r#"{plugin} --set min={{"LABEL_0":0.02}}"#);
    assert_eq!(reasons(&desk, "en", &texts.map(String::from), &bounded), ["low_score", ""]);
    let headless =
        desk.fails("apply classify --grant model=sentence-transformers/all-MiniLM-L6-v2");
    assert_has(&headless, "no head for sequence classification");
}

#[test]
fn lists_are_read_as_people_save_them() {
    let utf16 = "\u{feff}Red Mark\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    let desk =
        Desk::new().with("words/en.txt", Vec::from_iter(utf16)).with("words/hi.txt", "ferry");
    assert_eq!(
        reasons(&desk, "en", &articles()[0][..2], "moderate --grant words=words"),
        ["", "listed_word"]
    );
}
