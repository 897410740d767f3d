//! Pipeline files: checking, routing, secrets, reloading, and rejects.

use serde_json::json;

use crate::support::*;

#[test]
fn check_lists_every_problem_with_its_line_and_a_remedy() {
    let desk = Desk::new().with(
        "p.toml",
        r#"worker = 2
[sources.crawl]
from = "${SANGAM_TEST_UNSET}"
kafka = { "sasl.pasword" = "x" }
[stages.lid]
plugin = "lid"
inputs = ["crawl"]
settings = { lang = ["hi"] }
[stages.split]
plugin = "split"
inputs = ["lid", "again"]
settings = { identify = "no" }
grant = { lid = "missing.ftz" }
[stages.again]
plugin = "extrakt"
inputs = ["split"]
when = { kind = "documents" }
[stages.circle]
plugin = "extract"
inputs = ["round"]
[stages.round]
plugin = "lid"
inputs = ["circle"]
settings = { langs = ["hindi"] }
[sinks.out]
inputs = ["splt"]
mine = { langs = ["en"], model = "./nowhere" }
[sinks.none]
inputs = ["split"]
"#,
    );
    let error = desk.fails("check p.toml");
    for expected in [
        "p.toml:1: worker: unknown key; did you mean `workers`?",
        "p.toml:3: sources.crawl.from: the environment has no SANGAM_TEST_UNSET",
        "p.toml:4: sources.crawl.kafka.sasl.pasword: No such configuration property",
        "p.toml:7: stages.lid.inputs: `crawl` gives pages, which this can't take; put an `extract` stage between",
        "p.toml:8: stages.lid.settings.lang: unknown key; did you mean `langs`?",
        "p.toml:12: stages.split.settings.identify: want boolean, but got string",
        "p.toml:13: stages.split.grant.lid: name a model's file",
        "p.toml:15: stages.again.plugin: `extrakt` is no .wasm file and no built-in plugin; did you mean `extract`?",
        "p.toml:17: stages.again.when.kind: `documents` is not allowed; did you mean `document`?",
        "p.toml:23: stages.round.inputs: records would go round in a cycle (round -> circle -> round)",
        "p.toml:24: stages.round.settings: \"hindi\" is no language code",
        "p.toml:26: sinks.out.inputs: there is no source or stage `splt`; did you mean `split`?",
        "p.toml:27: sinks.out.mine.langs: mining needs two different languages",
        "p.toml:27: sinks.out.mine.model: model ./nowhere is neither a folder nor a hub name",
        "p.toml:28: sinks.none: a sink needs one of `to`, `corpus` and `mine`",
    ] {
        assert_has(&error, expected);
    }
    assert_eq!(desk.fails("run p.toml"), error);
    assert!(!desk.path("sangam-store").exists());
}

#[test]
fn the_routing_example_sorts_by_language() {
    let desk = Desk::new();
    let out = desk.path("out");
    let desk = desk.env("OUT", out.to_str().unwrap());
    desk.ok("run $ROOT/examples/route/pipeline.toml");
    assert_eq!(
        field(&records(&desk.read("out/indic.jsonl")), "lang"),
        ["hin_Deva", "tam_Taml", "mar_Deva"]
    );
    assert_eq!(desk.read("out/others.jsonl").lines().count(), 5);
}

#[test]
fn every_kind_of_record_fans_in_and_out_and_none_is_dropped() {
    let pair = json!({"src_lang": "en", "src_text": "River", "tgt_lang": "hi", "tgt_text": "नदी", "tgt_meta": {"set": "gold"}});
    let example = json!({"messages": [{"role": "user", "content": "Hi"}], "label": 1, "meta": {"set": "silver"}});
    let pipeline = "
        sources.a = { from = 'a.jsonl', kinds = ['pair', 'example'] }
        sources.b = { from = 'b.jsonl' }
        sinks.sets = { inputs = ['a', 'b'], when.meta.set = ['gold', 'silver'], to = 'sets.jsonl' }
        sinks.hindi = { inputs = ['a', 'b'], when.lang = 'hi', to = 'hindi.jsonl' }
        sinks.pages = { inputs = 'b', when.kind = 'page', to = 'pages.jsonl' }";
    let b = "{\"html\": \"<p>x\"}\n{\"text\": \"नदी\", \"lang\": \"hi-IN\"}\n{\"text\": \"nobody's\"}\n";
    let desk = Desk::new()
        .with("p.toml", pipeline)
        .with("a.jsonl", format!("{pair}\n{example}\n"))
        .with("b.jsonl", b);
    desk.ok("run p.toml");
    let sets = records(&desk.read("sets.jsonl"));
    assert_eq!(
        (&sets[0]["tgt_lang"], &sets[0]["method"], &sets[1]["label"]),
        (&json!("hin_Deva"), &json!("imported"), &json!(1))
    );
    assert_eq!(
        [desk.read("hindi.jsonl"), desk.read("pages.jsonl")].map(|file| file.lines().count()),
        [2, 1]
    );
    assert_eq!(field(&desk.rejects(), "reason"), ["unrouted"]);

    desk.append("p.toml", "\nsinks.rest = { inputs = 'b', to = 'rest.jsonl' }");
    desk.ok("rejects --retry p.toml");
    assert_eq!(field(&records(&desk.read("rest.jsonl")), "text"), ["nobody's"]);
}

