//! Stores that earlier releases wrote. Each in `stores/` is the example crawl, mined by that release.
//! Format 3 was begun with loose English lines, so that it has sketches, and one pair has a verdict.

use std::process::Command;

use crate::support::*;

fn stored(format: u32) -> Desk {
    let (desk, archive) = (Desk::new(), format!("{ROOT}/tests/stores/format-{format}.tar.gz"));
    assert!(
        Command::new("tar")
            .args(["xf", &archive])
            .current_dir(desk.path(""))
            .status()
            .unwrap()
            .success()
    );
    desk
}

#[test]
fn format_1_is_read_as_it_is_and_upgrades_whole() {
    let desk = stored(1);
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
    assert_has(&desk.fails("pairs --documents"), "`sangam upgrade` adds it");
    let provenance = || {
        let pairs = desk.ok("pairs --format jsonl").records();
        let keys = ["id", "src_url", "tgt_url", "src_meta", "tgt_fetched_at"];
        Vec::from_iter(pairs.iter().map(|pair| keys.map(|key| pair[key].clone())))
    };
    let before = provenance();

    desk.ok("upgrade");
    assert_eq!(provenance(), before);
    assert_eq!(desk.ok("pairs --documents --format jsonl").records().len(), 3);
    assert_eq!(field(&desk.rejects(), "reason"), ["other_language"]);
    assert_has(&desk.ok("pairs --search ferry").stdout, "नौका");
}

#[test]
fn later_formats_are_read_whole() {
    for format in 2..=sangam_store::FORMAT_VERSION {
        let desk = stored(format);
        assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
        assert_eq!(desk.ok("pairs --documents --format jsonl").records().len(), 3);
        assert_eq!(field(&desk.rejects(), "reason"), ["other_language"]);
        assert_has(&desk.ok("pairs --search ferry").stdout, "नौका");
        assert_eq!(desk.pairs("--gold").len(), usize::from(format >= 3));
    }
}

#[test]
fn mining_goes_on_in_each_format() {
    (1..=sangam_store::FORMAT_VERSION).map(stored).for_each(mining_goes_on);
}

fn mining_goes_on(desk: Desk) {
    let old = "Our office has moved to the second floor of the bank building.";
    let new = "हमारा कार्यालय बैंक भवन की दूसरी मंज़िल पर चला गया है।";
    let crawl = CRAWL.to_owned() + &event("new", "hi", "2026-06-02", new);
    assert_has(&desk.pipe(&crawl, &format!("mine - {LANGS}")).stderr, " 1 sentences");
    let mut expected = EXAMPLE_PAIRS.clone();
    expected.insert((old.into(), new.into()));
    assert_eq!(desk.pairs(""), expected);
}
