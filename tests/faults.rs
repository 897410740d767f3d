//! Seeded storms of faults, after which the store must be as if there had been none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use serde_json::Value;

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Kill,
    /// A host leaves on SIGTERM, and one joins at the next fault.
    Leave,
    RestartBroker,
    RestartQdrant,
}

struct Storm<'a> {
    seed: u64,
    crawl: &'a str,
    langs: &'a str,
    hosts: usize,
    faults: &'a [(Fault, usize)],
    /// The longest time between two faults.
    pause: Duration,
    qdrant: Option<Qdrant>,
}

#[test]
fn the_embedded_store_accounts_for_every_event() {
    let faults = [(Fault::Kill, 4), (Fault::Leave, 1), (Fault::RestartBroker, 1)];
    let pause = Duration::from_millis(1200);
    Storm { seed: 1, crawl: CRAWL, langs: LANGS, hosts: 1, faults: &faults, pause, qdrant: None }
        .run();
}

/// `tests/bench/run` has the part `faults` for it.
#[test]
#[ignore = "it takes many minutes, and needs QDRANT_BIN, STORM_CRAWL and STORM_LANGS"]
fn three_hosts_on_a_server_account_for_every_event() {
    let setting = |name| std::env::var(name).expect(name);
    Storm {
        seed: std::env::var("STORM_SEED").map_or(1, |seed| seed.parse().unwrap()),
        crawl: &std::fs::read_to_string(setting("STORM_CRAWL")).unwrap(),
        langs: &format!("--langs {}", setting("STORM_LANGS")),
        hosts: 3,
        faults: &[
            (Fault::Kill, 20),
            (Fault::Leave, 4),
            (Fault::RestartBroker, 1),
            (Fault::RestartQdrant, 1),
        ],
        pause: Duration::from_secs(20),
        qdrant: Some(Qdrant::start(setting("QDRANT_BIN"))),
    }
    .run();
}

impl Storm<'_> {
    fn run(mut self) {
        let (mut rng, mut broker, desk) = (Rng::with_seed(self.seed), Broker::start(), Desk::new());
        let store = self
            .qdrant
            .as_ref()
            .map_or("--store stormy".to_owned(), |qdrant| format!("--store {}", qdrant.url()));
        let [topic, feed] =
            ["crawl", "pairs"].map(|name| format!("kafka://{}/{name}", broker.address()));
        let feed = format!("--feed {feed}");
        let mine =
            format!("-v mine {topic} {} {store} {feed} -X session.timeout.ms=6000", self.langs);
        let join = || {
            let host = desk.start(&mine);
            eventually("a host starts", || host.log().contains("reading kafka"));
            host
        };
        let mut faults =
            Vec::from_iter(self.faults.iter().flat_map(|(fault, count)| vec![*fault; *count]));
        rng.shuffle(&mut faults);
        let events = Vec::from_iter(self.crawl.split_inclusive('\n'));
        let share = |step: usize| step * events.len() / faults.len();

        desk.pipe("", &format!("publish - --to {topic}"));
        let mut hosts = Vec::new();
        for (step, fault) in faults.iter().enumerate() {
            hosts.resize_with(self.hosts, join);
            // Each fault is to strike at work, so a group of one must have formed by then.
            eventually("the group has formed", || {
                hosts.len() > 1 || hosts[0].log().contains("took on")
            });
            desk.pipe(
                &events[share(step)..share(step + 1)].concat(),
                &format!("publish - --to {topic}"),
            );
            std::thread::sleep(self.pause.mul_f64(rng.f64().powi(2)));
            hosts.iter_mut().for_each(Running::assert_alive);
            let victim = rng.usize(..hosts.len());
            eprintln!("{step}: {fault:?}");
            match fault {
                Fault::Kill => drop(hosts.remove(victim)),
                Fault::Leave => hosts.remove(victim).stop(),
                Fault::RestartBroker => broker.restart(),
                Fault::RestartQdrant => self.qdrant.as_mut().unwrap().restart(),
            }
        }
        // On a server, the survivors share what is left with the host that waits for the end.
        hosts.retain(|_| self.qdrant.is_some());
        desk.ok(&format!("{mine} --until-idle"));
        hosts.into_iter().for_each(Running::stop);

        desk.pipe(self.crawl, &format!("mine - {}", self.langs));
        let (calm, stormy) = (desk.pairs(""), desk.pairs(&store));
        let overlap =
            calm.intersection(&stormy).count() as f64 / calm.union(&stormy).count() as f64;
        eprintln!("{} events, {} pairs, overlap {overlap:.4}", events.len(), stormy.len());
        assert!(overlap >= 0.99, "{:#?}", calm.symmetric_difference(&stormy));

        let stored = desk.ok(&format!("pairs --format jsonl --min-score 0 {store}")).records();
        assert_one_to_one(&stored);
        let replayed = || {
            Vec::from_iter(BTreeMap::from_iter(broker.messages("pairs")).into_values().flatten())
        };
        assert_eq!(replayed(), stored);

        // Forgetting counts what the store holds.
        let urls = field(&records(self.crawl), "url");
        let sites = BTreeSet::from_iter(urls.iter().map(|url| url.split('/').nth(2).unwrap()));
        let forget = format!("forget --site {}", Vec::from_iter(sites).join(" "));
        let rejects = desk.rejects().len();
        let expected = format!("forgot {} pages and {rejects} rejects", events.len() - rejects);
        assert_has(&desk.ok(&format!("{forget} {store} {feed}")).stderr, &expected);
        eprintln!("{expected}");
        assert_eq!((desk.pairs(&format!("--min-score 0 {store}")), replayed()), Default::default());
    }
}

fn assert_one_to_one(pairs: &[Value]) {
    let mut seen = BTreeSet::new();
    for pair in pairs {
        for side in ["src_text", "tgt_text"] {
            assert!(
                seen.insert([
                    side.to_owned(),
                    pair["tgt_lang"].to_string(),
                    pair[side].to_string()
                ]),
                "twice: {pair}"
            );
        }
    }
}

#[test]
fn a_run_that_cannot_drain_ends_at_the_deadline() {
    let (mut broker, desk) = (Broker::start(), Desk::new());
    let mut run =
        desk.start(&format!("publish - --to kafka://{}/crawl --drain-seconds 1", broker.address()));
    eventually("it has begun", || run.log().contains("created"));
    broker.kill();
    run.send(CRAWL);
    eventually("it is stuck", || {
        run.log().contains("takes no messages") || run.log().contains("trying again")
    });
    run.signal("TERM");
    assert_eq!(run.child.wait().unwrap().code(), Some(143));
    assert_has(&run.log(), "with work in hand");
}
