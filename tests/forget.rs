//! Pages that are crawled again, and pages that must go.

use std::collections::BTreeSet;

use crate::support::*;

const ENGLISH: &str = "https://paper.example/en/notice";
const HINDI: &str = "https://hindi.paper.example/notice";

fn crawl(desk: &Desk, url: &str, lang: &str, day: &str, lines: &[&str]) -> String {
    desk.pipe(&event(url, lang, day, &lines.join("\n")), "mine - --langs en,hi,ta").stderr
}

fn notice() -> Desk {
    let desk = Desk::new();
    let page = |url, lang, day, at: usize| event(url, lang, day, &NOTICE[at].join("\n"));
    let pages = [
        page(ENGLISH, "en", "2026-06-05", 0),
        page(HINDI, "hi", "2026-06-05", 1),
        page("https://rival.example/ta", "ta", "2026-06-01", 2),
        event("https://rival.example/empty", "en", "2026-06-01", " "),
    ];
    desk.pipe(&pages.concat(), "mine - --langs en,hi,ta");
    desk
}

#[test]
fn a_later_version_replaces_a_page_and_an_earlier_one_does_not() {
    let desk = notice();
    assert_has(&crawl(&desk, HINDI, "hi", "2026-06-09", &NOTICE[1][..2]), "1 pages gave way");
    assert_eq!(desk.pairs("--langs en,hi"), notice_pairs(0, 1, 2));
    crawl(&desk, HINDI, "hi", "2026-06-05", &NOTICE[1]);
    assert_eq!(desk.pairs("--langs en,hi"), notice_pairs(0, 1, 2));
    crawl(&desk, HINDI, "hi", "2026-06-10", &NOTICE[1]);
    assert_eq!(desk.pairs("--langs en,hi"), notice_pairs(0, 1, 4));
}

#[test]
fn a_sentence_that_another_page_holds_stays_under_that_url() {
    let (desk, mirror) = (notice(), "https://mirror.example/1");
    crawl(&desk, mirror, "hi", "2026-06-05", &NOTICE[1][..3]);
    assert_has(&desk.ok(&format!("forget --url {HINDI}")).stderr, "forgot 1 pages");
    assert_eq!(desk.pairs("--langs en,hi"), notice_pairs(0, 1, 3));
    let urls = field(&desk.ok("pairs --langs en,hi --format jsonl").records(), "tgt_url");
    assert_eq!(BTreeSet::from_iter(urls), [mirror.to_owned()].into());
    for listing in
        ["pairs --format jsonl --min-score 0", "pairs --documents --format jsonl --min-score 0"]
    {
        let listed = desk.ok(listing).stdout;
        assert!(!listed.contains(HINDI) && !listed.contains(NOTICE[1][3]), "{listed}");
    }
}

#[test]
fn a_forgotten_site_stays_away_until_it_is_fetched_again() {
    let desk = notice();
    assert_has(&desk.ok("forget --site PAPER.example").stderr, "forgot 2 pages and 0 rejects");
    assert_eq!(desk.pairs("--min-score 0"), [].into());
    assert_has(&crawl(&desk, ENGLISH, "en", "2026-06-05", &NOTICE[0]), "turned away as forgotten");
    assert_eq!(desk.pairs("--min-score 0"), [].into());
    crawl(&desk, ENGLISH, "en", &jiff::Timestamp::now().to_string(), &NOTICE[0]);
    assert_eq!(desk.pairs(""), notice_pairs(0, 2, 4));
}

#[test]
fn all_before_a_date_goes_with_its_rejects() {
    let desk = notice();
    assert_has(&desk.fails("forget --before 2999-01-01"), "is yet to come");
    assert_has(&desk.fails("forget --site paper.example/en"), "is no host");
    assert_eq!(desk.rejects().len(), 1);
    assert_has(&desk.ok("forget --before 2026-06-02").stderr, "forgot 1 pages and 1 rejects");
    assert_eq!((desk.pairs(""), desk.rejects()), (notice_pairs(0, 1, 4), Vec::new()));
}
