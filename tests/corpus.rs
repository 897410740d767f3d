//! `sangam clean`, and the folder that it writes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

const DEDUP: &str =
    "[sources.in]\nkinds = 'document'\n[stages.dedup]\nplugin = 'dedup'\ninputs = 'in'\n";

/// Sangam reads its own shards, of either format.
fn rows(desk: &Desk, folder: &str) -> Vec<Value> {
    desk.write("read.toml", copy_to("-"));
    desk.ok(&format!("run read.toml {folder} --store reading")).records()
}

#[test]
fn a_crawl_becomes_a_corpus_by_language_with_a_card() {
    let desk = Desk::new().with("crawl.jsonl", CLEAN_CRAWL);
    desk.ok("clean crawl.jsonl");
    let [english, hindi] = ["eng_Latn", "hin_Deva"]
        .map(|lang| records(&desk.read(&format!("corpus/{lang}/00000.jsonl"))));
    assert_eq!(field(&hindi, "text"), [format!("रामपुर की नाव\n{}", articles()[1].join("\n"))]);
    assert_eq!([&hindi[0]["title"], &hindi[0]["date"]], ["रामपुर की नाव", "2026-05-30"]);
    assert!(english.len() == 1 && field(&english, "text")[0].contains("Write to [EMAIL] "));
    let reasons = BTreeSet::from_iter(field(&desk.rejects(), "reason"));
    assert_eq!(Vec::from_iter(reasons), ["near_duplicate", "opted_out", "short_lines"]);
    assert_has(&desk.read("corpus/README.md"), "| hin_Deva | 1 |");

    desk.ok("clean crawl.jsonl --out other --format parquet --langs hi");
    assert_eq!(rows(&desk, "other")[0]["text"], hindi[0]["text"]);
    assert_eq!(rows(&desk, "other").len(), 1);
}

#[test]
fn a_corpus_remembers_what_it_holds_until_it_starts_over() {
    let [english, hindi] = articles().map(|article| article.join("\n"));
    let desk = Desk::new()
        .with("a.jsonl", documents([&english]))
        .with("b.jsonl", documents([&english, &hindi]));
    let run = |options: &str| {
        desk.ok(&format!("clean {options}"));
        field(&rows(&desk, "corpus"), "text")
    };
    assert_eq!(run("a.jsonl"), [&*english]);
    desk.append("corpus/README.md", "Our licence.");
    assert_eq!(run("a.jsonl b.jsonl"), [&*english, &hindi]);
    assert_eq!(desk.rejects()[0]["detail"], "of a.jsonl:1");
    assert_has(&desk.read("corpus/README.md"), "Our licence.");
    assert_eq!(run("b.jsonl --from-start"), [&*english, &hindi]);
    assert_eq!(run("a.jsonl --from-start"), [&*english]);
    assert_has(&desk.fails("clean a.jsonl --store other"), "name another folder");
    assert_has(&desk.fails("clean a.jsonl --format parquet"), "--from-start replaces them");
    assert_has(&desk.fails("clean corpus"), "both an input and an output");
}

#[test]
fn each_document_is_there_once_however_often_a_run_is_killed() {
    const COUNT: usize = 6000;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text = |_| Vec::from_iter((0..60).map(|_| rng.u32(..).to_string())).join(" ");
    let texts = Vec::from_iter((0..COUNT).map(&mut text));
    let line = |at: usize| {
        format!("{}\n", json!({"text": texts[at % COUNT], "lang": (["hi", "ta"][at % 2])}))
    };
    for format in ["jsonl", "parquet"] {
        let pipeline = format!(
            "{DEDUP}[sinks.out]\ninputs = 'dedup'\n\
            corpus = {{ to = 'out', format = '{format}', shard_mb = 0.2 }}"
        );
        let desk = Desk::new().with("p.toml", pipeline);
        for end in [2000, 4000, COUNT] {
            desk.write("in.jsonl", String::from_iter((0..end).map(line)));
            let _running = desk.start("run p.toml in.jsonl");
            let shard = format!("{:05}", end / 700 - 1);
            let files =
                || std::fs::read_dir(desk.path("out/hin_Deva")).into_iter().flatten().flatten();
            eventually("a new shard", || {
                files().any(|file| file.file_name().to_string_lossy().contains(&shard))
            });
        }
        desk.write("in.jsonl", String::from_iter((0..COUNT + 500).map(line)));
        desk.ok("run p.toml in.jsonl");
        let mut found = field(&rows(&desk, "out"), "text");
        found.sort();
        assert!(found.iter().eq(BTreeSet::from_iter(&texts)), "{format}: {}", found.len());
        assert_eq!(field(&desk.rejects(), "reason"), ["duplicate"; 500]);
        assert_has(&desk.read("out/README.md"), "| tam_Taml | 3000 |");
    }
}

#[test]
fn hosts_on_one_server_keep_one_copy_between_them() {
    let Ok(url) = std::env::var("QDRANT_URL") else {
        return eprintln!("skipped: QDRANT_URL is not set");
    };
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = Vec::from_iter(
        (0..500).map(|_| String::from_iter((0..80).map(|_| format!("{} ", rng.u32(..))))),
    );
    let (desk, store) = (Desk::new(), format!("--store {url}/test{}?shards=3", fastrand::u64(..)));
    let hosts = ["a", "b"].map(|host| {
        let sink = format!("[sinks.out]\ninputs = 'dedup'\nto = '{host}.out'");
        desk.write(&format!("{host}.toml"), format!("name = 'shared'\n{DEDUP}{sink}"));
        // Every second text is the same on both hosts, and the others differ by a word.
        let own = texts
            .iter()
            .zip(["", host].into_iter().cycle())
            .map(|(text, end)| format!("{text}{end}"));
        desk.write(host, documents(own));
        desk.start(&format!("run {host}.toml {host} {store}"))
    });
    hosts.into_iter().for_each(|host| _ = host.finish());
    let kept = field(&records(&(desk.read("a.out") + &desk.read("b.out"))), "text");
    let starts = BTreeSet::from_iter(kept.iter().map(|text| &text[..30]));
    assert_eq!((kept.len(), starts.len()), (500, 500));

    // A host that joins later shares the memory too, and one whose output was deleted starts over.
    desk.write("c.toml", desk.read("a.toml").replace("a.out", "c.out"));
    desk.write("c", desk.read("a"));
    desk.ok(&format!("run c.toml c {store}"));
    assert_eq!(desk.read("c.out"), "");
    std::fs::remove_file(desk.path("c.out")).unwrap();
    desk.ok(&format!("run c.toml c {store}"));
    assert_eq!(desk.read("c.out").lines().count(), 500);
}

#[test]
fn input_that_is_read_again_adds_nothing_twice() {
    let [english, hindi] = articles().map(|article| article.join(" "));
    for name in ["in.jsonl", "in.tsv", "-"] {
        let desk = Desk::new();
        for texts in [&[&*english, "Short"][..], &[&english, &hindi], &[&english, &hindi, "Other"]]
        {
            let content = if name == "in.tsv" {
                format!("text\n{}\n", texts.join("\n"))
            } else {
                documents(texts)
            };
            desk.write(name, &content);
            desk.pipe(&content, &format!("clean {name}"));
        }
        assert_eq!(field(&rows(&desk, "corpus"), "text"), [&*english, &hindi], "{name}");
    }
}
