//! From a crawl to pairs, with the real encoder.

use serde_json::json;

use crate::support::*;

fn mine(desk: &Desk, options: &str) -> String {
    desk.ok(&format!("mine crawl.jsonl {options}")).stderr
}

#[test]
fn the_example_crawl_gives_its_translations_and_nothing_else() {
    let desk = Desk::new().with("crawl.jsonl", CRAWL);
    let summary = mine(&desk, LANGS);
    assert_has(&summary, "encoder sentence-transformers/LaBSE on c");
    assert_has(&summary, "other_language       mar_Deva 1");
    let counts = ["hi", "ta", "sw"].map(|lang| desk.pairs(&format!("--langs en,{lang}")).len());
    assert_eq!(counts, [7, 5, 5], "{:#?}", desk.pairs(""));
    for (english, other) in [
        (
            "A ticket costs Rs. 20, and children travel free.",
            "टिकट की कीमत रु. 20 है और बच्चे मुफ़्त यात्रा करते हैं।",
        ),
        ("The reading room is closed on Mondays.", "வாசிப்பு அறை திங்கட்கிழமைகளில் மூடப்பட்டிருக்கும்."),
        ("Dry the harvest well before you store it.", "Kausha mavuno vizuri kabla ya kuyahifadhi."),
    ] {
        assert!(desk.pairs("").contains(&(english.into(), other.into())), "{english}");
    }

    let found = desk
        .ok("pairs --search 请始终穿着救生衣。 --limit 1 --langs HI,eng --format jsonl")
        .records();
    let [pair] = &found[..] else { panic!("{found:?}") };
    for (key, value) in [
        ("src_lang", json!("hin_Deva")),
        ("src_url", json!("https://ferry.example/hi/monsoon")),
        ("tgt_text", json!("Wear a life jacket at all times.")),
        ("tgt_meta", json!({"licence": "CC0"})),
        ("tgt_fetched_at", json!("2026-06-01T08:00:00Z")),
        ("method", json!("mined")),
        ("models", json!(["sentence-transformers/LaBSE"])),
    ] {
        assert_eq!(pair[key], value);
    }

    let before = desk.ok("pairs --format jsonl --min-score 0").stdout;
    assert_has(&mine(&desk, LANGS), "0 records");
    assert_has(&mine(&desk, &format!("{LANGS} --from-start")), "0 sentences");
    assert_eq!(
        desk.ok("pairs --format jsonl --min-score 0").stdout,
        before,
        "a replay changes nothing"
    );

    let other =
        desk.fails("mine crawl.jsonl --langs en,hi --model sentence-transformers/all-MiniLM-L6-v2");
    assert_has(&other, "the store holds vectors of sentence-transformers/LaBSE");
}

#[test]
fn the_example_pipeline_is_the_same_job() {
    let desk = Desk::new();
    desk.ok("run $ROOT/examples/mine/pipeline.toml");
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
}

#[test]
fn pairs_can_be_read_while_pages_arrive_in_any_order() {
    let desk = Desk::new();
    let mut run = desk.start(&format!("mine - {LANGS}"));
    let pages: Vec<String> = CRAWL.lines().rev().map(|line| format!("{line}\n")).collect();
    run.send(&pages[..6].concat());
    eventually("the store is there", || desk.command("pairs").output().unwrap().status.success());
    eventually("the first pairs show", || desk.pairs("").len() >= 10);
    assert_has(&desk.fails(&format!("mine - {LANGS}")), "another process has it open");
    run.send(&pages[6..].concat());
    run.finish();
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
}

#[test]
fn a_language_can_be_added_later() {
    let desk = Desk::new().with("crawl.jsonl", CRAWL);
    mine(&desk, "--langs en,hi");
    mine(&desk, LANGS);
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
}

