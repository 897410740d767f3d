//! Times the `split` plugin in wasmtime against the same code compiled natively, on one thread.
//!
//! `cargo run --release --example split < DOCUMENTS.jsonl`

use std::hint::black_box;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use sangam_models::classifier::Classifier;
use sangam_models::lid::Languages;
use sangam_plugin_split::Split;
use sangam_sandbox::{Host, Instance, Limits, Sandbox};
use sangam_sdk::host::Label;
use sangam_sdk::{Harness, Kind, Outcome, Plugin, Record, RecordType};
use serde_json::json;

struct Lid(Arc<Languages>);

fn main() -> Result<()> {
    let records =
        std::io::stdin().lines().map(|line| Ok(Record::from_json(Kind::Document, &line?)?));
    let records = records.collect::<Result<Vec<_>>>()?;
    let records: Vec<&Record> = records.iter().collect();
    let classifier = Arc::new(Languages::built_in()?);
    let sandbox = Sandbox::new(&sangam_models::cache_dir()?.join("plugins"))?;
    let component = sandbox.load(include_bytes!(concat!(env!("OUT_DIR"), "/split.wasm")))?;

    for identify in [true, false] {
        let settings = json!({"identify": identify});
        let mut wasm = Instance::new(
            &component,
            &settings,
            Arc::new(Lid(classifier.clone())),
            Limits::default(),
        )?;
        let (labels, model) = (classifier.labels(), classifier.clone());
        let classify = move |text: &str| {
            model
                .classify(&[text.to_owned()], 12)
                .expect("it can't fail")
                .remove(0)
                .into_iter()
                .map(|(name, probability)| Label { name, probability })
                .collect()
        };
        let native: Split = Harness::new()
            .classifier("lid", &labels.iter().map(String::as_str).collect::<Vec<_>>(), classify)
            .start(settings)?;
        let split = |record: Record| match native
            .process(RecordType::from_record(record).expect("a document"))?
        {
            Outcome::Emit(mut documents) => Ok(Record::from(documents.remove(0))),
            _ => bail!("split always emits"),
        };
        let through_json = |record: &Record| Record::from_json(Kind::Document, &record.to_json());

        let mut best = [Duration::MAX; 3];
        for _ in 0..7 {
            let mut time = |index: usize, work: &mut dyn FnMut(&[&Record]) -> Result<()>| {
                let start = Instant::now();
                records
                    .chunks(32)
                    .try_for_each(work)
                    .map(|()| best[index] = best[index].min(start.elapsed()))
            };
            time(0, &mut |batch| {
                wasm.process(batch, &vec![String::new(); batch.len()], &mut |_| Ok(())).map(drop)
            })?;
            time(1, &mut |batch| {
                batch.iter().try_for_each(|record| {
                    Ok(_ = black_box(through_json(&split(through_json(record)?)?)?))
                })
            })?;
            time(2, &mut |batch| {
                batch
                    .iter()
                    .try_for_each(|record| split((*record).clone()).map(|done| _ = black_box(done)))
            })?;
        }
        let [same, bare] = [1, 2].map(|index| best[0].div_duration_f64(best[index]));
        println!(
            "identify = {identify}: WASM {:.1?}; {same:.2} times native, {bare:.2} times native without the JSON boundary",
            best[0]
        );
    }
    Ok(())
}

impl Host for Lid {
    fn classify(&self, _: &str, texts: &[String], top: usize) -> Result<Vec<Vec<(String, f32)>>> {
        self.0.classify(texts, top)
    }

    fn labels(&self, _: &str) -> Result<Vec<String>> {
        Ok(self.0.labels())
    }

    fn embed(&self, _: &str, _: &[String]) -> Result<Vec<Vec<f32>>> {
        bail!("not granted")
    }

    fn asset(&self, _: &str) -> Result<Vec<u8>> {
        bail!("not granted")
    }

    fn texts(&self, _: &str) -> Result<Vec<(String, String)>> {
        bail!("not granted")
    }

    fn claim(&self, _: &str, _: &[(String, String)]) -> Result<Vec<String>> {
        bail!("not granted")
    }

    fn log(&self, _: log::Level, _: &str) {}
}
