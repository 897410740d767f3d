//! Write a Sangam plugin: implement [`Plugin`] on a struct of settings, then [`export!`] it.
//!
//! ```
//! use sangam_sdk::prelude::*;
//!
//! /// Sets short documents aside.
//! #[derive(Deserialize, JsonSchema)]
//! struct MinWords {
//!     min: usize,
//! }
//!
//! impl Plugin for MinWords {
//!     type Input = Document;
//!     type Output = Document;
//!
//!     fn process(&self, document: Document) -> Result<Outcome<Document>> {
//!         let words = document.text.split_whitespace().count();
//!         Ok(if words < self.min { Outcome::reject("too_short") } else { Outcome::Keep })
//!     }
//! }
//!
//! export!(MinWords);
//!
//! let plugin: MinWords = Harness::new().start(json!({"min": 3}))?;
//! assert_eq!(plugin.process(Document::new("Too few"))?, Outcome::reject("too_short"));
//! # Ok::<(), sangam_sdk::anyhow::Error>(())
//! ```

#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod guest;
#[cfg(not(target_arch = "wasm32"))]
mod harness;
pub mod host;
mod lang;
mod plugin;
mod record;

pub use anyhow;
#[cfg(not(target_arch = "wasm32"))]
pub use harness::Harness;
pub use lang::{Lang, UnknownLang};
pub use plugin::{Capability, Need, Outcome, Plugin};
pub use record::{
    Alternative, Document, Example, Kind, Message, Meta, Origin, Page, Pair, Record, RecordType,
    Sentence,
};

/// What nearly every plugin imports.
pub mod prelude {
    pub use anyhow::{Context, Result, bail, ensure};
    pub use schemars::JsonSchema;
    pub use serde::Deserialize;
    pub use serde_json::json;

    #[cfg(not(target_arch = "wasm32"))]
    pub use crate::Harness;
    pub use crate::{
        Document, Example, Lang, Need, Outcome, Page, Pair, Plugin, Record, Sentence, export, host,
    };
}

/// Makes a [`Plugin`] the entry point of the component.
#[macro_export]
macro_rules! export {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::guest::Export<$plugin>;
    $crate::guest::bindings::export_stage!(Exported with_types_in $crate::guest::bindings);
        };
        // A native build exports nothing; this keeps the plugin from looking like dead code.
        #[cfg(not(target_arch = "wasm32"))]
        const _: () = _ = $crate::Harness::start::<$plugin>;
    };
}
