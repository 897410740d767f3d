//! A plugin author's first five minutes, in a folder outside the checkout.

use crate::support::*;

/// As docs/plugins.md has it.
fn test_and_run(desk: &Desk, name: &str) {
    assert_has(&desk.ok(&format!("plugin test {name}")).stderr, "2 passed, 0 failed");
    let output = desk.ok(&format!("run {name}/pipeline.toml"));
    assert_eq!(field(&output.records(), "url"), ["https://river.example/ferry"]);
    assert_eq!(field(&desk.rejects(), "reason"), ["too_short"]);

    let wasm = format!("{name}/{name}.wasm");
    let listing = desk.ok(&format!("plugin list {wasm}")).stdout;
    assert_has(&listing, "Sets short documents aside.");
    assert_has(&listing, "setting min_words (integer, required)");
    let kept =
        desk.pipe(&documents(["one", "one two"]), &format!("apply {wasm} --set min_words=2"));
    assert_eq!(field(&kept.records(), "text"), ["one two"]);
    assert_has(&desk.fails(&format!("apply {wasm} --set min_word=2")), "did you mean `min_words`?");
}

#[test]
fn rust() {
    let desk = rust_project("long-enough");
    test_and_run(&desk, "long-enough");
    desk.append(
        "long-enough/cases/short.toml",
        "[[case]]\ninput.text = 'a b c'\nreject = 'too_short'\n",
    );
    assert_has(
        &desk.fails("plugin test long-enough"),
        "case 3: expected the reject too_short, got",
    );
    assert_has(&desk.fails("plugin new long-enough"), "is not empty");
}

#[test]
fn python() {
    let desk = Desk::new();
    desk.ok("plugin new snake --lang python");
    test_and_run(&desk, "snake");

    desk.write("snake/plugin.py", include_str!("plugins/unruly.py"));
    desk.ok("plugin build snake");
    let output = desk.pipe(
        &documents(["नदी", "raise", "clock", "file", "नदी", "last"]),
        "apply snake/snake.wasm --grant seen=texts",
    );
    assert_eq!(field(&output.records(), "text"), ["नदी", "नदी", "stdin:6"]);
    for said in [
        "snake.wasm: saw last",
        "stdin:2: plugin_failed: ValueError: on purpose (plugin.py, line",
        "stdin:3: plugin_failed",
        "stdin:4: plugin_failed",
    ] {
        assert_has(&output.stderr, said);
    }
}

#[test]
fn built_in_plugins_are_listed_with_their_settings_and_needs() {
    let listing = Desk::new().ok("plugin list").stdout;
    for part in [
        "extract: page or document -> document",
        "setting langs (list of string)",
        "needs   lid (classifier)",
    ] {
        assert_has(&listing, part);
    }
}

#[test]
fn a_python_plugin_reaches_a_translator_and_a_chat_model() {
    let server = Scripted::start(|request, _| {
        Reply::Text(format!("{} {}", request["seed"], Scripted::text(request)))
    });
    let pipeline = format!(
        "[endpoints.local]\nurl = '{}'\nkey = '{KEY}'\n[sources.in]\nfrom = 'in.jsonl'\nkinds = 'document'\n\
        [stages.own]\nplugin = 'own/own.wasm'\ninputs = 'in'\ngrant = {{ translator = 'google-t5/t5-small', llm = 'local' }}\n\
        [sinks.out]\ninputs = 'own'\nto = '-'\n",
        server.url
    );
    let desk = Desk::new()
        .with("p.toml", pipeline)
        .with("in.jsonl", documents(["The water is cold.".into(), "word ".repeat(300)]));
    desk.ok("plugin new own --lang python");
    desk.write("own/plugin.py", include_str!("plugins/linguist.py"));
    desk.ok("plugin build own");
    let made = desk.ok("run p.toml").records();
    assert_eq!([field(&made, "text"), field(&made, "by")], [["7 Das Wasser ist kalt."], ["local"]]);
    assert_eq!(field(&desk.rejects(), "reason"), ["too_long"]);
}
