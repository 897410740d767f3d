//! Through a real broker.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};

use rdkafka::mocking::MockCluster;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};

use crate::support::*;

#[test]
fn a_published_crawl_gives_the_same_pairs_and_a_rerun_resumes() {
    let (broker, desk) = (Broker::start(), Desk::new());
    let topic = format!("kafka://{}/crawl", broker.address());
    let mine = format!("mine {topic} {LANGS} --until-idle");
    assert_has(&desk.fails(&mine), "there is no topic");

    let pages: Vec<String> = CRAWL.lines().map(|line| format!("{line}\n")).collect();
    for (pages, read) in
        [(&pages[..5], "5 records"), (&pages[5..], "3 records"), (&[], "0 records")]
    {
        desk.pipe(&pages.concat(), &format!("publish - --to {topic}"));
        assert_has(&desk.ok(&mine).stderr, &format!("\n{read}"));
    }
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
    assert_has(&desk.ok(&format!("{mine} --store another")).stderr, "\n8 records");
}

#[test]
fn one_host_prepares_and_another_embeds() {
    let broker = Broker::start();
    let [first, second] = [0, 1].map(|_| Desk::new().env("BROKER", &broker.address()));
    first.pipe(CRAWL, &format!("publish - --to kafka://{}/crawl", broker.address()));
    first.ok("run $ROOT/examples/two-hosts/prepare.toml --until-idle");
    second.ok("run $ROOT/examples/two-hosts/embed.toml --until-idle");
    assert_eq!(second.pairs(""), *EXAMPLE_PAIRS);

    second.write("feed.toml", copy_to("-").replace("[sinks", "kinds = 'pair'\n[sinks"));
    let feed = second
        .ok(&format!("run feed.toml kafka://{}/pairs --until-idle", broker.address()))
        .records();
    for pair in second.ok("pairs --format jsonl --min-score 0").records() {
        assert_eq!(feed.iter().rfind(|sent| sent["id"] == pair["id"]), Some(&pair));
    }
}

#[test]
fn a_feed_replays_to_the_stores_pairs_also_after_runs_without_it() {
    let (broker, desk) = (Broker::start(), Desk::new());
    let mine = |lang, text, feed: &str| {
        desk.pipe(&event(text, lang, "2026-06-01", text), &format!("mine - --langs en,hi {feed}"))
    };
    let feed = format!("--feed kafka://{}/pairs", broker.address());
    mine("en", NOTICE[0][3], "");
    mine("hi", "डॉक्टर महीने में एक बार गाँव आते हैं।", &feed);
    let guess = broker.messages("pairs");
    assert_eq!(guess.len(), 1);
    mine("hi", NOTICE[1][3], "");
    mine("en", NOTICE[0][0], &feed);
    mine("hi", NOTICE[1][0], &feed);

    let mut last = BTreeMap::from_iter(broker.messages("pairs"));
    assert_eq!(last.remove(&guess[0].0), Some(None), "the guess has a tombstone");
    let stored = desk.ok("pairs --format jsonl --min-score 0").records();
    assert_eq!(Vec::from_iter(last.into_values().flatten()), stored);
    assert_eq!(stored.len(), 2);
}

fn numbers(lines: &str) -> BTreeSet<usize> {
    field(&records(lines), "text").iter().map(|text| text.trim().parse().unwrap()).collect()
}

#[test]
fn a_kill_and_a_broker_outage_lose_nothing() {
    let (mut broker, desk) = (Broker::start(), Desk::new().with("p.toml", copy_to("out.jsonl")));
    let topic = format!("kafka://{}/numbers", broker.address());
    let written = || desk.read("out.jsonl").matches('\n').count();
    desk.pipe(&documents(0..1500), &format!("publish - --to {topic}"));
    let run = desk.start(&format!("run p.toml {topic}"));
    eventually("some are written", || written() > 0);
    drop(run);

    let run = desk.start(&format!("run p.toml {topic}"));
    let mut publish = desk.start(&format!("publish - --to {topic}"));
    publish.send(&documents([1500]));
    eventually("the next is written", || desk.read("out.jsonl").contains("\"1500\""));
    broker.kill();
    publish.send(&documents(1501..2000));
    eventually("the outage is told", || publish.log().contains("trying again"));
    broker.resume();
    publish.finish();
    eventually("all are written", || {
        desk.read("out.jsonl").lines().collect::<BTreeSet<_>>().len() == 2000
    });
    run.signal("TERM");
    run.finish();
    assert_eq!(numbers(&desk.read("out.jsonl")), (0..2000).collect());
}

