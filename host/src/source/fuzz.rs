//! A seeded mutation fuzzer for every parser of ours. Whatever the input, none may panic.
//!
//! `FUZZ_ROUNDS` and `FUZZ_SEED` make a longer or another run.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::LazyLock;

use fastrand::Rng;
use sangam_mining::{NewPage, NewPair, Scope, Source, text};
use sangam_plugin_clean::Clean;
use sangam_plugin_extract::Extract;
use sangam_plugin_mask::Mask;
use sangam_plugin_quality::Quality;
use sangam_plugin_split::Split;
use sangam_sdk::{Document, Harness, Kind, Lang, Outcome, Page, Plugin, Record};
use sangam_store::{Forget, Location};
use serde_json::json;

use super::{Address, Bitext, BitextSettings, Layout, Raw, TextUnit, files, jsonl, record, warc};
use crate::pipeline::Spec;

/// What tends to mean something to one parser or another, between bars.
const TOKENS: &str = "\n|\r\n|\r|\t|\"|\"\"|,|;|:|/|://|.|...|?|#|%|%E0|&|&amp;|&#0;|&#x110000;|<|>|</|\
    <![CDATA[|]]>|<!--|<tu>|</tu>|</seg>|<ph>|</ph>|<p>|<table>|<ruby>|<template>|<svg>|{|}|[|]|${|\\u|\\ud800|\
    null|0|-1|1e999|NaN|18446744073709551615|ffffffffffffffff|9999-12-31|-009999-01-01|\0|\u{feff}|\u{200d}|\
    \u{2028}|\u{301}|İ|ß|ǅ|।|。|٣|½|𝟡|😀|_|-| ";

fn fuzz(samples: &[&[u8]], parse: impl Fn(&[u8])) {
    let setting = |name, usual| std::env::var(name).map_or(usual, |own| own.parse().unwrap());
    let mut rng = Rng::with_seed(setting("FUZZ_SEED", 1));
    for _ in 0..setting("FUZZ_ROUNDS", 1000) {
        let mut input = rng.choice(samples).unwrap().to_vec();
        for _ in 0..1 << rng.u8(..5) {
            mutate(&mut rng, &mut input, samples);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        assert!(outcome.is_ok(), "it panics on b\"{}\"", input.escape_ascii());
    }
}

fn mutate(rng: &mut Rng, input: &mut Vec<u8>, samples: &[&[u8]]) {
    static ALL: LazyLock<Vec<&str>> = LazyLock::new(|| TOKENS.split('|').collect());
    let span = |rng: &mut Rng, length: usize| {
        let (start, most) = (rng.usize(..=length), 1 << rng.u8(..8));
        start..length.min(start + rng.usize(..most))
    };
    let (other, own) = (rng.choice(samples).unwrap(), span(rng, input.len()));
    let new = match rng.u8(..8) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 => input[own.clone()].repeat(rng.usize(..40)),
        3 => other[span(rng, other.len())].to_vec(),
        _ => rng.choice(&*ALL).unwrap().as_bytes().to_vec(),
    };
    input.splice(if rng.bool() { own } else { own.start..own.start }, new);
}

fn langs() -> [Lang; 2] {
    ["en", "hi"].map(|code| code.parse().unwrap())
}

/// Takes a record as far as the miner's door.
fn follow(record: Record) {
    let documents = match record {
        Record::Page(page) => match Extract::default().process(page).unwrap() {
            Outcome::Emit(documents) => documents,
            _ => Vec::new(),
        },
        Record::Document(document) => vec![document],
        Record::Pair(pair) => return drop(NewPair::new(pair)),
        Record::Example(_) => return,
    };
    let harness = Harness::new().classifier("lid", &["eng_Latn"], |_| Vec::new());
    let split: Split = harness.start(json!({"identify": false})).unwrap();
    for mut document in documents {
        document.origin.lang.get_or_insert(langs()[0]);
        let Outcome::Emit(documents) = split.process(document).unwrap() else { continue };
        for scope in [Scope::default(), Scope::new(true, &[], Some(3)).unwrap()] {
            documents.iter().for_each(|one| drop(NewPage::new(one, &langs(), &scope)));
        }
    }
}

fn follow_raw(raw: Raw) {
    match raw {
        Raw::Json(json) => record(&json, &Kind::ALL).into_iter().for_each(follow),
        Raw::Record(record) => follow(*record),
        Raw::Unreadable(_) => {}
    }
}

