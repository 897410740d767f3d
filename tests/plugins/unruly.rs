use std::hint::black_box;

use sangam_sdk::prelude::*;

/// Does what each document's text tells it to, however bad.
#[derive(Deserialize, JsonSchema)]
struct Unruly {
    /// Ignore the text, and put this in its `meta`.
    tag: Option<String>,
}

impl Plugin for Unruly {
    type Input = Document;
    type Output = Document;

    fn start(&mut self) -> Result<()> {
        ensure!(self.tag.as_deref() != Some("refuse"), "that tag is refused");
        self.tag
            .iter()
            .for_each(|tag| host::log(host::Level::Info, &format!("tagging with {tag}")));
        Ok(())
    }

    fn process(&self, mut document: Document) -> Result<Outcome<Document>> {
        if let Some(tag) = &self.tag {
            document.origin.meta.insert("tag".into(), json!(tag));
            return Ok(Outcome::emit(document));
        }
        let (order, amount) = document.text.split_once(' ').unwrap_or((&document.text, "0"));
        let amount: u64 = amount.parse().unwrap_or(u64::MAX);
        match order {
            "spin" => (0..amount).for_each(|step| _ = black_box(step)),
            "allocate" => _ = black_box(vec![1u8; (amount as usize) << 20]),
            "leak" => _ = black_box(vec![1u8; (amount as usize) << 20]).leak(),
            "recurse" => _ = recurse(amount),
            "print" => {
                return Ok(Outcome::emit(Document::new("x".repeat((amount as usize) << 10))));
            }
            "panic" => panic!("on purpose"),
            "error" => bail!("in good order"),
            "steal" => _ = host::asset("passwords"),
            "clock" => _ = std::time::SystemTime::now(),
            "file" => _ = std::fs::read("Cargo.toml")?,
            "vanish" => return Ok(Outcome::Emit(Vec::new())),
            _ => {}
        }
        Ok(Outcome::Keep)
    }
}

fn recurse(depth: u64) -> u64 {
    if depth == 0 { 0 } else { black_box(black_box(recurse as fn(u64) -> u64)(depth - 1)) + 1 }
}

export!(Unruly);
