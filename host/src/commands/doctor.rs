//! `sangam doctor`.

use std::io::Write;

use anyhow::{Result, ensure};
use sangam_models::encoder::{DEFAULT_MODEL, Encoder};
use sangam_store::{Location, PairFilter, Reader};

use super::{DeviceArg, KafkaArgs, StoreArg};
use crate::console::{printable, redact};
use crate::kafka::Topic;
use crate::sink::encoder_id;

#[derive(clap::Args)]
pub struct Doctor {
    /// A topic to reach
    #[arg(value_name = "kafka://HOST:PORT/TOPIC")]
    topic: Option<Topic>,
    #[command(flatten)]
    store: StoreArg,
    /// The encoder, which is downloaded if need be [default: the store's, else LaBSE]
    #[arg(long, value_name = "NAME|DIR")]
    model: Option<String>,
    #[command(flatten)]
    device: DeviceArg,
    #[command(flatten)]
    kafka: KafkaArgs,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let (mut faults, mut stored) = (0, None);
        let mut tell = |part: &str, outcome: Result<String>| {
            faults += usize::from(outcome.is_err());
            let (mark, text) =
                outcome.map_or_else(|error| ("FAULT", format!("{error:#}")), |text| ("ok", text));
            writeln!(std::io::stdout(), "{part:8} {mark:6} {}", printable(&redact(&text)))
        };
        tell("runtime", sangam_models::runtime())?;
        tell("device", self.device.device.describe())?;

        let location = &self.store.location;
        let mut store = || {
            if matches!(location, Location::Folder(dir) if !dir.exists()) {
                return Ok(format!("none at {location} yet; `sangam mine` makes it"));
            }
            let reader = Reader::open(location)?;
            let (manifest, pairs) =
                (reader.manifest()?, reader.count_pairs(&PairFilter::default())?);
            let format = if manifest.is_current() {
                format!("format {}", manifest.format)
            } else {
                "`sangam upgrade` is due".into()
            };
            stored = manifest.encoder;
            Ok(format!("{location}: {pairs} pairs, {format}"))
        };
        tell("store", store())?;

        let model = || {
            let name = self.model.as_deref().or(stored.as_ref().map(|own| &*own.name));
            let encoder = Encoder::load(name.unwrap_or(DEFAULT_MODEL), self.device.device)?;
            stored.iter().try_for_each(|own| own.ensure_same(&encoder_id(&encoder)))?;
            let dimensions = encoder.embed(&["The river is rising."])?[0].len();
            Ok(format!("{} in {}, {dimensions} dimensions", encoder.name(), encoder.precision()))
        };
        tell("model", model())?;

        let broker = || {
            let Some(topic) = &self.topic else {
                return Ok("none was named, and files need none".into());
            };
            Ok(match topic.find(&self.kafka.read()?)? {
                Some(partitions) => format!("{topic}: {} partitions", partitions.len()),
                None => format!("it answers, and has no topic {} yet", topic.name()),
            })
        };
        tell("broker", broker())?;
        ensure!(faults == 0, "{faults} of the checks failed");
        Ok(())
    }
}