/// Writes the input, cut into as many parts as there are `names`, and parses those files.
fn fuzz_files(names: &[&str], samples: &[&[u8]], parse: impl Fn(&[PathBuf])) {
    let dir = tempfile::tempdir().unwrap();
    let paths = Vec::from_iter(names.iter().map(|name| dir.path().join(name)));
    fuzz(samples, |input| {
        let mut parts = input.splitn(paths.len(), |byte| *byte == b'~');
        for path in &paths {
            _ = std::fs::remove_file(path);
            std::fs::write(path, parts.next().unwrap_or_default()).unwrap();
        }
        parse(&paths);
    });
}

fn fuzz_bitext(names: &[&str], samples: &[&str]) {
    let settings: BitextSettings = serde_json::from_value(json!({"langs": langs()})).unwrap();
    let samples = Vec::from_iter(samples.iter().map(|sample| sample.as_bytes()));
    fuzz_files(names, &samples, |paths| {
        let inputs = Vec::from_iter(paths.iter().cloned().map(Address::Path));
        Bitext::new(&inputs, &settings).unwrap().raws().into_iter().for_each(follow_raw);
    });
}

#[test]
fn warc_and_http() {
    let wrap = |fields: &str, body: &[u8]| {
        let block = [format!("HTTP/1.1 200 OK\r\n{fields}\r\n\r\n").as_bytes(), body].concat();
        let header = "WARC/1.0\r\nWARC-Type: response\r\nWARC-Date: 2026-06-01T08:00:00Z\r\n\
            WARC-Target-URI: <http://a.example/en/1>\r\nContent-Length:";
        [format!("{header} {}\r\n\r\n", block.len()).as_bytes(), &block, b"\r\n\r\n"].concat()
    };
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(b"<p>The river is rising.").unwrap();
    let samples = [
        wrap("Content-Type: text/html; charset=koi8-r", b"<meta charset=utf-16>\xc4\xc1"),
        wrap("Transfer-Encoding: chunked", b"3\r\n<p>\r\n4;x\r\nOne.\r\n0\r\n\r\n"),
        wrap("Content-Encoding: gzip", &gzip.finish().unwrap()),
        wrap("Content-Encoding: zstd", &zstd::encode_all(&b"<p>Two."[..], 1).unwrap()),
        wrap("Content-Encoding: br", b"\x0b\x03\x80<p>Six.\x03"),
    ];
    fuzz(&samples.each_ref().map(Vec::as_slice), |input| {
        // The second record is there for a length that has grown.
        let mut rest = &[input, &samples[0]].concat()[..];
        std::iter::from_fn(|| warc::next(&mut rest).ok()?).for_each(follow_raw);
    });
}

#[test]
fn json_lines() {
    let samples = [
        r#"{"url": "https://a.example/hi/1?lang=hi", "text": "नदी। Dr. Who", "lang": "hi-IN", "fetched_at": 1780300800}"#,
        r#"{"URL": "a.example", "html": "<p>One.", "date": "2026-06-01", "hreflang": {"hi": "../x"}, "meta": {}}"#,
        r#"{"text": "A b. C", "sentences": [{"text": "A b.", "lang": "en"}], "fetched_at": "2026-06-01 08:00"}"#,
        r#"{"src_lang": "en", "src_text": "One", "tgt_lang": "hi", "tgt_text": "एक", "score": 0.5}"#,
    ];
    fuzz(&samples.map(str::as_bytes), |mut input| {
        let lines = std::iter::from_fn(|| jsonl::next(&mut input).unwrap());
        lines.filter_map(|line| line.raw).for_each(follow_raw);
    });
}

#[test]
fn html() {
    let sample = "<link rel=alternate hreflang=hi href=/hi/><nav>Home</nav><h1>A <b>river</b></h1>\
        <meta name=date content=2026-06-01><div class=sidebar><a href=#a>x</a></div><table><tr><td>Rs. 20.<td><ruby>川<rt>かわ</rt></ruby></table><pre>a\nb</pre><footer><p>End";
    fuzz(&[sample.as_bytes()], |input| {
        let html = Some(String::from_utf8_lossy(input).into());
        follow(Record::Page(Page { html, ..Page::default() }));
    });
}

