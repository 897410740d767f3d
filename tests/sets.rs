//! `sangam sets`.

use serde_json::json;

use crate::support::*;

fn synthetic(id: &str, src: &str, tgt: &str) -> String {
    let pair = json!({
        "id": id, "src_lang": "es", "src_text": format!("<BT> {src}"), "tgt_lang": "gn", "tgt_text": tgt,
        "method": "back-translated", "synthetic": ["spa_Latn"], "tag": "<BT>",
    });
    format!("{pair}\n")
}

fn desk() -> Desk {
    let rounds = [("1", "vieja", "tuja"), ("2", "agua", "y"), ("1", "viejo", "tuja")];
    Desk::new()
        .with("dev.es", "¡Buenos días!\n\n")
        .with("dev.gn", "Mba'éichapa\nsolo\n")
        .with(
            "gold.es",
            "\u{feff}agua\r\n\r\nperro\r\nagua\r\nbuenos días\r\ncasa\r\n\r\nuno\u{2028}dos\r\n",
        )
        .with("gold.gn", "y\nhuérfano\njagua\ny\nko'ẽ porã\n \n\npeteĩ mokõi\n")
        .with("more.tsv", "gn\tes\njagua\tperro\njaguá\tperro\nSolo.\túnico\n")
        .with("made.jsonl", String::from_iter(rounds.map(|(id, src, tgt)| synthetic(id, src, tgt))))
}

const STAGES: &str =
    "--dev dev --gold gold --supplementary more.tsv --synthetic made.jsonl --out sets";

#[test]
fn a_pair_is_in_its_best_stage_once_and_blank_lines_shift_nothing() {
    let desk = desk();
    desk.ok(&format!("sets --langs es,gn {STAGES} --tag >>{{code}}<<"));
    let stage = |name: &str| ["src", "tgt"].map(|end| desk.read(&format!("sets/{name}.{end}")));
    assert_eq!(
        stage("gold"),
        [">>gn<< agua\n>>gn<< perro\n>>gn<< uno dos\n", "y\njagua\npeteĩ mokõi\n"]
    );
    assert_eq!(stage("supplementary"), [">>gn<< perro\n", "jaguá\n"]);
    assert_eq!(stage("synthetic"), [">>gn<< <BT> viejo\n", "tuja\n"]);
    assert_eq!(field(&records(&desk.read("sets/synthetic.jsonl")), "method"), ["back-translated"]);
    let expected = "source target stage read blank replaced in_dev in_better repeated kept
spa_Latn grn_Latn dev 2 1 0 0 0 0 1
spa_Latn grn_Latn gold 7 2 0 1 0 1 3
spa_Latn grn_Latn supplementary 3 0 0 1 1 0 1
spa_Latn grn_Latn synthetic 3 0 1 0 1 0 1
";
    assert_eq!(desk.read("sets/counts.tsv").replace('\t', " "), expected);

    desk.ok(&format!("sets --langs es,gn {STAGES} --direction both"));
    assert_eq!(stage("synthetic"), ["<2grn_Latn> <BT> viejo\n<2spa_Latn> tuja\n", "tuja\nviejo\n"]);
}

#[test]
fn a_mistake_leaves_the_last_sets_as_they_were() {
    let desk = desk()
        .with("odd.jsonl", "{\"es\": 1}")
        .with("short.es", "a\nb\nc\n")
        .with("short.gn", "a\n");
    desk.ok(&format!("sets --langs es,gn {STAGES}"));
    let before = desk.read("sets/dev.src");
    for (options, message) in [
        (
            "--gold made.jsonl",
            "made.jsonl:1: it is back-translated, so it belongs under --synthetic",
        ),
        ("--gold odd.jsonl", "most of odd.jsonl can't be read as pairs"),
        ("--gold short", "same number of lines"),
        ("--gold sets/gold.jsonl", "both an input and an output"),
    ] {
        assert_has(&desk.fails(&format!("sets --langs es,gn --out sets {options}")), message);
        assert_eq!(desk.read("sets/dev.src"), before);
    }
}
