//! The functions of a plugin's `stage` interface.
//!
//! `describe` is called untyped. Its list of capabilities grows with the host's, and a typed call
//! would refuse each plugin that was built with a shorter one.

use anyhow::{Result, bail};
use serde_json::Value;
use wasmtime::component::{Func, Instance, InstancePre, TypedFunc, Val};
use wasmtime::{Store, format_err};

use crate::state::State;
use crate::wit::exports::sangam::plugin::stage::{Item, Outcome};
use crate::{Limits, PACKAGE, VERSION};

pub struct Exports {
    pub configure: TypedFunc<(String,), (Result<(), String>,)>,
    pub process: TypedFunc<(Vec<Item>,), (Vec<Outcome>,)>,
}

impl Exports {
    pub fn new(prepared: &InstancePre<State>, store: &mut Store<State>) -> wasmtime::Result<Self> {
        let instance = prepared.instantiate(&mut *store)?;
        Ok(Self {
            configure: find(instance, store, "configure")?.typed(&*store)?,
            process: find(instance, store, "process")?.typed(&*store)?,
        })
    }
}

/// The manifest, as JSON.
pub fn describe(prepared: &InstancePre<State>) -> Result<Value> {
    let (mut store, mut manifest) =
        (State::store(prepared, None, Limits::default()), [Val::Bool(false)]);
    let called = prepared.instantiate(&mut store).and_then(|instance| {
        find(instance, &mut store, "describe")?.call(&mut store, &[], &mut manifest)
    });
    match called {
        Ok(()) => Ok(json(&manifest[0])),
        Err(trap) => bail!("it failed to describe itself: {}", store.data_mut().explain(&trap)?),
    }
}

fn find(instance: Instance, store: &mut Store<State>, name: &str) -> wasmtime::Result<Func> {
    // Wasmtime takes any version that is compatible with this one.
    let stage = instance.get_export_index(
        &mut *store,
        None,
        format!("{PACKAGE}/stage@{VERSION}.0").as_str(),
    );
    let index = instance.get_export_index(&mut *store, stage.as_ref(), name);
    index
        .and_then(|index| instance.get_func(store, index))
        .ok_or_else(|| format_err!("it exports no `{name}`"))
}

fn json(value: &Val) -> Value {
    match value {
        Val::String(text) | Val::Enum(text) => text.as_str().into(),
        Val::List(items) => items.iter().map(json).collect(),
        Val::Record(fields) => {
            fields.iter().map(|(key, field)| (key.as_str(), json(field))).collect()
        }
        Val::Option(Some(inner)) => json(inner),
        _ => Value::Null,
    }
}
