//! `sangam eval`. The expected scores are sacreBLEU 2.6's.

use crate::support::*;

const TRANSLATIONS: &str = "The ferry (no. 2) left at 6.30, on 1-2 June &amp; came back.\nनाव सुबह छह बजे चलती है।\n渡船“每天”早上6点出发。\n\n";
const REFERENCES: [&str; 2] = [
    "The ferry No. 2 left at 6.30 on 1-2 June & never came back.\nनाव रोज़ सुबह छह बजे चलती है।\n渡船每天早上6点开。\nYes.\n",
    "Ferry (no. 2) left, then came back.\na\n渡船“每天”出发。\nNo\n",
];

#[test]
fn scores_are_those_of_sacrebleu() {
    let saved = format!("\u{feff}{}\r\n", REFERENCES[0].replace('\n', "\r\n"));
    let desk = Desk::new().with("a", saved).with("b", REFERENCES[1]);
    for (options, chrf, bleu) in [
        ("a --tokenize 13a", "61.87", "46.04"),
        ("a b --tokenize 13a", "64.13", "65.15"),
        ("a --tokenize zh", "61.87", "39.13"),
        ("a --tokenize char", "61.87", "66.17"),
        ("a --tokenize none", "61.87", "30.75"),
    ] {
        let found = desk.pipe(TRANSLATIONS, &format!("eval - {options}")).stdout;
        assert_eq!(found, format!("chrF++\t{chrf}\nBLEU\t{bleu}\n"), "{options}");
    }
}

#[test]
fn files_must_have_as_many_lines() {
    let desk = Desk::new().with("ours", "One\n").with("theirs", "One\nTwo\n");
    assert_has(&desk.fails("eval ours theirs"), "ours has 1 lines, and another file has 2");
}
