//! Checks how a pipeline's nodes are joined: names, cycles, dead ends and kinds of record.

use std::collections::{BTreeMap, BTreeSet};

use sangam_sdk::Kind;

use super::Spec;
use super::config::Tap;
use super::spec::suggest;

pub struct Node {
    pub section: &'static str,
    /// `None` for a source, and where it could not be read.
    pub tap: Option<Tap>,
    /// `None` takes anything.
    pub takes: Option<Vec<Kind>>,
    pub gives: Gives,
}

pub enum Gives {
    Kinds(Vec<Kind>),
    /// What it takes in.
    Same,
    /// Another problem hides it.
    Unknown,
}

/// Returns the names with each node after its inputs.
pub fn check(spec: &mut Spec, nodes: &BTreeMap<String, Node>) -> Vec<String> {
    let mut walk = Walk { spec, nodes, path: Vec::new(), done: Vec::new() };
    for (name, node) in nodes {
        walk.visit(name);
        let used = nodes.values().any(|other| other.inputs().contains(name));
        let all_read =
            nodes.values().all(|other| other.section == "sources" || other.tap.is_some());
        if node.section != "sinks" && !used && all_read {
            walk.spec.problem(
                &[node.section, name],
                format!(
                    "nothing takes its records; add \"{name}\" to the `inputs` of a stage or sink"
                ),
            );
        }
    }
    walk.done.into_iter().map(|(name, _)| name.to_owned()).collect()
}

impl Node {
    fn inputs(&self) -> &[String] {
        self.tap.as_ref().map_or(&[], |tap| tap.inputs.as_slice())
    }
}

struct Walk<'a> {
    spec: &'a mut Spec,
    nodes: &'a BTreeMap<String, Node>,
    path: Vec<&'a str>,
    done: Vec<(&'a str, BTreeSet<Kind>)>,
}

impl<'a> Walk<'a> {
    /// The kinds that leave the node, as far as they are known.
    fn visit(&mut self, name: &'a str) -> BTreeSet<Kind> {
        if let Some((_, kinds)) = self.done.iter().find(|(done, _)| *done == name) {
            return kinds.clone();
        }
        let node = &self.nodes[name];
        let keys = [node.section, name, "inputs"];
        if node.tap.is_some() && node.inputs().is_empty() {
            self.spec.problem(&keys, "it has no input; name a source or a stage");
        }
        self.path.push(name);
        let mut arriving = BTreeSet::new();
        for input in node.inputs() {
            if self.nodes.get(input).is_none_or(|input| input.section == "sinks") {
                let known = self
                    .nodes
                    .iter()
                    .filter(|(other, node)| node.section != "sinks" && *other != name)
                    .map(|(name, _)| name.as_str());
                self.spec.problem(
                    &keys,
                    format!("there is no source or stage `{input}`; {}", suggest(input, known)),
                );
            } else if let Some(start) = self.path.iter().position(|visited| visited == input) {
                let cycle: Vec<&str> =
                    self.path[start..].iter().rev().copied().chain([name]).collect();
                self.spec.problem(
                    &keys,
                    format!(
                        "records would go round in a cycle ({}); remove one of its inputs",
                        cycle.join(" -> ")
                    ),
                );
            } else {
                let kinds: Vec<Kind> = self
                    .visit(input)
                    .into_iter()
                    .filter(|kind| node.tap.iter().all(|tap| tap.may_take(*kind)))
                    .collect();
                self.check_kinds(&keys, input, &kinds, node);
                arriving.extend(kinds);
            }
        }
        self.path.pop();
        let leaving = match &node.gives {
            Gives::Kinds(kinds) => kinds.iter().copied().collect(),
            Gives::Same => arriving,
            Gives::Unknown => BTreeSet::new(),
        };
        self.done.push((name, leaving.clone()));
        leaving
    }

    fn check_kinds(&mut self, keys: &[&str], input: &str, kinds: &[Kind], node: &Node) {
        let Some(takes) = &node.takes else { return };
        for kind in kinds.iter().filter(|kind| !takes.contains(kind)) {
            let wanted =
                takes.iter().map(|kind| format!("\"{kind}\"")).collect::<Vec<_>>().join(", ");
            let first = if *kind == Kind::Page && takes.contains(&Kind::Document) {
                "put an `extract` stage between them, "
            } else {
                ""
            };
            let message = format!(
                "`{input}` gives {kind}s, which this can't take; {first}set the source's `kinds`, or add when.kind = [{wanted}]"
            );
            self.spec.problem(keys, message);
        }
    }
}
