//! Runs plugins as WASM components in wasmtime.
//!
//! A plugin reaches nothing but its [`Host`]. Whatever it does wrong costs one record: the instance
//! is replaced and the batch is run again record by record, to find which.

mod exports;
mod instance;
mod manifest;
mod state;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
pub use instance::{Host, Instance, Limits, Outcome};
pub use manifest::{Manifest, Need};
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine};

mod wit {
    wasmtime::component::bindgen!({
        path: "../../schemas/plugin.wit",
        imports: { default: trappable },
    });
}

/// The WIT package that this host speaks.
const PACKAGE: &str = "sangam:plugin";
const VERSION: &str = "0.1";
/// How often running plugins look at the time.
const TICK: Duration = Duration::from_millis(50);

/// Compiles plugins. One serves a whole process.
pub struct Sandbox {
    engine: Engine,
}

/// A compiled plugin.
#[derive(Clone)]
pub struct Plugin {
    prepared: InstancePre<state::State>,
    pub manifest: Arc<Manifest>,
}

impl Sandbox {
    /// Compiled code is kept under `cache_dir`.
    pub fn new(cache_dir: &Path) -> Result<Self> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        match Cache::new(CacheConfig::new().with_directory(std::path::absolute(cache_dir)?).clone())
        {
            Ok(cache) => _ = config.cache(Some(cache)),
            Err(error) => log::warn!(
                "plugins will be compiled on every start, as {} can't be used: {error}",
                cache_dir.display()
            ),
        }
        let engine = Engine::new(&config)?;
        let weak = engine.weak();
        std::thread::spawn(move || {
            while weak.upgrade().map(|engine| engine.increment_epoch()).is_some() {
                std::thread::sleep(TICK);
            }
        });
        Ok(Self { engine })
    }

    pub fn load(&self, wasm: &[u8]) -> Result<Plugin> {
        ensure!(wasm.starts_with(b"\0asm"), "it is no WebAssembly file");
        ensure!(
            wasm.get(6) == Some(&1),
            "it is a core module, not a component; build it with `sangam plugin build`"
        );
        let component = Component::new(&self.engine, wasm)?;
        self.check_interfaces(&component)?;
        let mut linker = Linker::new(&self.engine);
        wit::Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        let prepared = linker.instantiate_pre(&component)?;
        let manifest =
            Manifest::read(exports::describe(&prepared)?).context("its manifest is malformed")?;
        Ok(Plugin { prepared, manifest: Arc::new(manifest) })
    }

    fn check_interfaces(&self, component: &Component) -> Result<()> {
        let component = component.component_type();
        let stage = format!("{PACKAGE}/stage@");
        let version =
            component.exports(&self.engine).find_map(|(name, _)| name.strip_prefix(&stage));
        let version = version
            .ok_or_else(|| anyhow!("it is no Sangam plugin: it does not export {PACKAGE}/stage"))?;
        ensure!(
            version.starts_with(&format!("{VERSION}.")),
            "it was built for {PACKAGE}@{version}, and this Sangam runs {PACKAGE}@{VERSION}; build it again with this Sangam's SDK"
        );
        let foreign: Vec<&str> = component
            .imports(&self.engine)
            .map(|(name, _)| name)
            .filter(|name| !name.starts_with(PACKAGE))
            .collect();
        ensure!(
            foreign.is_empty(),
            "it imports {}, but a plugin has no files, network or clock",
            foreign.join(", ")
        );
        Ok(())
    }
}
