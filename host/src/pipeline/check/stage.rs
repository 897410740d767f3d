//! Checks a stage: its plugin, its settings, and what it is granted.

use std::sync::Arc;
use std::time::Duration;

use sangam_sandbox::{Instance, Limits, Plugin};
use sangam_sdk::Capability;
use serde_json::Value;

use super::Checker;
use crate::pipeline::grants::{BUILT_IN_CLASSIFIER, Grants};
use crate::pipeline::graph::Stage;
use crate::pipeline::spec::suggest;
use crate::pipeline::wiring::Gives;
use crate::pipeline::{BUILT_IN, config, schema};

impl Checker<'_> {
    pub(super) fn stage(&mut self, name: &str, stage: config::Stage) -> Option<Stage> {
        let plugin = self.resources.plugin(&stage.plugin, &self.spec.resolve(&stage.plugin));
        let plugin = self.attempt(&["stages", name, "plugin"], plugin)?;
        self.node(name).takes = Some(plugin.manifest.takes.clone());
        self.node(name).gives =
            plugin.manifest.gives.map_or(Gives::Same, |kind| Gives::Kinds(vec![kind]));

        let settings = Value::Object(stage.settings.clone());
        let violations = self.attempt(
            &["stages", name, "plugin"],
            schema::violations(&plugin.manifest.settings, &settings),
        )?;
        for (keys, message) in violations {
            self.spec.problem(
                &[["stages", name, "settings"].map(String::from).to_vec(), keys].concat(),
                message,
            );
        }
        let host = Arc::new(self.grants(name, &stage, &plugin));
        if ["settings", "grant", "limits"]
            .iter()
            .any(|key| self.spec.has_problem_under(&["stages", name, key]))
            || self.spec.has_problem_under(&["endpoints"])
        {
            return None;
        }
        let manifest = &plugin.manifest;
        if stage.annotate && manifest.gives.is_some_and(|kind| manifest.takes != [kind]) {
            self.spec.problem(
                &["stages", name, "annotate"],
                "only a filter can annotate, and this plugin changes a record's kind",
            );
        }
        let usual = Limits::default();
        let limits = Limits {
            time: stage.limits.seconds.map_or(usual.time, Duration::from_secs_f64),
            memory_bytes: stage.limits.memory_mb.map_or(usual.memory_bytes, |mb| mb << 20),
            output_bytes: stage.limits.output_mb.map_or(usual.output_bytes, |mb| mb << 20),
        };
        // The plugin has the last word on its settings.
        self.attempt(
            &["stages", name, "settings"],
            Instance::new(&plugin, &settings, host.clone(), limits),
        )?;
        let tolerated_failures = stage.limits.failures.unwrap_or(0.9);
        Some(Stage {
            name: name.to_owned(),
            tap: stage.tap,
            plugin,
            settings,
            host,
            limits,
            tolerated_failures,
            annotates: stage.annotate,
            recent: Default::default(),
        })
    }

    fn grants(&mut self, name: &str, stage: &config::Stage, plugin: &Plugin) -> Grants {
        let needs = &plugin.manifest.needs;
        let mut grants = Grants::new(name, self.resources.clone());
        for need in needs {
            let is_built_in = BUILT_IN.iter().any(|(own, _)| *own == stage.plugin);
            // A built-in plugin's translator or chat model is named among its settings.
            let given = match is_built_in
                && matches!(need.capability, Capability::Translator | Capability::Chat)
            {
                true => stage
                    .settings
                    .get(&need.name)
                    .and_then(Value::as_str)
                    .map(|own| ("settings", own)),
                false => stage.grant.get(&need.name).map(|own| ("grant", own.as_str())),
            };
            match given {
                Some((_, value)) if self.spec.has_problem_under(&["endpoints", value]) => {}
                Some((key, value)) => {
                    let granted = grants.grant(need, value, stage, (&self.spec, &self.endpoints));
                    self.attempt(&["stages", name, key, &need.name], granted);
                }
                None if is_built_in && grants.grant_usual(need, stage.device).is_some() => {}
                None => {
                    let example = match need.capability {
                        Capability::Classifier if is_built_in => "MODEL",
                        Capability::Classifier => BUILT_IN_CLASSIFIER,
                        Capability::Encoder => sangam_models::encoder::DEFAULT_MODEL,
                        Capability::Translator => "MODEL",
                        Capability::Tagger => sangam_models::encoder::DEFAULT_TAGGER,
                        Capability::Chat => "ENDPOINT",
                        Capability::Asset => "PATH",
                        Capability::Keys => &need.name,
                    };
                    let remedy = match self.spec.file {
                        Some(_) => format!("grant.{} = \"{example}\"", need.name),
                        None => format!("--grant {}={example}", need.name),
                    };
                    self.spec.problem(
                        &["stages", name, "grant"],
                        format!(
                            "the plugin needs the {} `{}`, which is not granted; add {remedy}",
                            need.capability, need.name
                        ),
                    );
                }
            }
        }
        for key in stage.grant.keys().filter(|key| needs.iter().all(|need| need.name != **key)) {
            let hint = suggest(key, needs.iter().map(|need| need.name.as_str()));
            self.spec.problem(
                &["stages", name, "grant", key],
                format!("the plugin has no need `{key}`; {hint}"),
            );
        }
        grants
    }
}
