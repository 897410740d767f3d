//! Where a store is.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Location {
    Folder(PathBuf),
    /// From `http://HOST:PORT/NAME`. The name prefixes the collections, so a server holds many stores.
    Server {
        address: String,
        prefix: String,
        layout: Layout,
    },
}

/// How a cluster holds the collections that are made from now on. From `?shards=6&replicas=2`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Layout {
    pub shards: Option<u32>,
    pub replicas: Option<u32>,
}

impl FromStr for Layout {
    type Err = anyhow::Error;

    fn from_str(query: &str) -> Result<Self> {
        let mut layout = Self::default();
        for setting in query.split('&').filter(|setting| !setting.is_empty()) {
            let (key, value) = setting.split_once('=').unwrap_or_default();
            match (key, value.parse()) {
                ("shards", Ok(count @ 1..)) => layout.shards = Some(count),
                ("replicas", Ok(count @ 1..)) => layout.replicas = Some(count),
                _ => bail!(
                    "a store's URL takes ?shards=N&replicas=N only; put any key in QDRANT_API_KEY"
                ),
            }
        }
        Ok(layout)
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((scheme, rest)) = text.split_once("://") else {
            return Ok(Self::Folder(text.into()));
        };
        if !["http", "https"].contains(&scheme) {
            bail!(
                "a store is a folder or a Qdrant server's http:// or https:// URL, not {scheme}://"
            );
        }
        ensure!(
            !rest.contains('@'),
            "a store's URL takes no credentials; put the key in QDRANT_API_KEY"
        );
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (host, name) = rest
            .trim_end_matches('/')
            .split_once('/')
            .unwrap_or((rest.trim_end_matches('/'), "sangam"));
        ensure!(
            name.chars().all(|char| char.is_ascii_alphanumeric() || "-_".contains(char)),
            "the store's name {name:?} may have letters, digits, - and _ only"
        );
        // People know Qdrant by its REST port. The client speaks gRPC, which is on the next.
        let host = match host.strip_suffix(":6333") {
            Some(host) => format!("{host}:6334"),
            None => host.to_owned(),
        };
        Ok(Self::Server {
            address: format!("{scheme}://{host}"),
            prefix: name.to_owned(),
            layout: query.parse()?,
        })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(dir) => dir.display().fmt(f),
            Self::Server { address, prefix, .. } => write!(f, "{address}/{prefix}"),
        }
    }
}
