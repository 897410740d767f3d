//! The programs in `examples/clients`, with the stock Python packages.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use crate::support::*;

/// `line` is split at spaces, and `$HERE` in it is the examples' folder.
fn python(desk: &Desk, line: &str) -> Vec<Value> {
    let here = format!("{ROOT}/examples/clients");
    let output = Command::new(sangam_models::tools_dir().unwrap().join("clients/bin/python"))
        .args(line.split_whitespace().map(|word| word.replace("$HERE", &here)))
        .current_dir(desk.path(""))
        .env("PYTHONDONTWRITEBYTECODE", "1")
        .env("HF_HOME", desk.path("hub"))
        .output()
        .expect("`scripts/setup --clients` installs the packages");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    records(str::from_utf8(&output.stdout).unwrap())
}

/// The example crawl's pages are `0.html` and so on.
fn pages() -> Vec<(String, String)> {
    let pages = field(&records(CRAWL), "html").into_iter().enumerate();
    pages.map(|(number, html)| (format!("{number}.html"), html)).collect()
}

/// Mines what `publish` sends to the topic `crawl` of the broker at its address.
fn mined(publish: impl FnOnce(&Desk, &str)) -> BTreeSet<(String, String)> {
    let (desk, broker) = (Desk::new(), Broker::start());
    let topic = format!("kafka://{}/crawl", broker.address());
    desk.ok(&format!("publish - --to {topic}"));
    publish(&desk, &broker.address());
    desk.ok(&format!("mine {topic} {LANGS} --until-idle"));
    desk.pairs("")
}

#[test]
fn python_publishes_pages() {
    let pairs = mined(|desk, broker| {
        pages().iter().for_each(|(name, html)| desk.write(name, html));
        let names = Vec::from_iter(pages().into_iter().map(|page| page.0)).join(" ");
        python(desk, &format!("$HERE/publish.py {broker} crawl {names}"));
    });
    assert_eq!(pairs, *EXAMPLE_PAIRS);
}

#[test]
fn scrapy_publishes_a_site() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let site = format!("http://{}/", server.server_addr());
    std::thread::spawn(move || {
        let link = |(name, _)| format!("<a href='{name}'></a>");
        let index = String::from_iter(pages().into_iter().map(link));
        for request in server.incoming_requests() {
            let page = pages().into_iter().find(|(name, _)| request.url()[1..] == *name);
            let kind = "Content-Type: text/html; charset=utf-8".parse::<tiny_http::Header>();
            let page = tiny_http::Response::from_data(page.map_or(index.clone(), |page| page.1));
            request.respond(page.with_header(kind.unwrap())).unwrap();
        }
    });
    let pairs = mined(|desk, broker| {
        let options = format!("-a site={site} -s BROKER={broker} -s TOPIC=crawl");
        python(desk, &format!("-m scrapy runspider $HERE/spider.py {options}"));
    });
    assert_eq!(pairs, *EXAMPLE_PAIRS);
}

#[test]
fn datasets_loads_an_export() {
    let desk = Desk::new();
    desk.pipe(CRAWL, &format!("mine - {LANGS}"));
    desk.ok("pairs --langs en,hi --out pairs.parquet");
    let rows = python(&desk, "$HERE/load_export.py pairs.parquet");
    let rows = Vec::from_iter(rows.iter().map(|row| row["translation"].clone()));
    let pairs = field(&rows, "eng_Latn").into_iter().zip(field(&rows, "hin_Deva"));
    assert_eq!(BTreeSet::from_iter(pairs), desk.pairs("--langs en,hi"));
    assert!(!rows.is_empty());
}

#[test]
fn the_qdrant_client_reads_a_server() {
    let Ok(url) = std::env::var("QDRANT_URL") else {
        return eprintln!("skipped: QDRANT_URL is not set");
    };
    let (desk, store) = (Desk::new(), format!("{url}/test{}", fastrand::u32(..)));
    desk.pipe(CRAWL, &format!("mine - {LANGS} --store {store}"));
    let read = python(&desk, &format!("$HERE/read_pairs.py {store} eng_Latn hin_Deva"));
    let listed = desk.ok(&format!("pairs --langs en,hi --format jsonl --store {store}")).records();
    for key in ["id", "src_text", "tgt_text", "tgt_url"] {
        assert_eq!(field(&read, key), field(&listed, key));
    }
    assert!(!read.is_empty());
}
