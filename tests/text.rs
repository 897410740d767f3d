//! `lid` and `split` with the real classifier.

use fasttext::FastText;
use fasttext::args::{Args, LossName, ModelName};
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
fn romanised_text_is_told_from_english_and_from_its_own_script() {
    let cases = [
        ("hin_Latn", "sarkar ne kisanon ke liye ek nayi yojana shuru karne ki ghoshna ki hai"),
        ("urd_Latn", "hukumat ne awam ke liye aik naye mansoobay ka elan kiya hai"),
        ("ben_Latn", "ami tomake onek din dhore khujchi kintu pai ni"),
        ("tam_Latn", "naan naalaikku oorukku poren neengalum vaanga"),
    ];
    let found = Desk::new().pipe(&documents(cases.map(|(_, text)| text)), "apply lid").records();
    assert_eq!(field(&found, "lang"), cases.map(|(lang, _)| lang));
}

#[test]
fn what_is_no_known_language_is_undetermined() {
    let texts = ["xkcq zzvw qpfh jjkl wrtx bnmq", "asdfgh qwerty zxcvbn", "ᏣᎳᎩ ᎦᏬᏂᎯᏍᏗ"];
    let found = Desk::new().pipe(&documents(texts), "apply lid").records();
    assert_eq!(field(&found, "lang"), [""; 3]);
    assert_has(&apply("lid --set langs=en", json!({"text": texts[0]})).stderr, "_language");
}

#[test]
fn paragraphs_have_their_own_languages() {
    let document = json!({"text": format!("{HINDI}\n{HINDI}\n{ENGLISH}\nSave\n12:30")});
    let found = apply("lid --set paragraphs=true", document.clone()).records().remove(0);
    let paragraphs = found["paragraphs"].as_array().unwrap();
    assert_eq!(field(paragraphs, "lang"), ["hin_Deva", "hin_Deva", "eng_Latn", "eng_Latn", ""]);
    assert!(paragraphs[2]["confidence"].as_f64() > Some(0.95));
    assert!((0.6..0.75).contains(&found["lang_score"].as_f64().unwrap()), "{found}");
    let found = apply("lid --set drop_foreign=true", document).records();
    assert_eq!(field(&found, "text"), [format!("{HINDI}\n{HINDI}\nSave\n12:30")]);
}

#[test]
fn languages_can_be_added_or_learnt_alone() {
    let lines = |words: [&str; 4]| {
        (0..60)
            .map(|i| format!("{} {} {}\n", words[i % 4], words[i / 4 % 4], words[i / 16]))
            .collect::<String>()
    };
    let desk = Desk::new()
        .with("texts/bzd.txt", lines(["ye", "wa", "dör", "tö"]))
        .with("texts/hch.txt", lines(["m+ki", "nep+", "tsie", "xika"]));
    for (option, hindi) in [("", "hin_Deva"), ("--alone", "")] {
        desk.ok(&format!("train lid texts --out own.lid {option}"));
        let texts = documents(["tö ye dör", "xika m+ki", HINDI]);
        let found = desk.pipe(&texts, "apply lid --grant lid=own.lid").records();
        assert_eq!(field(&found, "lang"), ["bzd_Latn", "hch_Latn", hindi]);
    }
    desk.write("cut.lid", &std::fs::read(desk.path("own.lid")).unwrap()[..300]);
    assert_has(&desk.fails("apply lid --grant lid=cut.lid"), "cut short");
}

#[test]
fn a_fasttext_model_drops_in_by_path_or_hub_name() {
    let lines = format!("__label__hi {HINDI}\n__label__en {ENGLISH}\n").repeat(200);
    let desk =
        Desk::new().with("lines.txt", lines).env("HF_HUB_CACHE", "hub").env("HF_HUB_OFFLINE", "1");
    let file = "hub/models--some--lid/snapshots/abc/model.bin";
    desk.write("hub/models--some--lid/refs/main", "abc");
    desk.write(file, "");
    FastText::train(fasttext_args(&desk)).unwrap().save_model(desk.path(file)).unwrap();
    for name in [file, "some/lid", "some/lid/model.bin"] {
        let found = desk
            .pipe(&documents([HINDI, ENGLISH]), &format!("apply lid --grant lid={name}"))
            .records();
        assert_eq!(field(&found, "lang"), ["hin_Deva", "eng_Latn"]);
    }
}

#[test]
fn a_quantised_fasttext_model_with_a_tree_labels_as_the_full_one_does() {
    let texts =
        [HINDI, ENGLISH, "Wir sehen uns morgen.", "Panda mbegu mara tu.", "Le bac quitte la rive."];
    let labelled = ["hi", "en", "de", "sw", "fr"].iter().zip(texts).zip([300, 300, 200, 100, 100]);
    let lines =
        labelled.map(|((lang, text), count)| format!("__label__{lang} {text}\n").repeat(count));
    let desk = Desk::new().with("lines.txt", String::from_iter(lines));
    let args = Args {
        loss: LossName::HierarchicalSoftmax,
        minn: 2,
        maxn: 3,
        epoch: 30,
        ..fasttext_args(&desk)
    };
    let mut model = FastText::train(args.clone()).unwrap();
    model.save_model(desk.path("full.bin")).unwrap();
    model.quantize(&args).unwrap();
    model.save_model(desk.path("small.ftz")).unwrap();
    for file in ["full.bin", "small.ftz"] {
        let found =
            desk.pipe(&documents(texts), &format!("apply lid --grant lid={file}")).records();
        assert_eq!(
            field(&found, "lang"),
            ["hin_Deva", "eng_Latn", "deu_Latn", "swh_Latn", "fra_Latn"]
        );
    }
}

fn fasttext_args(desk: &Desk) -> Args {
    let (input, model, loss) = (desk.path("lines.txt"), ModelName::Supervised, LossName::Softmax);
    Args {
        input,
        model,
        loss,
        dim: 8,
        bucket: 1000,
        lr: 1.0,
        thread: 1,
        verbose: 0,
        ..Args::default()
    }
}

#[test]
fn markup_in_a_sample_of_code_is_not_stray() {
    for (element, expected) in [("pre", "<b>bold</b>"), ("p", "bold")] {
        let page = apply("extract", json!({"html": format!("<{element}>&lt;b>bold&lt;/b>")}))
            .records()
            .remove(0);
        assert_eq!(field(&apply("clean", page).records(), "text"), [expected]);
    }
}