#[test]
fn killed_runs_end_with_the_same_pairs() {
    let desk = Desk::new().with("crawl.jsonl", "");
    let mut rng = fastrand::Rng::with_seed(1);
    for page in CRAWL.lines() {
        desk.append("crawl.jsonl", &format!("{page}\n"));
        let run = desk.start(&format!("mine crawl.jsonl {LANGS}"));
        eventually("it has loaded", || run.log().contains("encoder sentence"));
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(..700)));
    }
    mine(&desk, LANGS);
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
}

#[test]
fn two_hosts_share_a_server() {
    let Ok(url) = std::env::var("QDRANT_URL") else {
        return eprintln!("skipped: QDRANT_URL is not set");
    };
    let (desk, store) = (Desk::new(), format!("--store {url}/test{}", fastrand::u64(..)));
    let mut hosts = [0, 1].map(|_| desk.start(&format!("mine - {LANGS} {store}")));
    for (index, page) in CRAWL.lines().enumerate() {
        hosts[index % 2].send(&format!("{page}\n"));
    }
    hosts.into_iter().for_each(|host| _ = host.finish());
    assert_eq!(desk.pairs(&store), *EXAMPLE_PAIRS);
    assert_has(&desk.ok(&format!("pairs --search ferry {store}")).stdout, "नौका");
}

#[test]
fn crawled_text_has_no_power_over_the_terminal() {
    let pages = [
        ("en", "The river is \u{1b}[31mrising today."),
        ("hi", "आज नदी का पानी \u{1b}[31mबढ़ रहा है।"),
    ];
    let desk = Desk::new().with(
        "crawl.jsonl",
        pages.map(|(lang, text)| format!("{}\n", json!({"lang": lang, "text": text}))).concat(),
    );
    mine(&desk, "--langs en,hi");
    assert_has(&desk.ok("pairs").stdout, "The river is  [31mrising today.");
}

#[test]
fn documents_come_with_their_alignment() {
    let desk = Desk::new().with("crawl.jsonl", CRAWL);
    mine(&desk, LANGS);
    let found = desk.ok("pairs --documents --format jsonl").records();
    let mut urls = field(&found, "tgt_url");
    urls.sort();
    let twins = ["ferry.example/hi/monsoon", "library.example/ta/join", "wakulima.example/mahindi"];
    assert_eq!(urls, twins.map(|url| format!("https://{url}")));

    let ferry = &desk.ok("pairs --documents --langs hi,en --format jsonl").records()[0];
    assert_eq!(ferry["found_by"], json!(["sentences", "embedding", "url"]));
    let [src, tgt] = ["src", "tgt"].map(|side| {
        let at = ferry["alignment"][5][side][0].as_u64().unwrap();
        ferry[format!("{side}_sentences")][at as usize].as_str().unwrap()
    });
    assert_eq!((src, tgt), ("हर समय लाइफ़ जैकेट पहनें।", "Wear a life jacket at all times."));
}

#[test]
fn hreflang_names_a_version_at_any_url() {
    let page = |url: &str, head: &str, lines: [&str; 4]| {
        format!("{}\n", json!({"url": url, "html": format!("{head}<p>{}", lines.join("<p>"))}))
    };
    let link = "<link rel=alternate hreflang=hi-IN href='../soochna'>";
    let crawl = page("https://a.example/x/notice", link, NOTICE[0])
        + &page("https://a.example/soochna", "", NOTICE[1]);
    let desk = Desk::new().with("crawl.jsonl", crawl);
    mine(&desk, "--langs en,hi");
    assert_has(&desk.ok("pairs --documents --format jsonl").stdout, "\"url\"]");
}