fn tagging(tag: &str) -> String {
    format!(
        "[sources.in]\nkinds = 'document'\n[sinks.out]\ninputs = 'tag'\nto = 'out.jsonl'\n\
         [stages.tag]\nplugin = 'unruly.wasm'\ninputs = 'in'\n{tag}\n"
    )
}

#[test]
fn a_secret_reaches_its_setting_and_no_log() {
    let pipeline = tagging("settings.tag = '${TOKEN}'");
    let desk = Desk::new()
        .env("TOKEN", "s3cr\"et")
        .with("unruly.wasm", &*UNRULY)
        .with("p.toml", &pipeline);
    let output = desk.pipe(&documents(["text"]), "run p.toml - --verbose");
    assert_has(&output.stderr, "tag: tagging with ${TOKEN}");
    assert_eq!(records(&desk.read("out.jsonl"))[0]["meta"]["tag"], "s3cr\"et");

    desk.write(
        "p.toml",
        pipeline.replace(
            "kinds",
            "kafka.'security.protocol' = '${TOKEN}'\nfrom = 'kafka://x/${TOKEN}'\nkinds",
        ),
    );
    let error = desk.fails("check p.toml");
    assert_has(&error, "2 problems");
    assert!(!(output.stderr + &error).contains("s3cr"), "{error}");
}

#[test]
fn sighup_takes_up_sound_changes_only_and_loses_nothing() {
    let desk =
        Desk::new().with("unruly.wasm", &*UNRULY).with("p.toml", tagging("settings.tag = 'old'"));
    let mut run = desk.start("run p.toml -");
    let written = || desk.read("out.jsonl").matches('\n').count();
    run.send(&documents(0..1));
    eventually("the first is written", || written() == 1);

    for (round, (tag, said)) in
        [("refuse", "that tag is refused"), ("new", "reloaded p.toml")].into_iter().enumerate()
    {
        desk.write("p.toml", tagging(&format!("settings.tag = '{tag}'")));
        run.signal("HUP");
        // These are in flight while it reloads.
        run.send(&documents(1 + 5000 * round..5000 * (round + 1)));
        eventually(said, || run.log().contains(said));
        run.send(&documents([5000 * (round + 1)]));
        eventually("all are written", || written() == 5000 * (round + 1) + 1);
    }
    run.finish();
    let output = records(&desk.read("out.jsonl"));
    assert_eq!(
        field(&output, "text"),
        (0..=10_000).map(|number| number.to_string()).collect::<Vec<_>>()
    );
    assert_eq!([5000, 10_000].map(|index| output[index]["meta"]["tag"].clone()), ["old", "new"]);
}

#[test]
fn rejects_are_counted_and_fed_back() {
    let desk = Desk::new().with("unruly.wasm", &*UNRULY).with("p.toml", tagging(""));
    desk.pipe(&(documents(["fine", "panic", "error"]) + "{broken\n"), "run p.toml -");
    assert_has(&desk.ok("rejects").stdout, "2  tag          plugin_failed");
    assert_eq!(desk.ok("rejects --stage tag --format records").records().len(), 2);

    desk.fails("rejects --retry p.toml");
    assert_eq!(desk.rejects().len(), 3, "what fails again stays");
    desk.write("p.toml", tagging("settings.tag = 'mended'"));
    desk.ok("rejects --retry p.toml");
    assert_eq!(desk.read("out.jsonl").lines().count(), 3);
    assert_eq!(field(&desk.rejects(), "reason"), ["invalid_json"]);
}

#[test]
fn after_kills_a_file_holds_each_record_once() {
    let input = documents(0..300_000);
    let desk = Desk::new()
        .with("p.toml", copy_to("out.jsonl"))
        .with("in.jsonl", &input)
        .with("out.jsonl", "");
    let mut rng = fastrand::Rng::with_seed(1);
    for share in [1, 2, 3] {
        let _run = desk.start("run p.toml in.jsonl");
        eventually("some is written", || {
            desk.path("out.jsonl").metadata().unwrap().len() as usize > share * input.len() / 5
        });
        std::thread::sleep(std::time::Duration::from_millis(rng.u64(..20)));
    }
    desk.ok("run p.toml in.jsonl");
    assert!(desk.read("out.jsonl") == input);
}

#[test]
fn a_rerun_replaces_only_its_own_output() {
    let desk = Desk::new()
        .with("p.toml", copy_to("out.jsonl"))
        .with("in.jsonl", documents(["new"]))
        .with("out.jsonl", documents(["mine"]));
    for options in ["", "", "--from-start"] {
        desk.ok(&format!("run p.toml in.jsonl {options}"));
        assert_eq!(desk.read("out.jsonl"), documents(["mine", "new"]));
    }
    std::fs::remove_file(desk.path("out.jsonl")).unwrap();
    desk.ok("run p.toml in.jsonl");
    assert_eq!(desk.read("out.jsonl"), documents(["new"]));
    assert_has(&desk.fails("run p.toml out.jsonl"), "both an input and an output");
}
