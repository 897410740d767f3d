//! `sangam serve`, as a program uses it.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::*;

fn refusal(request: reqwest::blocking::RequestBuilder) -> String {
    let response = request.send().unwrap();
    format!("{} {}", response.status().as_u16(), response.text().unwrap())
}

#[test]
fn lists_and_exports_agree_with_the_command() {
    let desk = explored();
    let site = Site::start(&desk, "serve --listen");
    for (query, options) in [
        ("", ""),
        ("langs=ur,en", "--langs ur,en"),
        ("langs=TA&min_score=0.99", "--langs ta --min-score 0.99"),
    ] {
        let expected = desk.ok(&format!("pairs --format jsonl {options}"));
        assert_eq!(site.text(&format!("GET /api/export?{query}"), &Value::Null), expected.stdout);
        let listed = site.list(&format!("/api/pairs?limit=3&{query}"));
        assert_eq!(field(&listed, "src_text"), field(&expected.records(), "src_text"));
        assert!(!listed.is_empty());
    }
    let on_site = site.list("/api/pairs?limit=1&site=Ferry.example");
    assert_eq!(field(&on_site, "id"), field(&site.list("/api/pairs?langs=hi"), "id"));
    assert_eq!(site.list("/api/pairs?method=imported").len(), 0);
    let found = site.list("/api/pairs?limit=7&q=बच्चे मुफ़्त यात्रा करते हैं");
    assert_has(&field(&found, "src_text")[0], "children travel free");
    assert_eq!(found.len(), desk.pairs("").len());
    let documents = desk.ok("pairs --documents --format jsonl").records();
    assert_eq!(site.list("/api/documents?limit=1"), documents);
    let histogram = site.get("/api/scores")["histogram"].take();
    let counts = histogram.as_array().unwrap().iter().map(|count| count.as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), desk.pairs("--min-score 0").len() as u64);

    let document = site.get("/openapi.json");
    let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
    compiler.add_resource("api:///all", document.clone()).unwrap();
    for (path, methods) in document["paths"].as_object().unwrap() {
        if methods["get"]["responses"]["200"]["content"]["application/json"].is_object() {
            let at = path.replace('/', "~1");
            let at = format!(
                "api:///all#/paths/{at}/get/responses/200/content/application~1json/schema"
            );
            let schema = compiler.compile(&at, &mut schemas).unwrap();
            schemas.validate(&site.get(path), schema).unwrap();
        }
    }
    for (line, expected) in [
        ("GET /api/pairs?limit=0", r#"400 {"error":"limit is from 1 to 1000"#),
        ("GET /api/pairs?lang=hi", "unknown field `lang`"),
        ("GET /api/pairs?min_score=high", r#"400 {"error":"min_score"#),
        ("GET /api/pairs?cursor=7", "400 "),
        ("GET /api/pairs?langs=klingonese", "400 "),
        ("GET /api/export?format=tsv", "tsv needs two langs"),
        ("POST /api/verdicts", "400 "),
        ("POST /api/pairs", "405 "),
        ("GET /Cargo.toml", "404 "),
    ] {
        assert_has(&refusal(site.request(line)), expected);
    }
}

#[test]
fn filters_and_counts_allow_for_imported_pairs() {
    let desk = explored();
    desk.ok("pairs --langs en,hi --out twins.tsv");
    desk.append("twins.tsv", "The river is rising.\tमुझे चाय बहुत पसंद है।\n");
    desk.ok("import twins.tsv --langs en,hi --trusted");
    let calls = json!({"messages": [{"role": "assistant", "content": null, "tool_calls": []}]});
    desk.write("made.jsonl", format!("{}{calls}", documents(["This is no example."])));
    let site = Site::start(&desk, "serve --examples made.jsonl --listen");

    let count = |query| site.list(&format!("/api/pairs?langs=en,hi&limit=1&{query}")).len();
    assert_eq!(["", "q=ferry", "method=mined", "site=ferry.example"].map(count), [8, 8, 7, 7]);
    let scores = site.get("/api/scores");
    assert_eq!(scores["kept"][10], scores["kept"][0]);
    assert_eq!(site.list("/api/pairs?min_score=0&below=0.5").len(), 1);

    let examples = site.list("/api/examples?");
    site.text(
        "POST /api/ratings",
        &json!({"example": examples[0]["example"], "naturalness": 3, "logic": 5}),
    );
    assert_eq!((examples.len(), &site.list("/api/examples?")[0]["logic"]), (1, &json!(5)));
}

#[test]
fn only_this_machine_or_the_token_gets_in() {
    let desk = explored();
    assert_has(&desk.fails("serve --listen 0.0.0.0:0"), "set SANGAM_TOKEN");
    let site = Site::start(&desk, "serve --listen");
    let ask =
        |site: &Site, name, value| refusal(site.request("GET /api/stats").header(name, value));
    for (name, value, status) in [
        ("Host", "localhost:1", "200"),
        ("Host", "[::1]", "200"),
        ("Host", "rebound.example", "403"),
        ("Host", "127.0.0.1.rebound.example", "403"),
        ("Origin", &site.url, "200"),
        ("Origin", "http://127.0.0.1:1", "403"),
        ("Origin", "null", "403"),
        ("Sec-Fetch-Site", "cross-site", "403"),
    ] {
        assert_eq!(&ask(&site, name, value)[..3], status, "{name}: {value}");
    }
    let desk = desk.env("SANGAM_TOKEN", "a-secret-of-some-length");
    let guarded = Site::start(&desk, "serve --listen");
    for (value, status) in
        [("Bearer a-secret-of-some-length", "200"), ("Bearer a-secret", "401"), ("", "401")]
    {
        assert_eq!(&ask(&guarded, "Authorization", value)[..3], status, "{value}");
    }
    assert_has(&desk.env("SANGAM_TOKEN", "short").fails("serve"), "16 or more");
}

fn verdicts_outlive_their_pairs(store: &str) {
    let (desk, urls) = (Desk::new(), ["https://paper.example/en", "https://hindi.example/"]);
    let mine = |at: usize, day, lines: &[&str]| {
        let page = event(urls[at], ["en", "hi"][at], day, &lines.join("\n"));
        desk.pipe(&page, &format!("mine - --langs en,hi --store {store}"));
    };
    mine(0, "2026-06-01", &NOTICE[0]);
    // The server has the store open while `mine` and `forget` write to it.
    let site = Site::start(&desk, &format!("serve --store {store} --listen"));
    let feed = BufReader::new(site.request("GET /api/feed").send().unwrap()).lines();
    let mut feed = feed.map(Result::unwrap);
    let mut next_four = |kind| {
        let mut data = || feed.find(|line| line == kind).and_then(|_| feed.next()).unwrap();
        records(&[(); 4].map(|()| data().replacen("data: ", "", 1)).join("\n"))
    };
    mine(1, "2026-06-01", &NOTICE[1]);
    let pairs = next_four("event: pair");
    let id =
        |line: usize| &pairs.iter().find(|pair| pair["src_text"] == NOTICE[0][line]).unwrap()["id"];

    for verdict in [
        json!({"id": id(0), "verdict": "accept", "sampled": true}),
        json!({"id": id(1), "verdict": "reject", "sampled": true}),
        json!({"id": id(2), "verdict": "correct", "src_lang": "hi", "src_text": "स्कूल", "tgt_text": "School"}),
        json!({"id": id(3), "verdict": "accept", "sampled": true}),
    ] {
        site.text("POST /api/verdicts", &verdict);
    }
    site.text("DELETE /api/reviews", &json!({"id": id(3)}));
    assert_eq!(field(&site.list("/api/pairs?unreviewed=true"), "src_text"), [NOTICE[0][3]]);
    let best = site.get("/api/precision")[4].take();
    assert_eq!(
        [&best["reviewed"], &best["right"], &best["interval"]],
        [&json!(2), &json!(1), &json!([0.095, 0.905])]
    );

    let gold = || desk.pairs(&format!("--gold --store {store}"));
    let mut expected = notice_pairs(0, 1, 1);
    expected.insert(("School".into(), "स्कूल".into()));
    mine(1, "2026-06-02", &["यह पन्ना अब यहाँ नहीं है, और इसे हटा दिया गया है।"]);
    assert!(next_four("event: withdrawn").contains(id(0)));
    assert_eq!(gold(), expected);
    mine(1, "2026-06-03", &NOTICE[1]);
    assert_eq!(site.list("/api/pairs?unreviewed=true").len(), 1);
    drop(site);
    assert_eq!(gold(), expected);
    desk.ok(&format!("forget --site hindi.example --store {store}"));
    assert_eq!(gold(), [].into());
}

#[test]
fn verdicts_outlive_their_pairs_in_a_folder_and_on_a_server() {
    verdicts_outlive_their_pairs("store");
    if let Ok(url) = std::env::var("QDRANT_URL") {
        verdicts_outlive_their_pairs(&format!("{url}/test{}", fastrand::u32(..)));
    }
}