#[test]
fn a_scope_keeps_the_search_to_a_site_and_a_window() {
    let crawl = [
        event("https://www.paper.example/1", "en", "2026-06-01", &NOTICE[0].join("\n")),
        event("https://hindi.paper.example/2", "hi", "2026-06-09", &NOTICE[1].join("\n")),
        event("https://rival.example/3", "ta", "2026-06-02", &NOTICE[2].join("\n")),
    ];
    let desk = Desk::new().with("crawl.jsonl", crawl.concat());
    for (store, scope, found) in [
        ("site", "--same-site", 1),
        ("days", "--within-days 2", 2),
        ("both", "--site-group paper.example,rival.example --within-days 2", 2),
    ] {
        mine(&desk, &format!("--langs en,hi,ta --store {store} {scope}"));
        assert_eq!(desk.pairs(&format!("--store {store}")), notice_pairs(0, found, 4), "{scope}");
    }
    let changed = desk.fails("mine crawl.jsonl --langs en,hi --store site --within-days 2");
    assert_has(&changed, "the store seeks pairs within a site");
}

#[test]
fn all_pairs_needs_no_english() {
    let page = |lang, at: usize| event(lang, lang, "2026-06-01", &NOTICE[at].join("\n"));
    let desk = Desk::new().with("crawl.jsonl", page("hi", 1) + &page("ta", 2));
    let summary = mine(&desk, "--langs en,hi,ta,bzd,sat --all-pairs");
    assert_eq!(desk.pairs("--langs hi,ta"), notice_pairs(1, 2, 4));
    assert_has(&summary, "the encoder is weak in sat_Olck");
    assert!(!summary.contains("weak in hin"));
}

#[test]
fn mistakes_are_named() {
    let desk = Desk::new().with("crawl.jsonl", CRAWL);
    assert_has(&desk.fails("pairs"), "there is no store at sangam-store");
    assert_has(&desk.fails("mine crawl.jsonl --langs en,hindi"), "\"hindi\" is no language code");
    assert_has(&desk.fails("mine crawl.jsonl --langs en,EN"), "two different languages");
    assert!(!desk.path("sangam-store").exists());
}

#[test]
fn loose_sentences_exit_early_and_their_pairs_have_true_cosines() {
    let others = [
        (
            "en",
            "A {} was seen near the {}.",
            "fox owl deer hare crow",
            "tower wall gate mill barn pond",
        ),
        ("hi", "{} ने कल {} खरीदा।", "राम सीता मोहन गीता रवि", "कपड़ा जूता छाता तेल दूध नमक"),
    ];
    let mut crawl = String::new();
    for ((lang, frame, firsts, seconds), notice) in others.into_iter().zip(NOTICE) {
        let fill = |first| {
            seconds
                .split(' ')
                .map(move |second| frame.replacen("{}", first, 1).replace("{}", second))
        };
        let texts = notice.map(String::from).into_iter().chain(firsts.split(' ').flat_map(fill));
        crawl.extend(
            texts.zip(0..).map(|(text, at)| {
                event(&format!("https://a.example/{lang}/{at}"), lang, "1", &text)
            }),
        );
    }
    let desk = Desk::new().with("crawl.jsonl", crawl);
    assert_has(&mine(&desk, "--langs en,hi"), "exits early");
    assert_eq!(desk.pairs(""), notice_pairs(0, 1, 4));
    for options in ["en,hi --no-early-exit --store whole", "en,hi,am --store weak"] {
        assert!(!mine(&desk, &format!("--langs {options}")).contains("exits early"));
    }
    let cosines = |store| {
        let pairs = desk.ok(&format!("pairs --format jsonl --store {store}")).records();
        Vec::from_iter(pairs.iter().map(|pair| pair["cosine"].clone()))
    };
    assert_eq!(cosines("sangam-store"), cosines("whole"));
    assert_has(&desk.fails("mine crawl.jsonl --langs en,hi --no-early-exit"), "keeps it");

    desk.ok("forget --url https://a.example/hi/3");
    assert_eq!(desk.pairs(""), notice_pairs(0, 1, 3));
    desk.append("crawl.jsonl", &event("https://a.example/ta", "ta", "1", &NOTICE[2].join(" ")));
    mine(&desk, "--langs en,hi,ta");
    assert_eq!(desk.pairs("--langs en,ta"), notice_pairs(0, 2, 4));
}
