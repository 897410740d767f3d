//! What `sangam pairs` derives, selects and writes.

use std::collections::BTreeSet;
use std::fs::File;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;
use serde_json::json;

use crate::support::*;

/// English with all its Hindi, and with its first three lines in Tamil.
fn three_languages() -> Desk {
    let page = |lang, lines: &[&str]| event(lang, lang, "2026-06-01", &lines.join("\n"));
    let crawl = page("en", &NOTICE[0]) + &page("hi", &NOTICE[1]) + &page("ta", &NOTICE[2][..3]);
    let desk = Desk::new();
    desk.pipe(&crawl, "mine - --langs en,hi,ta");
    desk
}

fn trust(desk: &Desk, lang: &str, pairs: impl IntoIterator<Item = (String, String)>) {
    let line = |(src, tgt)| {
        format!(
            "{}\n",
            json!({"src_lang": "en", "src_text": src, "tgt_lang": lang, "tgt_text": tgt})
        )
    };
    desk.pipe(
        &pairs.into_iter().map(line).collect::<String>(),
        "import - --format jsonl --trusted",
    );
}

#[test]
fn languages_are_joined_through_a_shared_sentence() {
    let desk = three_languages();
    assert_eq!(desk.pairs("--langs hi,ta"), notice_pairs(1, 2, 3));
    let pair = &desk.ok("pairs --pivot en --format jsonl").records()[0];
    assert_eq!((&pair["method"], &pair["pivot_lang"]), (&json!("pivoted"), &json!("eng_Latn")));

    let rows = desk.ok("pairs --multi-way --langs en,ta,hi --placeholder ? --format tsv").stdout;
    assert_eq!(rows.lines().count(), 4);
    assert_has(&rows, &format!("{}\t{}\t{}\n", NOTICE[0][0], NOTICE[2][0], NOTICE[1][0]));
    assert_has(&rows, &format!("{}\t?\t{}\n", NOTICE[0][3], NOTICE[1][3]));
}

#[test]
fn many_translations_give_one_pivot_and_a_paraphrase_each() {
    let (desk, english) = (Desk::new(), || NOTICE[0][1].to_owned());
    let hindi = [NOTICE[1][1], "पीने से पहले पानी उबालें।", "पानी उबालकर ही पिएँ।"];
    let tamil = [NOTICE[2][1], "குடிக்கும் முன் நீரைக் கொதிக்க வைக்கவும்."];
    trust(&desk, "hi", hindi.map(|text| (english(), text.to_owned())));
    trust(&desk, "ta", tamil.map(|text| (english(), text.to_owned())));
    assert_eq!(desk.pairs("--langs hi,ta").len(), 1);
    let paraphrases = desk.pairs("--paraphrases --langs hi");
    let texts = BTreeSet::from_iter(paraphrases.iter().flat_map(|(one, other)| [&**one, other]));
    assert_eq!((paraphrases.len(), texts), (2, hindi.into()));
}

#[test]
fn a_second_translation_in_a_crawl_is_a_paraphrase() {
    let (desk, other) = (three_languages(), "महीने में दो बार डॉक्टर इस गाँव में आता है।");
    desk.pipe(&event("other", "hi", "2026-06-01", other), "mine - --langs en,hi");
    let found = desk.pairs("--paraphrases");
    let texts = BTreeSet::from_iter(found.iter().flat_map(|(one, other)| [&**one, other]));
    assert_eq!(texts, [NOTICE[1][3], other].into());
}

#[test]
fn awkward_text_is_intact_or_safe_in_each_format() {
    let (desk, hindi) = (Desk::new(), "\"नदी\u{2028}</seg> & ]]> बढ़ रही है");
    let pair = ("=The \"river\"\tis\r\n<b>rising</b> &amp; wide".to_owned(), hindi.to_owned());
    trust(&desk, "hi", [pair.clone()]);
    assert_eq!(desk.pairs(""), [pair.clone()].into());

    let [english, hindi] =
        ["=The \"river\" is  <b>rising</b> &amp; wide", &hindi.replace('\u{2028}', " ")];
    assert_eq!(desk.ok("pairs --format tsv").stdout, format!(" {english}\t {hindi}\n"));
    desk.ok("pairs --format moses --out corpus");
    assert_eq!(desk.read("corpus.en") + &desk.read("corpus.hi"), format!("{english}\n{hindi}\n"));

    desk.ok("pairs --out corpus.TMX");
    desk.ok("import corpus.TMX --trusted --store again");
    assert_eq!(desk.pairs("--store again"), [pair.clone()].into());

    desk.ok("pairs --out corpus.parquet");
    let file = SerializedFileReader::new(File::open(desk.path("corpus.parquet")).unwrap()).unwrap();
    let rows: Vec<_> = file.get_row_iter(None).unwrap().map(Result::unwrap).collect();
    let texts = [2, 5].map(|column| rows[0].get_string(column).unwrap().clone());
    assert_eq!((rows.len(), texts.into()), (1, pair));
}

#[test]
fn since_gives_what_is_new() {
    let desk = Desk::new();
    let all = notice_pairs(0, 1, 4);
    trust(&desk, "hi", all.iter().take(3).cloned());
    let told = desk.ok("pairs --format jsonl").stderr;
    let since = told.split(' ').skip_while(|word| *word != "--since").nth(1).unwrap();
    assert_eq!(desk.pairs(&format!("--since {since}")), [].into());
    trust(&desk, "hi", all.clone());
    assert!(desk.pairs(&format!("--since {since}")).contains(all.last().unwrap()));
    assert_eq!(desk.pairs("--since 1h"), all);
    assert_has(&desk.fails("pairs --since yesterday"), "expected a time like");
}

#[test]
fn splits_cover_the_pairs_and_share_no_sentence_in_any_language() {
    let desk = three_languages();
    desk.pipe(CRAWL, &format!("mine - {LANGS}"));
    let parts =
        ["train", "dev", "test"].map(|part| desk.pairs(&format!("--split {part} --held-out 30")));
    assert_eq!(BTreeSet::from_iter(parts.iter().flatten().cloned()), desk.pairs(""));
    let texts =
        parts.each_ref().map(|part| BTreeSet::from_iter(part.iter().flat_map(|(a, b)| [a, b])));
    for (one, other) in [(0, 1), (0, 2), (1, 2)] {
        assert!(!texts[one].is_empty() && texts[one].is_disjoint(&texts[other]));
    }
}

#[test]
fn what_overlaps_a_benchmark_is_left_out() {
    let desk = three_languages()
        .with("bench/dev.txt", "THE DOCTOR comes to the village twice a month\r\n")
        .with("more.jsonl", json!({"translation": {"hi": NOTICE[1][2]}}).to_string());
    let kept = desk.pairs("--langs en,hi --exclude bench --exclude more.jsonl");
    assert_eq!(kept, notice_pairs(0, 1, 2));
    assert_has(&desk.fails("pairs --exclude absent"), "there is no file or folder absent");
    assert_has(&desk.fails("pairs --format tsv"), "name the two with --langs");
}
