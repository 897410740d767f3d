//! Sends changes to the pairs to a compacted topic.

use anyhow::Result;
use sangam_mining::Id;
use sangam_sdk::Pair;

use crate::kafka::{Message, TopicWriter};

pub struct TopicFeed(pub TopicWriter);

impl sangam_store::Feed for TopicFeed {
    fn name(&self) -> String {
        self.0.topic().to_string()
    }

    fn is_new(&self) -> bool {
        self.0.made_topic()
    }

    fn send(&self, changes: &[(Id, Option<&Pair>)]) -> Result<()> {
        let message = |(id, pair): &(Id, Option<&Pair>)| {
            Ok(Message {
                key: Some(id.to_string()),
                value: pair.map(serde_json::to_string).transpose()?,
                headers: Default::default(),
            })
        };
        for (index, why) in
            self.0.write(&changes.iter().map(message).collect::<Result<Vec<_>>>()?)?
        {
            log::warn!("pair {} is in the store only: {why}", changes[index].0);
        }
        Ok(())
    }
}
