//! The rules. `tests/words.rs` has the learned models.

use sangam_sdk::prelude::*;
use unicode_normalization::UnicodeNormalization;
use unicode_script::UnicodeScript;

use crate::{Translit, brahmic};

fn convert(settings: serde_json::Value, text: &str) -> String {
    let plugin: Translit = Harness::new().start(settings).unwrap();
    match plugin.process(Document::new(text).into()).unwrap() {
        Outcome::Emit(records) => json!(records[0])["text"].as_str().unwrap().to_owned(),
        Outcome::Keep => text.to_owned(),
        Outcome::Reject(why) => why,
    }
}

#[test]
fn each_rule_gives_the_usual_spelling() {
    for (to, text, expected) in [
        (
            "Latn",
            "नमस्ते, ज़िंदगी २०२४ में BBC https://a.org/हिंदी देखें।",
            "namastē, ziṁdagī २०२४ mēṁ BBC https://a.org/हिंदी dēkhēṁ|",
        ),
        ("latin", "कई कै कउ वाक्हरि", "kaī kai ka:u vāk:hari"),
        (
            "Latn",
            "தமிழ் அவன் അവൻ ਪੱਕਾ ਪੰਜਾਬ উৎসব ශ්‍රී ලංකා",
            "tamiḻ avaṉ avan\u{200d} pakkā paṁjāba ut\u{200d}saba ś\u{200d}rī laṁkā",
        ),
        ("Deva", "அவன் വാൾ ওড়া Hello Привет 12", "अवऩ् वाळ्\u{200d} ओड़ा Hello Привет 12"),
        ("Deva", "bhārata kī Rāma aur Delhi, water|", "भारत की राम और् Delhi, water।"),
        ("Deva", "Plain English stays.", "Plain English stays."),
        ("Taml", "भगवान् फ़िल्म हिंदी ऋषि", "பகவாந் பில்ம ஹிம்தீ ருஷி"),
        ("Mlym", "अवन् अवन्\u{200d}", "അവന് അവൻ"),
        ("Deva", "ਸ਼ਹਿਰ", "शहिर"),
        ("Guru", "बिल्ली पत्थर", "ਬਿੱਲੀ ਪੱਥਰ"),
        ("Latn", "Љубав и ЏЕП, инјекција", "Ljubav i DŽEP, injekcija"),
        ("Cyrl", "Ljubav i DŽEP, injekcija, Windows", "Љубав и ЏЕП, инјекција, Windows"),
        ("Latn", "Москва, Αθήνα, 北京。 café", "Moskva, Athina, bei jing. café"),
    ] {
        assert_eq!(convert(json!({"to": to}), text), String::from_iter(expected.nfc()));
    }
    assert_eq!(convert(json!({"to": "Latn", "scheme": "ascii"}), "भारत २०।"), "bharata 20.");
}

#[test]
fn no_letter_strays_and_none_is_unassigned() {
    for to in brahmic::SCRIPTS.iter().chain([&unicode_script::Script::Latin]) {
        let letters = ('\u{900}'..'\u{e00}')
            .filter(|own| brahmic::is_assigned(*own) && crate::words::script_of(*own).is_some());
        for letter in letters {
            let text = convert(json!({"to": to.short_name()}), &format!("{letter}{letter}"));
            let is_sound = |char: char| {
                brahmic::is_assigned(char)
                    && (crate::words::script_of(char).is_none() || char.script() == *to)
            };
            assert!(
                text.chars().all(is_sound),
                "{letter} ({:x}) became {text} in {to:?}",
                letter as u32
            );
        }
    }
}

#[test]
fn a_quoted_word_leaves_the_language_as_it_is() {
    let plugin: Translit = Harness::new().start(json!({"to": "Deva"})).unwrap();
    let sides = [("en", "The word தமிழ் means Tamil."), ("ta", "தமிழ் ஒரு மொழி.")];
    let [src, tgt] = sides.map(|(lang, text)| (lang.parse().unwrap(), text.to_owned()));
    let Outcome::Emit(made) = plugin.process(Pair::new(src, tgt).into()).unwrap() else { panic!() };
    assert_eq!(
        [&json!(made[0])["src_lang"], &json!(made[0])["tgt_lang"]],
        ["eng_Latn", "tam_Deva"]
    );
}

#[test]
fn any_devanagari_comes_back_from_iso() {
    let letters = Vec::from_iter("ँंःअआइईउऊऋएऐओऔऑॲकखगडढतनफयरऱळह़ऽािीुृॅेैॉोौ्ॐ\u{200d}".chars());
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let word = String::from_iter(
            ['क']
                .into_iter()
                .chain((0..rng.usize(..6)).map(|_| letters[rng.usize(..letters.len())]))
                .nfc(),
        );
        let latin = convert(json!({"to": "Latn"}), &word);
        assert_eq!(
            convert(json!({"to": "Deva", "from": "Latn"}), &latin),
            word,
            "by way of {latin}"
        );
    }
}