#[test]
fn sentences() {
    let samples = [
        "\"Dr. J. K. Rao paid Rs. 1,20,000.50!\" (He left at 3 p.m.) 2. Next… No. 5?",
        "टिकट रु. २० है। वह बोला, “चलो।” 川が増水している。「はい。」 ወንዙ ሞላ። دریا ۱۲ ہے۔",
    ];
    fuzz(&samples.map(str::as_bytes), |input| {
        let own = String::from_utf8_lossy(input);
        let texts = [&*own, samples[0]];
        _ = (text::numbers(&own), text::overlap(texts), text::is_copy(texts));
        _ = (text::untranslated_share(texts), text::foreign_share(&own, langs()[1]));
        follow(Document::new(own).into());
    });
}

#[test]
fn cleaning() {
    let samples = [
        "itâ€™s <b class='a'>x</b> &amp;amp; &#x93e; [url=http://a]b[/url] <!-- c --> <script>d</script> अाैर| ﬁ",
        "Call +91 (0)98765 43210, ९८७६५४३२१०, a.b@c.example or 10.0.0.1 and ::1:2:3. ภาษาไทย ง่ายมากครับ ผมชอบ 我们喜欢。",
    ];
    let harness = Harness::new().texts("fineweb", &[]).texts("profiles", &[]);
    let quality: Quality = harness
        .start(json!({"min_words": 0, "min_word_share": 0, "max_word_length": 999}))
        .unwrap();
    let clean: Clean = Harness::new()
        .start(json!({"by_lang": {"en": {"words": {"x": "y"}, "spelling": {"'": "é"}}}}))
        .unwrap();
    fuzz(&samples.map(str::as_bytes), |input| {
        let mut document = Document::new(String::from_utf8_lossy(input));
        document.origin.lang = Some(langs()[0]);
        clean.process(document.clone().into()).unwrap();
        Mask::default().process(document.clone().into()).unwrap();
        quality.process(document.clone()).unwrap();
        follow(document.into());
    });
}

#[test]
fn files_of_documents() {
    let sample = "Title\r\nurl;Text;meta\r\na;\"One;\"\"\r\n\r\n<p>एक\";{}\r\n;;\r\n";
    for name in ["in.csv", "in.txt", "in.html"] {
        fuzz_files(&[name], &[sample.as_bytes()], |paths| {
            let layout = Layout { unit: TextUnit::Block, ..Layout::default() };
            let entries = files::reader(&paths[0]).and_then(|read| read(&paths[0], &layout).ok());
            entries
                .into_iter()
                .flatten()
                .map_while(Result::ok)
                .flat_map(|(_, raws)| raws)
                .for_each(follow_raw);
        });
    }
}

#[test]
fn tables() {
    let samples = [
        "One\tएक\n\"Two\"\tदो\n",
        "Title\r\nid;Hindi;English\r\n1;\"एक;\"\"\";One\r\n;;\r\n",
        "One ||| एक\rTwo ||| दो",
    ];
    fuzz_bitext(&["corpus.csv"], &samples);
}

#[test]
fn moses() {
    fuzz_bitext(&["corpus.en", "corpus.hi"], &["One\r\n\nTwo~एक\n\nदो\n"]);
}

#[test]
fn tmx() {
    let sample = "<?xml version='1.0'?><tmx><header srclang='en'/><body><tu><tuv xml:lang='en'>\
        <prop type='x-url'>a</prop><seg>A <ph>b</ph>&amp;</seg></tuv><tuv lang='HI'><seg>एक</seg></tuv></tu></body></tmx>";
    fuzz_bitext(&["corpus.tmx"], &[sample]);
}

#[test]
fn pipeline_files() {
    let samples = [
        include_str!("../../../examples/route/pipeline.toml"),
        include_str!("../../../examples/two-hosts/embed.toml"),
    ];
    fuzz_files(&["pipeline.toml"], &samples.map(str::as_bytes), |paths| {
        _ = Spec::read(&paths[0]).and_then(|spec| spec.verdict());
    });
}

#[test]
fn names_and_addresses() {
    let samples = [
        "zh-Hant-TW",
        "hin_Deva",
        "kafka://a:9092,b:9092/crawl",
        "https://[::1]:6333/name?shards=2&replicas=2",
        "Mon, 01 Jun 2026 00:00:00 GMT",
    ];
    fuzz(&samples.map(str::as_bytes), |input| {
        let own = &*String::from_utf8_lossy(input);
        _ = (own.parse::<Address>(), own.parse::<Location>(), Forget::site(own));
        _ = Source { url: None, fetched_at: Some(own) }.time();
        if let Ok(lang) = own.parse::<Lang>() {
            assert_eq!(lang.as_str().parse(), Ok(lang));
        }
    });
}
