//! A misbehaving plugin costs only the record that caused it.

use std::sync::{Arc, Barrier, LazyLock};

use anyhow::Result;
use sangam_sandbox::{Host, Instance, Limits, Outcome, Sandbox};
use sangam_sdk::Document;
use serde_json::json;

use crate::support::*;

static NEEDY: LazyLock<Vec<u8>> =
    LazyLock::new(|| build_plugin("needy", include_str!("plugins/needy.rs")));

fn desk(limits: &str, orders: &[&str]) -> Desk {
    let pipeline = format!(
        "[sources.in]\nfrom = 'in.jsonl'\nkinds = 'document'\n\
         [stages.test]\nplugin = 'unruly.wasm'\ninputs = 'in'\nlimits = {{ {limits} }}\n\
         [sinks.out]\ninputs = 'test'\nto = 'out.jsonl'"
    );
    Desk::new()
        .with("unruly.wasm", &*UNRULY)
        .with("p.toml", pipeline)
        .with("in.jsonl", documents(orders))
}

/// In one batch, `within` passes and `beyond` alone fails, with this message.
fn check(limits: &str, within: &str, beyond: &str, message: &str) {
    let desk = desk(limits, &["first", within, beyond, within, "last"]);
    desk.ok("run p.toml");
    let passed = field(&records(&desk.read("out.jsonl")), "text");
    assert_eq!((passed.len(), &*passed[0], &*passed[3]), (4, "first", "last"));
    let [reject] = &desk.rejects()[..] else { panic!("not one reject") };
    assert_eq!(
        (&reject["reason"], &reject["record"]["text"]),
        (&json!("plugin_failed"), &json!(beyond))
    );
    assert_has(reject["detail"].as_str().unwrap(), message);
}

#[test]
fn time() {
    check("seconds = 2", "spin 1000000", "spin forever", "time limit of 2s");
}

#[test]
fn memory() {
    check("memory_mb = 64", "allocate 56", "allocate 65", "memory limit of 64 MB");
}

#[test]
fn stack() {
    check("", "recurse 1000", "recurse forever", "overflowed its stack");
}

#[test]
fn output() {
    check("output_mb = 1", "print 1000", "print 1030", "output is over the limit of 1 MB");
}

#[test]
fn a_panic_or_an_error_keeps_its_message() {
    check("", "fine", "panic", "on purpose");
    check("", "fine", "error", "in good order");
}

#[test]
fn nothing_is_reached_without_a_grant() {
    check("", "fine", "steal", "the asset `passwords`, which is not among its needs");
    check("", "fine", "clock", "time not implemented");
    check("", "fine", "file", "not supported");
}

#[test]
fn a_slow_leak_costs_no_record() {
    let desk = desk("memory_mb = 64", &["leak 10"; 30]);
    desk.ok("run p.toml");
    assert_eq!(desk.read("out.jsonl").lines().count(), 30);
}

#[test]
fn a_record_cannot_vanish() {
    let desk = desk("", &["vanish"]);
    desk.ok("run p.toml");
    assert_eq!(field(&desk.rejects(), "reason"), ["no_output"]);
}

#[test]
fn failing_on_nearly_everything_stops_the_run_and_keeps_the_input() {
    let half = desk("", &["panic", "fine"].repeat(100));
    half.ok("run p.toml");
    assert_eq!(half.read("out.jsonl").lines().count(), 100);

    let all = desk("", &["panic"; 2000]);
    let error = all.fails("run p.toml");
    assert_has(&error, "stage test: the plugin failed on 4");
    assert_has(&error, "on purpose");
    assert!(all.rejects().is_empty());
    all.write("p.toml", all.read("p.toml").replace("limits", "settings.tag = 'mended'\nlimits"));
    all.ok("run p.toml");
    assert_eq!(all.read("out.jsonl").lines().count(), 2000);
}

#[test]
fn other_files_are_refused_by_name() {
    let version = regex::bytes::Regex::new(r"@0\.1\.\d").unwrap();
    let desk = Desk::new()
        .with("new.wasm", version.replace_all(&UNRULY, b"@0.9.0"))
        .with("text.wasm", "hello");
    assert_has(
        &desk.fails("apply new.wasm"),
        "built for sangam:plugin@0.9.0, and this Sangam runs sangam:plugin@0.1",
    );
    assert_has(&desk.fails("apply text.wasm"), "text.wasm: it is no WebAssembly file");
}

#[test]
fn a_plugin_for_an_earlier_patch_of_the_package_runs() {
    let version = regex::bytes::Regex::new(r"@0\.1\.\d").unwrap();
    let desk = Desk::new().with("old.wasm", version.replace_all(&UNRULY, b"@0.1.0"));
    assert_eq!(
        field(&desk.pipe(&documents(["text"]), "apply old.wasm").records(), "text"),
        ["text"]
    );
}

#[test]
fn granted_calls_are_answered_and_keys_outlive_the_run() {
    let pipeline = "[sources.in]\nkinds = 'document'\n[sinks.out]\ninputs = 'test'\nto = '-'\n\
        [stages.test]\nplugin = 'needy.wasm'\ninputs = 'in'\nlimits.seconds = 1\n";
    let desk =
        Desk::new().with("needy.wasm", &*NEEDY).with("p.toml", pipeline).with("note.txt", "hello");
    assert_has(
        &desk.fails("check p.toml"),
        "needs the asset `note`, which is not granted; add grant.note = \"PATH\"",
    );
    desk.append("p.toml", "grant = { note = 'note.txt', seen = 'texts', lid = 'builtin', encoder = 'sentence-transformers/LaBSE' }");

    // Embedding these takes the host longer than the plugin's own limit.
    let text = "The ferry leaves the east bank every hour, unless the river has risen above the red mark.\n".repeat(200);
    let document = |id: u32| format!("{}\n", json!({"id": id, "text": text}));
    let first = desk.pipe(&document(1), "run p.toml -").records();
    assert_eq!(first[0]["meta"], json!({"note": "hello", "lang": "eng_Latn", "dimensions": 768}));
    assert_eq!(desk.pipe(&(document(2) + &document(1)), "run p.toml -").records(), first);
    assert_eq!(field(&desk.rejects(), "reason"), ["duplicate"]);
}

#[test]
fn a_slow_host_call_blocks_no_other_instance() {
    /// Answers only once two instances are waiting for it.
    struct Slow(Barrier);

    impl Host for Slow {
        fn claim(&self, _: &str, _: &[(String, String)]) -> Result<Vec<String>> {
            self.0.wait();
            Ok(vec!["another".into()])
        }
        fn log(&self, _: log::Level, _: &str) {}
    }

    let sandbox = Sandbox::new(&sangam_models::cache_dir().unwrap().join("plugins")).unwrap();
    let (plugin, host) = (sandbox.load(&NEEDY).unwrap(), Arc::new(Slow(Barrier::new(2))));
    let run = || {
        let mut instance =
            Instance::new(&plugin, &json!({}), host.clone(), Limits::default()).unwrap();
        let outcomes = instance
            .process(&[&Document::new("text").into()], &[String::new()], &mut |_| Ok(()))
            .unwrap();
        std::assert_matches!(&outcomes[..], [Outcome::Reject(reason)] if reason == "duplicate");
    };
    std::thread::scope(|scope| _ = [scope.spawn(run), scope.spawn(run)]);
}
