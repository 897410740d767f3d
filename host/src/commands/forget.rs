//! `sangam forget`.

use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use sangam_sdk::Lang;
use sangam_store::{Forget as Rule, Job, Miner, Reader, Store};

use super::{KafkaArgs, StoreArg, StoredEncoder, moment};
use crate::kafka::{Topic, TopicWriter};
use crate::sink::{TopicFeed, vectors};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub struct Forget {
    /// These pages
    #[arg(long, group = "what", num_args = 1.., value_parser = Rule::url)]
    url: Vec<Rule>,
    /// All pages of these hosts and their subdomains
    #[arg(long, value_name = "HOST", group = "what", num_args = 1.., value_parser = Rule::site)]
    site: Vec<Rule>,
    /// All pages fetched before this time: 2026-06-01, 2026-06-01T08:00:00Z, or 90d for so long ago
    #[arg(long, value_name = "TIME", group = "what", value_parser = moment)]
    before: Option<Timestamp>,
    #[command(flatten)]
    store: StoreArg,
    /// Send the tombstones to this feed now, not when a run with it next starts
    #[arg(long, value_name = "kafka://HOST:PORT/TOPIC")]
    feed: Option<Topic>,
    #[command(flatten)]
    kafka: KafkaArgs,
    #[command(flatten)]
    encoder: StoredEncoder,
}

impl Forget {
    pub fn run(self) -> Result<()> {
        let rules =
            [self.url, self.site, Vec::from_iter(self.before.map(Rule::before).transpose()?)]
                .concat();
        let encoder = Reader::open(&self.store.location)?.manifest()?.encoder;
        let store = Arc::new(Store::open(&self.store.location)?);
        let mut job = Job::default();
        if let Some(topic) = &self.feed {
            job.feed =
                Some(Box::new(TopicFeed(TopicWriter::new(topic, &self.kafka.read()?, true)?)));
        }
        let miner =
            encoder.clone().map(|encoder| Miner::new(store.clone(), encoder, job)).transpose()?;
        // After an early exit, a sentence that loses its partner may need a vector for the next.
        let searcher = self.encoder.searcher();
        let embed = |unit, texts: &[(Lang, &str)]| {
            vectors(&*searcher.encoder(encoder.as_ref().expect("a miner has one"))?, unit, texts)
        };
        let (mut pages, mut pairs) = (0, 0);
        for &rule in &rules {
            store.bar(rule)?;
            let done = miner
                .as_ref()
                .map(|miner| miner.forget(rule, &embed))
                .transpose()?
                .unwrap_or_default();
            (pages, pairs) = (pages + done.removed, pairs + done.withdrawn);
        }
        store.forget_reviews(&rules)?;
        let rejects = store.forget_rejects(&rules)?;
        log::info!("forgot {pages} pages and {rejects} rejects, and withdrew {pairs} pairs");
        Ok(())
    }
}
