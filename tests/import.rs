//! Existing bitext, as people have it.

use std::collections::BTreeSet;

use crate::support::*;

fn rows(format: impl Fn(&str, &str) -> String) -> String {
    NOTICE[0].iter().zip(NOTICE[1]).map(|(english, hindi)| format(english, hindi)).collect()
}

#[test]
fn the_example_keeps_its_right_rows() {
    let desk = Desk::new();
    desk.ok("run $ROOT/examples/import/pipeline.toml");
    assert_eq!(desk.pairs(""), notice_pairs(0, 1, 4));
    assert_eq!(desk.pairs("--min-score 0").len(), 5, "the misaligned row is there, and doubted");
    assert_eq!(field(&desk.rejects(), "reason"), ["wrong_language"]);
    let methods = field(&desk.ok("pairs --format jsonl").records(), "method");
    assert_eq!(BTreeSet::from_iter(methods), ["imported".to_owned()].into());

    desk.ok("import $ROOT/examples/import/corpus.tsv --langs en,hi --trusted");
    assert_eq!(desk.pairs("--min-score 1").len(), 6, "a trusted row is listed whatever its score");
}

#[test]
fn every_form_of_a_corpus_gives_the_same_pairs() {
    let unit = |english: &str, hindi: &str| {
        let english =
            english.replace(" the ", " <bpt i='1'>&lt;b></bpt>the<ept i='1'>&lt;/b></ept> ");
        format!(
            "<tu><tuv xml:lang='HI-IN'><seg>{hindi}</seg></tuv><tuv xml:lang='en-GB'><seg>{english}</seg></tuv></tu>"
        )
    };
    let sheet = rows(|english, hindi| format!("7;\"{hindi}\";{english}\r\n;;\r\n"));
    let desk = Desk::new()
        .with("plain.tsv", rows(|english, hindi| format!("{english}\t{hindi}\n")))
        .with("sheet.CSV", format!("\u{feff}Village notices\r\nid;HINDI;English\r\n{sheet}"))
        .with("wide.tsv", rows(|english, hindi| format!("1.2\t{english}\t{hindi}\n")))
        .with("bars.txt", rows(|english, hindi| format!("{english} ||| {hindi}\n")))
        .with("moses.en", rows(|english, _| format!("{english}\r\n")))
        .with("moses.hi", rows(|_, hindi| format!("{hindi}\n")))
        .with(
            "memory.tmx",
            format!("<tmx><header srclang='en'/><body>{}</body></tmx>", rows(unit)),
        );
    for (store, input) in [
        "plain.tsv --langs en,hi",
        "sheet.CSV --langs en,hi",
        "wide.tsv --langs en,hi --columns 2,3",
        "bars.txt --langs en,hi",
        "moses",
        "memory.tmx",
    ]
    .into_iter()
    .enumerate()
    {
        desk.ok(&format!("import {input} --store {store}"));
        assert_eq!(desk.pairs(&format!("--store {store}")), notice_pairs(0, 1, 4), "{input}");
    }
}

#[test]
fn a_bad_row_costs_itself_and_an_unclear_file_is_refused() {
    let good = rows(|english, hindi| format!("{english}\t{hindi}\n"));
    let desk = Desk::new()
        .with("gaps.tsv", [good.as_bytes(), b"One column only\n\xff\t\xfe\na\tb\tc\n"].concat())
        .with("wide.tsv", rows(|english, hindi| format!("1.2\t{english}\t{hindi}\n")))
        .with("short.en", NOTICE[0].join("\n"))
        .with("short.hi", NOTICE[1][1..].join("\n"));
    desk.ok("import gaps.tsv --langs en,hi");
    assert_eq!(desk.pairs(""), notice_pairs(0, 1, 4));
    assert_eq!(field(&desk.rejects(), "reason"), ["empty_side", "invalid_utf8", "invalid_record"]);
    assert_has(&desk.fails("import wide.tsv --langs en,hi"), "--columns 2,3");
    assert_has(&desk.fails("import short"), "short.en has 4 and short.hi has 3");
    assert_has(&desk.fails("import gaps.tsv"), "--langs en,hi");
}

#[test]
fn a_pair_that_is_both_mined_and_imported_is_listed_once() {
    let desk = Desk::new().with("corpus.tsv", format!("{}\t{}\n", NOTICE[1][0], NOTICE[0][0]));
    let page = |lang, at: usize| event(lang, lang, "2026-06-01", &NOTICE[at].join("\n"));
    desk.pipe(&(page("en", 0) + &page("hi", 1)), "mine - --langs en,hi");
    desk.ok("import corpus.tsv --langs hi,en");
    assert_eq!(desk.ok("pairs --langs en,hi --format tsv").stdout.lines().count(), 4);
    assert_eq!(desk.pairs("--langs en,hi"), notice_pairs(0, 1, 4));
}