#[test]
fn polling_goes_on_while_the_pipeline_is_stuck() {
    let settings = "workers = 1\n[sources.in]\nkafka = { 'session.timeout.ms' = '6000', 'max.poll.interval.ms' = '6000' }";
    let (broker, desk) = (
        Broker::start(),
        Desk::new().with("p.toml", copy_to("-").replace("[sources.in]", settings)),
    );
    let topic = format!("kafka://{}/numbers", broker.address());
    // Each fills a batch, so together they are more than the pipeline holds.
    desk.pipe(
        &documents((0..200).map(|number| format!("{number}{}", " ".repeat(70_000)))),
        &format!("publish - --to {topic}"),
    );

    let mut run = desk.start(&format!("run p.toml {topic} --until-idle"));
    let mut lines = BufReader::new(run.child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let first = lines.next();
    std::thread::sleep(std::time::Duration::from_secs(10));
    let all: Vec<String> = first.into_iter().chain(lines).collect();
    assert_eq!((all.len(), numbers(&all.join("\n"))), (200, (0..200).collect()));
    assert!(!run.finish().contains("warning"));
}

#[test]
fn other_producers_may_compress_as_they_like() {
    let (broker, desk) = (Broker::start(), Desk::new().with("p.toml", copy_to("-")));
    let topic = format!("kafka://{}/crawl", broker.address());
    desk.pipe("", &format!("publish - --to {topic}"));
    let padded = |number| documents([format!("{number}{}", " ".repeat(2000))]);
    // Tansu can't serve Snappy.
    for (number, codec) in ["none", "gzip", "lz4", "zstd"].into_iter().enumerate() {
        broker.produce("crawl", ("compression.type", codec), Some(&padded(number)));
    }
    broker.produce("crawl", ("acks", "all"), None);
    broker.produce("crawl", ("acks", "all"), Some("<html>"));
    assert_eq!(
        numbers(&desk.ok(&format!("run p.toml {topic} --until-idle")).stdout),
        (0..4).collect()
    );
    assert_eq!(field(&desk.rejects(), "reason"), ["invalid_json"]);
}

#[test]
fn a_login_works_and_a_wrong_password_is_named_but_not_shown() {
    let mut broker = Broker::start();
    broker.require_login("crawler", "open-sesame");
    let settings = "# Ours\r\nsecurity.protocol = SASL_PLAINTEXT\r\nsasl.mechanism=SCRAM-SHA-512\r\n\
        sasl.username=crawler\r\nsasl.password=open-sesame\r\n";
    let desk = Desk::new().with("kafka.conf", settings).with("crawl.jsonl", CRAWL);
    let topic = format!("kafka://{}/crawl --kafka-config kafka.conf", broker.address());
    let publish = format!("publish crawl.jsonl --to {topic}");
    let refusal = desk.fails(&format!("{publish} -X sasl.password=open-barley"));
    assert_has(&refusal, "refuses the login");
    assert!(!refusal.contains("barley"));
    desk.ok(&publish);
    desk.ok(&format!("mine {topic} {LANGS} --until-idle"));
    assert_eq!(desk.pairs(""), *EXAMPLE_PAIRS);
}

#[test]
fn a_record_over_the_size_limit_costs_only_itself() {
    let (broker, desk) = (Broker::start(), Desk::new());
    let publish =
        format!("publish - --to kafka://{}/crawl -X message.max.bytes=5000", broker.address());
    let told = desk.pipe(&documents(["1", &"2".repeat(6000), "3"]), &publish).stderr;
    assert_has(&told, "stdin:2: refused_by_broker");
    assert_has(&told, "too large");
    assert_eq!(broker.messages("crawl").len(), 2);
}

/// Tansu has no size limit, so a mock refuses the batch and then its first record.
#[test]
fn a_batch_that_the_broker_finds_too_large_is_sent_record_by_record() {
    let broker = MockCluster::new(1).unwrap();
    broker.create_topic("crawl", 1, 1).unwrap();
    broker.request_errors(
        RDKafkaApiKey::Produce,
        &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; 2],
    );
    let desk = Desk::new().with("in.jsonl", documents(1..=3));
    let publish = format!(
        "publish in.jsonl --to kafka://{}/crawl -X linger.ms=1000",
        broker.bootstrap_servers()
    );
    let told = desk.ok(&publish).stderr;
    assert_has(&told, "in.jsonl:1: refused_by_broker");
    assert_has(&told, "\n2 written");
}

#[test]
fn hosts_that_join_and_leave_do_nothing_twice() {
    let settings = "[sources.in]\nkafka = { 'group.id' = 'both' }";
    let pipeline = copy_to("out.jsonl").replace("[sources.in]", settings);
    let (broker, desks) = (Broker::start(), [0, 1].map(|_| Desk::new().with("p.toml", &pipeline)));
    let topic = format!("kafka://{}/numbers", broker.address());
    let mut publish = desks[0].start(&format!("publish - --to {topic}"));
    eventually("the topic is there", || publish.log().contains("created"));
    let mut sent = 0;
    let mut send_until = |what, holds: &dyn Fn() -> bool| {
        eventually(what, || {
            publish.send(&event(&sent.to_string(), "en", "2026-06-01", &sent.to_string()));
            sent += 1;
            holds()
        });
    };
    let written = |at: usize| desks[at].read("out.jsonl");
    let [first, second] = [0, 1].map(|at| {
        let host = desks[at].start(&format!("run p.toml {topic}"));
        send_until("it has a share", &|| !written(at).is_empty());
        host
    });
    first.signal("TERM");
    send_until("the other takes over", &|| second.log().matches("took on").count() > 1);
    first.finish();
    publish.finish();
    eventually("all are written", || (written(0) + &written(1)).matches('\n').count() >= sent);
    second.stop();
    let all = written(0) + &written(1);
    assert_eq!((all.lines().count(), numbers(&all)), (sent, (0..sent).collect()));
}

#[test]
fn a_topic_becomes_a_corpus_and_what_is_published_twice_is_there_once() {
    let (broker, desk) = (Broker::start(), Desk::new());
    let topic = format!("kafka://{}/pages", broker.address());
    let pages = CLEAN_CRAWL.replace("\"html\":", "\"body\":");
    for _ in 0..2 {
        desk.pipe(&pages, &format!("publish - --field html=body --to {topic}"));
        desk.ok(&format!("clean {topic} --until-idle"));
        assert_has(&desk.read("corpus/README.md"), "| eng_Latn | 1 |");
        assert_eq!(desk.read("corpus/hin_Deva/00000.jsonl").lines().count(), 1);
    }
}
