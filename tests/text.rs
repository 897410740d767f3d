//! `lid` and `split` with the real classifier.

use serde_json::{Value, json};

use crate::support::*;

const HINDI: &str = "जब नदी लाल निशान से ऊपर चली जाती है, तो सेवा बंद हो जाती है।";
const ENGLISH: &str = "Lost property is kept at the ticket office for thirty days.";

fn apply(plugin: &str, document: Value) -> Output {
    Desk::new().pipe(&document.to_string(), &format!("apply {plugin}"))
}

#[test]
fn languages_are_told_from_everyday_text() {
    let cases = [
        ("hin_Deva", HINDI),
        ("eng_Latn", "PLEASE KEEP THE DOOR CLOSED AT ALL TIMES"),
        ("zho_Hans", "我们明天见。"),
        ("jpn_Jpan", "明日また会いましょう。"),
        ("swh_Latn", "Panda mbegu mara tu mvua zinapoanza."),
        ("deu_Latn", "Wir sehen uns morgen wieder."),
    ];
    let found = Desk::new().pipe(&documents(cases.map(|(_, text)| text)), "apply lid").records();
    assert_eq!(field(&found, "lang"), cases.map(|(lang, _)| lang));
}

#[test]
fn a_language_that_nobody_asked_for_is_not_forced() {
    for (text, lang) in [
        ("नदीचे पाणी लाल खुणेच्या वर गेल्यावर सेवा बंद केली जाते.", "mar_Deva"),
        ("Le bac quitte la rive est toutes les heures, sauf quand la rivière monte.", "fra_Latn"),
    ] {
        let output = apply("lid --set langs=en,hi", json!({"text": text}));
        assert_eq!(output.stdout, "");
        assert_has(&output.stderr, &format!("other_language: {lang}"));
    }
}

#[test]
fn a_given_language_is_trusted_unless_the_text_plainly_disagrees() {
    let lang = |given: &str, text: &str| {
        apply("lid", json!({"text": text, "lang": given})).records()[0]["lang"].clone()
    };
    assert_eq!(lang("bho", HINDI), "bho_Deva");
    assert_eq!(lang("gl", "La casa está cerca del mar."), "glg_Latn");
    assert_eq!(
        lang("hch", "Ne nepɨyeikakai hikɨ kiekaritsie"),
        "hch_Latn",
        "the classifier never saw it"
    );
    assert_eq!(lang("mr", &[HINDI; 3].join(" ")), "hin_Deva");
    assert_eq!(lang("en", HINDI), "hin_Deva");
    assert_eq!(lang("sw", ENGLISH), "eng_Latn");
}

#[test]
fn untranslated_english_is_english_sentence_by_sentence() {
    let text = format!("{HINDI} {ENGLISH}\nSave\nLibreOffice Calc में खोलें\n12:30");
    let document =
        apply("split", json!({"text": text, "lang": "hi", "title": "kept"})).records().remove(0);
    assert_eq!(
        field(document["sentences"].as_array().unwrap(), "lang"),
        ["hin_Deva", "eng_Latn", "eng_Latn", "hin_Deva", ""]
    );
    assert_eq!(document["title"], "kept");
}

#[test]
fn a_trained_classifier_can_be_granted() {
    let lines = |words: [&str; 4]| {
        (0..60)
            .map(|i| format!("{} {} {}\n", words[i % 4], words[i / 4 % 4], words[i / 16]))
            .collect::<String>()
    };
    let desk = Desk::new()
        .with("texts/bzd.txt", lines(["ye", "wa", "dör", "tö"]))
        .with("texts/hch.txt", lines(["mɨki", "nepɨ", "tsie", "xika"]));
    desk.ok("train lid texts --out own.ftz");
    let found = desk
        .pipe(&documents(["tö ye dör", "xika mɨki"]), "apply lid --grant lid=own.ftz")
        .records();
    assert_eq!(field(&found, "lang"), ["bzd_Latn", "hch_Latn"]);
}
