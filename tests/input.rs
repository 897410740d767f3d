//! Files as people have them.

use std::io::Write;

use serde_json::json;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn warc(page: &str) -> Vec<u8> {
    let block = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n{page}");
    let header = "WARC/1.1\r\nWARC-Type: response\r\nWARC-Date: 2026-06-01T08:00:00Z\r\nWARC-Target-URI: https://a.example/";
    gzip(format!("{header}\r\nContent-Length: {}\r\n\r\n{block}\r\n\r\n", block.len()).as_bytes())
}

#[test]
fn every_way_of_saving_gives_the_same_records() {
    let desk = Desk::new().with("p.toml", copy_to("-"));
    let read = |bytes: &[u8]| {
        desk.write("crawl/part.jsonl", bytes);
        desk.ok("run p.toml crawl").records()
    };
    let clean = read(CRAWL.as_bytes());
    assert_eq!(clean, records(CRAWL));
    let windows = format!("\u{feff}{}", CRAWL.replace('\n', "\r\n\r\n"));
    for variant in [
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        CRAWL.trim_end().replace("\"url\"", "\"URL\"").into_bytes(),
        CRAWL.replace("\"2026-06-01T08:00:00Z\"", "1780300800").into_bytes(),
        format!("[\n{}\n]", CRAWL.trim_end().replace('\n', ",\n")).into_bytes(),
        gzip(CRAWL.as_bytes()),
        zstd::encode_all(CRAWL.as_bytes(), 1).unwrap(),
    ] {
        assert_eq!(read(&variant), clean);
    }
}

