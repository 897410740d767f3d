//! Writes records to a topic, keyed so that versions of one page stay in order.

use anyhow::Result;
use sangam_sdk::Record;

use super::{Commit, Committed, Sink};
use crate::kafka::{Message, TopicWriter};
use crate::pipeline::Item;

pub struct TopicSink(pub TopicWriter);

impl Sink for TopicSink {
    fn prepare(&self, items: Vec<Item>) -> Result<Commit<'_>> {
        let messages: Vec<_> = items
            .iter()
            .map(|item| Message {
                key: key(&item.record),
                value: Some(item.record.to_json()),
                headers: item.place.event.headers(),
            })
            .collect();
        Ok(Box::new(move || {
            let refused = self.0.write(&messages)?.into_iter();
            let refused = refused
                .map(|(index, why)| (items[index].clone(), format!("refused_by_broker: {why}")))
                .collect();
            Ok(Committed { refused, note: None })
        }))
    }
}

fn key(record: &Record) -> Option<String> {
    match record {
        Record::Pair(pair) => pair.id.clone(),
        _ => record.origin().and_then(|origin| origin.url.clone().or(origin.id.clone())),
    }
}
