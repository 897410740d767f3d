//! Feeds the rows or units of a file that can't be entered at an offset, and resumes by counting them.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Batch, Place, Raw, Readings, files};
use crate::pipeline::{Feed, Ledger};

/// Each entry's number, and its records.
pub type Entries = Box<dyn Iterator<Item = Result<(u64, Vec<Raw>)>>>;

/// How far a file has been read. The hash tells one that grew from one that was replaced.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    count: usize,
    hash: String,
    #[serde(default)]
    earlier: Readings,
}

/// `resume` has the key of the position. False once the feed has closed.
pub fn feed(
    open: impl Fn() -> Result<Entries>,
    file: &Place,
    resume: Option<(&Ledger, String)>,
    feed: &Feed,
) -> Result<bool> {
    let saved = resume.as_ref().map(|(ledger, key)| ledger.note(key)).transpose()?;
    let mut saved: Position = saved.flatten().unwrap_or_default();
    let (mut entries, mut hasher) = (open()?, blake3::Hasher::new());
    if saved.count > 0 {
        for (_, raws) in entries.by_ref().take(saved.count).map_while(Result::ok) {
            raws.iter().try_for_each(|raw| hash(raw, &mut hasher))?;
        }
        if hasher.finalize().to_string() == saved.hash {
            // A folder of pages would say so for each.
            let level = if saved.count > 1 { log::Level::Info } else { log::Level::Debug };
            log::log!(
                level,
                "resuming {file} after {} entries; --from-start starts over",
                saved.count
            );
        } else {
            log::info!("{file} has changed, and is read from its start");
            saved =
                Position { earlier: saved.earlier.and(saved.count as u64), ..Position::default() };
            (entries, hasher) = (open()?, blake3::Hasher::new());
        }
    }
    let mut batch = Batch::default();
    let send = |mut batch: Batch, count, hasher: &blake3::Hasher| {
        let position =
            Position { count, hash: hasher.finalize().to_string(), earlier: saved.earlier.clone() };
        batch.receipt.note =
            resume.as_ref().map(|(_, key)| (key.clone(), serde_json::json!(position)));
        batch.items.is_empty() || feed.send(batch)
    };
    let mut count = saved.count;
    for entry in entries {
        let (number, raws) = match entry {
            Ok(entry) => entry,
            Err(error) => {
                batch.push(file.clone(), files::damage(&file.name, error)?, 0);
                break;
            }
        };
        for raw in raws {
            let before = hasher.count();
            hash(&raw, &mut hasher)?;
            batch.push(
                file.at(number, saved.earlier.reaching(count as u64 + 1)),
                raw,
                (hasher.count() - before) as usize,
            );
        }
        count += 1;
        if batch.is_full(feed) && !send(std::mem::take(&mut batch), count, &hasher) {
            return Ok(false);
        }
    }
    Ok(send(batch, count, &hasher))
}

fn hash(raw: &Raw, hasher: &mut blake3::Hasher) -> Result<()> {
    match raw {
        Raw::Json(json) => _ = hasher.update(json),
        Raw::Record(record) => _ = hasher.update(&serde_json::to_vec(record)?),
        Raw::Unreadable(_) => {}
    }
    Ok(())
}