#[test]
fn a_bad_record_is_set_aside_with_its_reason_and_place() {
    let sized = |bytes: usize| documents(["x".repeat(bytes - r#"{"text":""}"#.len())]);
    let nested = format!("{{\"text\": \"a\", \"meta\": {{\"a\": {}}}}}\n", "[".repeat(100_000));
    let lines: [&[u8]; 9] = [
        b"Crawl of June\n",
        b"{\"text\": \"cut\n",
        b"{\"url\": \"https://a.example/\"}\n",
        b"{\"text\": \"\xff\"}\n",
        b"{\"text\": \"a\", \"lang\": \"Hindi\"}\n",
        nested.as_bytes(),
        &sized((32 << 20) + 1).into_bytes(),
        &sized(32 << 20).into_bytes(),
        b"{\"text\": \"last\"}\n",
    ];
    let desk = Desk::new().with("p.toml", copy_to("-")).with("in.jsonl", lines.concat());
    assert_eq!(desk.ok("run p.toml in.jsonl").records().len(), 2);
    let rejects = desk.rejects();
    let reasons = [
        "invalid_json",
        "invalid_json",
        "invalid_record",
        "invalid_utf8",
        "invalid_record",
        "invalid_json",
        "too_large",
    ];
    assert_eq!(field(&rejects, "reason"), reasons);
    assert_eq!(rejects[2]["source"], "in.jsonl:3");
    assert_eq!(rejects[2]["detail"], "a crawl event needs `html` or `text`");
}

#[test]
fn input_that_is_all_wrong_is_an_error() {
    let desk = Desk::new()
        .with("p.toml", copy_to("-"))
        .with("table.csv", "link,body\na,b\n")
        .with("table.dat", "link,body\na,b\n")
        .with("empty/notes.pdf", "");
    assert_has(
        &desk.fails("run p.toml table.csv"),
        "its columns are link, body; say which holds the text",
    );
    assert_has(
        &desk.fails("run p.toml table.dat"),
        "table.dat:1: invalid_json: expected one JSON object on each line",
    );
    assert_has(&desk.fails("run p.toml absent.jsonl"), "there is no file or folder absent.jsonl");
    assert_has(&desk.fails("run p.toml empty"), "empty holds no .jsonl");
}

#[test]
fn a_growing_file_resumes_and_a_replaced_one_starts_over() {
    let desk = Desk::new()
        .with("p.toml", copy_to("out.jsonl"))
        .with("in.jsonl", documents(["one"]) + "{\"text\": \"tw");
    let run = || {
        desk.ok("run p.toml in.jsonl");
        field(&records(&desk.read("out.jsonl")), "text")
    };
    assert_eq!(run(), ["one"]);
    desk.append("in.jsonl", "o\"}\n");
    assert_eq!(run(), ["one", "two"]);
    assert_eq!(run(), ["one", "two"]);
    desk.write("in.jsonl", documents(["uno", "dos", "tres"]));
    assert_eq!(run(), ["one", "two", "uno", "dos", "tres"]);
}

#[test]
fn a_warc_that_is_cut_short_gives_what_it_has_and_the_rest_later() {
    let whole = [warc("<p>one"), warc("<p>two")].concat();
    let desk = Desk::new()
        .with("p.toml", copy_to("out.jsonl"))
        .with("a.warc.gz", &whole[..whole.len() - 40]);
    desk.ok("run p.toml a.warc.gz");
    assert_eq!(field(&desk.rejects(), "reason"), ["damaged_file"]);
    desk.write("a.warc.gz", whole);
    desk.ok("run p.toml a.warc.gz");
    let pages = records(&desk.read("out.jsonl"));
    assert_eq!(field(&pages, "html"), ["<p>one", "<p>two"]);
    assert_eq!(
        (&*field(&pages, "url")[0], &*field(&pages, "fetched_at")[0]),
        ("https://a.example/", "2026-06-01T08:00:00Z")
    );
}

#[test]
fn what_is_past_a_limit_of_mining_is_refused_alone() {
    let meta = |depth| format!("{}1{}", "{\"a\":".repeat(depth), "}".repeat(depth));
    let page = |text: &str, depth| {
        format!("{{\"lang\": \"en\", \"text\": \"{text}\", \"meta\": {}}}\n", meta(depth))
    };
    let crawl = [
        page(NOTICE[0][0], 24),
        page(NOTICE[0][1], 25),
        page(&"and the river ".repeat(80), 1),
        format!("{{\"html\": \"{}\"}}\n", "<div>".repeat(200_000)),
        event("hi", "hi", "2026-06-01", &NOTICE[1].join("\n")),
    ];
    let desk = Desk::new();
    desk.pipe(&crawl.concat(), "mine - --langs en,hi");
    assert_eq!(field(&desk.rejects(), "reason"), ["too_deep", "no_sentences", "too_deep"]);
    assert_eq!(desk.pairs(""), notice_pairs(0, 1, 1));
}

#[test]
fn a_table_gives_the_same_records_however_it_was_saved() {
    let pipeline =
        copy_to("-").replace("[sinks", "fields = { text = 'Body', url = 'link' }\n[sinks");
    let desk = Desk::new().with("p.toml", pipeline);
    let expected = [
        json!({"text": "One, \"two\";\nthree", "url": "a", "lang": "eng_Latn", "Year": "2026"}),
        json!({"text": "नदी", "url": "b", "meta": {"n": 1}}),
    ];
    let clean = "link,body,LANG,Year,meta\na,\"One, \"\"two\"\";\nthree\",en,2026,\nb,नदी,,,\"{\"\"n\"\": 1}\"\n";
    let with =
        |separator: &str| clean.replace(',', separator).replace(&format!("One{separator}"), "One,");
    for (name, table) in [
        ("in.csv", clean.as_bytes().to_vec()),
        (
            "in.CSV",
            format!("\u{feff}Pages of June\r\n\r\n{}", with(";").replace('\n', "\r\n"))
                .into_bytes(),
        ),
        ("in.tsv.gz", gzip(with("\t").as_bytes())),
        (
            "in.csv",
            format!("\u{feff}{}", with("\t").replace("link", "LINK"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect(),
        ),
    ] {
        desk.write(name, table);
        assert_eq!(desk.ok(&format!("run p.toml {name}")).records(), expected, "{name}");
    }
    let nested = desk
        .with("p.toml", copy_to("-").replace("[sinks", "fields = { text = 'doc.body' }\n[sinks"));
    let found = nested.pipe(r#"{"doc": {"body": "a"}, "text": "b"}"#, "run p.toml -").records();
    assert_eq!(found, [json!({"text": "a", "doc": {}, "source_text": "b"})]);
}

#[test]
fn a_table_resumes_and_a_bad_row_costs_no_other() {
    let desk = Desk::new()
        .with("p.toml", copy_to("out.jsonl"))
        .with("in.csv", b"text\none\na,b\n\xff\ntwo\n");
    desk.ok("run p.toml in.csv");
    desk.append("in.csv", "three\n");
    desk.ok("run p.toml ./in.csv");
    assert_eq!(field(&records(&desk.read("out.jsonl")), "text"), ["one", "two", "three"]);
    assert_eq!(field(&desk.rejects(), "reason"), ["invalid_record", "invalid_utf8"]);
}

#[test]
fn a_folder_may_hold_pages_and_text() {
    let desk = Desk::new()
        .with("p.toml", copy_to("-"))
        .with("site/a.HTML", b"<meta charset=koi8-r><p>\xc4\xc1")
        .with("site/b/c.htm.gz", gzip("<meta charset=koi8-r><p>да".as_bytes()))
        .with("site/d.txt", "\u{feff}\r\nOne\r\ntwo\r\n \r\nthree")
        .with("site/e.txt", documents(["four"]))
        .with("site/f.parquet", "PAR1 and no more");
    let found = desk.ok("run p.toml site").records();
    assert_eq!(field(&found[..2], "html"), ["<meta charset=koi8-r><p>да"; 2]);
    assert_eq!(field(&found[2..], "text"), ["One\ntwo\n\nthree", "four"]);
    assert!(field(&found, "url")[1].ends_with("/site/b/c.htm.gz"));
    assert_eq!(field(&desk.rejects(), "reason"), ["damaged_file"]);
    for (unit, expected) in
        [("block", &["One\ntwo", "three"][..]), ("line", &["One", "two", "three"])]
    {
        desk.write(
            "p.toml",
            copy_to("-").replace("[sinks", &format!("text_unit = '{unit}'\n[sinks")),
        );
        assert_eq!(field(&desk.ok("run p.toml site/d.txt").records(), "text"), expected);
    }
}

#[test]
fn a_response_header_can_opt_out() {
    let block =
        "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nX-Robots-Tag: noindex, NoAI\r\n\r\nText";
    let header =
        "WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: https://a.example/\r\nContent-Length:";
    let desk = Desk::new().with("p.toml", copy_to("-"));
    let found =
        desk.pipe(&format!("{header} {}\r\n\r\n{block}", block.len()), "run p.toml -").records();
    assert_eq!(found[0]["opt_out"], "noai");
}
